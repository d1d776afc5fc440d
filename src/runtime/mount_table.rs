//! What /proc says of mounts. None of it waits for a daemon, so it works on a dead or stopped one.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use crate::model::{Error, Result};

const TABLE: &str = "/proc/self/mountinfo";

/// The device number of the colfs mount that is uppermost on `dir`, a resolved path.
pub fn colfs_device(dir: &Path) -> Result<Option<Vec<u8>>> {
    let table = fs::read(TABLE).map_err(|error| Error::from(error).within(TABLE))?;
    Ok(find(&table, dir).map(<[u8]>::to_vec))
}

/// The directories that have a colfs mount. With no /proc there can be none.
pub fn colfs_points() -> Vec<PathBuf> {
    let table = fs::read(TABLE).unwrap_or_default();
    let ours = mounts(&table).filter(|(_, device)| device.is_some());
    ours.map(|(point, _)| point).collect()
}

fn find<'a>(table: &'a [u8], dir: &Path) -> Option<&'a [u8]> {
    mounts(table).find(|(point, _)| point == dir)?.1
}

/// Each mount's directory, newest first, with its device if it is a colfs mount.
fn mounts(table: &[u8]) -> impl Iterator<Item = (PathBuf, Option<&[u8]>)> {
    table.rsplit(|&byte| byte == b'\n').filter_map(|line| {
        let mut fields = line.split(|&byte| byte == b' ');
        let (device, point) = (fields.nth(2)?, fields.nth(1)?);
        let kind = fields.skip_while(|field| field != b"-").nth(1)?;
        // A backslash always starts a byte in three octal digits.
        let mut parts = point.split(|&byte| byte == b'\\');
        let mut point = parts.next()?.to_vec();
        for part in parts {
            let (digits, rest) = part.split_at_checked(3)?;
            point.push(u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()?);
            point.extend(rest);
        }
        Some((
            OsString::from_vec(point).into(),
            (kind == b"fuse.colfs").then_some(device),
        ))
    })
}

/// `name (pid)` of the visible processes that have their directory or an open file under `dir`.
pub fn users(dir: &Path) -> impl Iterator<Item = String> {
    let entries = |path: &Path| fs::read_dir(path).into_iter().flatten().flatten();
    entries(Path::new("/proc")).filter_map(move |process| {
        let pid: u32 = process.file_name().to_str()?.parse().ok()?;
        let process = process.path();
        let descriptors = entries(&process.join("fd")).map(|descriptor| descriptor.path());
        let mut held = (descriptors.chain([process.join("cwd")])).flat_map(fs::read_link);
        held.find(|path| path.starts_with(dir) && pid != std::process::id())?;
        let name = fs::read_to_string(process.join("comm")).ok()?;
        Some(format!("{} ({pid})", name.trim_end()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_uppermost_mount_of_a_directory_counts() {
        let table = b"\
            30 1 0:41 / /a\\040b ro shared:7 - fuse.colfs /x ro\n\
            31 1 0:42 / /c ro - fuse.colfs /x ro\n\
            32 31 0:43 / /c rw - tmpfs fuse.colfs rw\n";
        assert_eq!(find(table, Path::new("/a b")), Some(&b"0:41"[..]));
        assert_eq!(find(table, Path::new("/c")), None);
        assert_eq!(find(table, Path::new("/a")), None);
    }
}
