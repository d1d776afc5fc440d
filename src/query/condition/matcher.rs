//! A test compiled for values of one type: run on a batch, or judged from bounds.

use std::ops::{Bound, Not, RangeBounds};
use std::sync::Arc;

use super::literal;
use super::pattern::Pattern;
use crate::model::{Pick, Result, Slice, Value, ValueType, Values, Zone, unique_id};
use crate::query::comparable::{Comparable, float_key, float_of_key, is_own_text};
use crate::runtime::{Context, Keep, Key, vectorised};
use crate::text::{Dialect, Style, write_values};

pub type Span<T> = (Bound<T>, Bound<T>);

/// What is known of a test over some values or records without reading them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Never,
    Maybe,
    Always,
}

impl From<bool> for Verdict {
    fn from(holds: bool) -> Self {
        if holds { Self::Always } else { Self::Never }
    }
}

impl Not for Verdict {
    type Output = Self;

    fn not(self) -> Self {
        [Self::Always, Self::Maybe, Self::Never][self as usize]
    }
}

pub enum Accepts {
    /// Whole numbers or [`float_key`]s, from the first to the second.
    Numbers(Vec<[i128; 2]>),
    Bytes(Vec<Span<Vec<u8>>>),
    /// For the rare types that have no faster order.
    Exact(Vec<Span<Comparable>>),
    /// Text that may also be read as a number: a partition's value.
    TextOrNumber(Vec<Span<Comparable>>),
    /// Other types than strings are matched by their text.
    Pattern(Arc<Pattern>),
}

pub struct Matcher {
    id: u64,
    pub ty: ValueType,
    accepts: Accepts,
    negated: bool,
}

impl Matcher {
    pub fn new(ty: ValueType, accepts: Accepts, negated: bool) -> Self {
        let id = unique_id();
        Self {
            id,
            ty,
            accepts,
            negated,
        }
    }

    /// For each present value of `slice`, 1 if it passes and 0 if not.
    pub fn hits(&self, slice: &Slice, cx: &Context) -> Result<Vec<u8>> {
        let (Some(dictionary), Pick::Indices(indices)) = (slice.dictionary, &slice.pick) else {
            return Ok(self.hits_among(slice.values, &slice.pick));
        };
        let test_all = || Ok(self.hits_among(slice.values, &Pick::Range(0..slice.values.len())));
        let by_entry = cx.cached(
            Key::new(self.id, [dictionary, 0, 0]),
            Keep::Passing,
            test_all,
        )?;
        let by_entry = &by_entry[..];
        Ok(indices
            .iter()
            .map(|&index| by_entry[index as usize])
            .collect())
    }

    pub fn passes_any(&self, values: &Values) -> bool {
        const RUN: usize = 1024;
        let run = |start: usize| Pick::Range(start..values.len().min(start + RUN));
        (0..values.len())
            .step_by(RUN)
            .any(|start| self.hits_among(values, &run(start)).contains(&1))
    }

    fn hits_among(&self, values: &Values, pick: &Pick) -> Vec<u8> {
        let mut hits = vec![0; pick.len()];
        let narrow = |&[low, high]: &[i128; 2]| {
            let low = i64::try_from(low.max(i64::MIN.into())).ok()?;
            Some([low, i64::try_from(high.min(i64::MAX.into())).ok()?])
        };
        let mut each = |test: &dyn Fn(usize) -> bool| {
            (hits.iter_mut().zip(pick.iter())).for_each(|(hit, index)| *hit = test(index).into());
        };
        match (&self.accepts, values) {
            (Accepts::Numbers(spans), Values::Int(items)) => {
                for [low, high] in spans.iter().filter_map(narrow) {
                    mark(items, pick, &mut hits, |n| (low <= n) & (n <= high));
                }
            }
            (Accepts::Numbers(spans), Values::Float(items)) => {
                for [low, high] in spans.iter().filter_map(narrow) {
                    mark(items, pick, &mut hits, |x| {
                        (low <= float_key(x)) & (float_key(x) <= high)
                    });
                }
            }
            (Accepts::Numbers(spans), Values::Wide(items)) => {
                for &[low, high] in spans {
                    mark(items, pick, &mut hits, |n| (low <= n) & (n <= high));
                }
            }
            (Accepts::Bytes(spans), Values::Bytes(strings)) => {
                for span in spans {
                    let (low, high) = (
                        span.0.as_ref().map(Vec::as_slice),
                        span.1.as_ref().map(Vec::as_slice),
                    );
                    let strings = hits
                        .iter_mut()
                        .zip(pick.iter().map(|index| strings.get(index)));
                    match point(span) {
                        Some(wanted) => strings.for_each(|(hit, s)| *hit |= u8::from(s == wanted)),
                        None => strings.for_each(|(hit, s)| {
                            *hit |= u8::from(RangeBounds::<&[u8]>::contains(&(low, high), &s))
                        }),
                    }
                }
            }
            (Accepts::Exact(spans), _) => {
                each(&|index| holds(spans, &Comparable::of(self.ty, &values.get(index))));
            }
            (Accepts::TextOrNumber(spans), Values::Bytes(strings)) => each(&|index| {
                let bytes = strings.get(index);
                let readings = [literal::read(self.ty, bytes), literal::finite_number(bytes)];
                readings
                    .iter()
                    .flatten()
                    .any(|reading| holds(spans, reading))
            }),
            (Accepts::Pattern(pattern), Values::Bytes(strings)) if is_own_text(self.ty) => {
                match pick {
                    Pick::Range(range) => pattern.mark(strings, range.clone(), &mut hits),
                    Pick::Indices(_) => each(&|index| pattern.matches(strings.get(index))),
                }
            }
            (Accepts::Pattern(pattern), _) => {
                let (mut picked, mut text, mut spans) = (Values::default(), Vec::new(), Vec::new());
                picked.extend(values, pick);
                let style = Style::new(self.ty, Dialect::Text, b"", b"");
                write_values(&style, &picked, 0..picked.len(), &mut text, &mut spans);
                for (hit, span) in hits.iter_mut().zip(spans) {
                    *hit = pattern
                        .matches(&text[span.start as usize..][..span.len as usize])
                        .into();
                }
            }
            _ => assert!(pick.is_empty(), "values are held as their type says"),
        }
        if self.negated {
            hits.iter_mut().for_each(|hit| *hit ^= 1);
        }
        hits
    }

    /// For the present values of a zone.
    pub fn verdict(&self, zone: &Zone) -> Verdict {
        let Some(bounds) = &zone.bounds else {
            return Verdict::Maybe;
        };
        let of_one = |value: &Value| Verdict::from(self.passes_any(&value.into()));
        let verdict = match (&self.accepts, &bounds.min, &bounds.max) {
            (Accepts::Numbers(spans), Value::Whole(min), Value::Whole(max)) => {
                judge_numbers(spans, *min, *max)
            }
            (Accepts::Numbers(spans), Value::Float(min), Value::Float(max)) => {
                judge_numbers(spans, float_key(*min).into(), float_key(*max).into())
            }
            (_, Value::Float(_), _) => Verdict::Maybe,
            (_, min, max) if min == max => return of_one(min),
            (Accepts::Bytes(spans), Value::Bytes(min), Value::Bytes(max)) => judge(spans, min, max),
            (Accepts::Exact(spans), min, max) => judge(
                spans,
                &Comparable::of(self.ty, min),
                &Comparable::of(self.ty, max),
            ),
            (Accepts::Pattern(pattern), Value::Bytes(min), Value::Bytes(max))
                if is_own_text(self.ty) =>
            {
                pattern.verdict(min, max)
            }
            _ => Verdict::Maybe,
        };
        let verdict = if self.negated { !verdict } else { verdict };
        let may_hide_nan = matches!(self.ty, ValueType::Float { .. }) && !zone.without_nan;
        match may_hide_nan && of_one(&Value::Float(f64::NAN)) != verdict {
            true => Verdict::Maybe,
            false => verdict,
        }
    }

    /// The only values that pass, if they are few and a bloom filter can be asked about them.
    pub fn points(&self) -> Option<Vec<Value>> {
        match &self.accepts {
            _ if self.negated => None,
            Accepts::Bytes(spans) => (spans
                .iter()
                .map(|span| point(span).cloned().map(Value::Bytes)))
            .collect(),
            Accepts::Numbers(spans) => {
                let stored = |&[low, high]: &[i128; 2]| match (self.ty, float_of_key(low as i64)) {
                    _ if low != high => None,
                    // A filter hashes bits: zero has two patterns and NaN has many.
                    (ValueType::Float { .. }, 0.0) => {
                        Some(vec![Value::Float(0.0), Value::Float(-0.0)])
                    }
                    (ValueType::Float { .. }, x) => (!x.is_nan()).then(|| vec![Value::Float(x)]),
                    _ => Some(vec![Value::Whole(low)]),
                };
                Some(
                    spans
                        .iter()
                        .map(stored)
                        .collect::<Option<Vec<_>>>()?
                        .concat(),
                )
            }
            _ => None,
        }
    }

    /// Whether nothing can pass, whatever the data.
    pub fn is_hopeless(&self) -> bool {
        self.points().is_some_and(|points| points.is_empty())
    }

    /// Roughly, the work per byte read divided by the share of records that it rules out.
    pub fn effort(&self) -> u64 {
        match &self.accepts {
            Accepts::Numbers(_) | Accepts::Bytes(_) if self.points().is_some() => 1,
            Accepts::Numbers(_) | Accepts::Bytes(_) => 2,
            _ => 4,
        }
    }
}

#[inline(always)]
fn mark<T: Copy>(items: &[T], pick: &Pick, hits: &mut [u8], test: impl Fn(T) -> bool) {
    vectorised(
        #[inline(always)]
        || match pick {
            Pick::Range(range) => {
                for (hit, &item) in hits.iter_mut().zip(&items[range.clone()]) {
                    *hit |= u8::from(test(item));
                }
            }
            Pick::Indices(indices) => {
                for (hit, &index) in hits.iter_mut().zip(*indices) {
                    *hit |= u8::from(test(items[index as usize]));
                }
            }
        },
    );
}

fn point<T: PartialEq>(span: &Span<T>) -> Option<&T> {
    match span {
        (Bound::Included(low), Bound::Included(high)) if low == high => Some(low),
        _ => None,
    }
}

/// A value lies in no span of another family.
fn holds(spans: &[Span<Comparable>], value: &Comparable) -> bool {
    let is_alike = |bound: &Bound<Comparable>| match bound {
        Bound::Included(end) | Bound::Excluded(end) => end.0 == value.0,
        Bound::Unbounded => true,
    };
    (spans.iter()).any(|span| is_alike(&span.0) && is_alike(&span.1) && span.contains(value))
}

fn judge_numbers(spans: &[[i128; 2]], min: i128, max: i128) -> Verdict {
    let spans: Vec<_> = spans.iter().map(|&[low, high]| low..=high).collect();
    judge(&spans, &min, &max)
}

fn judge<T: Ord>(spans: &[impl RangeBounds<T>], min: &T, max: &T) -> Verdict {
    let mut verdict = Verdict::Never;
    for span in spans {
        if span.contains(min) && span.contains(max) {
            return Verdict::Always;
        }
        if (span.start_bound(), Bound::Unbounded).contains(max)
            && (Bound::Unbounded, span.end_bound()).contains(min)
        {
            verdict = Verdict::Maybe;
        }
    }
    verdict
}
