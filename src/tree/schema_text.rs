//! `schema` and `schema.json`.

use serde_json::{Value as Json, json};

use crate::model::{FieldId, Layer, Node, Schema};
use crate::text::{Dialect, json_string, string_text};

/// From the outside in: a nullable list of nullable values is optional, repeated, optional.
fn layers(node: &Node) -> Vec<&'static str> {
    let word = |layer: &Layer| {
        if layer.repeats() {
            "repeated"
        } else {
            "optional"
        }
    };
    match node.layers.is_empty() {
        true => vec!["required"],
        false => node.layers.iter().map(word).collect(),
    }
}

/// A line for each field, not aligned, so that a diff shows only what changed.
pub fn outline(schema: &Schema) -> Vec<u8> {
    fn add(schema: &Schema, parent: FieldId, depth: usize, text: &mut Vec<u8>) {
        for &id in &schema[parent].children {
            let node @ Node {
                max_rep, max_def, ..
            } = &schema[id];
            let (ty, layers) = (node.type_name(), layers(node).join(", "));
            text.extend("  ".repeat(depth).bytes());
            text.extend(string_text(&node.name, Dialect::Text));
            text.extend(format!(": {ty} ({layers}) max_rep={max_rep} max_def={max_def}\n").bytes());
            add(schema, id, depth + 1, text);
        }
    }
    let mut text = Vec::new();
    add(schema, Schema::ROOT, 0, &mut text);
    text
}

pub fn json(schema: &Schema) -> Json {
    json!({ "fields": fields(schema, Schema::ROOT) })
}

fn fields(schema: &Schema, parent: FieldId) -> Json {
    let field = |&id: &FieldId| {
        let (node, layers) = (&schema[id], layers(&schema[id]));
        let mut field = json!({
            "name": json_string(&node.name),
            "type": node.type_name(),
            "repetition": if layers.contains(&"repeated") { "repeated" } else { layers[0] },
            "layers": layers,
            "max_rep_level": node.max_rep,
            "max_def_level": node.max_def,
        });
        if !node.is_leaf() {
            field["fields"] = fields(schema, id);
        }
        field
    };
    schema[parent].children.iter().map(field).collect()
}
