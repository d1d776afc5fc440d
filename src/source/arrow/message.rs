//! The messages of a file or stream: where they are, and where a batch keeps its buffers.

use std::ops::Range;

use arrow_ipc as ipc;

use super::schema::{Array, CONTINUATION, Shape, verified};
use super::types::Stored;
use crate::model::{Error, Result, limits};
use crate::runtime::{Context, Storage, Weigh};
use crate::source::codec::Codec;

/// No array is this long, so that products of lengths and small widths cannot overflow.
const IMPOSSIBLE_LENGTH: i64 = 1 << 56;

pub struct Message {
    metadata: Vec<u8>,
    body_start: u64,
}

impl Message {
    /// `None` at the end of a stream.
    pub fn read(storage: &dyn Storage, offset: u64, cx: &Context) -> Result<Option<Self>> {
        let end = storage.size().min(offset.saturating_add(8));
        let prefix = cx.read(storage, offset..end)?;
        let length = prefix.strip_prefix(&CONTINUATION).unwrap_or(&prefix);
        let start = offset + (prefix.len() - length.len()) as u64 + 4;
        let length = match length.first_chunk() {
            Some(&length) => u32::from_le_bytes(length).into(),
            None if prefix.is_empty() => 0,
            None => return Err(cut_short()),
        };
        if length == 0 {
            return Ok(None);
        }
        let body_start = start + length;
        if body_start > storage.size() {
            return Err(cut_short());
        }
        limits::FOOTER_BYTES.check(length)?;
        let metadata = cx.read(storage, start..body_start)?;
        Ok(Some(Self {
            metadata,
            body_start,
        }))
    }

    /// The message, and where its body is.
    pub fn parse(&self, storage: &dyn Storage) -> Result<(ipc::Message<'_>, Range<u64>)> {
        let message = verified::<ipc::Message>(&self.metadata)?;
        if message.version() < ipc::MetadataVersion::V4 {
            return Err(Error::unsupported(
                "Arrow data from before version 0.8 is not read",
            ));
        }
        match self.body_start.checked_add(message.bodyLength() as u64) {
            Some(end) if end <= storage.size() => Ok((message, self.body_start..end)),
            _ => Err(cut_short()),
        }
    }
}

pub fn cut_short() -> Error {
    Error::damaged("the Arrow data is cut short or still being written")
}

/// One array of a batch.
#[derive(Debug, Clone, Default)]
pub struct Node {
    pub length: usize,
    pub nulls: u64,
    /// In the file. The first is for validity, and is empty where the array has none.
    pub buffers: Vec<Range<u64>>,
}

/// A record batch, or the batch that holds a dictionary.
pub struct Header {
    pub codec: Option<Codec>,
    pub nodes: Vec<Node>,
}

impl Weigh for Header {
    fn weight(&self) -> usize {
        let weigh = |node: &Node| size_of::<Node>() + size_of_val(&node.buffers[..]);
        self.nodes.iter().map(weigh).sum()
    }
}

impl Header {
    pub fn new(message: ipc::Message, body: Range<u64>, arrays: &[Array]) -> Result<Self> {
        let of_dictionary = message.header_as_dictionary_batch().and_then(|d| d.data());
        let batch = message
            .header_as_record_batch()
            .or(of_dictionary)
            .ok_or_else(misfit)?;
        let codec = match batch.compression().map(|compression| compression.codec()) {
            None => None,
            Some(ipc::CompressionType::LZ4_FRAME) => Some(Codec::Lz4Frame),
            Some(ipc::CompressionType::ZSTD) => Some(Codec::Zstd),
            Some(_) => return Err(Error::unsupported("an unknown Arrow codec")),
        };
        let mut stored_nodes = batch.nodes().into_iter().flatten();
        let mut view_buffers = batch.variadicBufferCounts().into_iter().flatten();
        let mut stored_buffers = batch.buffers().into_iter().flatten();
        let mut next_buffer = || {
            let buffer = stored_buffers.next().ok_or_else(misfit)?;
            let start = body.start.saturating_add(buffer.offset() as u64);
            match start.saturating_add(buffer.length() as u64) {
                end if end <= body.end => Ok(start..end),
                _ => Err(Error::damaged("a buffer lies outside its batch")),
            }
        };
        let (mut nodes, mut pending) = (Vec::new(), Vec::from_iter(arrays.iter().rev()));
        while let Some(array) = pending.pop() {
            let node = stored_nodes.next();
            let node = node.filter(|node| (0..IMPOSSIBLE_LENGTH).contains(&node.length()));
            let (has_validity, more) = match array.shape {
                Shape::Leaf(_, Stored::Nothing) | Shape::Runs { .. } => (false, 0),
                Shape::Struct | Shape::FixedList(_) => (true, 0),
                Shape::Leaf(_, Stored::Bytes { .. }) | Shape::ListView { .. } => (true, 2),
                Shape::Leaf(_, Stored::Views) => (
                    true,
                    (view_buffers.next().ok_or_else(misfit)? as u64).saturating_add(1),
                ),
                Shape::Union { dense, .. } => (
                    message.version() < ipc::MetadataVersion::V5,
                    1 + u64::from(dense),
                ),
                _ => (true, 1),
            };
            let mut buffers = vec![if has_validity { next_buffer()? } else { 0..0 }];
            for _ in 0..more {
                buffers.push(next_buffer()?);
            }
            let node = node.ok_or_else(misfit)?;
            nodes.push(Node {
                length: node.length() as usize,
                nulls: node.null_count() as u64,
                buffers,
            });
            if !matches!(array.shape, Shape::Dictionary { .. }) {
                pending.extend(array.children.iter().rev());
            }
        }
        Ok(Self { codec, nodes })
    }
}

pub fn misfit() -> Error {
    Error::damaged("a batch does not fit the schema")
}
