//! Which records and which fields: views, selections, conditions, groups and profiles.

pub mod resolve;
mod selection;
mod view;

pub use selection::Selection;
pub use view::{Selector, View};
