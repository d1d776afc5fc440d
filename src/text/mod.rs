//! A value's text. Every file in the tree gets its values from here.

pub mod calendar;
mod cells;
mod escape;
mod number;
mod pen;
mod table;
mod time;
mod values;

pub use cells::{Cells, interleave};
pub use pen::{Count, Padded, Pen, STRIDE, Sink, Span};
pub use table::{Cell, Table};
pub use values::{Dialect, Style, json_string, string_text, value_text, write_values};
