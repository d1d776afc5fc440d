//! Stored statistics, without those that their writer is known to have got wrong.

use std::ops::Range;

use orc_rust::proto::ColumnStatistics;

use super::chunk::Leaf;
use super::decimal::rescale;
use super::messages::{RowIndex, or_empty, statistics};
use crate::model::{Bounds, ChunkStats, Result, Value, ValueType, Zone};
use crate::runtime::Context;
use crate::source::julian::{FIRST_GREGORIAN_DAY, FIRST_MODERN_SECOND};

/// Before this writer version, maxima were merged wrongly and strings ordered as UTF-16.
const HIVE_8732: u32 = 1;
/// Java's writer of this version gave wrong bounds for decimals of up to 18 digits.
const ORC_135: u32 = 6;

pub fn of_chunk(leaf: &Leaf, cx: &Context) -> Result<ChunkStats> {
    let metadata = or_empty(leaf.file.metadata(cx))?;
    let columns = match metadata.stripes.get(leaf.stripe_number) {
        Some(stripe) => &stripe.columns[..],
        None if leaf.tail.footer.stripes.len() == 1 => &leaf.tail.footer.statistics,
        None => &[],
    };
    let bytes = leaf.data_streams().map(|stream| stream.bytes()).sum();
    Ok(ChunkStats {
        zone: zone(leaf, 0..leaf.rows, &statistics(columns.get(leaf.column))),
        entries: (!leaf.is_repeated()).then_some(leaf.rows.into()),
        bytes,
        uncompressed_bytes: leaf.tail.compression.is_none().then_some(bytes),
        encodings: vec![leaf.stripe.encoding(leaf.column)?.as_str_name().to_owned()],
        codec: Some(leaf.tail.codec_name().to_owned()),
    })
}

pub fn zones(leaf: &Leaf, index: &RowIndex) -> Vec<Zone> {
    let rows = leaf.index_rows(index.entries.len()).into_iter().flatten();
    let entries = rows.zip(&index.entries);
    (entries.map(|(rows, entry)| zone(leaf, rows, &statistics(entry.statistics.as_ref()))))
        .collect()
}

fn zone(leaf: &Leaf, rows: Range<u32>, stored: &ColumnStatistics) -> Zone {
    // Some writers store a count of 0 where they keep no statistics.
    let values = (stored.number_of_values).filter(|&n| n > 0 || stored.has_null != Some(false));
    let flat_values = values.filter(|_| !leaf.is_repeated());
    let trusted = leaf.tail.postscript.writer_version() >= HIVE_8732 && values > Some(0);
    let sum = stored.double_statistics.as_ref().and_then(|s| s.sum);
    // A NaN makes the sum NaN, and can hide other values from the bounds.
    let without_nan = sum.is_some_and(|sum| !sum.is_nan());
    let bounds = trusted.then(|| bounds(leaf, stored, without_nan)).flatten();
    Zone {
        nulls: flat_values.and_then(|values| (rows.len() as u64).checked_sub(values)),
        all_null: values == Some(0),
        bounds: bounds.filter(|b| b.min.compare(&b.max, leaf.ty).is_le()),
        without_nan,
        rows,
    }
}

fn whole(min: impl Into<i128>, max: impl Into<i128>, exact: bool) -> Option<Bounds> {
    let (min, max) = (Value::Whole(min.into()), Value::Whole(max.into()));
    Some(Bounds { min, max, exact })
}

fn bounds(leaf: &Leaf, stored: &ColumnStatistics, without_nan: bool) -> Option<Bounds> {
    let tail = &leaf.tail;
    match leaf.ty {
        ValueType::Boolean => {
            let trues = *stored.bucket_statistics.as_ref()?.count.first()?;
            whole(trues == stored.number_of_values?, trues > 0, true)
        }
        ValueType::Integer { .. } => {
            let stored = stored.int_statistics.as_ref()?;
            whole(stored.minimum?, stored.maximum?, true)
        }
        ValueType::Float { bits } if without_nan => {
            let stored = stored.double_statistics.as_ref()?;
            let narrow = |x: f64| Value::Float(if bits == 32 { (x as f32).into() } else { x });
            let (min, max) = (narrow(stored.minimum?), narrow(stored.maximum?));
            Some(Bounds {
                min,
                max,
                exact: true,
            })
        }
        ValueType::String => {
            let stored = stored.string_statistics.as_ref()?;
            // Java replaces bytes that are not UTF-8, which moves the bound.
            let text = |own: &Option<String>, cut: &Option<String>| {
                let text = own.as_ref().or(cut.as_ref())?;
                let sound = !text.contains(char::REPLACEMENT_CHARACTER);
                sound.then(|| Value::Bytes(text.clone().into_bytes()))
            };
            let whole_text = stored.minimum.is_some() && stored.maximum.is_some();
            Some(Bounds {
                min: text(&stored.minimum, &stored.lower_bound)?,
                max: text(&stored.maximum, &stored.upper_bound)?,
                // Trino cuts long bounds without saying so.
                exact: whole_text && (tail.by_java() || tail.by_cpp()),
            })
        }
        ValueType::Decimal { precision, scale } => {
            if tail.by_java() && tail.postscript.writer_version() == ORC_135 && precision <= 18 {
                return None;
            }
            let stored = stored.decimal_statistics.as_ref()?;
            let unscaled = |text: &str| {
                let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
                let digits = [whole, fraction].concat().parse().ok()?;
                rescale(digits, i64::from(scale) - fraction.len() as i64).ok()
            };
            whole(
                unscaled(stored.minimum())?,
                unscaled(stored.maximum())?,
                true,
            )
        }
        ValueType::Date => {
            let stored = stored.date_statistics.as_ref()?;
            let in_order = !tail.is_julian() || i64::from(stored.minimum?) >= FIRST_GREGORIAN_DAY;
            whole(stored.minimum?, stored.maximum?, true).filter(|_| in_order)
        }
        ValueType::Timestamp { .. } => {
            // The older pair of bounds is in the writer's zone. These are rounded to
            // milliseconds, and can be a second out before 1970.
            let stored = stored.timestamp_statistics.as_ref()?;
            let (min, max) = (stored.minimum_utc?, stored.maximum_utc?);
            let nanos = |millis: i64, margin: i128| (i128::from(millis) + margin) * 1_000_000;
            let modern = min / 1000 > FIRST_MODERN_SECOND + 86_400;
            whole(nanos(min, -1001), nanos(max, 1001), false).filter(|_| modern)
        }
        _ => None,
    }
}
