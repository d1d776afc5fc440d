//! The least and greatest values of a column. NaN is neither.

use std::cmp::Ordering;

use super::comparable::{Comparable, flip_negative, float_of_key};
use crate::model::{Pick, Slice, Value, ValueType, Values};
use crate::runtime::vectorised;
use crate::text::Cell;

/// The result does not depend on the order in which values are added.
#[derive(Debug, Clone, Default)]
pub struct Extremes {
    /// For each type seen, its least and greatest value.
    by_type: Vec<(ValueType, [Value; 2])>,
}

impl Extremes {
    pub fn add(&mut self, ty: ValueType, [min, max]: [Value; 2]) {
        let order = |a: &Value, b: &Value| match (a, b) {
            (Value::Float(a), Value::Float(b)) => a.total_cmp(b),
            _ => a.compare(b, ty),
        };
        let Some((_, [least, greatest])) = self.by_type.iter_mut().find(|(t, _)| *t == ty) else {
            return self.by_type.push((ty, [min, max]));
        };
        if order(&min, least) == Ordering::Less {
            *least = min;
        }
        if order(&max, greatest) == Ordering::Greater {
            *greatest = max;
        }
    }

    pub fn add_slice(&mut self, slice: &Slice) {
        let (ty, pick) = (slice.ty, &slice.pick);
        let ends = match slice.values {
            Values::Int(items) => ends(items, pick).map(|n| n.map(|n| Value::Whole(n.into()))),
            Values::Wide(items) => ends(items, pick).map(|n| n.map(Value::Whole)),
            Values::Float(items) => {
                let numbers = pick.iter().map(|i| items[i]).filter(|x| !x.is_nan());
                let keys = ends_of(numbers.map(|x| flip_negative(x.to_bits() as i64)));
                let float = |key| Value::Float(float_of_key(key));
                keys.map(|keys| keys.map(float))
            }
            Values::Bytes(strings) => {
                let less = |a: &[u8], b: &[u8]| ty.compare_bytes(a, b) == Ordering::Less;
                let ends =
                    (pick.iter().map(|i| [strings.get(i); 2])).reduce(|[min, max], [s, _]| {
                        [
                            if less(s, min) { s } else { min },
                            if less(max, s) { s } else { max },
                        ]
                    });
                ends.map(|ends| ends.map(|bytes| Value::Bytes(bytes.to_vec())))
            }
        };
        if let Some(ends) = ends {
            self.add(ty, ends);
        }
    }

    pub fn merge(&mut self, other: Self) {
        (other.by_type.into_iter()).for_each(|(ty, ends)| self.add(ty, ends));
    }

    /// The minimum and the maximum.
    pub fn cells(&self) -> [Cell; 2] {
        let end = |end: usize| (self.by_type.iter()).map(move |(ty, ends)| (*ty, &ends[end]));
        let order = |(ty, value): &(ValueType, &Value)| (Comparable::of(*ty, value), *ty);
        [end(0).min_by_key(order), end(1).max_by_key(order)]
            .map(|found| Cell(found.map(|(ty, value)| (ty, value.clone()))))
    }
}

fn ends<T: Copy + Ord>(items: &[T], pick: &Pick) -> Option<[T; 2]> {
    vectorised(
        #[inline(always)]
        || match pick {
            Pick::Range(range) => ends_of(items[range.clone()].iter().copied()),
            Pick::Indices(indices) => ends_of(indices.iter().map(|&i| items[i as usize])),
        },
    )
}

#[inline(always)]
fn ends_of<T: Copy + Ord>(mut items: impl Iterator<Item = T>) -> Option<[T; 2]> {
    let first = items.next()?;
    Some(items.fold([first; 2], |[min, max], n| [min.min(n), max.max(n)]))
}
