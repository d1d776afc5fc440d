//! ORC. A stripe is a row group, and a page is some thousands of rows, shredded into levels.
//!
//! Metadata messages and bloom filters come from orc-rust. The streams are decoded here: the crate
//! keeps its decoders private, reads a top-level field whole and only from the start of a stripe,
//! and gives wrong values for timestamps outside 1677 to 2262 and for the Julian calendar.

mod bloom;
mod chunk;
mod decimal;
mod layout;
mod messages;
mod page;
mod paging;
mod runs;
mod stats;
mod stream;
mod stripe;
mod tail;
mod time;
mod types;

use std::ops::Range;
use std::sync::Arc;

use prost::Message;

use self::chunk::{Leaf, OrcChunk};
use self::messages::{Metadata, RowIndex};
use self::stream::Compression;
use self::stripe::Stripe;
use self::tail::Tail;
use super::layout::{Entries, Place};
use super::{Chunk, Outline, Source};
use crate::model::{ChunkStats, Result, Schema, limits};
use crate::runtime::{Context, Keep, Key, Storage};

pub fn open(storage: Arc<dyn Storage>, cx: &Context) -> Result<Arc<dyn Source>> {
    let (tail, fields) = Tail::read(&*storage, cx)?;
    let rows = tail.footer.stripes.iter().map(|s| s.number_of_rows());
    let rows = rows.map(|rows| limits::GROUP_ROWS.check(rows).map(|()| rows as u32));
    let outline = Outline {
        schema: Schema::new(fields)?,
        group_rows: rows.collect::<Result<_>>()?,
        writer: tail.writer(),
    };
    let file = OrcFile { storage, outline };
    (cx.engine.cache).insert(file.key(0, 0, 0), Arc::new(tail), Keep::Lasting);
    Ok(Arc::new(Arc::new(file)))
}

struct OrcFile {
    storage: Arc<dyn Storage>,
    outline: Outline,
}

impl OrcFile {
    fn key(&self, stripe: usize, column: usize, page: u32) -> Key {
        Key::new(
            self.storage.id(),
            [stripe as u64, column as u64, page.into()],
        )
    }

    fn tail(&self, cx: &Context) -> Result<Arc<Tail>> {
        let read = || Ok(Tail::read(&*self.storage, cx)?.0);
        cx.cached(self.key(0, 0, 0), Keep::Lasting, read)
    }

    fn message<T: Message + Default>(
        &self,
        range: Range<u64>,
        what: &str,
        cx: &Context,
    ) -> Result<T> {
        limits::FOOTER_BYTES.check(range.end - range.start)?;
        let stored = cx.read(&*self.storage, range)?;
        let bytes = Compression::undo(self.tail(cx)?.compression, stored.into());
        messages::decode(bytes.map_err(|error| error.within(what))?, what)
    }

    fn stripe(&self, stripe: usize, cx: &Context) -> Result<Arc<Stripe>> {
        cx.cached(self.key(stripe, 0, 0), Keep::Lasting, || {
            let place = &self.tail(cx)?.footer.stripes[stripe];
            Stripe::new(
                place,
                self.message(Stripe::footer_range(place), "stripe footer", cx)?,
            )
        })
    }

    fn metadata(&self, cx: &Context) -> Result<Arc<Metadata>> {
        cx.cached(self.key(0, 0, 0), Keep::Lasting, || {
            self.message(self.tail(cx)?.metadata.clone(), "stripe statistics", cx)
        })
    }

    fn row_index(&self, stripe: usize, column: usize, cx: &Context) -> Result<Arc<RowIndex>> {
        cx.cached(self.key(stripe, column, 0), Keep::Lasting, || {
            let kind = orc_rust::proto::stream::Kind::RowIndex;
            self.message(
                self.stripe(stripe, cx)?.stream(column, kind),
                "row index",
                cx,
            )
        })
    }
}

impl Source for Arc<OrcFile> {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn chunk(&self, group: usize, leaf: usize, _: &Context) -> Result<Box<dyn Chunk>> {
        Ok(Box::new(OrcChunk::new(self.clone(), group, leaf)))
    }

    fn stats(&self, group: usize, leaf: usize, cx: &Context) -> Result<ChunkStats> {
        stats::of_chunk(&Leaf::new(self, group, leaf, cx)?, cx)
    }

    fn layout(&self, place: Place, cx: &Context) -> Result<Entries> {
        match place {
            Place::File => Ok(layout::of_file(self)),
            Place::Chunk { group, leaf } => Ok(layout::of_chunk(Leaf::new(self, group, leaf, cx)?)),
        }
    }
}
