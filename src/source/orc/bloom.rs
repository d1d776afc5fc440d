//! Bloom filters: one for each entry of the row index.

use std::ops::Range;

use orc_rust::bloom_filter::BloomFilter;
use orc_rust::proto::BloomFilterIndex;
use orc_rust::proto::stream::Kind;

use super::chunk::Leaf;
use super::messages::or_empty;
use super::tail::Tail;
use crate::model::{Result, Value, ValueType};
use crate::runtime::{Context, Keep, Weigh};
use crate::source::julian::FIRST_GREGORIAN_DAY;

/// Before this writer version, strings were hashed in the writer's own character set.
const HIVE_12055: u32 = 3;
/// Far more than any useful rate of false positives needs.
const MOST_HASHES: u32 = 256;

/// An unreadable filter rules nothing out.
struct Filters(Vec<Option<BloomFilter>>);

impl Weigh for Filters {
    fn weight(&self) -> usize {
        self.0.iter().flatten().map(|f| f.word_count() * 8).sum()
    }
}

enum Probe<'a> {
    Bytes(&'a [u8]),
    Hash(u64),
}

pub fn may_hold(leaf: &Leaf, values: &[Value], cx: &Context) -> Result<Option<Vec<Range<u32>>>> {
    let stored =
        [Kind::BloomFilterUtf8, Kind::BloomFilter].map(|k| leaf.stripe.stream(leaf.column, k));
    let stored = stored.into_iter().find(|range| !range.is_empty());
    let probes: Option<Vec<_>> = values.iter().map(|value| probe(leaf, value)).collect();
    let (Some(stored), Some(probes)) = (stored, probes) else {
        return Ok(None);
    };
    let filters = cx.cached(leaf.key(0), Keep::Passing, || {
        let index: BloomFilterIndex = or_empty(leaf.file.message(stored, "bloom filter", cx))?;
        let filters = index.bloom_filter.iter().map(|filter| {
            let sound = (1..=MOST_HASHES).contains(&filter.num_hash_functions())
                && (filter.bitset.is_empty() || filter.utf8bitset.is_none());
            sound.then(|| BloomFilter::try_from_proto(filter))?
        });
        Ok(Filters(filters.collect()))
    })?;
    let allows = |filter: &BloomFilter| {
        probes.iter().any(|probe| match *probe {
            Probe::Bytes(bytes) => filter.might_contain(bytes),
            Probe::Hash(hash) => filter.test_hash(hash),
        })
    };
    Ok(leaf.index_rows(filters.0.len()).map(|rows| {
        let allowed = rows
            .zip(&filters.0)
            .filter(|(_, f)| f.as_ref().is_none_or(allows));
        allowed.map(|(rows, _)| rows).collect()
    }))
}

/// `None` where writers disagree on what to hash, or hashed it wrongly.
fn probe<'a>(leaf: &Leaf, value: &'a Value) -> Option<Probe<'a>> {
    let tail = &leaf.tail;
    let number = match (leaf.ty, value) {
        (ValueType::String | ValueType::Binary, Value::Bytes(bytes)) => {
            let sound = bytes.is_ascii() || tail.postscript.writer_version() >= HIVE_12055;
            return sound.then_some(Probe::Bytes(bytes));
        }
        // C++ packs bytes in place before it hashes them.
        (ValueType::Integer { bits: 8, .. }, _) if tail.by_cpp() => return None,
        (ValueType::Integer { .. } | ValueType::Date, &Value::Whole(n)) => n.try_into().ok()?,
        // Zero and NaN each have more than one form.
        (ValueType::FLOAT64, &Value::Float(x)) if x.abs() > 0.0 => x.to_bits() as i64,
        _ => return None,
    };
    let rebased =
        leaf.ty == ValueType::Date && tail.is_julian() && number < FIRST_GREGORIAN_DAY + 10;
    (!rebased && !hashes_numbers_wrongly(tail)).then(|| Probe::Hash(hash_number(number)))
}

/// The C++ writer shifted without the sign until 1.6.12 and 1.7.1, and gave no version before 1.6.11.
fn hashes_numbers_wrongly(tail: &Tail) -> bool {
    let version = tail.footer.software_version.split('-').next();
    tail.by_cpp() && matches!(version, Some("" | "1.6.11" | "1.7.0"))
}

/// Thomas Wang's 64-bit mix.
fn hash_number(key: i64) -> u64 {
    let key = (!key).wrapping_add(key << 21);
    let key = (key ^ key >> 24).wrapping_mul(265);
    let key = (key ^ key >> 14).wrapping_mul(21);
    let key = key ^ key >> 28;
    key.wrapping_add(key << 31) as u64
}
