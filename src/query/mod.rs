//! Which records and which fields: views, selections, conditions, groups and profiles.

mod comparable;
mod extremes;
pub mod resolve;
mod selection;
mod stats;
mod view;

pub use selection::Selection;
pub use stats::{Figures, column_stats, column_totals};
pub use view::{Selector, View};
