//! What a directory is, and the common kind whose names are fixed.

use std::sync::Arc;

use crate::model::{Error, Result, names};
use crate::render::{Content, Document, Effort};
use crate::runtime::Context;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Directory,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub kind: Kind,
}

impl Entry {
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        let name = name.into();
        Self { name, kind }
    }
}

pub enum Found {
    Directory(Arc<dyn Directory>),
    File(Arc<dyn Content>),
    /// A file that can differ from one lookup to the next.
    Live(Arc<dyn Content>),
}

impl Found {
    pub fn directory(directory: impl Directory + 'static) -> Self {
        Self::Directory(Arc::new(directory))
    }
}

pub trait Directory: Send + Sync {
    /// By default nothing: the names exist when they are asked for.
    fn list(&self, _cx: &Context) -> Result<Vec<Entry>> {
        Ok(Vec::new())
    }

    fn lookup(&self, name: &[u8], cx: &Context) -> Result<Found>;

    /// Whether `list` or `lookup` can read data, and so must not run on a FUSE thread.
    fn may_wait(&self) -> bool {
        false
    }

    /// Whether it learns things that are worth keeping it in the cache for.
    fn is_costly(&self) -> bool {
        false
    }
}

type Make = Box<dyn Fn(&Context) -> Result<Found> + Send + Sync>;

/// A directory of fixed names. What is behind a name is made when it is looked up.
#[derive(Default)]
pub struct Menu {
    items: Vec<(Entry, Make)>,
    pub may_wait: bool,
    pub is_costly: bool,
}

impl Menu {
    pub fn add(
        &mut self,
        name: &str,
        kind: Kind,
        make: impl Fn(&Context) -> Result<Found> + Send + Sync + 'static,
    ) {
        self.items.push((Entry::new(name, kind), Box::new(make)));
    }

    pub fn file(
        &mut self,
        name: &str,
        make: impl Fn() -> Arc<dyn Content> + Send + Sync + 'static,
    ) {
        self.add(name, Kind::File, move |_| Ok(Found::File(make())));
    }

    pub fn document(
        &mut self,
        name: &str,
        effort: Effort,
        make: impl Fn(&Context) -> Result<Vec<u8>> + Send + Sync + 'static,
    ) {
        let document = Document::shared(effort, make);
        self.file(name, move || document.clone());
    }

    pub fn directory(&mut self, name: &str, directory: impl Directory + 'static) {
        let directory: Arc<dyn Directory> = Arc::new(directory);
        self.add(name, Kind::Directory, move |_| {
            Ok(Found::Directory(directory.clone()))
        });
    }
}

impl Directory for Menu {
    fn list(&self, _: &Context) -> Result<Vec<Entry>> {
        Ok(self.items.iter().map(|(entry, _)| entry.clone()).collect())
    }

    fn lookup(&self, name: &[u8], cx: &Context) -> Result<Found> {
        match self
            .items
            .iter()
            .find(|(entry, _)| entry.name.as_bytes() == name)
        {
            Some((_, make)) => make(cx),
            None => Err(no_such_name(
                name,
                self.items.iter().map(|(entry, _)| &*entry.name),
            )),
        }
    }

    fn may_wait(&self) -> bool {
        self.may_wait
    }

    fn is_costly(&self) -> bool {
        self.is_costly
    }
}

pub fn no_such_name<'a>(name: &[u8], known: impl Iterator<Item = &'a str>) -> Error {
    /// More would slow a miss in a huge directory, for a hint.
    const COMPARED: usize = 1000;
    let name = names::printable(name);
    let nearest = known
        .take(COMPARED)
        .min_by_key(|known| strsim::osa_distance(known, &name));
    let hint = nearest
        .map(|known| format!("; the nearest is {known}"))
        .unwrap_or_default();
    Error::not_found(format_args!("there is no '{name}' here{hint}"))
}

/// Directories named `0`, `1`… up to a count.
pub struct Numbered<C, M> {
    pub count: C,
    pub make: M,
}

impl<C, M> Directory for Numbered<C, M>
where
    C: Fn(&Context) -> Result<usize> + Send + Sync,
    M: Fn(usize, &Context) -> Result<Menu> + Send + Sync,
{
    fn list(&self, cx: &Context) -> Result<Vec<Entry>> {
        let numbers = 0..(self.count)(cx)?;
        Ok(numbers
            .map(|n| Entry::new(n.to_string(), Kind::Directory))
            .collect())
    }

    fn lookup(&self, name: &[u8], cx: &Context) -> Result<Found> {
        let count = (self.count)(cx)?;
        match number(name).filter(|&n| n < count as u64) {
            Some(n) => (self.make)(n as usize, cx).map(Found::directory),
            None => {
                let name = names::printable(name);
                Err(Error::not_found(format_args!(
                    "there is no '{name}' here: there are {count}, numbered from 0"
                )))
            }
        }
    }

    fn may_wait(&self) -> bool {
        true
    }
}

pub fn number(name: &[u8]) -> Option<u64> {
    str::from_utf8(name).ok()?.parse().ok()
}

pub fn json_text(json: &serde_json::Value) -> Vec<u8> {
    format!("{json:#}\n").into_bytes()
}
