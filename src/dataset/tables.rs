//! Table formats, whose data files must not be read as a plain dataset.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::model::{Error, Result};

/// Refuses a resolved path that lies inside a table.
pub fn refuse_inside_table(path: &Path) -> Result<()> {
    let mut above = path.ancestors().skip(1);
    above
        .try_for_each(|directory| refuse_table(directory, |marker| directory.join(marker).is_dir()))
}

/// `holds` says whether the directory has an entry of some name.
pub fn refuse_table(directory: &Path, holds: impl Fn(&str) -> bool) -> Result<()> {
    let has_iceberg_metadata = || {
        let mut files = fs::read_dir(directory.join("metadata"))
            .into_iter()
            .flatten()
            .flatten();
        files.any(|file| {
            let name = file.file_name();
            let name = name.as_bytes();
            name.strip_suffix(b".gz")
                .unwrap_or(name)
                .ends_with(b".metadata.json")
        })
    };
    let kind = match () {
        () if holds("_delta_log") => "a Delta Lake",
        () if holds(".hoodie") => "a Hudi",
        () if holds("metadata") && has_iceberg_metadata() => "an Iceberg",
        () => return Ok(()),
    };
    Err(Error::unsupported(format_args!(
        "{} is {kind} table, whose data files can hold deleted rows; name the files to mount them",
        directory.display()
    )))
}
