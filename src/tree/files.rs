//! `files/`: the sources' own directories, with a view in place of each file.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::artifacts;
use super::directory::{Directory, Entry, Found, Kind, Menu, Numbered, no_such_name};
use super::view::{Setting, view_directory};
use crate::dataset::Dataset;
use crate::model::{Result, names};
use crate::query::View;
use crate::runtime::Context;
use crate::source::layout::Place;

#[derive(Clone, Copy)]
enum Target {
    Folder(usize),
    File(usize),
}

#[derive(Default)]
struct Folder {
    /// As listed, in the dataset's order.
    names: Vec<Arc<str>>,
    targets: HashMap<Arc<str>, Target>,
}

/// The folders of a dataset, the top one first. Made when `files/` is first used.
#[derive(Default)]
pub struct PathIndex(OnceLock<Vec<Folder>>);

fn folders(dataset: &Dataset) -> Vec<Folder> {
    let mut folders = vec![Folder::default()];
    for (index, file) in dataset.files.iter().enumerate() {
        let (mut steps, mut at) = (file.path.split(|&byte| byte == b'/').peekable(), 0);
        while let Some(step) = steps.next() {
            let new = if steps.peek().is_some() {
                Target::Folder(folders.len())
            } else {
                Target::File(index)
            };
            let Folder { names, targets } = &mut folders[at];
            let target = targets
                .entry(names::listed(step).into())
                .or_insert_with_key(|name| {
                    names.push(name.clone());
                    new
                });
            if let Target::Folder(inner) = *target {
                at = inner;
                folders.resize_with(folders.len().max(at + 1), Folder::default);
            }
        }
    }
    folders
}

#[derive(Clone)]
pub struct FolderDirectory {
    dataset: Arc<Dataset>,
    paths: Arc<PathIndex>,
    folder: usize,
}

impl FolderDirectory {
    pub fn top(dataset: &Arc<Dataset>, paths: &Arc<PathIndex>) -> Self {
        Self {
            dataset: dataset.clone(),
            paths: paths.clone(),
            folder: 0,
        }
    }

    fn folder(&self) -> &Folder {
        &self.paths.0.get_or_init(|| folders(&self.dataset))[self.folder]
    }
}

impl Directory for FolderDirectory {
    fn list(&self, _: &Context) -> Result<Vec<Entry>> {
        Ok(self
            .folder()
            .names
            .iter()
            .map(|name| Entry::new(&**name, Kind::Directory))
            .collect())
    }

    fn lookup(&self, name: &[u8], cx: &Context) -> Result<Found> {
        let Folder { names, targets } = self.folder();
        // As it is listed, or as the source's own directory spells it.
        let spellings = [
            names::listed(&names::decode(name)),
            names::listed(name),
            names::printable(name),
        ];
        match spellings
            .iter()
            .find_map(|spelling| targets.get(&**spelling))
        {
            Some(&Target::Folder(folder)) => Ok(Found::directory(Self {
                folder,
                ..self.clone()
            })),
            Some(&Target::File(file)) => {
                file_directory(&self.dataset, file, cx).map(Found::directory)
            }
            None => Err(no_such_name(name, names.iter().map(|name| &**name))),
        }
    }

    fn may_wait(&self) -> bool {
        true
    }
}

fn file_directory(dataset: &Dataset, index: usize, cx: &Context) -> Result<Menu> {
    let (file, own) = (&dataset.files[index], Arc::new(dataset.part(index, None)?));
    let mut menu = view_directory(&View::whole(own.clone()), Setting::File);
    artifacts::add(&mut menu, file, Place::File, cx);
    let groups = own.groups.len();
    let make = move |group, _: &Context| {
        let view = View::whole(Arc::new(own.part(0, Some(group))?));
        Ok(view_directory(&view, Setting::RowGroup))
    };
    let count = move |_: &Context| Ok(groups);
    menu.directory(file.format.groups_name, Numbered { count, make });
    Ok(menu)
}
