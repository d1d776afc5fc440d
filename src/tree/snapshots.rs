//! Follows the sources. They are looked at again only when someone uses the tree, so an idle
//! mount costs nothing, and network filesystems that send no notices work too.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::files::PathIndex;
use crate::dataset::{Dataset, Listing, OpenOptions};
use crate::model::{Result, unique_id};
use crate::query::View;
use crate::runtime::{Context, contain_panic};

/// With the kernel's half second for names, these keep the tree within two seconds of the sources.
const DUE_AFTER: Duration = Duration::from_millis(500);
const STALE_AFTER: Duration = Duration::from_millis(1100);

#[derive(Debug, Clone, Default)]
pub struct Sources {
    /// Absolute, if the working directory may change.
    pub paths: Vec<PathBuf>,
    pub skip_damaged: bool,
    /// Canonical. It is passed over if it lies inside a source.
    pub mount_point: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Fresh,
    /// The caller should start a refresh, and need not wait for it. Only one caller is told this.
    Due,
    /// The caller must wait for a refresh.
    Stale,
}

pub struct Snapshot {
    /// Owns the nodes that the cache remembers.
    pub id: u64,
    /// Counts from 1.
    pub number: u64,
    pub view: View,
    pub modified: SystemTime,
    pub paths: Arc<PathIndex>,
}

impl Snapshot {
    fn new(number: u64, dataset: Dataset, modified: SystemTime) -> Arc<Self> {
        Arc::new(Self {
            id: unique_id(),
            view: View::whole(Arc::new(dataset)),
            paths: Arc::default(),
            number,
            modified,
        })
    }
}

struct State {
    latest: Arc<Snapshot>,
    /// Why the sources as they are now cannot be used.
    problem: Option<String>,
    checked: Instant,
    check_took: Duration,
    check_started: bool,
    is_distrusted: bool,
}

pub struct Snapshots {
    sources: Sources,
    state: Mutex<State>,
    /// What the latest snapshot was made from. Locked during a check.
    listing: Mutex<Listing>,
}

impl Snapshots {
    pub fn open(sources: Sources, cx: &Context) -> Result<Self> {
        let started = Instant::now();
        let listing = Listing::of(&sources.paths, sources.mount_point.as_deref())?;
        let check_took = started.elapsed();
        let options = OpenOptions {
            skip_damaged: sources.skip_damaged,
            previous: None,
        };
        let dataset = Dataset::open(&listing, options, cx)?;
        let newest = dataset.files.iter().map(|file| file.stamp.modified.0).max();
        let modified =
            SystemTime::UNIX_EPOCH + Duration::from_secs(newest.unwrap_or(0).max(0) as u64);
        let state = Mutex::new(State {
            latest: Snapshot::new(1, dataset, modified),
            problem: None,
            checked: Instant::now(),
            check_took,
            check_started: false,
            is_distrusted: false,
        });
        let listing = Mutex::new(listing);
        Ok(Self {
            sources,
            state,
            listing,
        })
    }

    pub fn latest(&self) -> Arc<Snapshot> {
        self.state.lock().latest.clone()
    }

    pub fn problem(&self) -> Option<String> {
        self.state.lock().problem.clone()
    }

    pub fn freshness(&self) -> Freshness {
        let mut state = self.state.lock();
        // Where a check is slow, checking must not become all that the mount does.
        let age = state.checked.elapsed();
        if state.is_distrusted || age > STALE_AFTER.max(4 * state.check_took) {
            Freshness::Stale
        } else if age > DUE_AFTER.max(2 * state.check_took)
            && !std::mem::replace(&mut state.check_started, true)
        {
            Freshness::Due
        } else {
            Freshness::Fresh
        }
    }

    /// Makes the next use of the tree wait for a fresh look.
    pub fn distrust(&self) {
        self.state.lock().is_distrusted = true;
    }

    pub fn refresh(&self, cx: &Context) {
        let mut listing = self.listing.lock();
        let mut state = self.state.lock();
        if !std::mem::take(&mut state.is_distrusted) && state.checked.elapsed() < DUE_AFTER {
            return;
        }
        drop(state);
        let (old, started) = (self.latest(), Instant::now());
        let found = Listing::of(&self.sources.paths, self.sources.mount_point.as_deref());
        let check_took = started.elapsed();
        let changed = contain_panic(|| match found? {
            found if found == *listing => Ok(None),
            found => {
                let options = OpenOptions {
                    skip_damaged: self.sources.skip_damaged,
                    previous: Some(&old.view.dataset),
                };
                let dataset = Dataset::open(&found, options, cx)?;
                *listing = found;
                Ok(Some(dataset))
            }
        });
        let mut state = self.state.lock();
        (state.checked, state.check_took, state.check_started) =
            (Instant::now(), check_took, false);
        let problem = changed.as_ref().err().map(ToString::to_string);
        if let Some(problem) = problem.as_ref().filter(|_| problem != state.problem) {
            log::warn!("keeping snapshot {}: {problem}", old.number);
        }
        state.problem = problem;
        if let Ok(Some(dataset)) = changed {
            state.latest = Snapshot::new(old.number + 1, dataset, SystemTime::now());
            drop(state);
            log::info!("the sources changed: now on snapshot {}", old.number + 1);
            cx.engine.cache.remove_all(old.id);
        }
    }
}
