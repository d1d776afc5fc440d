//! The fields that a name under `records/` chooses.

use foldhash::HashSet;

use super::resolve;
use crate::model::{Error, Result, Schema};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection {
    /// Each once, in the order named.
    pub leaves: Vec<usize>,
}

impl Selection {
    /// Reads a list such as `all,-embedding` or `DocId,Name.Url`.
    pub fn parse(schema: &Schema, text: &[u8]) -> Result<Self> {
        let (mut leaves, mut chosen) = (Vec::new(), HashSet::default());
        for (position, item) in text.split(|&byte| byte == b',').enumerate() {
            let (drops, name) = match item.trim_ascii() {
                [] if schema.child(Schema::ROOT, item).is_none() || item.is_empty() => {
                    return Err(Error::invalid("a field name is missing from the selection"));
                }
                [b'-', name @ ..] => (true, name),
                _ => (false, item),
            };
            let field = match name.trim_ascii() {
                b"all" => Schema::ROOT,
                _ => resolve::in_path(schema, name)?,
            };
            let below = schema[field].leaves.clone();
            if drops && position == 0 {
                // Dropping from nothing can only mean dropping from everything.
                leaves.extend(schema.root().leaves.clone());
                chosen.extend(schema.root().leaves.clone());
            }
            if drops {
                leaves.retain(|leaf| !below.contains(leaf));
                chosen.retain(|leaf| !below.contains(leaf));
            } else {
                leaves.extend(below.filter(|&leaf| chosen.insert(leaf)));
            }
        }
        if leaves.is_empty() && !schema.root().leaves.is_empty() {
            return Err(Error::invalid("the selection drops every field"));
        }
        Ok(Self { leaves })
    }
}
