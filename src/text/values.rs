//! Writes a run of values of one type. The type is looked at once, and not once per value.

use std::ops::Range;

use num_bigint::BigInt;

use super::escape::{Escaping, write_strings};
use super::{Padded, Pen, Sink, Span, number, time};
use crate::model::{Interval, Value, ValueType, Values};
use crate::runtime::vectorised;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// For `values`, TSV and stats.
    Text,
    Csv,
    Json,
    /// The text form, as a JSON string: the key of a map.
    JsonKey,
}

impl Dialect {
    pub fn null(self) -> &'static [u8] {
        match self {
            Self::Text => br"\N",
            Self::Csv => b"",
            Self::Json => b"null",
            Self::JsonKey => br#""\\N""#,
        }
    }

    fn quotes(self, ty: ValueType) -> bool {
        let bare_in_json = ty.is_number() || matches!(ty, ValueType::Boolean | ValueType::Variant);
        self == Self::JsonKey || self == Self::Json && !bare_in_json
    }

    fn escaping(self, ty: ValueType) -> Escaping {
        match (self, ty) {
            (Self::Text, _) => Escaping::Text,
            (Self::Csv, ValueType::Binary) => Escaping::CsvOfText,
            (Self::Csv, _) => Escaping::Csv,
            (Self::Json, ValueType::Variant) => Escaping::Verbatim,
            (_, ValueType::Binary) => Escaping::JsonOfText,
            _ => Escaping::Json,
        }
    }
}

/// How the values of one type are written, with the constant text around each.
#[derive(Debug, Clone)]
pub struct Style {
    pub ty: ValueType,
    dialect: Dialect,
    prefix: Padded,
    suffix: Padded,
}

impl Style {
    pub fn new(ty: ValueType, dialect: Dialect, prefix: &[u8], suffix: &[u8]) -> Self {
        let quote: &[u8] = if dialect.quotes(ty) { b"\"" } else { b"" };
        let zone: &[u8] = match ty {
            ValueType::Timestamp { utc: true, .. } => b"Z",
            _ => b"",
        };
        Self {
            ty,
            dialect,
            prefix: Padded::new(&[prefix, quote].concat()),
            suffix: Padded::new(&[zone, quote, suffix].concat()),
        }
    }
}

/// Appends `values[range]` to `out`, and sets `spans` to where each went.
pub fn write_values<S: Sink>(
    style: &Style,
    values: &Values,
    range: Range<usize>,
    out: &mut S,
    spans: &mut Vec<Span>,
) {
    spans.resize(range.len(), Span::default());
    let run = Run { style, out, spans };
    match values {
        _ if range.is_empty() => {}
        Values::Int(items) => run.wholes(&items[range]),
        Values::Wide(items) => run.wholes(&items[range]),
        Values::Float(items) => run.floats(&items[range]),
        Values::Bytes(strings) => {
            run.bytes(&strings.bytes, &strings.offsets[range.start..=range.end])
        }
    }
}

struct Run<'a, S> {
    style: &'a Style,
    out: &'a mut S,
    spans: &'a mut [Span],
}

/// Calls [`Run::each`] with a closure that is sure to be inlined into its loop.
macro_rules! each {
    ($run:expr, $items:expr, $longest:expr, |$item:pat_param, $pen:ident| $write:expr) => {
        $run.each(
            $items,
            $longest,
            #[inline(always)]
            |$item, $pen| $write,
        )
    };
}

impl<S: Sink> Run<'_, S> {
    #[inline(never)]
    fn each<T>(
        self,
        items: impl Iterator<Item = T>,
        longest: usize,
        write: impl Fn(T, &mut S::Pen<'_>),
    ) {
        let Style { prefix, suffix, .. } = self.style;
        let at_most = self.spans.len() * (prefix.text().len() + longest + suffix.text().len());
        vectorised(
            #[inline(always)]
            || {
                self.out.write(
                    at_most,
                    #[inline(always)]
                    |pen| {
                        for (item, span) in items.zip(self.spans) {
                            let start = pen.position();
                            prefix.write(pen);
                            write(item, pen);
                            suffix.write(pen);
                            *span = Span::between(start, pen.position());
                        }
                    },
                );
            },
        );
    }

    fn wholes<T: Copy + Into<i128>>(self, items: &[T]) {
        use number::LONGEST_INTEGER as DIGITS;
        let items = items.iter().map(|&n| n.into());
        match self.style.ty {
            ValueType::Boolean => each!(self, items, 5, |n, pen| {
                let truth = usize::from(n != 0);
                pen.put_first([*b"false", *b"true "][truth], 5 - truth)
            }),
            // Money, where dividing by a constant is worth a loop of its own.
            ValueType::Decimal { scale: 2, .. } => {
                each!(self, items, DIGITS + 1, |n, pen| number::short_decimal(
                    n, 2, 100, pen
                ))
            }
            ValueType::Decimal {
                scale: scale @ 1..=16,
                ..
            } => {
                let (scale, unit) = (scale as usize, 10u64.pow(scale as u32));
                each!(self, items, DIGITS + 1, |n, pen| number::short_decimal(
                    n, scale, unit, pen
                ))
            }
            ValueType::Decimal { scale, .. } if scale != 0 => {
                let longest = DIGITS + 2 + scale.unsigned_abs() as usize;
                each!(self, items, longest, |n, pen| {
                    number::decimal(itoa::Buffer::new().format(n), scale, pen)
                })
            }
            ValueType::Date => each!(self, items, time::LONGEST, |n, pen| time::date(n, pen)),
            ValueType::Time(unit) => {
                each!(self, items, time::LONGEST, |n, pen| time::time(
                    n, unit, pen
                ))
            }
            ValueType::Timestamp { unit, .. } => {
                each!(self, items, time::LONGEST, |n, pen| time::timestamp(
                    n, unit, pen
                ))
            }
            ValueType::Duration(unit) => {
                each!(self, items, time::LONGEST, |n, pen| time::duration(
                    n, unit, pen
                ))
            }
            _ => each!(self, items, DIGITS, |n, pen| number::integer(n, pen)),
        }
    }

    fn floats(self, items: &[f64]) {
        const LONGEST: usize = 32;
        let quote: &[u8] = match self.style.dialect {
            Dialect::Json => b"\"",
            _ => b"",
        };
        let items = items.iter();
        match self.style.ty {
            ValueType::Float { bits: 16 } => each!(self, items, LONGEST, |&x, pen| {
                number::float(x, number::shortest_half(x), quote, pen)
            }),
            ValueType::Float { bits: 32 } => {
                each!(self, items, LONGEST, |&x, pen| number::float(
                    x, x as f32, quote, pen
                ))
            }
            _ => each!(self, items, LONGEST, |&x, pen| number::float(
                x, x, quote, pen
            )),
        }
    }

    fn bytes(self, bytes: &[u8], offsets: &[u32]) {
        let items = (offsets.windows(2)).map(|ends| &bytes[ends[0] as usize..ends[1] as usize]);
        match self.style.ty {
            ValueType::Uuid => each!(self, items, 36, |id, pen| {
                let id = uuid::Uuid::from_slice(id).expect("a UUID has 16 bytes");
                pen.put(id.hyphenated().encode_lower(&mut [0; 36]).as_bytes())
            }),
            ValueType::Interval(unit) => each!(self, items, time::LONGEST, |bytes, pen| {
                time::interval(Interval::from_bytes(bytes), unit, pen)
            }),
            ValueType::Decimal { scale, .. } => {
                let widest = items.clone().map(<[u8]>::len).max().unwrap_or(0);
                let longest = 3 * widest + 4 + scale.unsigned_abs() as usize;
                each!(self, items, longest, |bytes, pen| {
                    number::decimal(&BigInt::from_signed_bytes_be(bytes).to_string(), scale, pen)
                })
            }
            ty => {
                let Style {
                    dialect,
                    prefix,
                    suffix,
                    ..
                } = self.style;
                let escaping = dialect.escaping(ty);
                write_strings(
                    escaping,
                    (bytes, offsets),
                    (prefix, suffix),
                    self.out,
                    self.spans,
                );
            }
        }
    }
}

/// One value's text, for where there are few.
pub fn value_text(ty: ValueType, value: &Value, dialect: Dialect) -> Vec<u8> {
    let (style, mut text) = (Style::new(ty, dialect, b"", b""), Vec::new());
    write_values(&style, &value.into(), 0..1, &mut text, &mut Vec::new());
    text
}

pub fn string_text(string: &[u8], dialect: Dialect) -> Vec<u8> {
    value_text(ValueType::String, &Value::Bytes(string.to_vec()), dialect)
}

/// `string` for a JSON document about the data, with an invalid byte as the text `\xHH`.
pub fn json_string(string: &[u8]) -> serde_json::Value {
    serde_json::from_slice(&string_text(string, Dialect::Json)).expect("this is a JSON string")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::TimeUnit::*;
    use crate::model::{Strings, ValueType as T};
    use crate::text::Count;

    #[track_caller]
    fn check(ty: T, value: Value, dialect: Dialect, expected: &str) {
        assert_eq!(
            String::from_utf8_lossy(&value_text(ty, &value, dialect)),
            expected
        );
        let (style, mut count) = (Style::new(ty, dialect, b"", b""), Count::default());
        write_values(&style, &(&value).into(), 0..1, &mut count, &mut Vec::new());
        assert_eq!(Sink::position(&count), expected.len());
    }

    #[test]
    fn whole_numbers_of_every_type() {
        let decimal = |scale| T::Decimal {
            precision: 38,
            scale,
        };
        let instant = |unit| T::Timestamp { unit, utc: true };
        let cases = [
            (T::Boolean, 1, "true"),
            (T::INT64, i64::MIN.into(), "-9223372036854775808"),
            (T::INT64, u64::MAX.into(), "18446744073709551615"),
            (decimal(2), -50, "-0.50"),
            (decimal(0), 7, "7"),
            (decimal(10), 1, "0.0000000001"),
            (decimal(20), -12, "-0.00000000000000000012"),
            (decimal(-2), 12, "1200"),
            (decimal(-2), 0, "0"),
            (
                decimal(3),
                i128::MIN,
                "-170141183460469231731687303715884105.728",
            ),
            (T::Date, 19783, "2024-03-01"),
            (T::Date, 3663382, "+12000-01-01"),
            (T::Date, -719893, "-0001-01-01"),
            (T::Time(Millis), 47_109_250, "13:05:09.250"),
            (T::Time(Seconds), 86_400, "24:00:00"),
            (instant(Nanos), -1, "1969-12-31T23:59:59.999999999Z"),
            (
                instant(Micros),
                i64::MAX.into(),
                "+294247-01-10T04:00:54.775807Z",
            ),
            (T::Duration(Millis), 90_250, "PT90.250S"),
            (T::Duration(Seconds), -5, "-PT5S"),
        ];
        for (ty, n, expected) in cases {
            check(ty, Value::Whole(n), Dialect::Text, expected);
        }
    }

    #[test]
    fn floats_have_the_shortest_digits_at_their_width() {
        let half = |x| half::f16::from_f64(x).to_f64();
        for (bits, x, expected) in [
            (64, 1.0, "1.0"),
            (64, -0.0, "-0.0"),
            (32, 0.1f32.into(), "0.1"),
            (16, half(0.1), "0.1"),
            (16, half(65504.0), "65500.0"),
            (64, f64::NEG_INFINITY, "\"-Infinity\""),
            (32, -f64::NAN, "\"NaN\""),
        ] {
            check(T::Float { bits }, Value::Float(x), Dialect::Json, expected);
        }
    }

    #[test]
    fn strings_and_binary_in_each_dialect() {
        let bytes = || Value::Bytes(b"a\t\\\"\x01\x7f\xff\xc3\xa9".to_vec());
        check(T::String, bytes(), Dialect::Text, r#"a\t\\"\x01\x7f\xffé"#);
        check(
            T::String,
            bytes(),
            Dialect::Json,
            "\"a\\t\\\\\\\"\\u0001\x7f\\\\xffé\"",
        );
        check(
            T::Binary,
            bytes(),
            Dialect::Json,
            r#""a\\t\\\\\"\\x01\\x7f\\xffé""#,
        );
        check(
            T::Binary,
            bytes(),
            Dialect::Csv,
            r#""a\t\\""\x01\x7f\xffé""#,
        );
        check(T::Binary, Value::Bytes(b"\n".to_vec()), Dialect::Csv, r"\n");
        check(
            T::String,
            Value::Bytes(b"\n".to_vec()),
            Dialect::Csv,
            "\"\n\"",
        );
        check(T::String, Value::Bytes(Vec::new()), Dialect::Csv, "\"\"");
    }

    #[test]
    fn a_run_of_strings_equals_its_strings_one_by_one() {
        let mut random = fastrand::Rng::with_seed(2);
        for dialect in [Dialect::Text, Dialect::Csv, Dialect::Json].repeat(100) {
            let alphabet = &b"ab\xc3\xa9,\"\n\\"[..random.usize(1..=8)];
            let mut string = || {
                (0..random.usize(..90))
                    .map(|_| alphabet[random.usize(..alphabet.len())])
                    .collect()
            };
            let strings: Vec<Vec<u8>> = (0..9).map(|_| string()).collect();
            let values = Values::Bytes(Strings::from_iter(&strings));
            let (style, mut run) = (Style::new(T::String, dialect, b"", b""), Vec::new());
            write_values(&style, &values, 1..9, &mut run, &mut Vec::new());
            let singly: Vec<_> = strings[1..]
                .iter()
                .map(|s| string_text(s, dialect))
                .collect();
            assert_eq!(run, singly.concat());
        }
    }
}
