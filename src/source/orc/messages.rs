//! The Protocol Buffers messages that hold statistics, with those left encoded.
//!
//! orc-rust's own forms decode every statistic at once, and refuse the whole message when one
//! minimum is not UTF-8. All other messages are the crate's.

use bytes::Bytes;
use orc_rust::proto::{ColumnStatistics, StripeInformation, Type, UserMetadataItem};
use prost::Message;

use crate::model::{Error, ErrorKind, Result};
use crate::runtime::Weigh;

pub fn decode<T: Message + Default>(bytes: Bytes, what: &str) -> Result<T> {
    T::decode(bytes).map_err(|error| Error::damaged(error).within(what))
}

/// For what only saves work: where that is damaged, the values themselves give the answer.
pub fn or_empty<T: Default>(read: Result<T>) -> Result<T> {
    match read {
        Err(error) if error.kind() == ErrorKind::Damaged => Ok(T::default()),
        read => read,
    }
}

/// Statistics that cannot be decoded are absent.
pub fn statistics(encoded: Option<&Bytes>) -> ColumnStatistics {
    let decoded = encoded.and_then(|bytes| ColumnStatistics::decode(&bytes[..]).ok());
    decoded.unwrap_or_default()
}

#[derive(Message)]
pub struct Footer {
    #[prost(message, repeated, tag = "3")]
    pub stripes: Vec<StripeInformation>,
    #[prost(message, repeated, tag = "4")]
    pub types: Vec<Type>,
    #[prost(message, repeated, tag = "5")]
    pub metadata: Vec<UserMetadataItem>,
    #[prost(uint64, tag = "6")]
    pub rows: u64,
    #[prost(bytes = "bytes", repeated, tag = "7")]
    pub statistics: Vec<Bytes>,
    #[prost(uint32, tag = "8")]
    pub row_index_stride: u32,
    #[prost(uint32, tag = "9")]
    pub writer: u32,
    #[prost(bytes = "bytes", tag = "10")]
    pub encryption: Bytes,
    #[prost(int32, tag = "11")]
    pub calendar: i32,
    #[prost(string, tag = "12")]
    pub software_version: String,
}

#[derive(Message)]
pub struct Metadata {
    #[prost(message, repeated, tag = "1")]
    pub stripes: Vec<StripeStatistics>,
}

#[derive(Message)]
pub struct StripeStatistics {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub columns: Vec<Bytes>,
}

#[derive(Message)]
pub struct RowIndex {
    #[prost(message, repeated, tag = "1")]
    pub entries: Vec<RowIndexEntry>,
}

#[derive(Message)]
pub struct RowIndexEntry {
    #[prost(uint64, repeated, tag = "1")]
    pub positions: Vec<u64>,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub statistics: Option<Bytes>,
}

impl Weigh for Metadata {
    fn weight(&self) -> usize {
        let columns: usize = self.stripes.iter().map(|s| s.columns.capacity()).sum();
        self.encoded_len() + columns * size_of::<Bytes>()
    }
}

impl Weigh for RowIndex {
    fn weight(&self) -> usize {
        self.encoded_len() + self.entries.capacity() * 2 * size_of::<RowIndexEntry>()
    }
}
