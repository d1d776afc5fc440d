//! What the files of the tree hold, in a form that can be made a piece at a time.

mod column;
mod delimited;
mod document;
mod json_lines;
mod lines;
mod stored;
mod view_text;

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

pub use document::{Document, Effort};
pub use lines::{batch_lines, column_lines, row_numbers};
pub use stored::StoredBytes;

use self::delimited::Delimited;
use self::json_lines::JsonLines;
use self::view_text::ViewText;
use crate::model::{Error, Result, names};
use crate::query::{Selection, View};
use crate::runtime::Context;

/// A point between two units, up to which the text has been made.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    pub unit: u64,
    pub bytes: usize,
    /// A shorter block than this would spend more on getting started than on its text.
    pub least_block: usize,
}

/// Hears of each mark, and says whether to go on.
pub type Progress<'a> = &'a mut dyn FnMut(Mark) -> ControlFlow<()>;

#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub bytes: u64,
    /// The exact size takes only milliseconds to learn.
    pub quick: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    Steady,
    /// Much work can give little text, so a reader should get each line at once.
    Sparse,
    /// The bytes are those of a source, so they cost next to nothing to get again.
    Copied,
}

/// A file's bytes as a run of units, such as records. Any range of units can be made on its own,
/// and always gives the same bytes.
pub trait Content: Send + Sync {
    fn units(&self) -> Range<u64>;

    /// A good end for a piece of work that starts at `unit`.
    fn piece_end(&self, unit: u64) -> u64;

    /// Appends the text of `units` to `out`. Unless stopped, the last mark is at their end.
    fn render(
        &self,
        units: Range<u64>,
        out: &mut Vec<u8>,
        progress: Progress,
        cx: &Context,
    ) -> Result<()>;

    /// The marks that `render` would make. `None` if there is no cheaper way than rendering.
    fn measure(&self, units: Range<u64>, progress: Progress, cx: &Context) -> Option<Result<()>>;

    /// From metadata alone.
    fn estimate(&self, cx: &Context) -> Estimate;

    /// The size, if it is known from the start.
    fn size(&self) -> Option<u64> {
        None
    }

    /// Whether one piece can take as long as a scan of the whole dataset.
    fn runs_long(&self) -> bool {
        false
    }

    fn delivery(&self) -> Delivery {
        Delivery::Steady
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordFormat {
    JsonLines,
    Tsv,
    Csv,
}

impl RecordFormat {
    pub const EXTENSIONS: [(&str, Self); 3] = [
        (".jsonl", Self::JsonLines),
        (".tsv", Self::Tsv),
        (".csv", Self::Csv),
    ];

    /// Splits a file name into what comes before its extension, and the format.
    pub fn split(name: &[u8]) -> Result<(&[u8], Self)> {
        let split = |&(extension, format): &(&str, Self)| {
            let (stem, end) = name.split_at(name.len().checked_sub(extension.len())?);
            end.eq_ignore_ascii_case(extension.as_bytes())
                .then_some((stem, format))
        };
        Self::EXTENSIONS.iter().find_map(split).ok_or_else(|| {
            let name = names::printable(name);
            Error::not_found(format_args!(
                "'{name}' does not end in .jsonl, .tsv or .csv"
            ))
        })
    }
}

pub fn records(view: &View, selection: Selection, format: RecordFormat) -> Arc<dyn Content> {
    let leaves = selection.leaves;
    match format {
        RecordFormat::JsonLines => Arc::new(ViewText::new(view, leaves, JsonLines::new)),
        RecordFormat::Tsv => Arc::new(ViewText::new(view, leaves, Delimited::tsv)),
        RecordFormat::Csv => Arc::new(ViewText::new(view, leaves, Delimited::csv)),
    }
}
