//! Arrow IPC, as a file or a stream. A record batch is a row group, and a page is some thousands
//! of its rows, shredded into levels.
//!
//! The metadata is parsed by arrow-ipc. The buffers are read here, because its reader loads a
//! whole batch, and a batch can be the whole file.

mod buffer;
mod chunk;
mod contents;
mod layout;
mod message;
pub mod schema;
mod slots;
mod stock;
mod types;
mod values;
mod walk;

use std::sync::Arc;

use self::chunk::{ArrowChunk, Leaf};
use self::contents::Contents;
use self::message::{Header, Message, misfit};
use self::schema::{Array, Shape};
use super::layout::{Entries, Place};
use super::{Chunk, Outline, Source};
use crate::model::{ChunkStats, Result, Schema};
use crate::runtime::{Context, Keep, Key, Storage, Weigh};

pub const MAGIC: &[u8] = b"ARROW1";
pub const FEATHER_V1_MAGIC: &[u8] = b"FEA1";

pub fn open(storage: Arc<dyn Storage>, cx: &Context) -> Result<Arc<dyn Source>> {
    let (contents, group_rows) = Contents::read(&*storage, cx)?;
    let arrays = Arrays::read(&contents, &*storage, cx)?;
    let outline = Outline {
        schema: Schema::new(arrays.top.iter().map(Array::field).collect())?,
        group_rows,
        writer: String::new(),
    };
    let file = ArrowFile {
        storage,
        contents,
        outline,
    };
    (cx.engine.cache).insert(file.key(0, 0, 0), Arc::new(arrays), Keep::Lasting);
    Ok(Arc::new(Arc::new(file)))
}

/// The schema, with the way to each leaf.
struct Arrays {
    top: Vec<Array>,
    /// The position of each array on the way among its siblings.
    leaves: Vec<Vec<usize>>,
}

impl Arrays {
    fn read(contents: &Contents, storage: &dyn Storage, cx: &Context) -> Result<Self> {
        fn find(arrays: &[Array], skip: usize, way: &mut Vec<usize>, leaves: &mut Vec<Vec<usize>>) {
            for (position, array) in arrays.iter().enumerate().skip(skip) {
                way.push(position);
                match array.shape {
                    Shape::Leaf(..) => leaves.push(way.clone()),
                    Shape::Runs { .. } => find(&array.children, 1, way, leaves),
                    _ => find(&array.children, 0, way, leaves),
                }
                way.pop();
            }
        }
        let (top, mut leaves) = (
            contents.with_schema(storage, cx, schema::arrays)?,
            Vec::new(),
        );
        find(&top, 0, &mut Vec::new(), &mut leaves);
        Ok(Self { top, leaves })
    }

    /// The arrays from the top level down to a leaf.
    fn path(&self, leaf: usize) -> Vec<&Array> {
        let mut siblings = &self.top;
        let step = |&position: &usize| {
            let array = &siblings[position];
            siblings = &array.children;
            array
        };
        self.leaves[leaf].iter().map(step).collect()
    }
}

impl Weigh for Arrays {
    fn weight(&self) -> usize {
        let steps: usize = self.leaves.iter().map(Vec::len).sum();
        steps * 2 * size_of::<Array>()
    }
}

struct ArrowFile {
    storage: Arc<dyn Storage>,
    contents: Contents,
    outline: Outline,
}

impl ArrowFile {
    fn key(&self, offset: u64, leaf: usize, row: u32) -> Key {
        Key::new(self.storage.id(), [offset, leaf as u64, row.into()])
    }

    fn arrays(&self, cx: &Context) -> Result<Arc<Arrays>> {
        let read = || Arrays::read(&self.contents, &*self.storage, cx);
        cx.cached(self.key(0, 0, 0), Keep::Lasting, read)
    }

    /// Of the batch at `offset`, which holds `arrays`.
    fn header(&self, offset: u64, arrays: &[Array], cx: &Context) -> Result<Arc<Header>> {
        cx.cached(self.key(offset, 0, 0), Keep::Lasting, || {
            let message = Message::read(&*self.storage, offset, cx)?.ok_or_else(misfit)?;
            let (message, body) = message.parse(&*self.storage)?;
            Header::new(message, body, arrays)
        })
    }

    /// About how many records use one version of a dictionary.
    fn uses_of_dictionary(&self, id: i64) -> u64 {
        let rows = &self.outline.group_rows;
        let first_rows = rows.first().copied().unwrap_or(0);
        let is_replaced =
            self.contents.dictionary(id, u64::MAX).len() < self.contents.versions(id).len();
        u64::from(first_rows) * if is_replaced { 1 } else { rows.len() as u64 }
    }
}

impl Source for Arc<ArrowFile> {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn chunk(&self, group: usize, leaf: usize, cx: &Context) -> Result<Box<dyn Chunk>> {
        Ok(Box::new(ArrowChunk::new(Leaf::new(self, group, leaf, cx)?)))
    }

    fn stats(&self, group: usize, leaf: usize, cx: &Context) -> Result<ChunkStats> {
        Leaf::new(self, group, leaf, cx)?.stats(cx)
    }

    fn layout(&self, place: Place, cx: &Context) -> Result<Entries> {
        match place {
            Place::File => Ok(layout::of_file(self)),
            Place::Chunk { group, leaf } => Ok(layout::of_chunk(Leaf::new(self, group, leaf, cx)?)),
        }
    }
}
