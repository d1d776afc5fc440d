//! Arrow's leaf types: what each means, and how its values are stored.

use arrow_ipc as ipc;

use crate::model::{Error, Result, TimeUnit, ValueType};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Integer {
    pub bytes: usize,
    pub signed: bool,
}

impl Integer {
    pub const fn signed(bytes: usize) -> Self {
        let signed = true;
        Self { bytes, signed }
    }
}

/// How the values of a leaf are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stored {
    Nothing,
    Bits,
    BooleanBytes,
    Integer(Integer),
    DateMillis,
    Float { bytes: usize },
    Decimal256,
    Months,
    DaysMillis,
    MonthsDaysNanos,
    FixedBytes(usize),
    Bytes { offsets: Integer },
    Views,
}

pub fn integer(int: ipc::Int) -> Result<Integer> {
    match int.bitWidth() {
        // Polars has these, though the format does not.
        128 if int.is_signed() => Ok(Integer::signed(16)),
        bits @ (8 | 16 | 32 | 64) => Ok(Integer {
            bytes: bits as usize / 8,
            signed: int.is_signed(),
        }),
        bits => Err(Error::damaged(format_args!("an integer of {bits} bits"))),
    }
}

fn time_unit(unit: ipc::TimeUnit) -> Option<TimeUnit> {
    use TimeUnit::*;
    ([Seconds, Millis, Micros, Nanos].get(unit.0 as usize)).copied()
}

fn plain_leaf(field: ipc::Field) -> Option<(ValueType, Stored)> {
    use ipc::Type;
    let signed = |bytes| Stored::Integer(Integer::signed(bytes));
    let bytes = |bytes| Stored::Bytes {
        offsets: Integer::signed(bytes),
    };
    Some(match field.type_type() {
        Type::Null => (ValueType::Null, Stored::Nothing),
        Type::Bool => (ValueType::Boolean, Stored::Bits),
        Type::Int => {
            let int = integer(field.type_as_int()?).ok()?;
            let (bits, signed) = (int.bytes as u8 * 8, int.signed);
            (ValueType::Integer { bits, signed }, Stored::Integer(int))
        }
        Type::FloatingPoint => {
            let bytes = *[2, 4, 8].get(field.type_as_floating_point()?.precision().0 as usize)?;
            let bits = bytes as u8 * 8;
            (ValueType::Float { bits }, Stored::Float { bytes })
        }
        Type::Decimal => {
            let decimal = field.type_as_decimal()?;
            let (precision, scale) = (decimal.precision().try_into().ok()?, decimal.scale());
            let stored = match decimal.bitWidth() {
                bits @ (32 | 64 | 128) if precision <= 38 => signed(bits as usize / 8),
                256 => Stored::Decimal256,
                _ => return None,
            };
            (ValueType::Decimal { precision, scale }, stored)
        }
        Type::Utf8 => (ValueType::String, bytes(4)),
        Type::LargeUtf8 => (ValueType::String, bytes(8)),
        Type::Utf8View => (ValueType::String, Stored::Views),
        Type::Binary => (ValueType::Binary, bytes(4)),
        Type::LargeBinary => (ValueType::Binary, bytes(8)),
        Type::BinaryView => (ValueType::Binary, Stored::Views),
        Type::FixedSizeBinary => {
            let width = field.type_as_fixed_size_binary()?.byteWidth();
            let stored = Stored::FixedBytes(width.try_into().ok()?);
            (ValueType::Binary, stored)
        }
        Type::Date => match field.type_as_date()?.unit() {
            ipc::DateUnit::DAY => (ValueType::Date, signed(4)),
            _ => (ValueType::Date, Stored::DateMillis),
        },
        Type::Time => {
            let unit = time_unit(field.type_as_time()?.unit())?;
            let width = if unit <= TimeUnit::Millis { 4 } else { 8 };
            (ValueType::Time(unit), signed(width))
        }
        Type::Timestamp => {
            let timestamp = field.type_as_timestamp()?;
            let unit = time_unit(timestamp.unit())?;
            let utc = timestamp.timezone().is_some_and(|zone| !zone.is_empty());
            (ValueType::Timestamp { unit, utc }, signed(8))
        }
        Type::Duration => {
            let unit = time_unit(field.type_as_duration()?.unit())?;
            (ValueType::Duration(unit), signed(8))
        }
        Type::Interval => {
            let (unit, stored) = match field.type_as_interval()?.unit() {
                ipc::IntervalUnit::YEAR_MONTH => (TimeUnit::Millis, Stored::Months),
                ipc::IntervalUnit::DAY_TIME => (TimeUnit::Millis, Stored::DaysMillis),
                ipc::IntervalUnit::MONTH_DAY_NANO => (TimeUnit::Nanos, Stored::MonthsDaysNanos),
                _ => return None,
            };
            (ValueType::Interval(unit), stored)
        }
        _ => return None,
    })
}

/// An extension type that is not known here shows as what it is stored as.
pub fn leaf(field: ipc::Field) -> Option<(ValueType, Stored)> {
    let (ty, stored) = plain_leaf(field)?;
    let mut metadata = field.custom_metadata().into_iter().flatten();
    let name = metadata.find(|pair| pair.key() == Some("ARROW:extension:name"));
    Some(match (name.and_then(|pair| pair.value()), ty, stored) {
        (Some("arrow.uuid"), _, Stored::FixedBytes(16)) => (ValueType::Uuid, stored),
        (Some("arrow.json"), ValueType::String, _) => (ValueType::Json, stored),
        (Some("arrow.bool8"), ValueType::Integer { bits: 8, .. }, _) => {
            (ValueType::Boolean, Stored::BooleanBytes)
        }
        _ => (ty, stored),
    })
}
