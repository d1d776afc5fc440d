//! Paths to nodes: lookups and listings over the latest snapshot. It works with no mount.

mod artifacts;
mod columns;
mod directory;
mod error_log;
mod files;
mod raw;
mod readme;
mod root;
mod schema_text;
mod snapshots;
mod subsets;
mod view;

use std::sync::Arc;
use std::time::SystemTime;

pub use directory::{Entry, Kind};
pub use snapshots::{Freshness, Sources};

use self::directory::{Directory, Found};
use self::error_log::ErrorLog;
use self::snapshots::{Snapshot, Snapshots};
use crate::model::{Error, ErrorKind, Result, names};
use crate::runtime::{Context, Engine, Keep, Key, Weigh, contain_panic};
use crate::stream::Stream;

#[derive(Clone)]
enum Body {
    Directory(Arc<dyn Directory>),
    File(Arc<Stream>),
    /// A file as it was at its lookup; the next lookup sees it afresh.
    Live(Arc<Stream>),
}

impl Weigh for Body {
    fn weight(&self) -> usize {
        // A view's state, or a stream's index: about this for a few hundred megabytes of text.
        32 << 10
    }
}

/// A file or directory of one snapshot.
#[derive(Clone)]
pub struct Node {
    /// From the root, with no slash at either end.
    pub path: Arc<[u8]>,
    snapshot: Arc<Snapshot>,
    body: Body,
}

impl Node {
    /// `None` for a directory.
    pub fn stream(&self) -> Option<&Arc<Stream>> {
        match &self.body {
            Body::File(stream) | Body::Live(stream) => Some(stream),
            Body::Directory(_) => None,
        }
    }

    /// Whether its contents change within a snapshot.
    pub fn is_live(&self) -> bool {
        matches!(self.body, Body::Live(_))
    }

    pub fn modified(&self) -> SystemTime {
        if self.is_live() {
            SystemTime::now()
        } else {
            self.snapshot.modified
        }
    }

    /// Whether a lookup or listing here can take long.
    pub fn may_wait(&self) -> bool {
        matches!(&self.body, Body::Directory(directory) if directory.may_wait())
    }

    pub fn path_of(&self, name: &[u8]) -> Vec<u8> {
        let separator = &b"/"[..self.path.len().min(1)];
        [&self.path, separator, name].concat()
    }

    fn directory(&self) -> Result<&dyn Directory> {
        match &self.body {
            Body::Directory(directory) => Ok(&**directory),
            _ => Err(Error::not_found(format_args!(
                "{} is not a directory",
                names::printable(&self.path)
            ))),
        }
    }

    pub fn list(&self, cx: &Context) -> Result<Vec<Entry>> {
        contain_panic(|| self.directory()?.list(cx))
    }

    pub fn lookup(&self, name: &[u8], cx: &Context) -> Result<Self> {
        let path: Arc<[u8]> = self.path_of(name).into();
        let (cache, key) = (&cx.engine.cache, Key::named(self.snapshot.id, &path));
        let body = match cache.get::<Body>(key) {
            Some(body) => (*body).clone(),
            None => {
                let stream =
                    |content| Stream::new(names::printable(&path), content, cx.engine.clone());
                // Only what is costly to learn again is remembered: large files' sizes, and views.
                let (body, remember) = match contain_panic(|| self.directory()?.lookup(name, cx))? {
                    Found::Directory(directory) => {
                        (Body::Directory(directory.clone()), directory.is_costly())
                    }
                    Found::Live(content) => (Body::Live(stream(content)), false),
                    Found::File(content) => {
                        let stream = stream(content);
                        (Body::File(stream.clone()), !stream.estimate().quick)
                    }
                };
                match remember {
                    true => (*cx.cached(key, Keep::Lasting, || Ok(body))?).clone(),
                    false => body,
                }
            }
        };
        let snapshot = self.snapshot.clone();
        Ok(Self {
            path,
            snapshot,
            body,
        })
    }
}

pub struct Tree {
    pub engine: Arc<Engine>,
    errors: Arc<ErrorLog>,
    snapshots: Arc<Snapshots>,
}

impl Tree {
    pub fn open(sources: Sources, engine: Arc<Engine>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            snapshots: Arc::new(Snapshots::open(sources, &engine.context())?),
            errors: Arc::default(),
            engine,
        }))
    }

    /// The root of the latest snapshot.
    pub fn root(&self) -> Node {
        let snapshot = self.snapshots.latest();
        let directory = root::directory(&snapshot, &self.snapshots, &self.errors);
        Node {
            path: [].into(),
            body: Body::Directory(Arc::new(directory)),
            snapshot,
        }
    }

    /// The node at a path as a person types it, with any `.` and `..`.
    pub fn resolve(&self, path: &[u8], cx: &Context) -> Result<Node> {
        let (mut above, mut node) = (Vec::new(), self.root());
        for step in path.split(|&byte| byte == b'/') {
            match step {
                b"" | b"." => {}
                b".." => node = above.pop().unwrap_or(node),
                name => {
                    let below = node.lookup(name, cx)?;
                    above.push(std::mem::replace(&mut node, below));
                }
            }
        }
        Ok(node)
    }

    pub fn is_latest(&self, node: &Node) -> bool {
        Arc::ptr_eq(&node.snapshot, &self.snapshots.latest())
    }

    /// The files that `--skip-damaged` left out, each with the cause.
    pub fn damaged_files(&self) -> Vec<String> {
        let snapshot = self.snapshots.latest();
        let damaged = snapshot
            .view
            .dataset
            .passed_over
            .iter()
            .filter(|file| file.damaged);
        damaged
            .map(|file| format!("{}: {}", names::printable(&file.path), file.status))
            .collect()
    }

    /// Keeps the cause of a failure for `.colfs/errors`. If it is that a source has changed, a
    /// second try will see the change.
    pub fn report(&self, path: &[u8], error: &Error) {
        self.errors.record(path, error);
        if error.kind() == ErrorKind::Stale {
            self.snapshots.distrust();
        }
    }

    pub fn freshness(&self) -> Freshness {
        self.snapshots.freshness()
    }

    /// Looks at the sources again, unless that has just been done, and takes up any change.
    pub fn refresh(&self) {
        self.snapshots.refresh(&self.engine.context());
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        // Remembered streams hold the engine, which holds the cache that holds them.
        self.engine.cache.remove_all(self.snapshots.latest().id);
    }
}

#[cfg(test)]
mod tests;
