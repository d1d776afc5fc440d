//! Dates, times and lengths of time, in ISO 8601.

use super::Pen;
use super::calendar::civil_from_days;
use super::number::{fraction, integer, minus_if, unsigned};
use crate::model::{Interval, TimeUnit};

/// Of any of the texts here.
pub const LONGEST: usize = 96;
const SECONDS_IN_DAY: i64 = 86_400;

#[inline(always)]
fn pair(separator: u8, n: u32, pen: &mut impl Pen) {
    let digits = [separator, b'0' + (n / 10) as u8, b'0' + (n % 10) as u8, 0];
    pen.put_first(digits, 3);
}

/// Rounds down. Nearly all values fit 64 bits, where division is many times faster.
#[inline(always)]
fn divide(n: i128, by: i64) -> (i128, u64) {
    match i64::try_from(n) {
        Ok(n) => (n.div_euclid(by).into(), n.rem_euclid(by) as u64),
        Err(_) => (n.div_euclid(by.into()), n.rem_euclid(by.into()) as u64),
    }
}

/// Each arm divides by a constant, which compiles to a multiplication.
#[inline(always)]
fn split_seconds(ticks: i128, unit: TimeUnit) -> (i128, u64) {
    match unit {
        TimeUnit::Seconds => (ticks, 0),
        TimeUnit::Millis => divide(ticks, 1_000),
        TimeUnit::Micros => divide(ticks, 1_000_000),
        TimeUnit::Nanos => divide(ticks, 1_000_000_000),
    }
}

#[inline(always)]
fn subseconds(ticks: u64, unit: TimeUnit, pen: &mut impl Pen) {
    if unit != TimeUnit::Seconds {
        fraction(ticks, unit.digits() as usize, pen);
    }
}

#[inline(always)]
pub fn date(days: i128, pen: &mut impl Pen) {
    let (year, month, day) = civil_from_days(days as i64);
    if !(0..=9999).contains(&year) {
        pen.byte(if year < 0 { b'-' } else { b'+' });
    }
    pen.digits(year.unsigned_abs(), 4);
    pair(b'-', month, pen);
    pair(b'-', day, pen);
}

/// A value outside the day keeps its sign and hours, since wrapping it would hide the fault.
#[inline(always)]
pub fn time(ticks: i128, unit: TimeUnit, pen: &mut impl Pen) {
    let (seconds, ticks_left) = split_seconds(ticks.abs(), unit);
    let seconds = seconds as u64;
    minus_if(ticks < 0, pen);
    pen.digits(seconds / 3600, 2);
    pair(b':', (seconds / 60 % 60) as u32, pen);
    pair(b':', (seconds % 60) as u32, pen);
    subseconds(ticks_left, unit, pen);
}

#[inline(always)]
pub fn timestamp(ticks: i128, unit: TimeUnit, pen: &mut impl Pen) {
    let (seconds, ticks_left) = split_seconds(ticks, unit);
    let (days, second) = divide(seconds, SECONDS_IN_DAY);
    let second = second as u32;
    date(days, pen);
    pair(b'T', second / 3600, pen);
    pair(b':', second / 60 % 60, pen);
    pair(b':', second % 60, pen);
    subseconds(ticks_left, unit, pen);
}

fn seconds_part(ticks: i128, unit: TimeUnit, pen: &mut impl Pen) {
    let (seconds, ticks_left) = split_seconds(ticks.abs(), unit);
    pen.byte(b'T');
    minus_if(ticks < 0, pen);
    unsigned(seconds as u128, pen);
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
