//! Shows a source's physical layout as files.

use std::sync::Arc;

use super::directory::{Directory, Entry, Found, Menu, Numbered, json_text};
use crate::dataset::DataFile;
use crate::model::{Error, Result};
use crate::render::{Effort, StoredBytes, batch_lines};
use crate::runtime::Context;
use crate::source::layout::{Artifact, Entries, Lazy, Place};

/// The part of a file that some artifacts describe.
#[derive(Clone)]
struct Subject {
    file: Arc<DataFile>,
    place: Place,
}

impl Subject {
    fn blame(&self, error: Error) -> Error {
        self.file.blame(match self.place {
            Place::File => error,
            Place::Chunk { group, leaf } => {
                let column = self.file.schema().leaf_name(leaf);
                error.within(format_args!("column {column}, row group {group}"))
            }
        })
    }
}

/// If the layout cannot be read, the files that remain will say why when they are read.
pub fn add(menu: &mut Menu, file: &Arc<DataFile>, place: Place, cx: &Context) {
    let file = file.clone();
    let subject = Subject { file, place };
    match subject.file.source.layout(place, cx) {
        Ok(entries) => extend(menu, &subject, entries),
        Err(error) => log::warn!("{}", subject.blame(error)),
    }
}

fn extend(menu: &mut Menu, subject: &Subject, entries: Entries) {
    for (name, artifact) in entries {
        let (subject, effort) = (subject.clone(), Effort::of_bytes(subject.file.stamp.size));
        let blamed = subject.clone();
        let mut document = |make: Lazy<Vec<u8>>| {
            let subject = blamed.clone();
            menu.document(&name, effort, move |cx| {
                make(cx).map_err(|error| subject.blame(error))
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
                let (file, range) = (subject.file.clone(), range.clone());
                Arc::new(StoredBytes { file, range })
            }),
            Artifact::Directory(entries) => menu.directory(&name, Deferred { subject, entries }),
            Artifact::Numbered(count, item) => {
                let count = move |cx: &Context| count(cx).map_err(|error| blamed.blame(error));
                let make = move |n, cx: &Context| menu_of(&subject, item(n, cx));
                menu.directory(&name, Numbered { count, make });
            }
        }
    }
}

fn menu_of(subject: &Subject, entries: Result<Entries>) -> Result<Menu> {
    let mut menu = Menu::default();
    extend(
        &mut menu,
        subject,
        entries.map_err(|error| subject.blame(error))?,
    );
    Ok(menu)
}

struct Deferred {
    subject: Subject,
    entries: Lazy<Entries>,
}

impl Directory for Deferred {
    fn list(&self, cx: &Context) -> Result<Vec<Entry>> {
        menu_of(&self.subject, (self.entries)(cx))?.list(cx)
    }

    fn lookup(&self, name: &[u8], cx: &Context) -> Result<Found> {
        menu_of(&self.subject, (self.entries)(cx))?.lookup(name, cx)
    }

    fn may_wait(&self) -> bool {
        true
    }
}
