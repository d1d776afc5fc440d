//! Positioned reads of one version of one file.

use std::fs::{File, Metadata};
use std::io;
use std::num::NonZeroUsize;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use lru::LruCache;
use parking_lot::Mutex;

use crate::model::{Error, ErrorKind, Result, unique_id};

/// Leaves room under `ulimit -n 256`, however many files a dataset has.
const MOST_OPEN_FILES: NonZeroUsize = NonZeroUsize::new(64).unwrap();

static OPEN_FILES: LazyLock<Mutex<LruCache<u64, Arc<OpenFile>>>> =
    LazyLock::new(|| Mutex::new(LruCache::new(MOST_OPEN_FILES)));

/// Read it through [`Context::read`](super::Context::read), which checks and counts.
pub trait Storage: Send + Sync {
    /// A [`unique_id`] for these contents: the owner of what is cached from them.
    fn id(&self) -> u64;
    fn size(&self) -> u64;
    /// Exactly `len` bytes, or an error.
    fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>>;
}

/// Tells one version of a file from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    /// Device and inode.
    pub identity: (u64, u64),
    pub size: u64,
    /// Seconds and nanoseconds.
    pub modified: (i64, i64),
    /// Moves even when a writer puts the old modification time back.
    changed: (i64, i64),
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        Self {
            identity: (metadata.dev(), metadata.ino()),
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

struct OpenFile {
    file: File,
    links: u64,
}

pub struct LocalFile {
    id: u64,
    path: PathBuf,
    stamp: Stamp,
}

impl LocalFile {
    pub fn new(path: PathBuf, stamp: Stamp) -> Self {
        let id = unique_id();
        Self { id, path, stamp }
    }

    fn open(&self) -> Result<Arc<OpenFile>> {
        if let Some(open) = OPEN_FILES.lock().get(&self.id) {
            return Ok(open.clone());
        }
        // Without O_NONBLOCK, a FIFO put in the file's place would hang the thread.
        let opened = (File::options().read(true).custom_flags(libc::O_NONBLOCK)).open(&self.path);
        let file = opened.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => stale(),
            _ => error.into(),
        })?;
        let links = file.metadata()?.nlink();
        let open = Arc::new(OpenFile { file, links });
        let _closed_after_unlocking = OPEN_FILES.lock().push(self.id, open.clone());
        Ok(open)
    }
}

impl Storage for LocalFile {
    fn id(&self) -> u64 {
        self.id
    }

    fn size(&self) -> u64 {
        self.stamp.size
    }

    fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let open = self.open()?;
        let bytes = read_at(&open.file, offset, len);
        // Checked after the read, so that bytes from a rewrite under way are never used.
        let metadata = open.file.metadata()?;
        let mut now = Stamp::from(&metadata);
        if metadata.nlink() < open.links {
            // Deleting or replacing a file moves its change time and leaves its bytes alone.
            now.changed = self.stamp.changed;
        }
        if now != self.stamp {
            return Err(stale());
        }
        Ok(bytes?)
    }
}

impl Drop for LocalFile {
    fn drop(&mut self) {
        let _closed_after_unlocking = OPEN_FILES.lock().pop(&self.id);
    }
}

fn stale() -> Error {
    Error::new(ErrorKind::Stale, "the file changed while it was being read")
}

/// Like `read_exact_at`, without zeroing the buffer first.
fn read_at(file: &File, offset: u64, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes: Vec<u8> = Vec::with_capacity(len);
    while bytes.len() < len {
        let (filled, at) = (bytes.len(), (offset + bytes.len() as u64) as libc::off_t);
        let room = &mut bytes.spare_capacity_mut()[..len - filled];
        // SAFETY: the kernel writes at most `room.len()` bytes to `room`.
        match unsafe { libc::pread(file.as_raw_fd(), room.as_mut_ptr().cast(), room.len(), at) } {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            // SAFETY: the kernel has initialised that many more bytes.
            read @ 1.. => unsafe { bytes.set_len(filled + read as usize) },
            _ if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            _ => return Err(io::Error::last_os_error()),
        }
    }
    Ok(bytes)
}
