//! Which format a file claims to be.

use std::sync::Arc;

use super::Source;
use crate::model::{Error, Result};
use crate::runtime::{Context, Storage};

type Open = fn(Arc<dyn Storage>, &Context) -> Result<Arc<dyn Source>>;

pub struct Format {
    pub name: &'static str,
    /// The directory that holds its row groups.
    pub groups_name: &'static str,
    pub open: Open,
    extensions: &'static [&'static str],
    magics: &'static [&'static [u8]],
}

const FORMATS: &[Format] = &[Format {
    name: "parquet",
    groups_name: "row_groups",
    open: super::parquet::open,
    extensions: &[".parquet", ".parq", ".pq", ".pqt"],
    magics: &[super::parquet::MAGIC, super::parquet::ENCRYPTED_MAGIC],
}];

/// Enough for any format's magic bytes.
const HEAD_BYTES: u64 = 16;

/// The format that the file's first bytes claim or, failing that, its extension. The inner error
/// is for a file of another kind, and says what it seems to be.
pub fn identify(
    name: &[u8],
    storage: &dyn Storage,
    cx: &Context,
) -> Result<Result<&'static Format>> {
    let head = cx.read(storage, 0..HEAD_BYTES.min(storage.size()))?;
    let by_magic = |format: &&Format| format.magics.iter().any(|magic| head.starts_with(magic));
    let claimed = FORMATS.iter().find(by_magic).or(by_extension(name));
    Ok(claimed.ok_or_else(|| Error::unsupported("not a Parquet, ORC or Arrow file")))
}

pub fn has_data_extension(name: &[u8]) -> bool {
    by_extension(name).is_some()
}

fn by_extension(name: &[u8]) -> Option<&'static Format> {
    let name = name.to_ascii_lowercase();
    let matches = |extension: &&str| name.ends_with(extension.as_bytes());
    FORMATS
        .iter()
        .find(|format| format.extensions.iter().any(matches))
}
