//! Records as JSON, one on each line.

use super::column::{ColumnText, Frame};
use super::view_text::{Format, Step};
use crate::assemble::{Automaton, Lane};
use crate::model::{Result, Schema};
use crate::runtime::Context;
use crate::text::{Sink, interleave};

/// An automaton, with a frame for each of its states.
pub struct Assembly {
    automaton: Automaton,
    frames: Vec<Frame>,
}

impl Assembly {
    pub fn new(schema: &Schema, automaton: Automaton) -> Self {
        let frames = automaton.states.iter().map(|state| match state.repeats {
            false => Frame::new(state.dialect, automaton.surroundings(state)),
            true => {
                let levels = usize::from(schema.leaf(state.leaf).max_def) + 1;
                Frame::new(
                    state.dialect,
                    std::iter::repeat_n((&b""[..], &b""[..]), levels),
                )
            }
        });
        let frames = frames.collect();
        Self { automaton, frames }
    }

    pub fn leaves(&self) -> impl Iterator<Item = usize> {
        self.automaton.states.iter().map(|state| state.leaf)
    }

    pub fn columns<S: Sink>(&self) -> Vec<ColumnText<'_, S>> {
        self.frames.iter().map(ColumnText::new).collect()
    }

    /// Renders the values of the step's columns from `first` on.
    pub fn lanes<'a, S: Sink>(
        columns: &'a mut [ColumnText<S>],
        step: &'a Step,
        first: usize,
        cx: &Context,
    ) -> Result<Vec<Lane<'a, S>>> {
        let mut lanes = Vec::with_capacity(columns.len());
        for (index, column) in (first..).zip(columns) {
            let slice = step.scan.column(index);
            let (cells, rep, def) = (column.cells(&slice, cx)?, slice.rep, slice.def);
            lanes.push(Lane { cells, rep, def });
        }
        Ok(lanes)
    }

    pub fn automaton(&self) -> &Automaton {
        &self.automaton
    }
}

pub struct JsonLines {
    assembly: Assembly,
    leaves: Vec<usize>,
}

impl JsonLines {
    pub fn new(schema: &Schema, leaves: &[usize]) -> Self {
        let assembly = Assembly::new(schema, Automaton::for_records(schema, leaves));
        let leaves = assembly.leaves().collect();
        Self { assembly, leaves }
    }
}

impl Format for JsonLines {
    fn leaves(&self) -> &[usize] {
        &self.leaves
    }

    fn writer<S: Sink>(&self, cx: &Context) -> impl FnMut(&Step, &mut S) -> Result<()> {
        let (automaton, mut columns) = (self.assembly.automaton(), self.assembly.columns::<S>());
        let repeats = automaton.states.iter().any(|state| state.repeats);
        move |step, out| {
            let lanes = Assembly::lanes(&mut columns, step, 0, cx)?;
            if lanes.is_empty() {
                out.append(&b"{}\n".repeat(step.rows.len()));
            } else if repeats {
                automaton.run(&lanes, step.rows.len(), out, |_| {})?;
            } else {
                // With nothing that repeats, each state leads to the next.
                interleave(
                    &lanes.iter().map(|lane| lane.cells).collect::<Vec<_>>(),
                    out,
                );
            }
            Ok(())
        }
    }
}
