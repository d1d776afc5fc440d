//! Columnar data as a tree of text files.
//!
//! A module imports only those that are declared after it.

// Each module has a group of its own so that rustfmt keeps this order.

#[cfg(test)]
mod testing;

pub mod cli;

pub mod daemon;

pub mod fuse;

pub mod tree;

pub mod stream;

pub mod render;

pub mod query;

pub mod assemble;

pub mod dataset;

pub mod source;

pub mod text;

pub mod runtime;

pub mod model;
