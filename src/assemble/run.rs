//! Runs the automaton over columns whose values are already text.

use super::{Automaton, State};
use crate::model::{Error, Result};
use crate::text::{Cells, Pen, STRIDE, Sink, Span};

/// The entries of one state's leaf, for some whole records.
pub struct Lane<'a, S> {
    pub cells: Cells<'a, S>,
    pub rep: &'a [u8],
    pub def: &'a [u8],
}

/// What to do at one entry. Its levels are looked at beforehand, a column at a time, so that
/// going from one state to the next takes a single load.
#[derive(Clone, Copy)]
struct Move {
    before: Span,
    after: Span,
    next: u32,
}

/// A lane as the automaton goes through it.
struct Track<'a, S> {
    cells: Cells<'a, S>,
    /// Empty for a state that does not repeat.
    moves: Vec<Move>,
    used: usize,
}

impl State {
    fn moves<S: Sink>(&self, lane: &Lane<S>) -> Vec<Move> {
        let level = |levels: &[u8], entry: usize, otherwise: usize| {
            levels.get(entry).map_or(otherwise, |&level| level.into())
        };
        let at = |entry: usize| {
            let (rep, next_rep) = (level(lane.rep, entry, 0), level(lane.rep, entry + 1, 0));
            let def = level(lane.def, entry, self.def_levels - 1);
            Move {
                before: self.before[rep * self.def_levels + def],
                after: self.after[next_rep * self.def_levels + def],
                next: self.next[next_rep] as u32,
            }
        };
        (0..if self.repeats { lane.cells.count() } else { 0 })
            .map(at)
            .collect()
    }
}

impl Automaton {
    /// Writes `records` records, and tells `ended` where in `out` each ends.
    pub fn run<S: Sink>(
        &self,
        lanes: &[Lane<S>],
        records: usize,
        out: &mut S,
        mut ended: impl FnMut(usize),
    ) -> Result<()> {
        let (mut at_most, mut agree) = (0, true);
        let mut tracks: Vec<_> = (self.states.iter().zip(lanes))
            .map(|(state, lane)| {
                at_most += state.longest * lane.cells.count() + lane.cells.most_bytes();
                Track {
                    cells: lane.cells,
                    moves: state.moves(lane),
                    used: 0,
                }
            })
            .collect();
        out.write(
            at_most,
            #[inline(always)]
            |pen| {
                for _ in 0..records {
                    agree &= record(&mut tracks, &self.constants, pen).is_some();
                    ended(pen.position());
                }
            },
        );
        if !agree || tracks.iter().any(|track| track.used != track.cells.count()) {
            return Err(Error::damaged(
                "the levels of the columns contradict each other",
            ));
        }
        Ok(())
    }
}

/// `None` if a leaf runs out of entries.
#[inline(always)]
fn record<S: Sink>(tracks: &mut [Track<S>], constants: &[u8], pen: &mut S::Pen<'_>) -> Option<()> {
    let mut current = 0;
    while let Some(track) = tracks.get_mut(current) {
        let (cells, mut entry) = (track.cells, track.used);
        if track.moves.is_empty() {
            cells.write(entry, pen)?;
            (track.used, current) = (entry + 1, current + 1);
            continue;
        }
        // A list of plain values stays in one state, and then in registers.
        let (moves, state) = (&track.moves[..], current);
        while current == state {
            let Move {
                before,
                after,
                next,
            } = *moves.get(entry)?;
            pen.copy::<STRIDE>(constants, before.start as usize, before.len as usize);
            cells.write(entry, pen)?;
            pen.copy::<16>(constants, after.start as usize, after.len as usize);
            (entry, current) = (entry + 1, next as usize);
        }
        track.used = entry;
    }
    Some(())
}
