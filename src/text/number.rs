//! Integers, decimals and floats.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use half::f16;

use super::Pen;

/// Of the lowest `i128`.
pub const LONGEST_INTEGER: usize = 40;

#[inline(always)]
pub fn minus_if(negative: bool, pen: &mut impl Pen) {
    pen.put_first(*b"-", negative.into());
}

#[inline(always)]
pub fn unsigned(n: u128, pen: &mut impl Pen) {
    match u64::try_from(n) {
        Ok(n) => pen.digits(n, 1),
        Err(_) => pen.put(itoa::Buffer::new().format(n).as_bytes()),
    }
}

#[inline(always)]
pub fn integer(n: i128, pen: &mut impl Pen) {
    minus_if(n < 0, pen);
    unsigned(n.unsigned_abs(), pen);
}

/// The last `width` digits of a number, up to 16, which are all that `n` holds.
#[inline(always)]
pub fn fraction(n: u64, width: usize, pen: &mut impl Pen) {
    const E8: u64 = 100_000_000;
    pen.byte(b'.');
    if width > 8 {
        pen.digits(n / E8, width - 8);
        pen.digits(n % E8, 8);
    } else {
        pen.digits(n, width);
    }
}

/// `unit` is 10 to the power `scale`, which is from 1 to 16.
#[inline(always)]
pub fn short_decimal(unscaled: i128, scale: usize, unit: u64, pen: &mut impl Pen) {
    let Ok(size) = u64::try_from(unscaled.unsigned_abs()) else {
        return decimal(itoa::Buffer::new().format(unscaled), scale as i32, pen);
    };
    minus_if(unscaled < 0, pen);
    pen.digits(size / unit, 1);
    fraction(size % unit, scale, pen);
}

/// Places the point in the digits of an unscaled value of any size.
pub fn decimal(unscaled: &str, scale: i32, pen: &mut impl Pen) {
    let digits = unscaled.trim_start_matches('-').as_bytes();
    minus_if(digits.len() < unscaled.len(), pen);
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale.max(0) as usize));
    pen.put(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        pen.byte(b'.');
    }
    if scale > 0 || digits != b"0" {
        (fraction.len()..scale.unsigned_abs() as usize).for_each(|_| pen.byte(b'0'));
    }
    pen.put(fraction);
}

/// `quote` goes around the three values that JSON has no number for.
#[inline(always)]
pub fn float(wide: f64, narrow: impl zmij::Float, quote: &[u8], pen: &mut impl Pen) {
    if wide.is_finite() {
        return pen.put(zmij::Buffer::new().format_finite(narrow).as_bytes());
    }
    pen.put(quote);
    minus_if(wide < 0.0, pen);
    pen.put(if wide.is_nan() { b"NaN" } else { b"Infinity" });
    pen.put(quote);
}

/// The `f32` whose shortest digits are those of a half float, for which no library prints them.
#[inline]
pub fn shortest_half(wide: f64) -> f32 {
    static FOUND: [AtomicU32; 1 << 16] = [const { AtomicU32::new(0) }; 1 << 16];
    let half = f16::from_f64(wide);
    let found = &FOUND[usize::from(half.to_bits())];
    if found.load(Relaxed) == 0 {
        let rounded = |digits| format!("{wide:.digits$e}").parse::<f64>().ok();
        let shortest = (0..5)
            .filter_map(rounded)
            .find(|&x| f16::from_f64(x) == half);
        found.store((shortest.unwrap_or(wide) as f32).to_bits(), Relaxed);
    }
    f32::from_bits(found.load(Relaxed))
}
