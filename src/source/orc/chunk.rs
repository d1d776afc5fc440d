//! One leaf in one stripe, read a page at a time from any row.

use std::ops::Range;
use std::sync::Arc;

use orc_rust::proto::r#type::Kind;

use super::messages::{RowIndex, or_empty};
use super::page::{self, Mark};
use super::paging::Paging;
use super::stripe::{StoredStream, Stripe};
use super::tail::Tail;
use super::{OrcFile, bloom, stats};
use crate::model::{Batch, Result, Value, ValueType, Values, Zone};
use crate::runtime::{Context, Keep, Key, Weigh};
use crate::source::dictionary::Dictionary;
use crate::source::{Chunk, Page};

/// The metadata of one leaf in one stripe.
pub struct Leaf {
    pub file: Arc<OrcFile>,
    pub tail: Arc<Tail>,
    pub stripe: Arc<Stripe>,
    pub stripe_number: usize,
    pub rows: u32,
    /// The columns from the root down to `column`.
    pub path: Vec<usize>,
    pub column: usize,
    pub ty: ValueType,
}

impl Leaf {
    pub fn new(file: &Arc<OrcFile>, stripe: usize, leaf: usize, cx: &Context) -> Result<Self> {
        let tail = file.tail(cx)?;
        let (column, ty) = tail.columns.leaves[leaf];
        Ok(Self {
            file: file.clone(),
            stripe: file.stripe(stripe, cx)?,
            stripe_number: stripe,
            rows: file.outline.group_rows[stripe],
            path: tail.columns.path(leaf),
            tail,
            column,
            ty,
        })
    }

    pub fn kind(&self, column: usize) -> Kind {
        self.tail.footer.types[column].kind()
    }

    pub fn is_repeated(&self) -> bool {
        (self.path.iter()).any(|&column| matches!(self.kind(column), Kind::List | Kind::Map))
    }

    /// The streams of the leaf's own column that hold its values.
    pub fn data_streams(&self) -> impl Iterator<Item = &StoredStream> {
        let streams = self.stripe.streams(self.column).iter();
        streams.filter(|stream| !stream.is_index())
    }

    /// The rows of each entry of a row index or a bloom filter index, if `count` is right.
    pub fn index_rows(&self, count: usize) -> Option<impl Iterator<Item = Range<u32>>> {
        let (rows, stride) = (self.rows, self.tail.footer.row_index_stride);
        (stride > 0 && count == rows.div_ceil(stride) as usize).then(|| {
            let starts = (0..rows).step_by(stride as usize);
            starts.map(move |start| start..rows.min(start.saturating_add(stride)))
        })
    }

    pub fn row_index(&self, column: usize, cx: &Context) -> Result<Arc<RowIndex>> {
        self.file.row_index(self.stripe_number, column, cx)
    }

    pub fn key(&self, row: u32) -> Key {
        self.file.key(self.stripe_number, self.column, row)
    }

    pub fn dictionary(&self, cx: &Context) -> Result<Option<Arc<Dictionary>>> {
        let size = self.stripe.dictionary_size(self.column);
        let size = size.filter(|_| self.ty.is_string_or_binary());
        let read = |size| page::read_dictionary(self, size, cx).map_err(|e| e.within("dictionary"));
        (size.map(|size| cx.cached(self.key(0), Keep::Passing, || read(size)))).transpose()
    }
}

struct Decoded {
    batch: Arc<Batch>,
    end: Arc<Mark>,
}

impl Weigh for Decoded {
    fn weight(&self) -> usize {
        self.batch.weight() + self.end.weight()
    }
}

struct Pages {
    leaf: Leaf,
    paging: Arc<Paging>,
    /// Where the page last read ends, in case the cache is too small to say.
    reached: Option<(u32, Arc<Mark>)>,
    /// The row index has failed to place a page, so the ends of pages are worth keeping.
    walks: bool,
    dictionary: Option<Arc<Dictionary>>,
}

impl Pages {
    /// The nearest page, up to the one that starts at `row`, whose place in the streams is known.
    fn known_start(&mut self, mut row: u32, cx: &Context) -> Result<(u32, Arc<Mark>)> {
        while row > 0 {
            let known = match &self.reached {
                Some((reached, mark)) if *reached == row => Some(mark.clone()),
                _ => cx.engine.cache.get(self.leaf.key(row)),
            };
            if let Some(mark) = known {
                return Ok((row, mark));
            }
            if let Some(mark) = self.paging.indexed_mark(&self.leaf, row, cx)? {
                return Ok((row, Arc::new(mark)));
            }
            self.walks = true;
            row = self.paging.page_of(row - 1).start;
        }
        Ok((0, Arc::default()))
    }

    fn decode(&mut self, rows: Range<u32>, start: &Mark, cx: &Context) -> Result<Decoded> {
        if self.dictionary.is_none() {
            self.dictionary = self.leaf.dictionary(cx)?;
        }
        let (leaf, dictionary) = (&self.leaf, self.dictionary.as_deref());
        let decoded = page::read(leaf, dictionary, rows.len(), start, cx);
        let place = format_args!("records {} to {} of the stripe", rows.start + 1, rows.end);
        let (batch, end) = decoded.map_err(|error| error.within(place))?;
        cx.count_decoded_page();
        let (batch, end) = (Arc::new(batch), Arc::new(end));
        if rows.end < leaf.rows && (self.walks || !self.paging.is_indexed(rows.end)) {
            (cx.engine.cache).insert(leaf.key(rows.end), end.clone(), Keep::Lasting);
        }
        Ok(Decoded { batch, end })
    }

    /// Without a row index, the way to a page leads through those before it, once.
    fn page(&mut self, row: u32, cx: &Context) -> Result<Page> {
        let wanted = self.paging.page_of(row);
        if let Some(decoded) = cx.engine.cache.get::<Decoded>(self.leaf.key(wanted.start)) {
            let (rows, batch) = (wanted, decoded.batch.clone());
            return Ok(Page { rows, batch });
        }
        let (mut row, mut mark) = self.known_start(wanted.start, cx)?;
        loop {
            let (rows, key) = (self.paging.page_of(row), self.leaf.key(row));
            let decoded = cx.cached(key, Keep::Passing, || self.decode(rows.clone(), &mark, cx))?;
            (row, mark) = (rows.end, decoded.end.clone());
            if rows == wanted {
                self.reached = Some((row, mark));
                let batch = decoded.batch.clone();
                return Ok(Page { rows, batch });
            }
        }
    }
}

pub struct OrcChunk {
    file: Arc<OrcFile>,
    stripe: usize,
    leaf: usize,
    pages: Option<Pages>,
}

impl OrcChunk {
    pub fn new(file: Arc<OrcFile>, stripe: usize, leaf: usize) -> Self {
        Self {
            file,
            stripe,
            leaf,
            pages: None,
        }
    }

    fn leaf(&self, cx: &Context) -> Result<Leaf> {
        Leaf::new(&self.file, self.stripe, self.leaf, cx)
    }

    fn pages(&mut self, cx: &Context) -> Result<&mut Pages> {
        let pages = match self.pages.take() {
            Some(pages) => pages,
            None => {
                let leaf = self.leaf(cx)?;
                Pages {
                    paging: cx.cached(leaf.key(0), Keep::Lasting, || Ok(Paging::new(&leaf)))?,
                    leaf,
                    reached: None,
                    walks: false,
                    dictionary: None,
                }
            }
        };
        Ok(self.pages.insert(pages))
    }
}

impl Chunk for OrcChunk {
    fn page(&mut self, row: u32, cx: &Context) -> Result<Page> {
        self.pages(cx)?.page(row, cx)
    }

    fn is_busy(&mut self, row: u32, cx: &Context) -> bool {
        self.pages(cx).is_ok_and(|Pages { leaf, paging, .. }| {
            (cx.engine.cache).is_loading::<Decoded>(leaf.key(paging.page_of(row).start))
        })
    }

    fn zones(&mut self, cx: &Context) -> Result<Vec<Zone>> {
        let leaf = self.leaf(cx)?;
        Ok(stats::zones(
            &leaf,
            &*or_empty(leaf.row_index(leaf.column, cx))?,
        ))
    }

    fn may_hold(&mut self, values: &[Value], cx: &Context) -> Result<Option<Vec<Range<u32>>>> {
        bloom::may_hold(&self.leaf(cx)?, values, cx)
    }

    fn complete_dictionary(&mut self, cx: &Context) -> Result<Option<Arc<Values>>> {
        let dictionary = self.leaf(cx)?.dictionary(cx)?;
        Ok(dictionary.map(|dictionary| dictionary.values.clone()))
    }
}
