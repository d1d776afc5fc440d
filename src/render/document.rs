//! A file that is made all at once.

use std::ops::Range;
use std::sync::Arc;

use super::{Content, Estimate, Mark, Progress};
use crate::model::Result;
use crate::query::View;
use crate::runtime::Context;

/// What `ls` shows for a document that has not been made.
const USUAL_BYTES: u64 = 1000;
const QUICK_SCAN_BYTES: u64 = 4 << 20;
const QUICK_SCAN_FILES: usize = 64;
const QUICK_LIST_ITEMS: usize = 2000;
const QUICK_SCAN_ROWS: u64 = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Milliseconds.
    Slight,
    /// Perhaps a pass over much data, which `ls` must not wait for.
    Great,
}

impl Effort {
    fn slight_if(is_small: bool) -> Self {
        if is_small { Self::Slight } else { Self::Great }
    }

    /// Of going through this much of a source.
    pub fn of_bytes(bytes: u64) -> Self {
        Self::slight_if(bytes <= QUICK_SCAN_BYTES)
    }

    /// Of writing a line for each of so many things.
    pub fn of_list(items: usize) -> Self {
        Self::slight_if(items <= QUICK_LIST_ITEMS)
    }

    /// Of going through the records of `view`.
    pub fn of_scan(view: &View) -> Self {
        let dataset = &view.dataset;
        let bytes = || {
            dataset
                .files
                .iter()
                .map(|file| file.stamp.size)
                .sum::<u64>()
        };
        let is_small = dataset.rows() <= QUICK_SCAN_ROWS && dataset.files.len() <= QUICK_SCAN_FILES;
        Self::slight_if(is_small && bytes() <= QUICK_SCAN_BYTES)
    }
}

pub struct Document<F> {
    effort: Effort,
    make: F,
}

impl<F: Fn(&Context) -> Result<Vec<u8>> + Send + Sync + 'static> Document<F> {
    /// `make` must give the same bytes each time.
    pub fn shared(effort: Effort, make: F) -> Arc<dyn Content> {
        Arc::new(Self { effort, make })
    }
}

impl<F: Fn(&Context) -> Result<Vec<u8>> + Send + Sync> Content for Document<F> {
    fn units(&self) -> Range<u64> {
        0..1
    }

    fn piece_end(&self, _: u64) -> u64 {
        1
    }

    fn render(
        &self,
        _: Range<u64>,
        out: &mut Vec<u8>,
        progress: Progress,
        cx: &Context,
    ) -> Result<()> {
        *out = (self.make)(cx)?;
        let _ = progress(Mark {
            unit: 1,
            bytes: out.len(),
            least_block: 0,
        });
        Ok(())
    }

    fn measure(&self, _: Range<u64>, _: Progress, _: &Context) -> Option<Result<()>> {
        None
    }

    fn estimate(&self, _: &Context) -> Estimate {
        Estimate {
            bytes: USUAL_BYTES,
            quick: self.effort == Effort::Slight,
        }
    }

    fn runs_long(&self) -> bool {
        true
    }
}
