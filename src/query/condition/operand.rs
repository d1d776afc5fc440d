//! Reads what stands on either side of an operator: a field or a literal.

use super::subject::Subject;
use super::tokens::{quoted, unescaped, without_type_name};
use crate::model::{Error, ErrorKind, FieldId, Result, Schema, names};
use crate::query::resolve;

#[derive(Debug, Clone)]
pub struct Literal {
    pub bytes: Vec<u8>,
    /// Only a bare literal can be a number to a partition key.
    pub is_bare: bool,
}

impl Literal {
    /// `text` without its quotes, if it has them, and with its escapes still in it.
    pub fn inside(text: &str) -> (String, bool) {
        match quoted(without_type_name(text)) {
            Some((inside, "")) => (inside, false),
            _ => (text.to_owned(), true),
        }
    }

    pub fn new(text: &str) -> Self {
        let (inside, is_bare) = Self::inside(text);
        let bytes = unescaped(&inside);
        Self { bytes, is_bare }
    }
}

pub enum Operand {
    Null,
    Literal(Literal),
    Field(Subject),
}

impl Operand {
    /// Reads what follows an operator, where a word that names no field is a literal.
    pub fn right(schema: &Schema, text: &str) -> Result<Self> {
        if text.eq_ignore_ascii_case("null") {
            return Ok(Self::Null);
        }
        let literal = Literal::new(text);
        let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
        if is_number || without_type_name(text).starts_with('\'') {
            return Ok(Self::Literal(literal));
        }
        // Failing in `field` means a search for the nearest name, which is slow in a wide table.
        if let Some(id) = plain_field(schema, text)? {
            return Ok(Self::Field(Subject::new(id)));
        }
        let is_length = length_argument(text).is_some();
        if is_length || text.contains(['"', '[']) {
            match field(schema, text) {
                Err(error) if error.kind() == ErrorKind::NotFound && !is_length => {}
                found => return found.map(Self::Field),
            }
        }
        // Taking these as text would turn a slip into zero matches.
        let marks = ["=", "<", ">", "('", "['", "&&", "||"];
        if literal.is_bare && marks.iter().any(|mark| text.contains(mark)) {
            let cause = format_args!(
                "`{text}` is no field: join comparisons with AND or OR, or put text in 'quotes'"
            );
            return Err(Error::invalid(cause));
        }
        Ok(Self::Literal(literal))
    }
}

/// Whether what stands before an operator is plainly a value, as in `5 < price`.
pub fn looks_literal(text: &str) -> bool {
    without_type_name(text).starts_with(|c: char| c.is_ascii_digit() || "'+-.".contains(c))
}

/// Reads a dotted path, with `['key']` after a map, and perhaps `len()` around it.
pub fn field(schema: &Schema, text: &str) -> Result<Subject> {
    // A name may hold brackets of its own.
    if let Some(id) = plain_field(schema, text)? {
        return Ok(Subject::new(id));
    }
    match length_argument(text) {
        Some(list) => path(schema, list)?.length(schema),
        None => path(schema, text),
    }
}

fn plain_field(schema: &Schema, text: &str) -> Result<Option<FieldId>> {
    resolve::find(schema, &text.split('.').map(unescaped).collect::<Vec<_>>())
}

fn length_argument(text: &str) -> Option<&str> {
    let (name, argument) = text.strip_suffix(')')?.split_once('(')?;
    (name.trim_end().eq_ignore_ascii_case("len")).then(|| argument.trim())
}

fn path(schema: &Schema, text: &str) -> Result<Subject> {
    let missing = || resolve::no_such_field(schema, Schema::ROOT, text.as_bytes());
    let (steps, mut rest) = steps(text);
    let mut subject = Subject::new(resolve::by_steps(schema, &steps)?);
    while let Some(inner) = rest.strip_prefix('[') {
        let after_quotes = quoted(inner.trim_start()).map_or(inner, |(_, after)| after);
        let after = after_quotes.split_once(']').ok_or_else(missing)?.1;
        let key = inner[..inner.len() - after.len() - 1].trim();
        subject = subject.at_key(schema, &Literal::new(key))?;
        rest = after;
        if let Some(below) = after.strip_prefix('.') {
            let (steps, after) = self::steps(below);
            let child = |parent: FieldId, name: &Vec<u8>| {
                resolve::child(schema, parent, names::listed(name).as_bytes())
            };
            subject.field = steps.iter().try_fold(subject.field, child)?;
            rest = after;
        }
    }
    rest.is_empty().then_some(subject).ok_or_else(missing)
}

/// The names of a dotted path, and what follows it.
fn steps(mut text: &str) -> (Vec<Vec<u8>>, &str) {
    let mut steps = Vec::new();
    loop {
        let (name, rest) = quoted(text)
            .filter(|_| text.starts_with('"'))
            .unwrap_or_else(|| {
                let (name, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
                (name.to_owned(), rest)
            });
        steps.push(unescaped(&name));
        match rest.strip_prefix('.') {
            Some(rest) => text = rest,
            None => return (steps, rest),
        }
    }
}
