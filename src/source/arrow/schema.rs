//! An Arrow schema: how each array is stored, and the field that it shows as.

use arrow_ipc as ipc;
use flatbuffers::{Follow, Verifiable, VerifierOptions};

use super::types::{Integer, Stored, integer, leaf};
use crate::model::{Body, Error, Field, Layer, Result, ValueType, limits};

/// Starts every message that was written since Arrow 0.15.
pub const CONTINUATION: [u8; 4] = [0xff; 4];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shape {
    Leaf(ValueType, Stored),
    Struct,
    List {
        offsets: Integer,
    },
    /// Its child is a struct of key and value.
    Map,
    ListView {
        offsets: Integer,
    },
    FixedList(u32),
    /// With the tag of each child.
    Union {
        dense: bool,
        tags: Vec<i32>,
    },
    /// Its children are the ends of the runs and their values.
    Runs {
        ends: Integer,
    },
    /// Its child is the values, which are in batches of their own.
    Dictionary {
        id: i64,
        indices: Integer,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Array {
    pub name: String,
    pub nullable: bool,
    /// Its place among the arrays of a batch.
    pub node: usize,
    pub shape: Shape,
    pub children: Vec<Array>,
}

/// The fields of a schema message, with its length prefix: what Parquet stores as `ARROW:schema`.
pub fn fields_of_message(message: &[u8]) -> Result<Vec<Field>> {
    let message = message.strip_prefix(&CONTINUATION).unwrap_or(message);
    let message = verified::<ipc::Message>(message.get(4..).unwrap_or_default())?;
    let arrays = arrays(message.header_as_schema())?;
    Ok(arrays.iter().map(Array::field).collect())
}

/// The root of a flatbuffer whose every offset has been checked.
pub fn verified<'a, T: Follow<'a> + Verifiable + 'a>(bytes: &'a [u8]) -> Result<T::Inner> {
    let options = VerifierOptions {
        max_depth: 2 * limits::SCHEMA_DEPTH.most as usize + 8,
        // Tables can be shared, so that a few bytes could otherwise stand for a vast tree.
        max_tables: bytes.len(),
        max_apparent_size: bytes.len().saturating_mul(64),
        ignore_missing_null_terminator: true,
    };
    flatbuffers::root_with_opts::<T>(&options, bytes).map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().next().unwrap_or_default();
        Error::damaged(format_args!("unreadable Arrow metadata: {cause}"))
    })
}

pub fn arrays(schema: Option<ipc::Schema>) -> Result<Vec<Array>> {
    let schema = schema.ok_or_else(|| Error::damaged("no Arrow schema"))?;
    if schema.endianness() != ipc::Endianness::Little {
        return Err(Error::unsupported("big-endian Arrow data is not read"));
    }
    let mut nodes = 0;
    let fields = schema.fields().into_iter().flatten();
    fields.map(|field| array(field, &mut nodes)).collect()
}

fn array(field: ipc::Field, nodes: &mut usize) -> Result<Array> {
    let Some(encoding) = field.dictionary() else {
        return plain_array(field, nodes);
    };
    let values = plain_array(field, &mut 0)?;
    let indices = encoding.indexType().map(integer).transpose()?;
    if indices.is_some_and(|indices| indices.bytes > 8) {
        return Err(Error::damaged("dictionary indices of more than 64 bits"));
    }
    *nodes += 1;
    Ok(Array {
        name: values.name.clone(),
        nullable: values.nullable,
        node: *nodes - 1,
        shape: Shape::Dictionary {
            id: encoding.id(),
            indices: indices.unwrap_or(Integer::signed(4)),
        },
        children: vec![values],
    })
}

fn plain_array(field: ipc::Field, nodes: &mut usize) -> Result<Array> {
    let (name, node) = (field.name().unwrap_or_default(), *nodes);
    *nodes += 1;
    let children = field.children().into_iter().flatten();
    let children = (children.map(|child| array(child, nodes))).collect::<Result<Vec<_>>>()?;
    let shape = shape(field, &children).map_err(|error| error.within(name))?;
    Ok(Array {
        name: name.to_owned(),
        nullable: field.nullable() || matches!(shape, Shape::Leaf(ValueType::Null, _)),
        node,
        shape,
        children,
    })
}

fn shape(field: ipc::Field, children: &[Array]) -> Result<Shape> {
    use ipc::Type;
    let offsets = match field.type_type() {
        Type::LargeList | Type::LargeListView => Integer::signed(8),
        _ => Integer::signed(4),
    };
    let shape = match (field.type_type(), children) {
        (Type::Struct_, _) => Some(Shape::Struct),
        (Type::List | Type::LargeList, [_]) => Some(Shape::List { offsets }),
        (Type::ListView | Type::LargeListView, [_]) => Some(Shape::ListView { offsets }),
        (Type::FixedSizeList, [_]) => (field.type_as_fixed_size_list())
            .and_then(|list| list.listSize().try_into().ok())
            .map(Shape::FixedList),
        (Type::Map, [pair]) => {
            (pair.shape == Shape::Struct && pair.children.len() == 2).then_some(Shape::Map)
        }
        (Type::RunEndEncoded, [ends, _]) => match ends.shape {
            Shape::Leaf(_, Stored::Integer(ends)) if ends.bytes <= 8 => Some(Shape::Runs { ends }),
            _ => None,
        },
        (Type::Union, _) => field.type_as_union().and_then(|union| {
            let tags: Vec<i32> = match union.typeIds() {
                Some(tags) => tags.iter().collect(),
                None => (0..children.len() as i32).collect(),
            };
            let dense = union.mode() == ipc::UnionMode::Dense;
            (tags.len() == children.len()).then_some(Shape::Union { dense, tags })
        }),
        (_, []) => leaf(field).map(|(ty, stored)| Shape::Leaf(ty, stored)),
        _ => None,
    };
    if let Some(Shape::Leaf(ValueType::Decimal { precision, scale }, _)) = shape {
        limits::DECIMAL_DIGITS.check(precision.max(scale.unsigned_abs()))?;
    }
    let kind = field.type_type();
    shape.ok_or_else(|| Error::unsupported(format_args!("an unknown form of Arrow type {kind:?}")))
}

impl Array {
    pub fn field(&self) -> Field {
        self.field_as(&self.name, self.nullable)
    }

    fn field_as(&self, name: &str, optional: bool) -> Field {
        let mut layers = Vec::from_iter(optional.then_some(Layer::Optional));
        let body = self.body(&mut layers);
        let name = name.into();
        Field { name, layers, body }
    }

    fn body(&self, layers: &mut Vec<Layer>) -> Body {
        let children = self.children.iter();
        match self.shape {
            Shape::Leaf(ty, _) => Body::Leaf(vec![ty]),
            Shape::Struct => Body::Group(children.map(Self::field).collect()),
            Shape::Union { .. } => {
                Body::Group(children.map(|c| c.field_as(&c.name, true)).collect())
            }
            Shape::Map => {
                layers.push(Layer::Map);
                let pair = self.children[0].children.iter().zip(["key", "value"]);
                Body::Group(pair.map(|(c, name)| c.field_as(name, c.nullable)).collect())
            }
            Shape::List { .. } | Shape::ListView { .. } | Shape::FixedList(_) => {
                let item = &self.children[0];
                layers.push(Layer::List);
                layers.extend(item.nullable.then_some(Layer::Optional));
                item.body(layers)
            }
            Shape::Runs { .. } => self.children[1].body(layers),
            Shape::Dictionary { .. } => self.children[0].body(layers),
        }
    }
}
