//! Apache Parquet.

mod bloom;
mod chunk;
mod column;
mod decode;
mod encoding;
mod footer;
mod format;
mod page;
mod page_map;
mod reader;
mod schema;
mod stats;
mod thrift;
mod types;

use std::sync::Arc;

pub use footer::{ENCRYPTED_MAGIC, MAGIC};

use self::chunk::StoredChunk;
use self::footer::Footer;
use self::page_map::PageMap;
use self::reader::ChunkReader;
use self::stats::Trust;
use super::layout::{Entries, Place};
use super::{Chunk, Outline, Source};
use crate::model::{ChunkStats, Result};
use crate::runtime::{Context, Keep, Key, Storage};

struct ParquetFile {
    storage: Arc<dyn Storage>,
    outline: Outline,
}

pub fn open(storage: Arc<dyn Storage>, cx: &Context) -> Result<Arc<dyn Source>> {
    let outline = footer(&*storage, cx)?.outline()?;
    Ok(Arc::new(ParquetFile { storage, outline }))
}

fn footer(storage: &dyn Storage, cx: &Context) -> Result<Arc<Footer>> {
    cx.cached(Key::new(storage.id(), [0; 3]), Keep::Lasting, || {
        Footer::read(storage, cx)
    })
}

impl ParquetFile {
    fn page_map(&self, group: usize, column: usize, cx: &Context) -> Result<Arc<PageMap>> {
        let key = Key::new(self.storage.id(), [group as u64, column as u64, 0]);
        cx.cached(key, Keep::Lasting, || {
            let footer = footer(&*self.storage, cx)?;
            PageMap::new(
                StoredChunk::new(self.storage.clone(), &footer, group, column)?,
                cx,
            )
        })
    }
}

impl Source for ParquetFile {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn chunk(&self, group: usize, leaf: usize, cx: &Context) -> Result<Box<dyn Chunk>> {
        Ok(Box::new(ChunkReader(self.page_map(group, leaf, cx)?)))
    }

    fn stats(&self, group: usize, leaf: usize, cx: &Context) -> Result<ChunkStats> {
        let footer = footer(&*self.storage, cx)?;
        let (metadata, rows) = (
            footer.chunk(group, leaf)?.meta_data,
            self.outline.group_rows[group],
        );
        Ok(Trust::of(&footer, leaf).chunk_stats(&footer.columns[leaf], &metadata, rows))
    }

    fn layout(&self, _: Place, _: &Context) -> Result<Entries> {
        Ok(Vec::new())
    }
}
