//! Runs the automaton over columns whose values are already text.

use super::Automaton;
use crate::model::{Error, Result};
use crate::runtime::vectorised;
use crate::text::{Cells, Pen, STRIDE, Sink, Span};

/// The entries of one state's leaf, for some whole records.
pub struct Lane<'a> {
    pub cells: Cells<'a>,
    pub rep: &'a [u8],
    pub def: &'a [u8],
}

impl Automaton {
    /// Writes `records` records, and tells `ended` where in `out` each ends.
    pub fn run<S: Sink>(
        &self,
        lanes: &[Lane],
        records: usize,
        out: &mut S,
        mut ended: impl FnMut(usize),
    ) -> Result<()> {
        let constant =
            |(state, lane): (&super::State, &Lane)| state.longest * lane.cells.spans.len();
        let at_most = self.states.iter().zip(lanes).map(constant).sum::<usize>()
            + lanes.iter().map(|lane| lane.cells.total).sum::<usize>();
        let (mut used, mut agree) = (vec![0; lanes.len()], true);
        vectorised(
            #[inline(always)]
            || {
                out.write(
                    at_most,
                    #[inline(always)]
                    |pen| {
                        for _ in 0..records {
                            agree &= self.record(lanes, &mut used, pen).is_some();
                            ended(pen.position());
                        }
                    },
                );
            },
        );
        if !agree
            || !used
                .into_iter()
                .eq(lanes.iter().map(|lane| lane.cells.spans.len()))
        {
            return Err(Error::damaged(
                "the levels of the columns contradict each other",
            ));
        }
        Ok(())
    }

    /// `None` if a leaf runs out of entries.
    #[inline(always)]
    fn record(&self, lanes: &[Lane], used: &mut [usize], pen: &mut impl Pen) -> Option<()> {
        let mut current = 0;
        while let Some(state) = self.states.get(current) {
            let (lane, entry) = (&lanes[current], used[current]);
            let cell = *lane.cells.spans.get(entry)?;
            used[current] += 1;
            if !state.repeats {
                lane.cells.write(cell, pen);
                current += 1;
                continue;
            }
            let level = |levels: &[u8], entry: usize, otherwise: usize| {
                levels.get(entry).map_or(otherwise, |&level| level.into())
            };
            let (rep, next_rep) = (level(lane.rep, entry, 0), level(lane.rep, entry + 1, 0));
            let def = level(lane.def, entry, state.def_levels - 1);
            self.write(state.before[rep * state.def_levels + def], pen);
            lane.cells.write(cell, pen);
            self.write(state.after[next_rep * state.def_levels + def], pen);
            current = state.next[next_rep];
        }
        Some(())
    }

    #[inline(always)]
    fn write(&self, constant: Span, pen: &mut impl Pen) {
        pen.copy::<STRIDE>(
            &self.constants,
            constant.start as usize,
            constant.len as usize,
        );
    }
}
