//! Where text goes: into memory, or into a count of its bytes.
//!
//! Rendering and measuring run the same code, so a file's size always matches its text.

use std::marker::PhantomData;

use crate::runtime::vectorised;

/// Short strings are copied this many bytes at a time, whatever their length: one vector move is
/// cheaper than a branch on the length. The excess is overwritten by what follows.
pub const STRIDE: usize = 32;
/// The most that is ever copied that way.
const WIDEST: usize = 2 * STRIDE;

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

/// Constant text around each value. A loop keeps its copy of this in registers.
#[derive(Debug, Clone, Copy)]
pub struct Affix<'a, const N: usize> {
    head: [u8; N],
    pub text: &'a [u8],
}

impl<'a, const N: usize> Affix<'a, N> {
    #[inline(always)]
    pub fn new(text: &'a [u8]) -> Self {
        let (mut head, len) = ([0; N], text.len().min(N));
        head[..len].copy_from_slice(&text[..len]);
        Self { head, text }
    }

    #[inline(always)]
    pub fn write(&self, pen: &mut impl Pen) {
        match self.text.len() {
            0 => {}
            len if len <= N => pen.put_first(self.head, len),
            _ => pen.put(self.text),
        }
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

    /// Like [`copy`](Self::copy), for the innermost loops.
    ///
    /// # Safety
    /// `len` is at most `N`, and unless only counting, `source` has `N` bytes from `start`.
    unsafe fn copy_unchecked<const N: usize>(&mut self, source: &[u8], start: usize, len: usize);

    /// Like [`put`](Self::put), with no call for the usual length of a float.
    #[inline(always)]
    fn put_short(&mut self, bytes: &[u8]) {
        self.put(bytes);
    }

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
    fn lend(&mut self, at_most: usize, work: impl FnOnce(&mut Self::Pen<'_>));

    /// [`lend`](Self::lend), with `work` [`vectorised`].
    #[inline(always)]
    fn write(&mut self, at_most: usize, work: impl FnOnce(&mut Self::Pen<'_>)) {
        vectorised(
            #[inline(always)]
            || self.lend(at_most, work),
        );
    }

    /// If this sink only counts, adds `len` to it: that is all that writing the text would do.
    fn count_only(&mut self, _len: impl FnOnce() -> usize) -> bool {
        false
    }

    /// Lets the end of the text be copied by whole strides, like the rest.
    fn pad(&mut self) {}

    fn append(&mut self, bytes: &[u8]) {
        self.lend(bytes.len(), |pen| pen.put(bytes));
    }
}

/// Writes to a vector's spare capacity. Every byte before `filled` is initialised, and the
/// capacity runs on for [`WIDEST`] bytes after `limit`, so one comparison guards a short store.
pub struct Writer<'a> {
    start: *mut u8,
    filled: usize,
    limit: usize,
    vector: PhantomData<&'a mut Vec<u8>>,
}

impl Writer<'_> {
    /// Writes all of `bytes`, and keeps the first `len`.
    #[inline(always)]
    fn store(&mut self, bytes: &[u8], len: usize) {
        assert!(self.filled + bytes.len().saturating_sub(WIDEST) <= self.limit);
        // SAFETY: just checked to be within the capacity, which `bytes` cannot overlap.
        unsafe {
            self.start
                .add(self.filled)
                .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
        self.filled += len.min(bytes.len());
    }
}

impl Pen for Writer<'_> {
    #[inline(always)]
    fn position(&self) -> usize {
        self.filled
    }

    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        self.store(bytes, bytes.len());
        // Without this the compiler merges a stride copy and its fallback into one call of memcpy.
        std::hint::black_box(());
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
    unsafe fn copy_unchecked<const N: usize>(&mut self, source: &[u8], start: usize, len: usize) {
        // SAFETY: these are the caller's two promises.
        unsafe {
            std::hint::assert_unchecked(len <= N);
            self.store(source.get_unchecked(start..start + N), len);
        }
    }

    #[inline(always)]
    fn put_short(&mut self, bytes: &[u8]) {
        let Some(last @ ..=16) = bytes.len().checked_sub(8) else {
            return self.put(bytes);
        };
        let middle = last.min(8);
        self.store(&bytes[..8], middle);
        self.store(&bytes[middle..middle + 8], last - middle);
        self.store(&bytes[last..last + 8], 8);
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
    fn lend(&mut self, at_most: usize, work: impl FnOnce(&mut Writer<'_>)) {
        self.reserve(at_most + WIDEST);
        let mut pen = Writer {
            start: self.as_mut_ptr(),
            filled: self.len(),
            limit: self.capacity() - WIDEST,
            vector: PhantomData,
        };
        work(&mut pen);
        assert!(pen.start == self.as_mut_ptr());
        // SAFETY: a Writer moves `filled` only over bytes of the capacity that it has written.
        unsafe { self.set_len(pen.filled) };
    }

    fn pad(&mut self) {
        self.extend([0; WIDEST]);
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
    unsafe fn copy_unchecked<const N: usize>(&mut self, _: &[u8], _: usize, len: usize) {
        self.0 += len;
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
    fn lend(&mut self, _: usize, work: impl FnOnce(&mut Self)) {
        // A local count stays in a register.
        let mut pen = Self(self.0);
        work(&mut pen);
        *self = pen;
    }

    fn count_only(&mut self, len: impl FnOnce() -> usize) -> bool {
        self.0 += len();
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stride_copy_equals_an_exact_one() {
        let source: Vec<u8> = (0..100).collect();
        let (mut fast, mut exact) = (Vec::new(), Vec::<u8>::new());
        for (start, len) in (0..100).flat_map(|start| (0..=100 - start).map(move |n| (start, n))) {
            fast.write(len, |pen| pen.copy::<STRIDE>(&source, start, len));
            fast.write(len, |pen| pen.put_short(&source[start..start + len]));
            exact.extend(source[start..start + len].repeat(2));
        }
        assert_eq!(fast, exact);
    }
}
