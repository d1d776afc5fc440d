//! Chooses a histogram's bins, at round numbers.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Zero};

use crate::model::{Value, ValueType};
use crate::query::comparable::{Family, Point, SECONDS_IN_DAY, float_of_key, step};
use crate::query::condition::floor;
use crate::text::Cell;

/// There are at most this many bins, and one more when the ends fall badly.
const BINS: i64 = 15;

/// Where each bin starts. The first may start below `min`.
pub fn edges(axis: ValueType, min: &BigDecimal, max: &BigDecimal) -> Vec<BigDecimal> {
    let least_width = (max - min) / BINS;
    if least_width.is_zero() {
        return vec![min.clone()];
    }
    let units = [SECONDS_IN_DAY, 3600, 60]
        .into_iter()
        .filter(|_| Family::of(axis) != Family::Number);
    let unit = units
        .map(BigDecimal::from)
        .find(|unit| &least_width * 2 >= *unit)
        .unwrap_or(1.into());
    let mut width = round_up(&(least_width / &unit)).max(u8::from(unit > 1).into()) * unit;
    if !matches!(axis, ValueType::Float { .. }) {
        width = width.max(step(axis));
    }
    let first = (min / &width).with_scale_round(0, RoundingMode::Floor) * &width;
    let edges = std::iter::successors(Some(first), |edge| Some(edge + &width));
    // The division above keeps only so many digits, so the count is bounded here too.
    edges
        .take_while(|edge| edge <= max)
        .take(BINS as usize + 2)
        .collect()
}

/// The least of 1, 2, 5, 10, 20… at any scale that is not below `number`.
fn round_up(number: &BigDecimal) -> BigDecimal {
    let scale = number.fractional_digit_count() - (number.digits() as i64 - 1);
    let round = |digit: u8| BigDecimal::new(BigInt::from(digit), scale);
    [1, 2, 5]
        .map(round)
        .into_iter()
        .find(|round| round >= number)
        .unwrap_or(round(10))
}

/// The value of type `axis` at a point, or just below it.
pub fn cell_at(axis: ValueType, point: BigDecimal) -> Cell {
    match (axis, floor(axis, &Point::Finite(point.clone())).0) {
        (ValueType::Float { .. }, key) => Cell::new(axis, Value::Float(float_of_key(key as i64))),
        (ValueType::Decimal { scale, .. }, _) => point
            .with_scale_round(scale.into(), RoundingMode::Floor)
            .to_plain_string()
            .into(),
        (_, n) => Cell::new(axis, Value::Whole(n)),
    }
}
