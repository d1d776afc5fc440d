//! The way that an open file's bytes go through the kernel.

use super::caller::{Habit, Program};
use crate::render::Delivery;
use crate::stream::Stream;

/// A file is vast if it seems this many times the size of the cache.
const VAST_IN_CACHES: u64 = 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    /// Small reads and second reads are as fast as for a plain file.
    PageCache,
    /// The page cache, emptied behind the reader, so that a vast file does not flush all else out.
    DropBehind,
    /// One copy fewer, and no second copy of the source in memory, but a request for each read.
    Direct,
    /// Direct, and a read gives whatever is ready.
    Trickle,
    /// A trickle with no seeking.
    Pipe,
}

impl Transport {
    /// `program` is called only where it matters.
    pub fn choose(stream: &Stream, cache_bytes: usize, program: impl FnOnce() -> Program) -> Self {
        let delivery = stream.delivery();
        let is_vast = || stream.estimate().bytes / VAST_IN_CACHES > cache_bytes as u64;
        if stream.size().is_some() && delivery != Delivery::Copied {
            return Self::PageCache;
        }
        match (delivery, program()) {
            (Delivery::Copied, program) if program.reads_in_bulk => Self::Direct,
            (Delivery::Copied, _) => Self::PageCache,
            (_, program) if program.habit == Habit::Pages => Self::Pipe,
            (Delivery::Sparse, program) if program.takes_short_reads => Self::Trickle,
            (_, program) if program.reads_straight && is_vast() => Self::DropBehind,
            _ => Self::PageCache,
        }
    }

    pub fn is_cached(self) -> bool {
        matches!(self, Self::PageCache | Self::DropBehind)
    }
}
