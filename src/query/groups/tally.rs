//! One thread's count for each combination of values. A group is an id of the last link in a chain:
//! the first field's values, their pairs with the second's, those pairs' with the third's…

use std::cmp::Reverse;

use super::distinct::Distinct;
use super::pairs::Pairs;
use super::room::in_vec;
use crate::model::{Pick, Result, Schema, Slice};
use crate::query::entries::spread;

/// A dictionary this small is counted by index, and its values are looked up once per step.
const SMALL_DICTIONARY: usize = 256;

pub struct Tally {
    fields: Vec<Distinct>,
    /// One fewer than the fields.
    links: Vec<Pairs>,
    counts: Vec<u64>,
}

impl Tally {
    pub fn new(schema: &Schema, leaves: &[usize]) -> Self {
        Self {
            fields: leaves
                .iter()
                .map(|&leaf| Distinct::new(&schema.leaf(leaf).types))
                .collect(),
            links: leaves[1..].iter().map(|_| Pairs::default()).collect(),
            counts: vec![0],
        }
    }

    pub fn fields(&self) -> &[Distinct] {
        &self.fields
    }

    pub fn count(&self, group: u32) -> u64 {
        self.counts[group as usize]
    }

    /// The memory needed to take more `values` for each field, and more `groups`.
    fn room_for(&self, values: impl Fn(usize) -> usize, groups: usize) -> usize {
        // No machine has this many, and no sum overflows.
        let groups = groups.min(1 << 36);
        let fields = self
            .fields
            .iter()
            .enumerate()
            .map(|(index, field)| field.room_for(values(index)));
        let links = self.links.iter().map(|link| link.room_for(groups));
        fields
            .chain(links)
            .fold(in_vec(&self.counts, groups), usize::saturating_add)
    }

    pub fn heap_bytes(&self) -> usize {
        self.room_for(|_| 0, 0)
    }

    pub fn room_to_merge(&self, other: &Self) -> usize {
        self.room_for(|field| other.fields[field].id_limit(), other.counts.len())
    }

    /// What putting the groups in order needs besides.
    pub fn sorting_bytes(&self) -> usize {
        self.counts.len() * 28
    }

    /// One more than the greatest id of the first `fields` fields together.
    fn id_limit(&self, fields: usize) -> usize {
        match fields.checked_sub(2) {
            Some(link) => self.links[link].pairs.len(),
            None => self.fields[0].id_limit(),
        }
    }

    fn counts(&mut self) -> &mut [u64] {
        let groups = self.id_limit(self.fields.len());
        self.counts.resize(groups.max(self.counts.len()), 0);
        &mut self.counts
    }

    fn add_groups(&mut self, groups: &[u32]) {
        let counts = self.counts();
        groups.iter().for_each(|&group| counts[group as usize] += 1);
    }

    /// Counts every entry of the only field, whatever record it is in.
    pub fn add_entries(&mut self, slice: &Slice) {
        self.counts[0] += (slice.entries - slice.pick.len()) as u64;
        match slice.pick {
            Pick::Indices(indices) if slice.values.len() <= SMALL_DICTIONARY => {
                for (index, uses) in uses(indices)
                    .take(slice.values.len())
                    .enumerate()
                    .filter(|(_, uses)| *uses > 0)
                {
                    let id = self.fields[0].id(slice.ty, slice.values, index);
                    self.counts()[id as usize] += uses;
                }
            }
            _ => {
                let ids = self.fields[0].ids(slice);
                self.add_groups(&ids);
            }
        }
    }

    /// Counts each record once for each combination of its values. `afford` is told beforehand
    /// how much memory that can take.
    pub fn add_records(
        &mut self,
        slices: &[Slice],
        mut afford: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        afford(self.room_for(|field| slices[field].pick.len(), slices[0].entries))?;
        let is_flat = slices.iter().all(|slice| slice.rep.is_empty());
        if let ([slice], true) = (slices, is_flat) {
            self.add_entries(slice);
            return Ok(());
        }
        let ids = |(field, slice): (&mut Distinct, &Slice)| spread(slice, field.ids(slice));
        let mut ids: Vec<Vec<u32>> = self.fields.iter_mut().zip(slices).map(ids).collect();
        if is_flat {
            let mut groups = std::mem::take(&mut ids[0]);
            for (field, ids) in ids.iter().enumerate().skip(1) {
                let limits = [self.id_limit(field), self.fields[field].id_limit()];
                self.links[field - 1].join(&mut groups, ids, limits);
            }
            self.add_groups(&groups);
            return Ok(());
        }
        let (mut starts, mut groups, mut own) = (vec![0; slices.len()], Vec::new(), Vec::new());
        while starts[0] < slices[0].entries {
            for (field, start) in starts.iter_mut().enumerate() {
                let rest = slices[field].rep.get(*start + 1..).unwrap_or_default();
                let end = *start + 1 + rest.iter().take_while(|&&rep| rep != 0).count();
                own.clear();
                own.extend(&ids[field][std::mem::replace(start, end)..end]);
                own.sort_unstable();
                own.dedup();
                if field == 0 {
                    std::mem::swap(&mut groups, &mut own);
                    continue;
                }
                afford(self.room_for(|_| 0, groups.len().saturating_mul(own.len())))?;
                let (link, before) = (&mut self.links[field - 1], groups.len());
                for left in 0..before {
                    let left = groups[left];
                    groups.extend(own.iter().map(|&right| link.id([left, right])));
                }
                groups.drain(..before);
            }
            self.add_groups(&groups);
        }
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) {
        let mut groups = self.fields[0].merge(&other.fields[0]);
        for (index, link) in self.links.iter_mut().enumerate() {
            let ids = self.fields[index + 1].merge(&other.fields[index + 1]);
            let here =
                |&[left, right]: &[u32; 2]| link.id([groups[left as usize], ids[right as usize]]);
            groups = other.links[index].pairs.iter().map(here).collect();
        }
        let counts = self.counts();
        (groups.iter().zip(&other.counts))
            .for_each(|(&group, count)| counts[group as usize] += count);
    }

    /// The groups that occur, in the order of their values, null last.
    pub fn by_value(&self) -> Vec<u32> {
        let mut groups = self.fields[0].sorted_ids();
        for (link, field) in self.links.iter().zip(&self.fields[1..]) {
            let (left, right) = (ranks(&groups), ranks(&field.sorted_ids()));
            groups = (0..link.pairs.len() as u32).collect();
            groups.sort_unstable_by_key(|&group| {
                let [a, b] = link.pairs[group as usize];
                (left[a as usize], right[b as usize])
            });
        }
        groups.retain(|&group| self.count(group) > 0);
        groups
    }

    /// Largest first, and by value among equals.
    pub fn by_count(&self) -> Vec<u32> {
        let counted = |group| (self.count(group), group);
        let mut groups: Vec<(u64, u32)> = self.by_value().into_iter().map(counted).collect();
        groups.sort_by_key(|&(count, _)| Reverse(count));
        groups.iter().map(|&(_, group)| group).collect()
    }

    /// Sets `ids` to the group's id in each field.
    pub fn values_of(&self, mut group: u32, ids: &mut Vec<u32>) {
        ids.resize(self.fields.len(), 0);
        for (link, id) in self.links.iter().zip(&mut ids[1..]).rev() {
            [group, *id] = link.pairs[group as usize];
        }
        ids[0] = group;
    }
}

/// How often each index of a small dictionary occurs.
fn uses(indices: &[u32]) -> impl Iterator<Item = u64> {
    // Neighbours count in different tables, so that an increment need not wait for the last.
    let mut tables = [[0u32; SMALL_DICTIONARY]; 4];
    let (fours, rest) = indices.as_chunks::<4>();
    for four in fours {
        (tables.iter_mut().zip(four))
            .for_each(|(table, &index)| table[index as usize % SMALL_DICTIONARY] += 1);
    }
    rest.iter()
        .for_each(|&index| tables[0][index as usize] += 1);
    (0..SMALL_DICTIONARY).map(move |index| tables.iter().map(|table| u64::from(table[index])).sum())
}

/// Where each id is in `sorted`.
fn ranks(sorted: &[u32]) -> Vec<u32> {
    let mut ranks = vec![0; sorted.len()];
    (0..)
        .zip(sorted)
        .for_each(|(rank, &id)| ranks[id as usize] = rank);
    ranks
}
