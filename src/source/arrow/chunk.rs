//! One leaf in one record batch, read a page at a time from any row.

use std::ops::Range;
use std::sync::Arc;

use super::schema::{Array, Shape};
use super::stock::{Entries, Stock};
use super::types::Stored;
use super::{Arrays, ArrowFile, walk};
use crate::model::{Batch, ChunkStats, Result, Values, Zone};
use crate::runtime::{Context, Keep, Key};
use crate::source::codec::Codec;
use crate::source::shred::page_rows;
use crate::source::{Chunk, Page};

pub struct Leaf {
    file: Arc<ArrowFile>,
    arrays: Arc<Arrays>,
    offset: u64,
    rows: u32,
    pub number: usize,
}

impl Leaf {
    pub fn new(file: &Arc<ArrowFile>, batch: usize, leaf: usize, cx: &Context) -> Result<Self> {
        Ok(Self {
            file: file.clone(),
            arrays: file.arrays(cx)?,
            offset: file.contents.batches[batch],
            rows: file.outline.group_rows[batch],
            number: leaf,
        })
    }

    pub fn path(&self) -> Vec<&Array> {
        self.arrays.path(self.number)
    }

    /// The part of the path that is in the record batch: it ends at a dictionary, if any.
    pub fn own_path(&self) -> Vec<&Array> {
        let mut path = self.path();
        let dictionary = path
            .iter()
            .position(|a| matches!(a.shape, Shape::Dictionary { .. }));
        path.truncate(dictionary.map_or(path.len(), |depth| depth + 1));
        path
    }

    pub fn stock<'a>(&'a self, array: &'a Array, cx: &'a Context) -> Result<Stock<'a>> {
        Stock::new(&self.file, self.offset, &self.arrays.top, array, cx)
    }

    /// The array that holds the leaf's values, or their indices.
    pub fn last_stock<'a>(&'a self, cx: &'a Context) -> Result<Stock<'a>> {
        self.stock(self.own_path().pop().expect("a path is not empty"), cx)
    }

    pub fn entries(&self, cx: &Context) -> Result<Option<Arc<Entries>>> {
        self.last_stock(cx)?.entries()
    }

    pub fn stats(&self, cx: &Context) -> Result<ChunkStats> {
        let (path, stock) = (self.path(), self.last_stock(cx)?);
        let (node, rows) = (stock.node(), u64::from(self.rows));
        // A count of nulls is that of the leaf's entries only if nothing above can add to it.
        let mut only_own_nulls = node.length as u64 == rows && node.nulls <= rows;
        for array in &path[..path.len() - 1] {
            only_own_nulls = only_own_nulls
                && array.shape == Shape::Struct
                && self.stock(array, cx)?.node().nulls == 0;
        }
        let nulls = match stock.array.shape {
            Shape::Leaf(_, Stored::Nothing) => rows,
            _ if node.buffers[0].is_empty() => 0,
            _ => node.nulls,
        };
        let nulls = only_own_nulls.then_some(nulls);
        let bytes = node
            .buffers
            .iter()
            .map(|buffer| buffer.end - buffer.start)
            .sum();
        let is_flat = self.file.outline.schema.leaf(self.number).max_rep == 0;
        let encodings = path.iter().filter_map(|array| match array.shape {
            Shape::Dictionary { .. } => Some("DICTIONARY"),
            Shape::Runs { .. } => Some("RUN_END"),
            Shape::Leaf(_, Stored::Views) => Some("VIEW"),
            Shape::Leaf(..) => Some("PLAIN"),
            _ => None,
        });
        let codec = match stock.header.codec {
            None => "UNCOMPRESSED",
            Some(Codec::Zstd) => "ZSTD",
            Some(_) => "LZ4_FRAME",
        };
        Ok(ChunkStats {
            zone: Zone {
                rows: 0..self.rows,
                nulls,
                all_null: nulls == Some(rows),
                ..Zone::default()
            },
            entries: is_flat.then_some(rows),
            bytes,
            uncompressed_bytes: stock.header.codec.is_none().then_some(bytes),
            encodings: encodings.map(str::to_owned).collect(),
            codec: Some(codec.to_owned()),
        })
    }

    /// Pages of equal length, as long as the leaf's share of memory allows.
    fn page_rows(&self, cx: &Context) -> Result<u32> {
        let stock = self.last_stock(cx)?;
        let mut bytes = stock.node().length as u64 * 8;
        for number in 2..stock.node().buffers.len() {
            bytes = bytes.saturating_add(stock.buffer(number)?.size as u64);
        }
        if let Shape::Leaf(_, Stored::FixedBytes(width)) = stock.array.shape {
            bytes = bytes.saturating_mul(1 + width as u64 / 8);
        }
        let pages = self.rows.div_ceil(page_rows(bytes, self.rows.into()));
        Ok(self.rows.div_ceil(pages))
    }
}

pub struct ArrowChunk {
    leaf: Leaf,
    page_rows: Option<u32>,
}

impl ArrowChunk {
    pub fn new(leaf: Leaf) -> Self {
        let page_rows = None;
        Self { leaf, page_rows }
    }

    fn page_of(&mut self, row: u32, cx: &Context) -> Result<(Range<u32>, Key)> {
        let leaf = &self.leaf;
        let length = match self.page_rows {
            Some(length) => length,
            None => *self.page_rows.insert(leaf.page_rows(cx)?),
        };
        let start = row - row % length;
        let key = leaf.file.key(leaf.offset, leaf.number, start);
        Ok((start..leaf.rows.min(start + length), key))
    }
}

impl Chunk for ArrowChunk {
    fn page(&mut self, row: u32, cx: &Context) -> Result<Page> {
        let (rows, key) = self.page_of(row, cx)?;
        let batch = cx.cached(key, Keep::Passing, || {
            let path = self.leaf.path();
            let batch = walk::shred(self.leaf.stock(path[0], cx)?, &path, rows.clone());
            cx.count_decoded_page();
            let place = format_args!("records {} to {} of the batch", rows.start + 1, rows.end);
            batch.map_err(|error| error.within(place))
        })?;
        Ok(Page { rows, batch })
    }

    fn is_busy(&mut self, row: u32, cx: &Context) -> bool {
        (self.page_of(row, cx)).is_ok_and(|(_, key)| cx.engine.cache.is_loading::<Batch>(key))
    }

    fn complete_dictionary(&mut self, cx: &Context) -> Result<Option<Arc<Values>>> {
        Ok((self.leaf.entries(cx)?).map(|entries| entries.dictionary.values.clone()))
    }
}
