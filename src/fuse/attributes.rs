//! A node's attributes, in the kernel's terms.

use std::time::Duration;

use fuser::{FileAttr, FileType, INodeNo};

use super::size_policy::HUGE;
use crate::model::fingerprint;
use crate::tree::Node;

/// How long the kernel may trust a name or a size: part of the time that a change takes to show.
pub const TRUST: Duration = Duration::from_millis(500);

/// The `st_ino` of a path. Node ids change from one lookup to the next, and cp would take that for
/// the file being replaced. It is neither 0 nor so high that it turns negative in a signed type.
pub fn stable_number(path: &[u8]) -> INodeNo {
    INodeNo(if path.is_empty() {
        1
    } else {
        (fingerprint(path) as u64 >> 2).max(2)
    })
}

pub fn attributes(node: &Node, ino: INodeNo, size: u64) -> FileAttr {
    let (modified, is_file) = (node.modified(), node.stream().is_some());
    // SAFETY: these calls take nothing and cannot fail.
    let (uid, gid) = unsafe { (libc::geteuid(), libc::getegid()) };
    FileAttr {
        ino,
        size,
        // Fewer would make cp and tar look for holes.
        blocks: size.div_ceil(512),
        atime: modified,
        mtime: modified,
        ctime: modified,
        crtime: modified,
        kind: if is_file {
            FileType::RegularFile
        } else {
            FileType::Directory
        },
        perm: if is_file { 0o444 } else { 0o555 },
        // For a directory this means "not counted", so find does not reason from it.
        nlink: 1,
        uid,
        gid,
        rdev: 0,
        // Programs size their buffers by this.
        blksize: 128 << 10,
        flags: 0,
    }
}

/// Two leading digits, so that it reads as an estimate.
pub fn rounded(size: u64) -> u64 {
    let size = size.min(HUGE);
    size.next_multiple_of(10u64.pow(size.max(10).ilog10() - 1))
}
