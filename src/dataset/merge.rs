//! Merges the schemas of many files by field name.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{DataFile, Origin, virtual_fields};
use crate::model::{Body, Field, FieldId, Layer, Node, Result, Schema, ValueType};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Partitions {
    Shown,
    Hidden,
}

/// How a merged schema relates to the files.
pub struct Merged {
    /// For each distinct file schema, by fingerprint: its field for each merged field that it has.
    fields: HashMap<u128, HashMap<FieldId, FieldId>>,
    /// The leaves that directories can give a value.
    partition_leaves: HashSet<usize>,
    pub row_number_leaf: usize,
}

impl Merged {
    pub fn field_in(&self, file: &Schema, merged: FieldId) -> Option<FieldId> {
        self.fields[&file.fingerprint()].get(&merged).copied()
    }

    pub fn origin(&self, leaf: usize) -> Origin {
        match leaf.checked_sub(self.row_number_leaf) {
            Some(0) => Origin::RowNumber,
            Some(_) => Origin::FileName,
            None if self.partition_leaves.contains(&leaf) => Origin::Partition,
            None => Origin::Files,
        }
    }
}

/// Fields merge only if they have one name and one shape.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    name: Vec<u8>,
    repeats: Vec<Layer>,
    is_leaf: bool,
}

impl Identity {
    fn of(node: &Node) -> Self {
        Self {
            name: node.name.clone(),
            repeats: node
                .layers
                .iter()
                .copied()
                .filter(|l| l.repeats())
                .collect(),
            is_leaf: node.is_leaf(),
        }
    }

    fn flat_leaf(name: &[u8]) -> Self {
        Self {
            name: name.to_vec(),
            repeats: Vec::new(),
            is_leaf: true,
        }
    }
}

/// A merged field in the making.
struct Draft {
    identity: Identity,
    /// Whether there can be a null outside the first repeat, inside it, inside the second…
    optional: Vec<bool>,
    types: Vec<ValueType>,
    children: Drafts,
    /// The fingerprint of each schema that has this field, and the field there.
    members: Vec<(u128, FieldId)>,
    /// Likewise, where it is a leaf of nothing but nulls that stands for this field.
    null_members: Vec<(u128, FieldId)>,
}

#[derive(Default)]
struct Drafts {
    list: Vec<Draft>,
    index: HashMap<Identity, usize>,
}

impl Drafts {
    fn entry(&mut self, identity: Identity) -> &mut Draft {
        let at = *self.index.entry(identity).or_insert_with_key(|identity| {
            self.list.push(Draft {
                identity: identity.clone(),
                optional: vec![false; identity.repeats.len() + 1],
                types: Vec::new(),
                children: Self::default(),
                members: Vec::new(),
                null_members: Vec::new(),
            });
            self.list.len() - 1
        });
        &mut self.list[at]
    }

    fn absorb(&mut self, schema: &Schema, parent: FieldId) {
        for &id in &schema[parent].children {
            let node = &schema[id];
            let draft = self.entry(Identity::of(node));
            let between_repeats = node.layers.split(|layer| layer.repeats());
            for (optional, layers) in draft.optional.iter_mut().zip(between_repeats) {
                *optional |= !layers.is_empty();
            }
            draft.add_types(&node.types);
            draft.members.push((schema.fingerprint(), id));
            draft.children.absorb(schema, id);
        }
    }

    /// A writer that has seen only nulls, or only empty lists, cannot know a field's shape. So such
    /// a leaf joins the field of its name that has one.
    fn place_nulls(&mut self) {
        let mut namesakes: HashMap<Vec<u8>, Vec<usize>> = HashMap::default();
        for (at, draft) in self.list.iter_mut().enumerate() {
            namesakes
                .entry(draft.identity.name.clone())
                .or_default()
                .push(at);
            draft.children.place_nulls();
        }
        for mut places in namesakes.into_values().filter(|places| places.len() > 1) {
            let can_join = |null: &Draft, other: &Draft| {
                null.types == [ValueType::Null]
                    && null.optional.last() == Some(&true)
                    && other.identity.repeats.starts_with(&null.identity.repeats)
            };
            while let Some((null, other)) = (places.iter())
                .flat_map(|&null| places.iter().map(move |&other| (null, other)))
                .find(|&(null, other)| {
                    null != other && can_join(&self.list[null], &self.list[other])
                })
            {
                let [from, to] = self
                    .list
                    .get_disjoint_mut([null, other])
                    .expect("they differ");
                to.optional
                    .iter_mut()
                    .zip(&from.optional)
                    .for_each(|(to, from)| *to |= from);
                to.null_members
                    .extend(from.members.drain(..).chain(from.null_members.drain(..)));
                // The field stays where its name was first met.
                self.list.swap(null.min(other), other);
                places.retain(|&place| place != null.max(other));
            }
        }
        self.list.retain(|draft| !draft.members.is_empty());
        self.index = (self.list.iter().map(|draft| draft.identity.clone()))
            .zip(0..)
            .collect();
    }

    /// `schemas` is how many have the parent of these fields.
    fn fields(&self, schemas: usize) -> Vec<Field> {
        self.list.iter().map(|draft| draft.field(schemas)).collect()
    }

    fn relate(&self, schema: &Schema, parent: FieldId, merged: &mut Merged) {
        for (draft, id) in self.list.iter().zip(schema.nameable(parent)) {
            for &(file_schema, field) in draft.members.iter().chain(&draft.null_members) {
                merged
                    .fields
                    .entry(file_schema)
                    .or_default()
                    .insert(id, field);
            }
            draft.children.relate(schema, id, merged);
        }
    }
}

impl Draft {
    fn add_types(&mut self, types: &[ValueType]) {
        self.types.extend(types);
        self.types.sort();
        self.types.dedup();
        if self.types.len() > 1 {
            // A file with only nulls has no opinion on the type.
            self.types.retain(|&ty| ty != ValueType::Null);
        }
    }

    fn field(&self, schemas: usize) -> Field {
        let mut layers = Vec::new();
        for (depth, &optional) in self.optional.iter().enumerate() {
            if optional || depth == 0 && self.members.len() + self.null_members.len() < schemas {
                layers.push(Layer::Optional);
            }
            layers.extend(self.identity.repeats.get(depth));
        }
        let body = match self.identity.is_leaf {
            true => Body::Leaf(self.types.clone()),
            false => Body::Group(self.children.fields(self.members.len())),
        };
        let name = self.identity.name.clone();
        Field { name, layers, body }
    }
}

pub fn merge(files: &[Arc<DataFile>], partitions: Partitions) -> Result<(Arc<Schema>, Merged)> {
    let (mut drafts, mut fields) = (Drafts::default(), HashMap::default());
    for schema in files.iter().map(|file| file.schema()) {
        if fields
            .insert(schema.fingerprint(), HashMap::default())
            .is_none()
        {
            drafts.absorb(schema, Schema::ROOT);
        }
    }
    if fields.len() > 1 {
        drafts.place_nulls();
    }
    let (stored, mut keys) = (drafts.list.len(), HashSet::default());
    for file in files {
        for (key, _) in &file.partitions {
            if file.schema().child(Schema::ROOT, key).is_none() && keys.insert(key) {
                let draft = drafts.entry(Identity::flat_leaf(key));
                draft.add_types(&[ValueType::String]);
            }
        }
    }
    let mut shown = drafts.fields(fields.len());
    let mut hidden = match partitions {
        Partitions::Shown => Vec::new(),
        Partitions::Hidden => shown.split_off(stored),
    };
    hidden.extend(virtual_fields().map(|mut field| {
        // A real field wins the name.
        while drafts
            .list
            .iter()
            .any(|draft| draft.identity.name == field.name)
        {
            field.name.extend(b"@2");
        }
        field
    }));
    let schema = Schema::with_hidden(shown, hidden)?;
    let top: Vec<FieldId> = schema.nameable(Schema::ROOT).collect();
    let leaf_at = |position: usize| schema[top[position]].leaves.start;
    let partition_leaf = |key: &&Vec<u8>| leaf_at(drafts.index[&Identity::flat_leaf(key)]);
    let mut merged = Merged {
        fields,
        partition_leaves: keys.iter().map(partition_leaf).collect(),
        row_number_leaf: leaf_at(drafts.list.len()),
    };
    drafts.relate(&schema, Schema::ROOT, &mut merged);
    Ok((schema, merged))
}
