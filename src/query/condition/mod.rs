//! Conditions on records: how they are read from text, and tested on batches and statistics.
//!
//! `NOT` is pushed down to the atoms as a condition is read. So only "true" and "not true" are
//! ever told apart, and SQL's unknown needs no place of its own.

mod atom;
mod fields;
mod literal;
mod matcher;
mod operand;
mod parse;
mod pattern;
mod subject;
mod test;
mod tokens;
mod translate;

pub use atom::Atom;
pub use literal::floor;
pub use matcher::{Matcher, Verdict};

#[derive(Debug)]
pub enum Clause {
    /// An index into [`Condition::atoms`].
    Atom(usize),
    All(Vec<Clause>),
    Any(Vec<Clause>),
}

pub struct Condition {
    pub atoms: Vec<Atom>,
    pub root: Clause,
}

impl From<Atom> for Condition {
    fn from(atom: Atom) -> Self {
        let (atoms, root) = (vec![atom], Clause::Atom(0));
        Self { atoms, root }
    }
}
