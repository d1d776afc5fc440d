//! Some elements of an array, and how to get them from its buffers.

use std::ops::Range;

use super::buffer::Buffer;
use super::types::Integer;
use crate::model::{Error, Result};
use crate::runtime::vectorised;
use crate::source::shred::flags_from_bits;

#[derive(Debug, Clone)]
pub struct Slots {
    /// All of them lie in this range.
    pub bounds: Range<usize>,
    /// Which they are, unless they are the whole range in order.
    list: Option<Vec<usize>>,
}

impl From<Range<usize>> for Slots {
    fn from(range: Range<usize>) -> Self {
        let bounds = if range.is_empty() { 0..0 } else { range };
        Self { bounds, list: None }
    }
}

impl FromIterator<usize> for Slots {
    fn from_iter<I: IntoIterator<Item = usize>>(slots: I) -> Self {
        let list = Vec::from_iter(slots);
        match list.iter().min().zip(list.iter().max()) {
            Some((&first, &last)) => Self {
                bounds: first..last + 1,
                list: Some(list),
            },
            None => (0..0).into(),
        }
    }
}

impl Slots {
    pub fn len(&self) -> usize {
        self.list.as_ref().map_or(self.bounds.len(), Vec::len)
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let range = self.list.is_none().then(|| self.bounds.clone());
        (range.into_iter().flatten()).chain(self.list.iter().flatten().copied())
    }

    /// Drops those whose flag is 0.
    pub fn keep(&mut self, flags: &[u8]) {
        if !flags.contains(&0) {
            return;
        }
        let mut list = (self.list.take()).unwrap_or_else(|| self.bounds.clone().collect());
        let mut kept = 0;
        for (n, &flag) in flags.iter().enumerate() {
            list[kept] = list[n];
            kept += usize::from(flag);
        }
        list.truncate(kept);
        self.list = Some(list);
    }

    /// Gets something for each slot, through `read`, which gets it for a whole range. Slots that
    /// are far apart are read separately.
    fn gather<T: Copy>(&self, read: &impl Fn(Range<usize>) -> Result<Vec<T>>) -> Result<Vec<T>> {
        match &self.list {
            None => read(self.bounds.clone()),
            Some(list) if self.bounds.len() <= list.len() * 32 + 256 => {
                let (all, first) = (read(self.bounds.clone())?, self.bounds.start);
                Ok(list.iter().map(|slot| all[slot - first]).collect())
            }
            Some(list) => {
                let (front, back) = list.split_at(list.len() / 2);
                let half = |slots: &[usize]| Self::from_iter(slots.iter().copied()).gather(read);
                Ok([half(front)?, half(back)?].concat())
            }
        }
    }

    pub fn bits(&self, buffer: &Buffer) -> Result<Vec<u8>> {
        self.gather(&|range| {
            let bytes = buffer.read(range.start / 8..range.end.div_ceil(8))?;
            let skip = range.start % 8;
            Ok(flags_from_bits(bytes.iter().copied(), skip, range.len()))
        })
    }

    /// For arrays whose elements take `BYTES` bytes each.
    pub fn items<const BYTES: usize, T: Copy>(
        &self,
        buffer: &Buffer,
        convert: impl Fn([u8; BYTES]) -> T,
    ) -> Result<Vec<T>> {
        self.gather(&|range| {
            let bytes = buffer.read(range.start * BYTES..range.end * BYTES)?;
            let items = bytes.as_chunks().0.iter();
            Ok(vectorised(
                #[inline(always)]
                || items.map(|&item| convert(item)).collect(),
            ))
        })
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

    /// What each list or string covers, from a buffer of offsets.
    pub fn spans(&self, buffer: &Buffer, offsets: Integer) -> Result<Spans> {
        let bounds_of = |slots: Range<usize>| match slots.is_empty() {
            true => Ok(vec![0]),
            false => Self::from(slots.start..slots.end + 1).integers(buffer, offsets),
        };
        if self.list.is_none() {
            return Spans::between(bounds_of(self.bounds.clone())?);
        }
        let pairs = self.gather(&|slots| {
            let bounds = bounds_of(slots)?;
            Ok(bounds
                .iter()
                .copied()
                .zip(bounds[1..].iter().copied())
                .collect())
        })?;
        // Nulls usually cover nothing, so that the others still adjoin.
        let steps = pairs.iter().zip(pairs.iter().skip(1));
        if steps.fold(true, |adjoin, (one, next)| adjoin & (one.1 == next.0)) {
            let first = pairs.first().map_or(0, |pair| pair.0);
            let ends = pairs.iter().map(|pair| pair.1);
            return Spans::between([first].into_iter().chain(ends).collect());
        }
        Spans::anywhere(
            pairs
                .into_iter()
                .map(|(start, end)| (start, end.wrapping_sub(start))),
        )
    }
}

/// Runs of the elements or bytes of an array. None starts before 0 or has a negative length.
pub enum Spans {
    /// Where each starts, and then where the last ends.
    Adjoining(Vec<i64>),
    Scattered(Vec<Range<usize>>),
}

fn negative() -> Error {
    Error::damaged("a negative offset or length")
}

impl Spans {
    fn between(bounds: Vec<i64>) -> Result<Self> {
        let steps = bounds.iter().zip(&bounds[1..]);
        let falls = vectorised(
            #[inline(always)]
            || steps.fold(bounds[0] < 0, |falls, (start, end)| falls | (start > end)),
        );
        (!falls)
            .then_some(Self::Adjoining(bounds))
            .ok_or_else(negative)
    }

    /// From starts and lengths.
    pub fn anywhere(spans: impl Iterator<Item = (i64, i64)>) -> Result<Self> {
        let range = |(start, length): (i64, i64)| {
            (start | length >= 0).then(|| start as usize..start as usize + length as usize)
        };
        let ranges = spans.map(range).collect::<Option<_>>();
        ranges.map(Self::Scattered).ok_or_else(negative)
    }

    /// For slots that each cover `width`.
    pub fn fixed(slots: &Slots, width: usize) -> Result<Self> {
        let start = |slot: usize| (slot as i64).saturating_mul(width as i64);
        match slots.list {
            None => Self::between((slots.bounds.start..=slots.bounds.end).map(start).collect()),
            Some(_) => Self::anywhere(slots.iter().map(|slot| (start(slot), width as i64))),
        }
    }

    pub fn lengths(&self) -> Vec<i64> {
        match self {
            Self::Adjoining(bounds) => bounds
                .iter()
                .zip(&bounds[1..])
                .map(|(a, b)| b - a)
                .collect(),
            Self::Scattered(ranges) => ranges.iter().map(|range| range.len() as i64).collect(),
        }
    }

    /// All that they cover, in order, if that lies in an array of `length` elements.
    pub fn slots(&self, length: usize) -> Option<Slots> {
        let fits = |range: &Range<usize>| range.is_empty() || range.end <= length;
        match self {
            Self::Adjoining(bounds) => {
                let whole = bounds[0] as usize..bounds[bounds.len() - 1] as usize;
                fits(&whole).then(|| whole.into())
            }
            Self::Scattered(ranges) => {
                (ranges.iter().all(fits)).then(|| ranges.iter().cloned().flatten().collect())
            }
        }
    }
}
