//! Shows a source's physical layout as files.

use std::sync::Arc;

use super::directory::{Directory, Entry, Found, Menu, Numbered, json_text};
use crate::dataset::DataFile;
use crate::model::Result;
use crate::render::{Effort, StoredBytes, batch_lines};
use crate::runtime::Context;
use crate::source::layout::{Artifact, Entries, Lazy, Place};

/// If the layout cannot be read, the files that remain will say why when they are read.
pub fn add(menu: &mut Menu, file: &Arc<DataFile>, place: Place, cx: &Context) {
    match file.source.layout(place, cx) {
        Ok(entries) => extend(menu, file, entries),
        Err(error) => log::warn!("{}", file.blame(error)),
    }
}

fn extend(menu: &mut Menu, file: &Arc<DataFile>, entries: Entries) {
    for (name, artifact) in entries {
        let (file, effort) = (file.clone(), Effort::of_bytes(file.stamp.size));
        let blamed = file.clone();
        let mut document = |make: Lazy<Vec<u8>>| {
            let file = blamed.clone();
            menu.document(&name, effort, move |cx| {
                make(cx).map_err(|error| file.blame(error))
            });
        };
        match artifact {
            Artifact::Bytes(make) => document(make),
            Artifact::Json(make) => document(Arc::new(move |cx| Ok(json_text(&make(cx)?)))),
            Artifact::Table(make) => document(Arc::new(move |cx| Ok(make(cx)?.into_text()))),
            Artifact::Lines(aspect, make) => {
                document(Arc::new(move |cx| batch_lines(&*make(cx)?, aspect, cx)))
            }
            Artifact::Stored(range) => menu.file(&name, move || {
                let (file, range) = (file.clone(), range.clone());
                Arc::new(StoredBytes { file, range })
            }),
            Artifact::Directory(entries) => menu.directory(&name, Deferred { file, entries }),
            Artifact::Numbered(count, item) => {
                let count = move |cx: &Context| count(cx).map_err(|error| blamed.blame(error));
                let make = move |n, cx: &Context| menu_of(&file, item(n, cx));
                menu.directory(&name, Numbered { count, make });
            }
        }
    }
}

fn menu_of(file: &Arc<DataFile>, entries: Result<Entries>) -> Result<Menu> {
    let mut menu = Menu::default();
    extend(&mut menu, file, entries.map_err(|error| file.blame(error))?);
    Ok(menu)
}

struct Deferred {
    file: Arc<DataFile>,
    entries: Lazy<Entries>,
}

impl Directory for Deferred {
    fn list(&self, cx: &Context) -> Result<Vec<Entry>> {
        menu_of(&self.file, (self.entries)(cx))?.list(cx)
    }

    fn lookup(&self, name: &[u8], cx: &Context) -> Result<Found> {
        menu_of(&self.file, (self.entries)(cx))?.lookup(name, cx)
    }

    fn may_wait(&self) -> bool {
        true
    }
}
