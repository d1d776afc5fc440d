//! Runs the automaton over columns whose values are already text.

use super::{Automaton, State};
use crate::model::{Error, Result};
use crate::runtime::vectorised;
use crate::text::{Cells, Pen, STRIDE, Sink, Span};

/// The entries of one state's leaf, for some whole records.
pub struct Lane<'a, S> {
    pub cells: Cells<'a, S>,
    pub rep: &'a [u8],
    pub def: &'a [u8],
}

/// What to do at one entry. Levels are looked at beforehand, a column at a time, so that going
/// from state to state has no branch to mispredict.
#[derive(Clone, Copy)]
struct Move {
    before: Span,
    after: Span,
    /// State 0 follows the last, for the next record.
    next: u32,
    ends_record: bool,
}

/// A lane as the automaton goes through it.
struct Track<'a, S> {
    cells: Cells<'a, S>,
    moves: Vec<Move>,
    used: usize,
}

impl State {
    fn moves<S: Sink>(&self, lane: &Lane<S>, states: usize) -> Vec<Move> {
        let to = |next: usize, before, after| Move {
            before,
            after,
            next: if next == states { 0 } else { next as u32 },
            ends_record: next == states,
        };
        let entries = lane.cells.count();
        if !self.repeats {
            return vec![to(self.next[0], Span::default(), Span::default()); entries];
        }
        let level = |levels: &[u8], entry: usize, otherwise: usize| {
            levels.get(entry).map_or(otherwise, |&level| level.into())
        };
        let (def_levels, before, after, next) = (
            self.def_levels,
            &self.before[..],
            &self.after[..],
            &self.next[..],
        );
        let (reps, defs) = (lane.rep, lane.def);
        let at = move |entry: usize| {
            let (rep, next_rep) = (level(reps, entry, 0), level(reps, entry + 1, 0));
            let def = level(defs, entry, def_levels - 1);
            to(
                next[next_rep],
                before[rep * def_levels + def],
                after[next_rep * def_levels + def],
            )
        };
        (0..entries).map(at).collect()
    }
}

impl Automaton {
    /// Writes as many records as `ends` has room for, and notes there where in `out` each ends.
    pub fn run<S: Sink>(&self, lanes: &[Lane<S>], out: &mut S, ends: &mut [u32]) -> Result<()> {
        let (mut at_most, mut is_complete) = (0, false);
        let mut tracks: Vec<_> = (self.states.iter().zip(lanes))
            .map(|(state, lane)| {
                at_most += state.longest * lane.cells.count() + lane.cells.most_bytes();
                Track {
                    cells: lane.cells,
                    moves: state.moves(lane, lanes.len()),
                    used: 0,
                }
            })
            .collect();
        vectorised(
            #[inline(always)]
            || {
                out.write(
                    at_most,
                    #[inline(always)]
                    |pen| is_complete = follow(&mut tracks, &self.constants, pen, ends).is_some(),
                );
            },
        );
        if !is_complete || tracks.iter().any(|track| track.used != track.cells.count()) {
            return Err(Error::damaged(
                "the levels of the columns contradict each other",
            ));
        }
        Ok(())
    }
}

/// `None` if a leaf runs out of entries.
#[inline(always)]
fn follow<S: Sink>(
    tracks: &mut [Track<S>],
    constants: &[u8],
    pen: &mut S::Pen<'_>,
    ends: &mut [u32],
) -> Option<()> {
    let (mut state, mut record) = (0, 0);
    while let Some(end) = ends.get_mut(record) {
        let track = &mut tracks[state];
        let Move {
            before,
            after,
            next,
            ends_record,
        } = *track.moves.get(track.used)?;
        pen.copy::<STRIDE>(constants, before.start as usize, before.len as usize);
        track.cells.write::<{ 2 * STRIDE }>(track.used, pen)?;
        pen.copy::<16>(constants, after.start as usize, after.len as usize);
        track.used += 1;
        *end = pen.position() as u32;
        (state, record) = (next as usize, record + usize::from(ends_record));
    }
    Some(())
}
