//! A file's bytes at any offset, from blocks that are rendered on all cores ahead of its readers.
//!
//! Nothing here waits. A request leaves a callback, and whichever thread makes it possible to
//! answer calls that, with no lock held.

mod index;
mod job;
mod reader;
mod schedule;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
pub use reader::{Bytes, Fill, Reader};

use self::schedule::{Done, Schedule, Waiter};
use crate::model::{Result, unique_id};
use crate::render::{Content, Delivery, Estimate};
use crate::runtime::{Cancel, Engine, Priority, contain_panic};

pub struct Stream {
    /// Labels its progress bar.
    name: String,
    /// Owns its blocks in the cache.
    id: u64,
    content: Arc<dyn Content>,
    engine: Arc<Engine>,
    estimate: OnceLock<Estimate>,
    schedule: Mutex<Schedule>,
}

impl Stream {
    pub fn new(name: String, content: Arc<dyn Content>, engine: Arc<Engine>) -> Arc<Self> {
        Arc::new(Self {
            name,
            id: unique_id(),
            schedule: Mutex::new(Schedule::new(content.units())),
            estimate: OnceLock::new(),
            content,
            engine,
        })
    }

    pub fn size(&self) -> Option<u64> {
        self.content
            .size()
            .or_else(|| self.schedule.lock().index.size())
    }

    pub fn estimate(&self) -> Estimate {
        let estimate = || contain_panic(|| Ok(self.content.estimate(&self.engine.context())));
        *self.estimate.get_or_init(|| {
            estimate().unwrap_or(Estimate {
                bytes: 0,
                quick: false,
            })
        })
    }

    pub fn delivery(&self) -> Delivery {
        self.content.delivery()
    }

    /// Finds the exact size, or fails once that is sure to be over `most`.
    pub fn measure(
        self: &Arc<Self>,
        most: u64,
        cancel: Cancel,
        done: impl FnOnce(Result<u64>) + Send + 'static,
    ) {
        if let Some(size) = self.content.size() {
            return done(Ok(size));
        }
        let done: Done<u64> = Box::new(done);
        let mut schedule = self.schedule.lock();
        schedule.add_measurer(Waiter { cancel, done }, most);
        self.settle(schedule);
    }

    pub fn open(self: &Arc<Self>) -> Reader {
        self.engine.counters.open_files.fetch_add(1, Relaxed);
        Reader::new(self.clone())
    }

    /// Answers the requests that have been cancelled, and stops work that nobody wants.
    pub fn notice_cancellation(self: &Arc<Self>) {
        self.settle(self.schedule.lock());
    }

    /// Follows any change to the schedule: asks for a worker, and answers what can be answered.
    fn settle(self: &Arc<Self>, mut schedule: MutexGuard<Schedule>) {
        let answers = schedule.settle(self);
        let turn = schedule.turn_to_ask_for(self);
        drop(schedule);
        if let Some(priority) = turn {
            let (stream, engine) = (self.clone(), &self.engine);
            let pool = if self.content.runs_long() {
                &engine.errands
            } else {
                &engine.workers
            };
            pool.submit(priority, move || stream.take_turn(priority));
        }
        answers.into_iter().for_each(|answer| answer());
    }

    /// What to do is decided when a worker is free, and not when the turn was asked for.
    fn take_turn(self: &Arc<Self>, priority: Priority) {
        let mut schedule = self.schedule.lock();
        let job = schedule.claim(self, priority);
        self.settle(schedule);
        if let Some(job) = job {
            let outcome = job.run(self);
            let mut schedule = self.schedule.lock();
            schedule.finish(self, &job, outcome);
            self.settle(schedule);
        }
    }

    /// Small enough for the processor's cache, and for many readers to share a small budget.
    fn block_bytes(&self) -> usize {
        let sharers = 16.max(self.engine.counters.open_files.load(Relaxed) as usize);
        (self.engine.cache.budget() / 8 / sharers).clamp(4 << 10, 512 << 10)
    }
}
