//! The directory of a view: the same for the root, a file, a row group and any subset.

use super::columns::FieldDirectory;
use super::directory::{Directory, Entry, Found, Kind, Menu, json_text};
use super::{schema_text, subsets};
use crate::model::{Result, Schema};
use crate::query::{Selection, View};
use crate::render::{self, Effort, RecordFormat};
use crate::runtime::Context;

/// Where in the tree a view is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Dataset,
    /// Below `files/`, where `records/` lists as empty so that `grep -r` does not read it all again.
    File,
    /// One whole row group, whose leaves also show how they are stored.
    RowGroup,
}

impl Setting {
    /// For a subset of this view's records.
    pub fn narrowed(self) -> Self {
        if self == Self::RowGroup {
            Self::File
        } else {
            self
        }
    }
}

pub fn view_directory(view: &View, setting: Setting) -> Menu {
    let mut menu = Menu::default();
    menu.is_costly = !view.is_whole();
    let schema = view.dataset.schema.clone();
    let effort = Effort::of_list(schema.root().leaves.len());
    menu.document("schema", effort, move |_| Ok(schema_text::outline(&schema)));
    let schema = view.dataset.schema.clone();
    menu.document("schema.json", effort, move |_| {
        Ok(json_text(&schema_text::json(&schema)))
    });
    let counted = view.clone();
    let effort = view
        .known_count()
        .map_or_else(|| Effort::of_scan(view), |_| Effort::Slight);
    menu.document("count", effort, move |cx| {
        Ok(format!("{}\n", counted.count(cx)?).into())
    });
    menu.directory("columns", FieldDirectory::new(view, Schema::ROOT, setting));
    let records = Records {
        view: view.clone(),
        setting,
    };
    menu.directory("records", records);
    subsets::add(&mut menu, view, setting);
    menu
}

struct Records {
    view: View,
    setting: Setting,
}

impl Directory for Records {
    fn list(&self, _: &Context) -> Result<Vec<Entry>> {
        let formats = RecordFormat::EXTENSIONS
            .iter()
            .filter(|_| self.setting == Setting::Dataset);
        Ok(formats
            .map(|(extension, _)| Entry::new(format!("all{extension}"), Kind::File))
            .collect())
    }

    fn lookup(&self, name: &[u8], _: &Context) -> Result<Found> {
        let (fields, format) = RecordFormat::split(name)?;
        let selection = Selection::parse(&self.view.dataset.schema, fields)?;
        Ok(Found::File(render::records(&self.view, selection, format)))
    }

    /// Estimating a file's size reads metadata.
    fn may_wait(&self) -> bool {
        true
    }
}
