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

#[test]
fn many_at_a_time_equals_one_by_one() {
    let mut random = fastrand::Rng::with_seed(1);
    let units = [Seconds, Millis, Micros, Nanos].map(|unit| T::Timestamp { unit, utc: true });
    let decimals = (0..9).map(|scale| T::Decimal {
        precision: 18,
        scale,
    });
    for ty in decimals.chain(units).chain([T::INT64, T::Date, T::Boolean]) {
        for shift in 0..64 {
            let least = if shift % 3 == 0 { 0 } else { i64::MIN };
            let mut items: Vec<i64> = (0..300)
                .map(|n| random.i64(least..) >> shift >> (n % 4 * 9))
                .collect();
            items.extend([
                10i64.pow(shift % 19),
                10i64.pow(shift % 19) - 1,
                0,
                least >> shift,
            ]);
            let text = |values: Values| {
                let (style, mut text) = (Style::new(ty, Dialect::Json, b"[", b"],"), Vec::new());
                write_values(&style, &values, 0..items.len(), &mut text, &mut Vec::new());
                String::from_utf8(text).unwrap()
            };
            let wide = items.iter().map(|&n| n.into()).collect();
            assert_eq!(
                text(Values::Int(items.clone())),
                text(Values::Wide(wide)),
                "{ty}"
            );
        }
    }
}
