//! Turns the stored schema into fields, by the format's rules for every spelling of lists and maps.

use super::column::Column;
use super::format::{Converted, Repetition, SchemaElement};
use super::types;
use crate::model::{Body, Error, Field, Layer, Result, limits, names};

/// A stored field with what is below it.
struct Stored {
    element: SchemaElement,
    children: Vec<Stored>,
}

impl Stored {
    fn read(
        elements: &mut impl Iterator<Item = Result<SchemaElement>>,
        depth: usize,
    ) -> Result<Self> {
        // A list is two levels to the limit, and up to three here.
        limits::SCHEMA_DEPTH.check(depth / 2)?;
        let missing = || Err(Error::damaged("the schema has fewer fields than it says"));
        let (element, mut children) = (elements.next().unwrap_or_else(missing)?, Vec::new());
        for _ in 0..element.num_children.unwrap_or(0) {
            children.push(Self::read(elements, depth + 1)?);
        }
        Ok(Self { element, children })
    }

    fn name(&self) -> &[u8] {
        &self.element.name.0
    }

    fn layer(&self) -> Option<Layer> {
        match self.element.repetition_type? {
            Repetition::OPTIONAL => Some(Layer::Optional),
            Repetition::REPEATED => Some(Layer::List),
            _ => None,
        }
    }

    fn only_repeated_child(&self) -> Option<&Self> {
        match &self.children[..] {
            [child] if child.layer() == Some(Layer::List) => Some(child),
            _ => None,
        }
    }

    fn is_list(&self) -> bool {
        self.element.converted_type == Some(Converted::LIST)
            || (self.element.logical_type.as_ref()).is_some_and(|logical| logical.list.is_some())
    }

    fn is_map(&self) -> bool {
        matches!(
            self.element.converted_type,
            Some(Converted::MAP | Converted::MAP_KEY_VALUE)
        ) || (self.element.logical_type.as_ref()).is_some_and(|logical| logical.map.is_some())
    }

    /// The element of a three-level list, if this repeated field of `list` merely wraps it.
    fn wrapped_element(&self, list: &Self) -> Option<&Self> {
        let is_element =
            self.name() == b"array" || self.name().strip_suffix(b"_tuple") == Some(list.name());
        match &self.children[..] {
            [element] if !is_element && element.layer() != Some(Layer::List) => Some(element),
            _ => None,
        }
    }
}

/// The layers above a field.
#[derive(Clone, Copy, Default)]
struct Depth {
    def: usize,
    rep: usize,
}

impl Depth {
    fn inside(self, layers: &[Layer]) -> Self {
        Self {
            def: self.def + layers.len(),
            rep: self.rep + layers.iter().filter(|layer| layer.repeats()).count(),
        }
    }
}

/// The fields, and the stored columns in order.
pub fn convert(
    mut elements: impl Iterator<Item = Result<SchemaElement>>,
) -> Result<(Vec<Field>, Vec<Column>)> {
    let (root, mut columns) = (Stored::read(&mut elements, 0)?, Vec::new());
    if elements.next().is_some() {
        return Err(Error::damaged("the schema has more fields than it says"));
    }
    let fields = fields(&root.children, Depth::default(), &mut columns)?;
    Ok((fields, columns))
}

fn fields(stored: &[Stored], depth: Depth, columns: &mut Vec<Column>) -> Result<Vec<Field>> {
    let field = |stored: &Stored| {
        let (name, mut layers) = (stored.name().to_vec(), Vec::new());
        let body = unwrap(stored, depth, &mut layers, columns)?;
        Ok(Field { name, layers, body })
    };
    stored.iter().map(field).collect()
}

/// Adds the layers of `stored` and of any wrappers inside it, and returns what they hold.
fn unwrap(
    stored: &Stored,
    depth: Depth,
    layers: &mut Vec<Layer>,
    columns: &mut Vec<Column>,
) -> Result<Body> {
    layers.extend(stored.layer());
    match stored.only_repeated_child() {
        Some(repeated) if stored.is_list() => match repeated.wrapped_element(stored) {
            Some(element) => {
                layers.push(Layer::List);
                unwrap(element, depth, layers, columns)
            }
            None => unwrap(repeated, depth, layers, columns),
        },
        Some(entry) if stored.is_map() && matches!(entry.children.len(), 1 | 2) => {
            layers.push(Layer::Map);
            let mut parts = fields(&entry.children, depth.inside(layers), columns)?;
            for (part, name) in parts.iter_mut().zip(["key", "value"]) {
                part.name = name.into();
            }
            Ok(Body::Group(parts))
        }
        _ => match stored.element.r#type.filter(|_| stored.children.is_empty()) {
            None => fields(&stored.children, depth.inside(layers), columns).map(Body::Group),
            Some(physical) => {
                let blame = |error: Error| error.within(names::printable(stored.name()));
                let storage = types::storage(&stored.element, physical).map_err(blame)?;
                let ty = types::value_type(&stored.element, storage).map_err(blame)?;
                let Depth { def, rep } = depth.inside(layers);
                columns.push(Column {
                    storage,
                    ty,
                    max_def: def as u8,
                    max_rep: rep as u8,
                });
                Ok(Body::Leaf(vec![ty]))
            }
        },
    }
}
