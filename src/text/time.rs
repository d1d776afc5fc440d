//! Dates, times and lengths of time, in ISO 8601.

use super::Pen;
use super::calendar::{SECONDS_IN_DAY, civil_from_days};
use super::number::{integer, minus_if, padded};
use crate::model::{Interval, TimeUnit};

/// Of any of the texts here.
pub const LONGEST: usize = 96;

/// `separator`, then `n` as two digits.
fn pair(separator: u8, n: u32, pen: &mut impl Pen) {
    let text = u32::from(separator) | (0x3030 | (n / 10) | (n % 10) << 8) << 8;
    pen.put_first(text.to_le_bytes(), 3);
}

/// Rounds down. Nearly all values fit 64 bits, where division is many times faster.
fn divide(n: i128, by: i64) -> (i128, u64) {
    match i64::try_from(n) {
        Ok(n) => (n.div_euclid(by).into(), n.rem_euclid(by) as u64),
        Err(_) => (n.div_euclid(by.into()), n.rem_euclid(by.into()) as u64),
    }
}

fn subseconds(ticks: u64, unit: TimeUnit, pen: &mut impl Pen) {
    if unit != TimeUnit::Seconds {
        pen.byte(b'.');
        padded(ticks.into(), unit.digits() as usize, pen);
    }
}

pub fn date(days: i128, pen: &mut impl Pen) {
    let (year, month, day) = civil_from_days(days as i64);
    if !(0..=9999).contains(&year) {
        pen.byte(if year < 0 { b'-' } else { b'+' });
    }
    padded(year.unsigned_abs().into(), 4, pen);
    pair(b'-', month, pen);
    pair(b'-', day, pen);
}

/// A value outside the day keeps its sign and hours, since wrapping it would hide the fault.
pub fn time(ticks: i128, unit: TimeUnit, pen: &mut impl Pen) {
    let (seconds, ticks_left) = divide(ticks.abs(), unit.per_second());
    let (hours, second) = divide(seconds, 3600);
    minus_if(ticks < 0, pen);
    padded(hours as u128, 2, pen);
    pair(b':', second as u32 / 60, pen);
    pair(b':', second as u32 % 60, pen);
    subseconds(ticks_left, unit, pen);
}

pub fn timestamp(ticks: i128, unit: TimeUnit, pen: &mut impl Pen) {
    let (days, ticks) = divide(ticks, SECONDS_IN_DAY * unit.per_second());
    date(days, pen);
    pen.byte(b'T');
    time(ticks.into(), unit, pen);
}

fn seconds_part(ticks: i128, unit: TimeUnit, pen: &mut impl Pen) {
    let (seconds, ticks_left) = divide(ticks.abs(), unit.per_second());
    pen.byte(b'T');
    minus_if(ticks < 0, pen);
    integer(seconds, pen);
    subseconds(ticks_left, unit, pen);
    pen.byte(b'S');
}

/// ISO 8601 puts the sign of a whole duration first.
pub fn duration(ticks: i128, unit: TimeUnit, pen: &mut impl Pen) {
    minus_if(ticks < 0, pen);
    pen.byte(b'P');
    seconds_part(ticks.abs(), unit, pen);
}

/// The three parts are independent, so each has its own sign.
pub fn interval(interval: Interval, unit: TimeUnit, pen: &mut impl Pen) {
    pen.byte(b'P');
    integer(interval.months.into(), pen);
    pen.byte(b'M');
    integer(interval.days.into(), pen);
    pen.byte(b'D');
    seconds_part(interval.ticks.into(), unit, pen);
}
