//! The way that an open file's bytes go through the kernel.

use super::caller::{Habit, Program};
use crate::render::Delivery;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    /// Small reads and second reads are as fast as for a plain file.
    PageCache,
    /// One copy fewer, and no second copy of the source in memory, but a request for each read.
    Direct,
    /// Direct, and a read gives whatever is ready.
    Trickle,
    /// A trickle with no seeking.
    Pipe,
}

impl Transport {
    /// `program` is called only where it matters.
    pub fn choose(
        delivery: Delivery,
        is_measured: bool,
        program: impl FnOnce() -> Program,
    ) -> Self {
        if is_measured && delivery != Delivery::Copied {
            return Self::PageCache;
        }
        match (delivery, program()) {
            (Delivery::Copied, program) if program.reads_in_bulk => Self::Direct,
            (Delivery::Copied, _) => Self::PageCache,
            (_, program) if program.habit == Habit::Pages => Self::Pipe,
            (Delivery::Sparse, program) if program.takes_short_reads => Self::Trickle,
            _ => Self::PageCache,
        }
    }
}
