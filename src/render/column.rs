//! Turns one column's entries into cells: values with their constant text, and nulls.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Arc;

use crate::model::{Pick, Result, Slice, Values, fingerprint, limits};
use crate::runtime::{Context, Keep, Key, Weigh, vectorised};
use crate::text::{Cells, Dialect, Sink, Span, Style, interleave, write_values};

/// A smaller dictionary is rendered again sooner than it is found in the cache.
const CACHED_DICTIONARY_BYTES: usize = 2048;

/// The text that goes around a column's values.
pub struct Frame {
    dialect: Dialect,
    prefix: Vec<u8>,
    suffix: Vec<u8>,
    /// The whole cell for each definition level below the greatest.
    nulls: Vec<Vec<u8>>,
    /// Stands for all of the above in the cache.
    key: [u64; 3],
}

impl Frame {
    /// From the text before and after the value at each definition level.
    pub fn new<'a>(
        dialect: Dialect,
        surroundings: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    ) -> Self {
        let surroundings: Vec<_> = surroundings.collect();
        let hash = fingerprint(format!("{surroundings:?}").as_bytes());
        let (&(prefix, suffix), nulls) =
            surroundings.split_last().expect("there is always level 0");
        Self {
            dialect,
            prefix: prefix.to_vec(),
            suffix: suffix.to_vec(),
            nulls: nulls
                .iter()
                .map(|&(before, after)| [before, after].concat())
                .collect(),
            key: [hash as u64, (hash >> 64) as u64, dialect as u64],
        }
    }

    /// A value or null, and then `end`.
    pub fn cell(dialect: Dialect, max_def: u8, end: &[u8]) -> Self {
        let nulls = std::iter::repeat_n((dialect.null(), end), max_def.into());
        Self::new(dialect, nulls.chain([(&b""[..], end)]))
    }
}

/// Some values as text, after the text of each kind of null.
#[derive(Default)]
struct Rendered<S> {
    text: S,
    values: Vec<Span>,
    /// By definition level.
    nulls: Vec<Span>,
}

impl<S: Sink> Weigh for Rendered<S> {
    fn weight(&self) -> usize {
        self.text.text().len() + self.values.capacity() * size_of::<Span>()
    }
}

impl<S: Sink> Rendered<S> {
    fn fill(
        &mut self,
        frame: &Frame,
        style: &Style,
        values: &Values,
        range: Range<usize>,
    ) -> Result<()> {
        self.text.rewind(0);
        self.nulls.clear();
        for null in &frame.nulls {
            let start = self.text.position();
            self.text.append(null);
            self.nulls.push(Span::between(start, start + null.len()));
        }
        self.nulls.push(Span::default());
        write_values(style, values, range, &mut self.text, &mut self.values);
        limits::FIELD_TEXT_BYTES.check(self.text.position())?;
        self.text.pad();
        Ok(())
    }
}

/// Keeps its buffers from one slice to the next.
pub struct ColumnText<'a, S> {
    frame: &'a Frame,
    style: Option<Style>,
    own: Rendered<S>,
    /// The rendered dictionary that the last slice used, with its id.
    dictionary: Option<(u64, Arc<Rendered<S>>)>,
    picked_values: Values,
    picked_spans: Vec<Span>,
    /// With the nulls in their places; empty if the last slice had no levels.
    merged_spans: Vec<Span>,
    total: usize,
}

impl<'a, S: Sink> ColumnText<'a, S> {
    pub fn new(frame: &'a Frame) -> Self {
        Self {
            frame,
            style: None,
            own: Rendered::default(),
            dictionary: None,
            picked_values: Values::default(),
            picked_spans: Vec::new(),
            merged_spans: Vec::new(),
            total: 0,
        }
    }

    /// The values that `slice` picks as one run, and their style.
    fn prepare<'v>(
        frame: &Frame,
        style: &'v mut Option<Style>,
        picked: &'v mut Values,
        slice: &Slice<'v>,
    ) -> (&'v Style, &'v Values, Range<usize>) {
        style.take_if(|style| style.ty != slice.ty);
        let new = || Style::new(slice.ty, frame.dialect, &frame.prefix, &frame.suffix);
        let style = style.get_or_insert_with(new);
        match &slice.pick {
            _ if slice.dictionary.is_some() => (style, slice.values, 0..slice.values.len()),
            Pick::Range(range) => (style, slice.values, range.clone()),
            pick => {
                picked.clear();
                picked.extend(slice.values, pick);
                (style, picked, 0..pick.len())
            }
        }
    }

    pub fn fill(&mut self, slice: &Slice, cx: &Context) -> Result<()> {
        let frame = self.frame;
        let (style, values, range) =
            Self::prepare(frame, &mut self.style, &mut self.picked_values, slice);
        self.dictionary
            .take_if(|(id, _)| Some(*id) != slice.dictionary);
        match (slice.dictionary, &self.dictionary) {
            (None, _) => self.own.fill(frame, style, values, range)?,
            (Some(id), None) => {
                let render = || {
                    let mut rendered = Rendered::default();
                    rendered
                        .fill(frame, style, values, range)
                        .map(|()| rendered)
                };
                let rendered = match values.heap_bytes() < CACHED_DICTIONARY_BYTES {
                    true => Arc::new(render()?),
                    false => cx.cached(Key::new(id, frame.key), Keep::Passing, render)?,
                };
                self.dictionary = Some((id, rendered));
            }
            (Some(_), Some(_)) => {}
        }
        vectorised(
            #[inline(always)]
            || self.place(slice),
        );
        Ok(())
    }

    /// Gives each entry its span.
    #[inline(always)]
    fn place(&mut self, slice: &Slice) {
        let (present, nulls) = match &self.dictionary {
            Some((_, rendered)) => {
                self.picked_spans.clear();
                slice.pick.gather(&rendered.values, &mut self.picked_spans);
                (&self.picked_spans[..], &rendered.nulls[..])
            }
            None => (&self.own.values[..], &self.own.nulls[..]),
        };
        self.merged_spans.resize(slice.def.len(), Span::default());
        let (mut next, last) = (0, present.len().saturating_sub(1));
        let values = if present.is_empty() { nulls } else { present };
        for (span, &def) in self.merged_spans.iter_mut().zip(slice.def) {
            let has_value = def == slice.max_def;
            *span =
                select_unpredictable(has_value, values[next.min(last)], nulls[usize::from(def)]);
            next += usize::from(has_value);
        }
        self.total = self.spans().iter().map(|span| span.len as usize).sum();
    }

    #[inline(always)]
    fn spans(&self) -> &[Span] {
        match &self.dictionary {
            _ if !self.merged_spans.is_empty() => &self.merged_spans,
            Some(_) => &self.picked_spans,
            None => &self.own.values,
        }
    }

    /// The entries of the last slice.
    pub fn cells(&self) -> Cells<'_> {
        let rendered = self
            .dictionary
            .as_ref()
            .map_or(&self.own, |(_, rendered)| rendered);
        Cells::new(rendered.text.text(), self.spans(), self.total)
    }

    /// Writes the cells one after another: straight to `out`, where no cell is used twice.
    pub fn write(&mut self, slice: &Slice, out: &mut S, cx: &Context) -> Result<()> {
        if slice.dictionary.is_some() || !slice.def.is_empty() {
            self.fill(slice, cx)?;
            interleave(&[self.cells()], out);
        } else {
            let (style, values, range) =
                Self::prepare(self.frame, &mut self.style, &mut self.picked_values, slice);
            write_values(style, values, range, out, &mut self.own.values);
        }
        Ok(())
    }
}
