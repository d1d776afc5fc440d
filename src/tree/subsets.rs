//! `rows/`, `where/`, `by/` and `counts/`: names that choose or group the records of a view.

use super::directory::{Directory, Entry, Found, Kind, Menu};
use super::view::{Setting, view_directory};
use crate::model::{Error, Result, Strings};
use crate::query::{self, Filter, Selection, View, resolve};
use crate::render::{Document, Effort, RecordFormat};
use crate::runtime::{Context, Keep, Key, Weigh};
use crate::text::Dialect;

type Lookup = fn(&View, Setting, &[u8]) -> Result<Found>;

const DIRECTORIES: [(&str, Lookup); 4] = [
    ("rows", rows),
    ("where", matching),
    ("by", by),
    ("counts", counts),
];

pub fn add(menu: &mut Menu, view: &View, setting: Setting) {
    for (name, lookup) in DIRECTORIES {
        let (view, setting) = (view.clone(), setting.narrowed());
        menu.directory(
            name,
            Unlisted {
                view,
                setting,
                lookup,
            },
        );
    }
}

/// Lists as empty, so that a walk of the tree ends.
struct Unlisted {
    view: View,
    setting: Setting,
    lookup: Lookup,
}

impl Directory for Unlisted {
    fn lookup(&self, name: &[u8], _: &Context) -> Result<Found> {
        (self.lookup)(&self.view, self.setting, name)
    }
}

fn rows(view: &View, setting: Setting, name: &[u8]) -> Result<Found> {
    Ok(Found::directory(view_directory(
        &query::rows_view(view, name)?,
        setting,
    )))
}

fn matching(view: &View, setting: Setting, condition: &[u8]) -> Result<Found> {
    let filter = Filter::matching(view, condition)?;
    let mut menu = view_directory(&filter.view(), setting);
    menu.document("plan", Effort::of_scan(view), move |cx| {
        filter.plan(cx).map(String::into_bytes)
    });
    Ok(Found::directory(menu))
}

fn by(view: &View, setting: Setting, name: &[u8]) -> Result<Found> {
    let schema = &view.dataset.schema;
    let field = &schema[resolve::in_path(schema, name)?];
    let (view, leaf) = (view.clone(), field.leaves.start);
    if !field.is_leaf() {
        let example = resolve::spelling(schema, schema.leaf_id(leaf));
        return Err(Error::invalid(format_args!(
            "that is a group: name a field in it, such as {example}"
        )));
    }
    Ok(Found::directory(Values {
        view,
        setting,
        leaf,
    }))
}

fn counts(view: &View, _: Setting, name: &[u8]) -> Result<Found> {
    let (fields, format) = RecordFormat::split(name)?;
    let (view, leaves) = (
        view.clone(),
        Selection::parse(&view.dataset.schema, fields)?.leaves,
    );
    if leaves.is_empty() {
        return Err(Error::not_found("there is no field to count by"));
    }
    let dialect = match format {
        RecordFormat::JsonLines => Dialect::Json,
        RecordFormat::Tsv => Dialect::Text,
        RecordFormat::Csv => Dialect::Csv,
    };
    let effort = Effort::of_scan(&view);
    Ok(Found::File(Document::shared(effort, move |cx| {
        query::counts(&view, &leaves, dialect, cx)
    })))
}

/// `by/FIELD/`.
struct Values {
    view: View,
    setting: Setting,
    leaf: usize,
}

struct Names(Strings);

impl Weigh for Names {
    fn weight(&self) -> usize {
        self.0.bytes.capacity() + size_of_val(&self.0.offsets[..])
    }
}

impl Directory for Values {
    fn list(&self, cx: &Context) -> Result<Vec<Entry>> {
        let key = Key::new(self.view.id, [self.leaf as u64, 0, 0]);
        let count = || query::value_names(&self.view, self.leaf, cx).map(Names);
        let names = cx.cached(key, Keep::Lasting, count)?;
        let entry = |name| Entry::new(String::from_utf8_lossy(name), Kind::Directory);
        Ok(names.0.iter().map(entry).collect())
    }

    fn lookup(&self, name: &[u8], _: &Context) -> Result<Found> {
        let filter = Filter::by_value(&self.view, self.leaf, name)?;
        Ok(Found::directory(view_directory(
            &filter.view(),
            self.setting,
        )))
    }

    fn may_wait(&self) -> bool {
        true
    }
}
