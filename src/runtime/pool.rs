//! Threads that run jobs by priority. They start when needed and end when idle.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

const IDLE_LIFE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// A reader waits for the start of a file.
    FirstLine,
    /// A reader waits for a read whose other blocks are already taking up memory.
    Unfinished,
    /// A reader waits.
    Demand,
    /// Prefetching and measuring.
    Ahead,
}

impl Priority {
    pub const COUNT: usize = Self::Ahead as usize + 1;
}

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct State {
    /// Indexed by [`Priority`].
    queues: [VecDeque<Job>; Priority::COUNT],
    threads: usize,
    /// Queued or running.
    jobs: usize,
}

struct Shared {
    state: Mutex<State>,
    job_added: Condvar,
}

pub struct Pool {
    name: &'static str,
    most_threads: usize,
    shared: Arc<Shared>,
}

impl Pool {
    pub fn new(name: &'static str, most_threads: usize) -> Self {
        let shared = Arc::new(Shared {
            state: Mutex::default(),
            job_added: Condvar::new(),
        });
        Self {
            name,
            most_threads,
            shared,
        }
    }

    /// Those that are queued or running, but for the caller's own.
    pub fn jobs(&self) -> usize {
        let own = std::thread::current().name() == Some(self.name);
        self.shared.state.lock().jobs - usize::from(own)
    }

    pub fn submit(&self, priority: Priority, job: impl FnOnce() + Send + 'static) {
        let mut state = self.shared.state.lock();
        state.queues[priority as usize].push_back(Box::new(job));
        state.jobs += 1;
        if state.threads >= state.jobs.min(self.most_threads) {
            drop(state);
            self.shared.job_added.notify_one();
            return;
        }
        let (shared, thread) = (self.shared.clone(), std::thread::Builder::new());
        match thread.name(self.name.into()).spawn(move || shared.work()) {
            Ok(_) => state.threads += 1,
            Err(_) if state.threads > 0 => {}
            Err(error) => {
                log::warn!("cannot start a thread, so the caller does the work: {error}");
                self.shared.run_next(&mut state);
            }
        }
    }
}

impl Shared {
    fn run_next(&self, state: &mut MutexGuard<State>) -> bool {
        let Some(job) = state.queues.iter_mut().find_map(VecDeque::pop_front) else {
            return false;
        };
        if MutexGuard::unlocked(state, || catch_unwind(AssertUnwindSafe(job))).is_err() {
            log::error!("a job panicked");
        }
        state.jobs -= 1;
        true
    }

    fn work(&self) {
        let mut state = self.state.lock();
        loop {
            if !self.run_next(&mut state)
                && self.job_added.wait_for(&mut state, IDLE_LIFE).timed_out()
                && state.queues.iter().all(VecDeque::is_empty)
            {
                state.threads -= 1;
                let was_last = state.threads == 0;
                drop(state);
                if was_last {
                    super::heap::trim();
                }
                return;
            }
        }
    }
}
