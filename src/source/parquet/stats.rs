//! Stored statistics, as far as they can be trusted.

use std::ops::Range;

use super::column::Column;
use super::footer::Footer;
use super::format::{ColumnIndex, ColumnMetaData, Encoding, Physical, Statistics};
use super::thrift::Binary;
use crate::model::{Bounds, ChunkStats, Value, ValueType, Zone};

/// Which of a column's two kinds of bounds are in the order of its type.
#[derive(Debug, Clone, Copy)]
pub struct Trust {
    /// `min_value` and `max_value`, and the column index.
    current: bool,
    /// `min` and `max`, which compare everything as signed.
    deprecated: bool,
}

/// The major version of `product`, if that is the writer.
fn major_version(writer: &[u8], product: &str) -> Option<u32> {
    let (_, version) = str::from_utf8(writer)
        .ok()?
        .strip_prefix(product)?
        .split_once("version ")?;
    version.split('.').next()?.parse().ok()
}

impl Trust {
    pub fn of(footer: &Footer, index: usize) -> Self {
        let Column { ty, storage, .. } = footer.columns[index];
        let is_bytes = matches!(
            storage.physical,
            Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY
        );
        let has_order = storage.physical != Physical::INT96
            && !matches!(
                ty,
                ValueType::Null
                    | ValueType::Interval(_)
                    | ValueType::Geometry
                    | ValueType::Geography
            );
        let deprecated =
            has_order && !is_bytes && !matches!(ty, ValueType::Integer { signed: false, .. });
        let declared = footer
            .metadata
            .column_orders
            .as_ref()
            .and_then(|orders| orders.get(index));
        let in_order = declared.map_or(deprecated, |order| {
            order.type_order.is_some() || order.ieee_754_total_order.is_some()
        });
        // These compared the bytes of decimals wrongly.
        let before =
            |product, fixed| major_version(footer.writer(), product).is_some_and(|v| v < fixed);
        let misordered = is_bytes
            && matches!(ty, ValueType::Decimal { .. })
            && (before("parquet-cpp", 4) || before("parquet-rs", 53));
        Self {
            current: has_order && in_order && !misordered,
            deprecated,
        }
    }

    /// For a chunk, or for a page from its header.
    pub fn zone(self, column: &Column, statistics: Option<&Statistics>, rows: Range<u32>) -> Zone {
        let Some(stored) = statistics else {
            return zone(column, rows, None, None, None);
        };
        let current = stored.min_value.as_ref().zip(stored.max_value.as_ref());
        let deprecated = stored.min.as_ref().zip(stored.max.as_ref());
        let pair = current
            .filter(|_| self.current)
            .or(deprecated.filter(|_| self.deprecated));
        // Byte strings may be cut short without a word.
        let is_exact = |flag: Option<bool>| flag.unwrap_or(!column.ty.is_string_or_binary());
        let exact = is_exact(stored.is_min_value_exact) && is_exact(stored.is_max_value_exact);
        let bounds = pair.and_then(|(min, max)| bounds(column, min, max, exact));
        zone(column, rows, bounds, stored.null_count, stored.nan_count)
    }

    /// For the data page at `position` in the column index.
    pub fn page_zone(
        self,
        column: &Column,
        index: &ColumnIndex,
        position: usize,
        rows: Range<u32>,
    ) -> Zone {
        let has_values = index.null_pages.get(position) == Some(&false);
        let pair = index
            .min_values
            .get(position)
            .zip(index.max_values.get(position));
        let pair = pair.filter(|_| self.current && has_values);
        let bounds = pair.and_then(|(min, max)| bounds(column, min, max, false));
        let count = |counts: &[i64]| counts.get(position).copied();
        // Some writers call a page null when they merely have no bounds, so only the count tells.
        zone(
            column,
            rows,
            bounds,
            count(&index.null_counts),
            count(&index.nan_counts),
        )
    }

    pub fn chunk_stats(self, column: &Column, metadata: &ColumnMetaData, rows: u32) -> ChunkStats {
        let size = |stated: i64| u64::try_from(stated).ok();
        ChunkStats {
            zone: self.zone(column, metadata.statistics.as_ref(), 0..rows),
            entries: if column.max_rep == 0 {
                Some(rows.into())
            } else {
                size(metadata.num_values)
            },
            bytes: size(metadata.total_compressed_size).unwrap_or(0),
            uncompressed_bytes: size(metadata.total_uncompressed_size),
            encodings: metadata.encodings.iter().map(Encoding::to_string).collect(),
            codec: Some(metadata.codec.to_string()),
        }
    }
}

fn zone(
    column: &Column,
    rows: Range<u32>,
    bounds: Option<Bounds>,
    nulls: Option<i64>,
    nans: Option<i64>,
) -> Zone {
    let records = rows.len() as u64;
    let nulls = match (column.max_def, column.max_rep) {
        (0, _) => Some(0),
        (_, 0) => nulls
            .and_then(|n| u64::try_from(n).ok())
            .filter(|&n| n <= records),
        // Writers disagree on whether an empty list is a null.
        _ => None,
    };
    let all_null = nulls == Some(records);
    Zone {
        bounds: bounds.filter(|_| !all_null),
        without_nan: nans == Some(0) || !matches!(column.ty, ValueType::Float { .. }),
        rows,
        nulls,
        all_null,
    }
}

/// A bound as it is stored, whether or not it can be trusted.
pub fn stored_value(column: &Column, bytes: &[u8]) -> Option<Value> {
    use crate::model::Values;
    let values = match column.storage.physical {
        Physical::BYTE_ARRAY => column.interpret(Values::Bytes([bytes].into_iter().collect())),
        _ if bytes.len() == column.storage.width.max(1) => column.decode(Encoding::PLAIN, bytes, 1),
        _ => return None,
    };
    Some(values.ok()?.get(0))
}

fn bounds(column: &Column, min: &Binary, max: &Binary, exact: bool) -> Option<Bounds> {
    let (min, max) = (stored_value(column, &min.0)?, stored_value(column, &max.0)?);
    let any_float = |test: fn(f64) -> bool| {
        [&min, &max]
            .iter()
            .any(|v| matches!(v, Value::Float(x) if test(*x)))
    };
    // A zero bound has its sign chosen by rule, and not by the data.
    let exact = exact && !any_float(|x| x == 0.0);
    let is_sound = !any_float(f64::is_nan) && min.compare(&max, column.ty).is_le();
    is_sound.then_some(Bounds { min, max, exact })
}
