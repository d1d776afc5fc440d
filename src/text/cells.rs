//! The text of a column's entries, ready to be copied into lines.

use std::marker::PhantomData;
use std::ops::Range;

use super::{Pen, STRIDE, Sink, Span, Style, write_values};
use crate::model::{Result, Values, limits};
use crate::runtime::{Weigh, vectorised};

/// Some values as text, and then some constants.
///
/// The invariant: each span lies in the text, which runs on for two strides after the last.
#[derive(Default)]
pub struct Texts<S> {
    text: S,
    spans: Vec<Span>,
    longest: usize,
}

impl<S: Sink> Weigh for Texts<S> {
    fn weight(&self) -> usize {
        self.text.text().len() + self.spans.capacity() * size_of::<Span>()
    }
}

impl<S: Sink> Texts<S> {
    pub fn fill(
        &mut self,
        style: &Style,
        values: &Values,
        range: Range<usize>,
        constants: &[Vec<u8>],
    ) -> Result<()> {
        // Taken out meanwhile, so that the invariant holds even after a failure.
        let mut spans = std::mem::take(&mut self.spans);
        self.text.rewind(0);
        write_values(style, values, range, &mut self.text, &mut spans);
        for constant in constants {
            let start = self.text.position();
            self.text.append(constant);
            spans.push(Span::between(start, self.text.position()));
        }
        limits::FIELD_TEXT_BYTES.check(self.text.position())?;
        self.text.pad();
        self.longest = vectorised(
            #[inline(always)]
            || spans.iter().fold(0, |longest, span| span.len.max(longest)) as usize,
        );
        self.spans = spans;
        Ok(())
    }

    /// A cell for each of `picks`, which are positions among the values and constants.
    #[inline]
    pub fn cells<'a>(&'a self, picks: &'a [u32]) -> Cells<'a, S> {
        let highest = crate::runtime::highest(picks) as usize;
        assert!(picks.is_empty() || highest < self.spans.len());
        Cells {
            text: self.text.text(),
            spans: &self.spans,
            longest: self.longest,
            picks,
            sink: PhantomData,
        }
    }
}

/// Each pick is the position of a span, and the spans keep the invariant of [`Texts`].
pub struct Cells<'a, S> {
    text: &'a [u8],
    spans: &'a [Span],
    picks: &'a [u32],
    longest: usize,
    /// Counted cells have no text, so they must go only to a pen that counts.
    sink: PhantomData<S>,
}

impl<S> Clone for Cells<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Cells<'_, S> {}

impl<S: Sink> Cells<'_, S> {
    pub fn count(&self) -> usize {
        self.picks.len()
    }

    fn bytes(&self) -> usize {
        self.picks
            .iter()
            .map(|&pick| self.spans[pick as usize].len as usize)
            .sum()
    }

    /// No less than the length of all the cells, and not far more.
    pub fn most_bytes(&self) -> usize {
        if self.longest <= 2 * STRIDE {
            self.longest * self.count()
        } else {
            self.bytes()
        }
    }

    /// `None` if there is no such cell.
    #[inline(always)]
    pub fn write(&self, cell: usize, pen: &mut S::Pen<'_>) -> Option<()> {
        let pick = *self.picks.get(cell)? as usize;
        // SAFETY: `Texts::cells` has checked the picks.
        let Span { start, len } = *unsafe { self.spans.get_unchecked(pick) };
        let (start, len) = (start as usize, len as usize);
        // SAFETY: by the invariant of `Texts`.
        unsafe {
            match self.longest {
                ..=STRIDE => pen.copy_unchecked::<STRIDE>(self.text, start, len),
                _ if len <= 2 * STRIDE => {
                    pen.copy_unchecked::<{ 2 * STRIDE }>(self.text, start, len)
                }
                _ => pen.copy::<STRIDE>(self.text, start, len),
            }
        }
        Some(())
    }
}

/// Writes the first cell of each column, then the second of each, and so on.
pub fn interleave<S: Sink>(columns: &[Cells<S>], out: &mut S) {
    if out.count_only(|| columns.iter().map(Cells::bytes).sum()) {
        return;
    }
    out.write(
        columns.iter().map(Cells::most_bytes).sum(),
        #[inline(always)]
        |pen| match *columns {
            [] => {}
            [only] => {
                for line in 0..only.count() {
                    only.write(line, pen);
                }
            }
            [first, ..] => {
                for line in 0..first.count() {
                    for cells in columns {
                        cells.write(line, pen);
                    }
                }
            }
        },
    );
}
