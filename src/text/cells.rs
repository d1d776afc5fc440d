//! The text of a column's entries, ready to be copied into lines.

use super::{Pen, STRIDE, Sink, Span};
use crate::runtime::vectorised;

#[derive(Clone, Copy)]
pub struct Cells<'a> {
    text: &'a [u8],
    /// One for each entry.
    pub spans: &'a [Span],
    /// The sum of their lengths.
    pub total: usize,
    /// Many are longer than a stride.
    long: bool,
}

impl<'a> Cells<'a> {
    #[inline]
    pub fn new(text: &'a [u8], spans: &'a [Span], total: usize) -> Self {
        let long = total > spans.len() * (STRIDE * 5 / 8);
        Self {
            text,
            spans,
            total,
            long,
        }
    }

    #[inline(always)]
    pub fn write(&self, span: Span, pen: &mut impl Pen) {
        let (start, len) = (span.start as usize, span.len as usize);
        match self.long {
            true => pen.copy::<{ 2 * STRIDE }>(self.text, start, len),
            false => pen.copy::<STRIDE>(self.text, start, len),
        }
    }
}

/// Writes the first cell of each column, then the second of each, and so on.
pub fn interleave<S: Sink>(columns: &[Cells], out: &mut S) {
    let total = columns.iter().map(|cells| cells.total).sum();
    vectorised(
        #[inline(always)]
        || {
            out.write_exactly(
                total,
                #[inline(always)]
                |pen| match *columns {
                    [] => {}
                    [only] => {
                        for &span in only.spans {
                            only.write(span, pen);
                        }
                    }
                    [first, ..] => {
                        for line in 0..first.spans.len() {
                            for cells in columns {
                                cells.write(cells.spans[line], pen);
                            }
                        }
                    }
                },
            );
        },
    );
}
