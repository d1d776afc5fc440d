//! Arrow IPC, as a file or a stream.

pub mod schema;
