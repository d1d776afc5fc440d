//! The memory that a table needs on its way to holding more, so that it is granted beforehand.

use hashbrown::HashTable;

/// A table that grows at least doubles, and holds both copies for a moment.
fn room(len: usize, capacity: usize, item_bytes: usize, more: usize) -> usize {
    let wanted = len.saturating_add(more);
    let grown = if wanted > capacity {
        wanted.max(2 * capacity)
    } else {
        0
    };
    grown.saturating_add(capacity).saturating_mul(item_bytes)
}

pub fn in_vec<T>(items: &Vec<T>, more: usize) -> usize {
    room(items.len(), items.capacity(), size_of::<T>(), more)
}

/// Each slot has a control byte, and one slot in eight stays empty.
pub fn in_table(ids: &HashTable<u32>, more: usize) -> usize {
    room(ids.len(), ids.capacity(), 6, more)
}
