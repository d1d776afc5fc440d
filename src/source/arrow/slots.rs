//! Some elements of an array, and how to get them from its buffers.

use std::ops::Range;

use super::buffer::Buffer;
use super::schema::Integer;
use crate::model::Result;
use crate::runtime::vectorised;
use crate::source::shred::flags_from_bits;

#[derive(Debug, Clone)]
pub enum Slots {
    Range(Range<usize>),
    List(Vec<usize>),
}

impl Slots {
    /// The elements of lists, whose `lengths` have been checked.
    pub fn of_lists(starts: &[i64], lengths: &[i64]) -> Self {
        let each = starts.iter().zip(lengths).flat_map(|(&s, &n)| span(s, n));
        match Self::adjoining(starts, lengths) {
            Some(range) if range.is_empty() => Self::Range(0..0),
            Some(range) => Self::Range(range),
            None => Self::List(each.collect()),
        }
    }

    /// What these spans cover, if each starts where the last ended.
    pub fn adjoining(starts: &[i64], lengths: &[i64]) -> Option<Range<usize>> {
        let (Some(&first), Some((&last, &length))) =
            (starts.first(), starts.last().zip(lengths.last()))
        else {
            return Some(0..0);
        };
        let steps = starts.iter().zip(&starts[1..]).zip(lengths);
        let gaps = steps.fold(0, |gaps, ((start, next), &n)| {
            gaps | start.wrapping_add(n) ^ next
        });
        (gaps == 0 && first >= 0).then(|| first as usize..span(last, length).end)
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::List(list) => list.len(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let (range, list) = match self {
            Self::Range(range) => (range.clone(), &[][..]),
            Self::List(list) => (0..0, &list[..]),
        };
        range.chain(list.iter().copied())
    }

    pub fn last(&self) -> Option<usize> {
        match self {
            Self::Range(range) => range.clone().next_back(),
            Self::List(list) => list.iter().copied().max(),
        }
    }

    /// Drops those whose flag is 0.
    pub fn keep(&mut self, flags: &[u8]) {
        if !flags.contains(&0) {
            return;
        }
        let (mut kept, mut count) = (vec![0; flags.len()], 0);
        self.iter().enumerate().for_each(|(n, slot)| {
            kept[count] = slot;
            count += usize::from(flags[n]);
        });
        kept.truncate(count);
        *self = Self::List(kept);
    }

    pub fn bits(&self, buffer: &Buffer) -> Result<Vec<u8>> {
        match self {
            Self::Range(range) => {
                let bytes = buffer.read(range.start / 8..range.end.div_ceil(8))?;
                Ok(flags_from_bits(
                    bytes.iter().copied(),
                    range.start % 8,
                    range.len(),
                ))
            }
            Self::List(list) => {
                let mut flags = Vec::with_capacity(list.len());
                let byte_of = |n: usize| list[n] / 8..list[n] / 8 + 1;
                buffer.windows(0..list.len(), &byte_of, &mut |items, bytes, first| {
                    flags.extend(
                        list[items]
                            .iter()
                            .map(|s| bytes[s / 8 - first] >> (s % 8) & 1),
                    );
                })?;
                Ok(flags)
            }
        }
    }

    /// For arrays whose elements take `BYTES` bytes each.
    pub fn items<const BYTES: usize, T>(
        &self,
        buffer: &Buffer,
        convert: impl Fn([u8; BYTES]) -> T,
    ) -> Result<Vec<T>> {
        match self {
            Self::Range(range) => {
                let bytes = buffer.read(range.start * BYTES..range.end * BYTES)?;
                let items = bytes.as_chunks().0.iter();
                Ok(vectorised(
                    #[inline(always)]
                    || items.map(|&item| convert(item)).collect(),
                ))
            }
            Self::List(list) => {
                let mut out = Vec::with_capacity(list.len());
                let bytes_of = |n: usize| list[n] * BYTES..(list[n] + 1) * BYTES;
                buffer.windows(0..list.len(), &bytes_of, &mut |items, bytes, first| {
                    let (stored, first) = (bytes.as_chunks().0, first / BYTES);
                    out.extend(list[items].iter().map(|slot| convert(stored[slot - first])));
                })?;
                Ok(out)
            }
        }
    }

    /// Integers of up to 64 bits. The largest unsigned ones come out negative.
    pub fn integers(&self, buffer: &Buffer, integer: Integer) -> Result<Vec<i64>> {
        match (integer.bytes, integer.signed) {
            (1, true) => self.items(buffer, |b| i8::from_le_bytes(b).into()),
            (1, false) => self.items(buffer, |b| u8::from_le_bytes(b).into()),
            (2, true) => self.items(buffer, |b| i16::from_le_bytes(b).into()),
            (2, false) => self.items(buffer, |b| u16::from_le_bytes(b).into()),
            (4, true) => self.items(buffer, |b| i32::from_le_bytes(b).into()),
            (4, false) => self.items(buffer, |b| u32::from_le_bytes(b).into()),
            _ => self.items(buffer, i64::from_le_bytes),
        }
    }

    /// The start and unchecked length of each list or string, from a buffer of offsets.
    pub fn spans(&self, buffer: &Buffer, offsets: Integer) -> Result<(Vec<i64>, Vec<i64>)> {
        let length = |(start, end): (&i64, &i64)| end.wrapping_sub(*start);
        if let Self::Range(range) = self
            && !range.is_empty()
        {
            let mut starts = Self::Range(range.start..range.end + 1).integers(buffer, offsets)?;
            let lengths = starts.iter().zip(&starts[1..]).map(length).collect();
            starts.pop();
            return Ok((starts, lengths));
        }
        let starts = self.integers(buffer, offsets)?;
        let ends =
            Self::List(self.iter().map(|slot| slot + 1).collect()).integers(buffer, offsets)?;
        let lengths = starts.iter().zip(&ends).map(length).collect();
        Ok((starts, lengths))
    }
}

/// A negative start gives a range that is past the end of any array.
pub fn span(start: i64, length: i64) -> Range<usize> {
    let start = (start as usize).min(1 << 62);
    start..start + length as usize
}
