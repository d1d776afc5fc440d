//! What key-value metadata says about a column that its Parquet type does not.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::tz::TimeZone;

use super::column::{Column, Count};
use super::format::{FileMetaData, Physical};
use super::schema::{Leaf, Shape};
use super::types;
use super::writer::{Version, version};
use crate::model::{Body, Field, ValueType};
use crate::source::arrow::schema::fields_of_message;
use crate::source::java_zone::zone_named;
use crate::source::julian::WriterZone;

pub fn apply(metadata: &FileMetaData, shape: &mut Shape) {
    let pairs = &metadata.key_value_metadata;
    let lookup = |key: &str| {
        let pair = pairs.iter().find(|pair| pair.key.0 == key.as_bytes())?;
        Some(pair.value.as_ref().map_or(&[][..], |value| &value.0))
    };
    let stored = lookup("ARROW:schema").filter(|_| shape.columns.iter().any(may_gain_a_type));
    // The file is sound without it, so a broken one is no error.
    if let Some(message) = stored.and_then(|text| BASE64_STANDARD.decode(text).ok())
        && let Ok(arrow) = fields_of_message(&message)
    {
        let mut leaves = shape.leaves.iter();
        adopt_types(&mut shape.fields, &arrow, &mut leaves, &mut shape.columns);
    }
    mark_old_calendar(lookup, &mut shape.columns);
}

/// Parquet has no annotation for some Arrow types, so they are stored bare.
fn may_gain_a_type(column: &Column) -> bool {
    let physical = column.storage.physical;
    let is_plain = [
        Physical::INT32,
        Physical::INT64,
        Physical::FIXED_LEN_BYTE_ARRAY,
    ];
    is_plain.contains(&physical) && column.ty == types::unannotated(physical)
}

/// A tool that drops or renames columns may keep the old Arrow schema, so names must agree.
fn adopt_types(
    fields: &mut [Field],
    arrow: &[Field],
    leaves: &mut std::slice::Iter<Leaf>,
    columns: &mut [Column],
) {
    for (position, field) in fields.iter_mut().enumerate() {
        let twin = arrow.get(position).filter(|twin| twin.name == field.name);
        match (&mut field.body, twin.map(|twin| &twin.body)) {
            (Body::Group(inner), Some(Body::Group(twins))) => {
                adopt_types(inner, twins, leaves, columns);
            }
            (Body::Group(inner), _) => adopt_types(inner, &[], leaves, columns),
            (Body::Leaf(types), twin) => {
                if let (Some(&Leaf::Column(index)), Some(Body::Leaf(meant))) = (leaves.next(), twin)
                {
                    adopt_type(&mut columns[index], meant[0]);
                    types[0] = columns[index].ty;
                }
            }
        }
    }
}

fn adopt_type(column: &mut Column, meant: ValueType) {
    use ValueType::{Date, Duration, Float, Time, Timestamp, Uuid};
    let says_more = matches!(
        meant,
        Date | Duration(_) | Time(_) | Timestamp { .. } | Float { bits: 16 } | Uuid
    );
    if says_more && may_gain_a_type(column) && types::fits(meant, column.storage) {
        column.ty = meant;
        if meant == Date && column.storage.physical == Physical::INT64 {
            column.count = Count::DateInMillis;
        }
    }
}

/// By the rules that Spark and Hive follow when they read their own files.
fn mark_old_calendar<'a>(lookup: impl Fn(&str) -> Option<&'a [u8]>, columns: &mut [Column]) {
    let spark = lookup("org.apache.spark.version").and_then(version);
    let is_old = |changed_in: Version, mark| {
        spark.is_some_and(|version| version < changed_in || lookup(mark).is_some())
    };
    let instants = is_old((3, 0), "org.apache.spark.legacyDateTime");
    let int96 = is_old((3, 1), "org.apache.spark.legacyINT96");
    let dates = instants || lookup("writer.date.proleptic") == Some(b"false");
    let zone = std::cell::LazyCell::new(|| {
        let name = lookup("org.apache.spark.timeZone").and_then(|name| str::from_utf8(name).ok());
        Arc::new(WriterZone::new(
            name.and_then(zone_named).unwrap_or(TimeZone::UTC),
        ))
    });
    for column in columns {
        column.count = match (column.ty, column.storage.physical) {
            (ValueType::Date, Physical::INT32) if dates => Count::JulianDays,
            (ValueType::Timestamp { .. }, Physical::INT96) if int96 => {
                Count::JulianInstants(zone.clone())
            }
            (ValueType::Timestamp { utc: true, .. }, _) if instants => {
                Count::JulianInstants(zone.clone())
            }
            _ => continue,
        };
    }
}
