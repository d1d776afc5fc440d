//! What /proc says of mounts. None of it waits for a daemon, so it works on a dead or stopped one.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::model::{Error, Result};

const TABLE: &str = "/proc/self/mountinfo";

/// The device number of the colfs mount that is uppermost on `dir`, a resolved path.
pub fn colfs_device(dir: &Path) -> Result<Option<Vec<u8>>> {
    let table = fs::read(TABLE).map_err(|error| Error::from(error).within(TABLE))?;
    Ok(find(&table, dir).map(<[u8]>::to_vec))
}

fn find<'a>(table: &'a [u8], dir: &Path) -> Option<&'a [u8]> {
    let escape = |&byte: &u8| match byte {
        b' ' | b'\t' | b'\n' | b'\\' => format!("\\{byte:03o}").into_bytes(),
        _ => vec![byte],
    };
    let dir: Vec<u8> = dir.as_os_str().as_bytes().iter().flat_map(escape).collect();
    let fields = |line: &'a [u8]| line.split(|&byte| byte == b' ');
    let mut newest_first = table.rsplit(|&byte| byte == b'\n').map(fields);
    let mut mount = newest_first.find(|mount| mount.clone().nth(4) == Some(&dir))?;
    let device = mount.nth(2)?;
    let kind = mount.skip_while(|field| field != b"-").nth(1)?;
    (kind == b"fuse.colfs").then_some(device)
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
