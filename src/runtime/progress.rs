//! The long jobs under way, for progress bars.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TaskState {
    pub name: String,
    pub done: u64,
    /// 0 while it is not known.
    pub total: u64,
}

struct Progress {
    name: String,
    done: AtomicU64,
    total: u64,
}

pub struct Task(Arc<Progress>);

impl Task {
    pub fn advance(&self, by: u64) {
        self.0.done.fetch_add(by, Relaxed);
    }
}

#[derive(Default)]
pub(super) struct Tasks(Mutex<Vec<Weak<Progress>>>);

impl Tasks {
    pub fn begin(&self, name: String, total: u64) -> Task {
        let done = AtomicU64::new(0);
        let progress = Arc::new(Progress { name, done, total });
        let mut tasks = self.0.lock();
        tasks.retain(|task| task.strong_count() > 0);
        tasks.push(Arc::downgrade(&progress));
        Task(progress)
    }

    pub fn under_way(&self) -> Vec<TaskState> {
        let state = |task: Arc<Progress>| TaskState {
            name: task.name.clone(),
            done: task.done.load(Relaxed),
            total: task.total,
        };
        let tasks = self.0.lock();
        tasks.iter().filter_map(Weak::upgrade).map(state).collect()
    }
}
