//! Where text goes: into memory, or into a count of its bytes.
//!
//! Rendering and measuring run the same code, so a file's size always matches its text.

use std::mem::MaybeUninit;

/// Short strings are copied this many bytes at a time, whatever their length: one vector move is
/// cheaper than a branch on the length. The excess is overwritten by what follows.
pub const STRIDE: usize = 32;

/// A stretch of some text.
#[derive(Debug, Clone, Copy, Default)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    #[inline(always)]
    pub fn between(start: usize, end: usize) -> Self {
        let (start, len) = (start as u32, (end - start) as u32);
        Self { start, len }
    }
}

/// Constant text that can be copied a whole stride at a time.
#[derive(Debug, Clone)]
pub struct Padded {
    bytes: Vec<u8>,
    len: usize,
}

impl Padded {
    pub fn new(text: &[u8]) -> Self {
        let (bytes, len) = ([text, &[0; STRIDE]].concat(), text.len());
        Self { bytes, len }
    }

    #[inline(always)]
    pub fn text(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    #[inline(always)]
    pub fn write(&self, pen: &mut impl Pen) {
        pen.copy::<STRIDE>(&self.bytes, 0, self.len);
    }
}

pub trait Pen {
    /// The bytes in the sink so far.
    fn position(&self) -> usize;

    fn put(&mut self, bytes: &[u8]);

    /// The first `len` of `bytes`.
    fn put_first<const N: usize>(&mut self, bytes: [u8; N], len: usize);

    /// `len` bytes of `source`, which may be empty when only counting.
    fn copy<const N: usize>(&mut self, source: &[u8], start: usize, len: usize);

    /// `n` in decimal, with leading zeros up to `width`, which is from 1 to 8.
    fn digits(&mut self, n: u64, width: usize);

    #[inline(always)]
    fn byte(&mut self, byte: u8) {
        self.put_first([byte], 1);
    }
}

pub trait Sink: Default + Send + Sync + 'static {
    type Pen<'a>: Pen;

    fn position(&self) -> usize;

    /// What has been written; nothing when only counting.
    fn text(&self) -> &[u8];

    fn rewind(&mut self, position: usize);

    /// Lends a pen for no more than `at_most` bytes.
    fn write(&mut self, at_most: usize, work: impl FnOnce(&mut Self::Pen<'_>));

    /// Like [`write`](Self::write) when the length is known, so that counting needs no work.
    #[inline(always)]
    fn write_exactly(&mut self, len: usize, work: impl FnOnce(&mut Self::Pen<'_>)) {
        self.write(len, work);
    }

    /// Lets the end of the text be copied by whole strides, like the rest.
    fn pad(&mut self) {}

    fn append(&mut self, bytes: &[u8]) {
        self.write(bytes.len(), |pen| pen.put(bytes));
    }
}

/// Every byte of `room` before `filled` is initialised.
pub struct Writer<'a> {
    room: &'a mut [MaybeUninit<u8>],
    filled: usize,
    base: usize,
}

impl Writer<'_> {
    /// Writes all of `bytes`, and keeps the first `len`.
    #[inline(always)]
    fn store(&mut self, bytes: &[u8], len: usize) {
        self.room[self.filled..][..bytes.len()].write_copy_of_slice(bytes);
        self.filled += len.min(bytes.len());
    }

    #[inline(always)]
    fn eight_digits(&mut self, n: u32, width: usize) {
        // Splits into 2, 4 and then 8 lanes of one word, dividing them all with one multiply.
        let fours = u64::from(n / 10_000) | u64::from(n % 10_000) << 32;
        let high = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
        let twos = high | (fours - high * 100) << 16;
        let high = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
        let digits = high | (twos - high * 10) << 8;
        let zeros = (digits | 1 << (64 - 8 * width)).trailing_zeros() / 8;
        let text = (digits | 0x3030_3030_3030_3030) >> (zeros * 8);
        self.put_first(text.to_le_bytes(), 8 - zeros as usize);
    }
}

impl Pen for Writer<'_> {
    #[inline(always)]
    fn position(&self) -> usize {
        self.base + self.filled
    }

    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        self.store(bytes, bytes.len());
    }

    #[inline(always)]
    fn put_first<const N: usize>(&mut self, bytes: [u8; N], len: usize) {
        self.store(&bytes, len);
    }

    #[inline(always)]
    fn copy<const N: usize>(&mut self, source: &[u8], start: usize, len: usize) {
        match source.get(start..start + N) {
            Some(stride) if len <= N => self.store(stride, len),
            _ => self.put(&source[start..start + len]),
        }
    }

    #[inline(always)]
    fn digits(&mut self, n: u64, width: usize) {
        const E8: u64 = 100_000_000;
        if n < E8 {
            return self.eight_digits(n as u32, width);
        }
        if n < E8 * E8 {
            self.eight_digits((n / E8) as u32, 1);
        } else {
            self.eight_digits((n / E8 / E8) as u32, 1);
            self.eight_digits((n / E8 % E8) as u32, 8);
        }
        self.eight_digits((n % E8) as u32, 8);
    }
}

impl Sink for Vec<u8> {
    type Pen<'a> = Writer<'a>;

    fn position(&self) -> usize {
        self.len()
    }

    fn text(&self) -> &[u8] {
        self
    }

    fn rewind(&mut self, position: usize) {
        self.truncate(position);
    }

    #[inline(always)]
    fn write(&mut self, at_most: usize, work: impl FnOnce(&mut Writer<'_>)) {
        self.reserve(at_most + 2 * STRIDE);
        let base = self.len();
        let mut pen = Writer {
            room: self.spare_capacity_mut(),
            filled: 0,
            base,
        };
        work(&mut pen);
        let end = pen.position();
        // SAFETY: a Writer moves `filled` only over bytes of the spare capacity that it has written.
        unsafe { self.set_len(end) };
    }

    fn pad(&mut self) {
        self.extend([0; 2 * STRIDE]);
    }
}

/// The sink that measures.
#[derive(Debug, Default)]
pub struct Count(usize);

impl Pen for Count {
    #[inline(always)]
    fn position(&self) -> usize {
        self.0
    }

    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        self.0 += bytes.len();
    }

    #[inline(always)]
    fn put_first<const N: usize>(&mut self, _: [u8; N], len: usize) {
        self.0 += len;
    }

    #[inline(always)]
    fn copy<const N: usize>(&mut self, _: &[u8], _: usize, len: usize) {
        self.0 += len;
    }

    #[inline(always)]
    fn digits(&mut self, n: u64, width: usize) {
        self.0 += width.max((n | 1).ilog10() as usize + 1);
    }
}

impl Sink for Count {
    type Pen<'a> = Self;

    fn position(&self) -> usize {
        self.0
    }

    fn text(&self) -> &[u8] {
        &[]
    }

    fn rewind(&mut self, position: usize) {
        self.0 = position;
    }

    #[inline(always)]
    fn write(&mut self, _: usize, work: impl FnOnce(&mut Self)) {
        // A local count stays in a register.
        let mut pen = Self(self.0);
        work(&mut pen);
        *self = pen;
    }

    fn write_exactly(&mut self, len: usize, _: impl FnOnce(&mut Self)) {
        self.0 += len;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_match_the_standard_formatter() {
        let mut random = fastrand::Rng::with_seed(1);
        let edges = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
        let samples = (0..50_000).map(|n| random.u64(..) >> (n % 64));
        for (n, width) in edges.chain(samples).zip((1..=8).cycle()) {
            let (mut text, mut count) = (Vec::new(), Count::default());
            text.write(20, |pen| pen.digits(n, width));
            count.digits(n, width);
            assert_eq!(text, format!("{n:0width$}").as_bytes());
            assert_eq!(count.0, text.len());
        }
    }

    #[test]
    fn a_stride_copy_equals_an_exact_one() {
        let source: Vec<u8> = (0..100).collect();
        let (mut fast, mut exact) = (Vec::new(), Vec::<u8>::new());
        for (start, len) in (0..100).flat_map(|start| (0..=100 - start).map(move |n| (start, n))) {
            fast.write(len, |pen| pen.copy::<STRIDE>(&source, start, len));
            exact.extend(&source[start..start + len]);
        }
        assert_eq!(fast, exact);
    }
}
