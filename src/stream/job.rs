//! A worker's turn on one piece: it renders a block, or measures several.

use std::ops::{ControlFlow, Range};

use super::Stream;
use super::index::Piece;
use crate::model::Error;
use crate::render::Mark;
use crate::runtime::{Context, contain_panic};

/// The first block is short, so that the first line comes at once.
const FIRST_BLOCK_BYTES: usize = 64 << 10;
/// Room for the step that takes a block past its size, so that it need not be moved.
const OVERSHOOT_BYTES: usize = 384 << 10;
const BLOCKS_MEASURED_IN_A_TURN: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Render,
    Measure,
}

pub struct Job {
    pub purpose: Purpose,
    pub units: Range<u64>,
    pub known_len: Option<u64>,
    pub cx: Context,
}

pub struct Outcome {
    /// They cover the job's units. Those at the end that it did not reach have no length.
    pub pieces: Vec<Piece>,
    /// The text of the first piece.
    pub block: Option<Vec<u8>>,
    /// Why the first piece without a length was not reached.
    pub error: Option<Error>,
}

/// Cuts the text into blocks at the marks that the content makes.
struct Cutter {
    block_bytes: usize,
    most_blocks: usize,
    pieces: Vec<Piece>,
    cut: Mark,
    last: Mark,
}

impl Cutter {
    fn mark(&mut self, mark: Mark) -> ControlFlow<()> {
        self.last = mark;
        if mark.bytes - self.cut.bytes >= self.block_bytes.max(mark.least_block) {
            self.cut();
        }
        match self.pieces.len() < self.most_blocks {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        }
    }

    fn cut(&mut self) {
        if self.last.unit > self.cut.unit {
            let len = (self.last.bytes - self.cut.bytes) as u64;
            self.pieces
                .push(Piece::new(self.cut.unit..self.last.unit, Some(len)));
            self.cut = self.last;
        }
    }
}

impl Job {
    pub fn run(&self, stream: &Stream) -> Outcome {
        let start = Mark {
            unit: self.units.start,
            bytes: 0,
            least_block: 0,
        };
        let mut cutter = Cutter {
            block_bytes: stream.block_bytes(),
            most_blocks: BLOCKS_MEASURED_IN_A_TURN,
            pieces: Vec::new(),
            cut: start,
            last: start,
        };
        let (content, mut block) = (&*stream.content, None);
        let result = contain_panic(|| {
            if self.purpose == Purpose::Measure
                && let Some(result) =
                    content.measure(self.units.clone(), &mut |mark| cutter.mark(mark), &self.cx)
            {
                return result;
            }
            cutter.most_blocks = 1;
            if self.known_len.is_some() {
                cutter.block_bytes = usize::MAX;
            } else if self.units.start == content.units().start {
                cutter.block_bytes = cutter.block_bytes.min(FIRST_BLOCK_BYTES);
            }
            let expected = self
                .known_len
                .map_or(cutter.block_bytes, |len| len as usize);
            let out = block.insert(Vec::with_capacity(expected + OVERSHOOT_BYTES));
            content.render(
                self.units.clone(),
                out,
                &mut |mark| cutter.mark(mark),
                &self.cx,
            )
        });
        cutter.cut();
        if let Some(block) = &mut block {
            block.truncate(cutter.last.bytes);
            block.shrink_to_fit();
        }
        // After an error the rest stays whole. Otherwise it is split, for other workers to share.
        let stride = match result {
            Ok(()) => self.units_in_block(stream, cutter.last),
            Err(_) => usize::MAX,
        };
        let rest = (cutter.last.unit..self.units.end).step_by(stride);
        let piece = |start: u64| {
            Piece::new(
                start..self.units.end.min(start.saturating_add(stride as u64)),
                None,
            )
        };
        cutter.pieces.extend(rest.map(piece));
        Outcome {
            pieces: cutter.pieces,
            block,
            error: result.err(),
        }
    }

    /// Going by the text so far, and a little short, so that such a piece needs no second turn.
    fn units_in_block(&self, stream: &Stream, last: Mark) -> usize {
        let blocks = if self.purpose == Purpose::Measure {
            BLOCKS_MEASURED_IN_A_TURN
        } else {
            1
        };
        let bytes = (stream.block_bytes().max(last.least_block) * blocks) as f64 * 0.9;
        let units_in_byte = (last.unit - self.units.start) as f64 / last.bytes.max(1) as f64;
        ((bytes * units_in_byte) as usize).max(1)
    }
}
