//! Numbers the distinct pairs of ids from 0. A chain of these numbers groups of several fields.

use foldhash::HashMap;

/// A direct table larger than this would be no quicker than hashing.
const MOST_SLOTS: usize = 1 << 19;
const UNKNOWN: u32 = u32::MAX;

#[derive(Default)]
pub struct Pairs {
    pub pairs: Vec<[u32; 2]>,
    ids: HashMap<[u32; 2], u32>,
    /// A shortcut past `ids`: a row of `1 << shift` slots for each left id.
    direct: Vec<u32>,
    shift: u32,
}

impl Pairs {
    /// For each new pair, with the table at its emptiest.
    pub const BYTES_EACH: usize = 48;

    pub fn heap_bytes(&self) -> usize {
        self.pairs.capacity() * 8 + self.ids.capacity() * 15 + self.direct.capacity() * 4
    }

    #[inline]
    pub fn id(&mut self, pair: [u32; 2]) -> u32 {
        *self.ids.entry(pair).or_insert_with(|| {
            self.pairs.push(pair);
            self.pairs.len() as u32 - 1
        })
    }

    /// Replaces each of `left` with the id of its pair. No id reaches its side's limit.
    pub fn join(&mut self, left: &mut [u32], right: &[u32], limits: [usize; 2]) {
        let [rows, columns] = limits.map(usize::next_power_of_two);
        let slots = rows.saturating_mul(columns);
        if slots > MOST_SLOTS {
            return (left.iter_mut().zip(right))
                .for_each(|(left, &right)| *left = self.id([*left, right]));
        }
        if slots > self.direct.len() {
            (self.direct, self.shift) = (vec![UNKNOWN; slots], columns.ilog2());
        }
        let (mut direct, shift) = (std::mem::take(&mut self.direct), self.shift);
        for (left, &right) in left.iter_mut().zip(right) {
            let known = &mut direct[(*left << shift | right) as usize];
            if *known == UNKNOWN {
                *known = self.id([*left, right]);
            }
            *left = *known;
        }
        self.direct = direct;
    }
}
