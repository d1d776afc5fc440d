//! An open file.

use std::io::{IoSlice, Write};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};

use super::Stream;
use super::schedule::{Read, Waiter};
use crate::model::{Error, Result, unique_id};
use crate::runtime::{Cancel, Priority};

/// Parts of blocks, in order.
#[derive(Default)]
pub struct Bytes(pub(super) Vec<(Arc<Vec<u8>>, Range<usize>)>);

impl Bytes {
    pub fn len(&self) -> usize {
        self.0.iter().map(|(_, range)| range.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn slices(&self) -> Vec<IoSlice<'_>> {
        (self
            .0
            .iter()
            .map(|(block, range)| IoSlice::new(&block[range.clone()])))
        .collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    /// Short only at the end of the file.
    Whole,
    /// Whatever is ready. Empty only at the end of the file.
    Partly,
}

pub struct Reader {
    stream: Arc<Stream>,
    id: u64,
}

impl Reader {
    pub(super) fn new(stream: Arc<Stream>) -> Self {
        let id = unique_id();
        Self { stream, id }
    }

    pub fn stream(&self) -> &Arc<Stream> {
        &self.stream
    }

    pub fn read(
        &self,
        range: Range<u64>,
        fill: Fill,
        cancel: Cancel,
        done: impl FnOnce(Result<Bytes>) + Send + 'static,
    ) {
        let done = Box::new(done);
        let mut schedule = self.stream.schedule.lock();
        schedule.add_read(Read {
            reader: self.id,
            waiter: Waiter { cancel, done },
            priority: if range.start == 0 {
                Priority::FirstLine
            } else {
                Priority::Demand
            },
            range,
            fill,
        });
        self.stream.settle(schedule);
    }

    /// [`read`](Self::read), for a caller with a thread to wait on.
    pub fn read_now(&self, range: Range<u64>, fill: Fill) -> Result<Bytes> {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.read(range, fill, Cancel::default(), move |result| {
            drop(sender.send(result))
        });
        receiver.recv().unwrap_or_else(|_| Err(Error::cancelled()))
    }

    /// Writes the whole file. The outer error is the file's, and the inner one that of `out`.
    pub fn copy_to(&self, out: &mut impl Write) -> Result<std::io::Result<()>> {
        let (mut offset, len) = (0, self.stream.block_bytes() as u64);
        loop {
            let bytes = self.read_now(offset..offset + len, Fill::Partly)?;
            let written = bytes
                .slices()
                .iter()
                .try_for_each(|slice| out.write_all(slice));
            if bytes.is_empty() || written.is_err() {
                return Ok(written);
            }
            offset += bytes.len() as u64;
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.stream.engine.counters.open_files.fetch_sub(1, Relaxed);
        let mut schedule = self.stream.schedule.lock();
        schedule.close(self.id);
        self.stream.settle(schedule);
    }
}
