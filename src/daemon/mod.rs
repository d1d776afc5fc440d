//! The life of a mount as a process: detaching, signals, logs and the directory that it holds.

mod attachment;
pub mod detach;
pub mod logging;
pub mod mount_point;
pub mod signals;

pub use attachment::Attachment;
