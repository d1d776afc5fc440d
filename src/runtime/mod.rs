//! What all work shares: the cache, the threads, the counters and the way to stop.

mod cache;
mod context;
pub mod heap;
pub mod mount_table;
mod pool;
mod progress;
mod storage;
mod vector;

pub use cache::{Cache, CacheUse, Keep, Key, Weigh};
pub use context::{Cancel, Context, Counters, Engine, contain_panic};
pub use pool::{Pool, Priority};
pub use progress::{Task, TaskState};
pub use storage::{LocalFile, Stamp, Storage};
pub use vector::{count_equal, highest, vectorised};
