//! A run of one leaf column in Dremel's form: what every source yields.

use std::sync::Arc;

use super::{Pick, ValueType, Values};

/// Invariants, which the source checks: no level is above its greatest, there is a value or an
/// index for each entry at `max_def`, and every index is in range.
#[derive(Debug, Clone)]
pub struct Batch {
    pub ty: ValueType,
    pub max_def: u8,
    pub entries: usize,
    /// A level per entry, or empty when all are 0.
    pub rep: Vec<u8>,
    /// A level per entry, or empty when all are `max_def`.
    pub def: Vec<u8>,
    /// The present values in order or, with `picks`, their dictionary.
    pub values: Arc<Values>,
    pub picks: Option<Arc<Picks>>,
}

#[derive(Debug)]
pub struct Picks {
    /// A dictionary index for each present value.
    pub indices: Vec<u32>,
    /// See [`Slice::dictionary`].
    pub dictionary: Option<u64>,
    /// No less than the total length of the picked strings.
    string_bytes: usize,
}

impl Picks {
    /// `longest` is the length of the longest string in `values`, or 0 if it has none.
    pub fn new(indices: Vec<u32>, values: &Values, longest: usize, id: Option<u64>) -> Self {
        // One long entry must not make every record look long.
        let string_bytes = match values {
            Values::Bytes(strings) if longest > 128 => {
                (indices.iter().map(|&i| strings.get(i as usize).len())).sum()
            }
            _ => indices.len() * longest,
        };
        Self {
            indices,
            dictionary: id,
            string_bytes,
        }
    }
}

impl Batch {
    /// One present value per record.
    pub fn flat(ty: ValueType, max_def: u8, values: Values) -> Self {
        Self {
            ty,
            max_def,
            entries: values.len(),
            rep: Vec::new(),
            def: Vec::new(),
            values: Arc::new(values),
            picks: None,
        }
    }

    pub fn as_slice(&self) -> Slice<'_> {
        Slice {
            ty: self.ty,
            max_def: self.max_def,
            entries: self.entries,
            rep: &self.rep,
            def: &self.def,
            values: &self.values,
            pick: match &self.picks {
                Some(picks) => Pick::Indices(&picks.indices),
                None => Pick::Range(0..self.values.len()),
            },
            dictionary: self.picks.as_ref().and_then(|picks| picks.dictionary),
        }
    }

    /// The memory that this batch keeps alive, but for a dictionary, which many share.
    pub fn heap_bytes(&self) -> usize {
        let values = match &self.picks {
            Some(picks) => picks.indices.capacity() * 4,
            None => self.values.heap_bytes(),
        };
        self.rep.capacity() + self.def.capacity() + values
    }

    /// About how long the batch is as text.
    pub fn text_bytes(&self) -> usize {
        let strings = match (&self.picks, &*self.values) {
            (Some(picks), _) => picks.string_bytes,
            (None, Values::Bytes(strings)) => strings.bytes.len(),
            (None, _) => 0,
        };
        strings + self.entries * 8
    }
}

/// Part of a [`Batch`], with the same conventions for levels.
#[derive(Debug, Clone)]
pub struct Slice<'a> {
    pub ty: ValueType,
    pub max_def: u8,
    pub entries: usize,
    pub rep: &'a [u8],
    pub def: &'a [u8],
    pub values: &'a Values,
    /// One of `values` for each entry at `max_def`.
    pub pick: Pick<'a>,
    /// A [`unique_id`](super::unique_id) of `values`, when that is a dictionary used so often
    /// that work is better done once per entry than once per use.
    pub dictionary: Option<u64>,
}

impl Slice<'_> {
    #[inline]
    pub fn rep_at(&self, entry: usize) -> u8 {
        self.rep.get(entry).copied().unwrap_or(0)
    }

    #[inline]
    pub fn def_at(&self, entry: usize) -> u8 {
        self.def.get(entry).copied().unwrap_or(self.max_def)
    }

    /// For each entry, where its value is in `values`, if it has one.
    pub fn value_indices(&self) -> impl Iterator<Item = Option<usize>> {
        let mut present = self.pick.iter();
        (0..self.entries)
            .map(move |entry| (self.def_at(entry) == self.max_def).then(|| present.next())?)
    }
}
