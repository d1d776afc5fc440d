//! The sum of a column: exact for all but floats.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, ToPrimitive};

use crate::model::{Pick, Slice, Value, ValueType, Values};
use crate::query::comparable::{Comparable, Point, step};
use crate::runtime::vectorised;
use crate::text::Cell;

#[derive(Default)]
pub struct Sum {
    pub exact: BigDecimal,
    /// Of the floats that are not NaN, if the column has floats.
    floats: Option<f64>,
    /// The values summed.
    pub count: u64,
    pub nans: u64,
}

impl Sum {
    pub fn add(&mut self, slice: &Slice) {
        let pick = &slice.pick;
        self.count += pick.len() as u64;
        let whole: BigInt = match slice.values {
            Values::Int(items) => sum_of_ints(items, pick).into(),
            Values::Wide(items) => {
                let halves = |(high, low): (i128, u128), n: i128| {
                    (high + (n >> 64), low + u128::from(n as u64))
                };
                let (high, low) = pick.iter().map(|index| items[index]).fold((0, 0), halves);
                (BigInt::from(high) << 64) + low
            }
            Values::Float(items) => return self.add_floats(items, pick),
            Values::Bytes(_) => {
                for index in pick.iter() {
                    if let Point::Finite(number) =
                        Comparable::of(slice.ty, &slice.values.get(index)).1
                    {
                        self.exact += number;
                    }
                }
                return;
            }
        };
        self.exact += BigDecimal::from(whole) * step(slice.ty);
    }

    fn add_floats(&mut self, items: &[f64], pick: &Pick) {
        // Several short sums are both quicker and closer than one long one.
        let (mut picked, mut lanes) = (Vec::new(), [0.0; 8]);
        pick.gather(items, &mut picked);
        for run in picked.chunks(lanes.len()) {
            (lanes.iter_mut().zip(run))
                .for_each(|(lane, x)| *lane += if x.is_nan() { 0.0 } else { *x });
        }
        let nans = picked.iter().filter(|x| x.is_nan()).count() as u64;
        (self.count, self.nans) = (self.count - nans, self.nans + nans);
        *self.floats.get_or_insert(0.0) += lanes.iter().sum::<f64>();
    }

    pub fn merge(&mut self, other: Self) {
        self.exact += other.exact;
        self.floats = self
            .floats
            .into_iter()
            .chain(other.floats)
            .reduce(|a, b| a + b);
        self.count += other.count;
        self.nans += other.nans;
    }

    pub fn total(&self) -> Cell {
        let Some(floats) = self.floats else {
            return self.exact.to_plain_string().into();
        };
        float(floats + self.exact.to_f64().unwrap_or(f64::NAN))
    }

    /// The count must not be 0.
    pub fn mean(&self) -> Cell {
        let exact = (&self.exact / BigDecimal::from(self.count))
            .to_f64()
            .unwrap_or(f64::NAN);
        float(exact + self.floats.unwrap_or(0.0) / self.count as f64)
    }
}

fn float(x: f64) -> Cell {
    Cell::new(ValueType::FLOAT64, Value::Float(x))
}

fn sum_of_ints(items: &[i64], pick: &Pick) -> i128 {
    // Each half's sum fits 64 bits, for any count that a page can have, and so fits a vector lane.
    let halves = |(high, low): (i64, i64), &n: &i64| (high + (n >> 32), low + i64::from(n as u32));
    let (high, low) = vectorised(
        #[inline(always)]
        || match pick {
            Pick::Range(range) => items[range.clone()].iter().fold((0, 0), halves),
            Pick::Indices(indices) => indices
                .iter()
                .map(|&index| &items[index as usize])
                .fold((0, 0), halves),
        },
    );
    (i128::from(high) << 32) + i128::from(low)
}
