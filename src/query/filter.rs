//! The views under `where/` and `by/`: the records of another view that meet a condition.

use std::ops::Range;
use std::sync::Arc;

use super::condition::{Atom, Clause, Condition};
use super::skipping::{GroupPlan, Means};
use super::{Selector, View};
use crate::dataset::Window;
use crate::model::{Result, RowSet, limits, unique_id};
use crate::runtime::{Context, Keep, Key};

pub struct Filter {
    id: u64,
    pub(super) parent: View,
    pub(super) condition: Condition,
    /// What may be used to skip rows: all, unless a test compares the results without.
    means: &'static [Means],
}

impl Filter {
    pub fn matching(parent: &View, condition: &[u8]) -> Result<Arc<Self>> {
        Self::new(
            parent,
            Condition::parse(&parent.dataset, condition)?,
            Means::ALL,
        )
    }

    /// The records that have the value of `leaf` which `by/` lists as `name`.
    pub fn by_value(parent: &View, leaf: usize, name: &[u8]) -> Result<Arc<Self>> {
        Self::new(
            parent,
            Atom::has_value(&parent.dataset, leaf, name)?.into(),
            Means::ALL,
        )
    }

    pub(super) fn new(
        parent: &View,
        condition: Condition,
        means: &'static [Means],
    ) -> Result<Arc<Self>> {
        limits::VIEW_DEPTH.check(parent.depth + 1)?;
        let (id, parent) = (unique_id(), parent.clone());
        Ok(Arc::new(Self {
            id,
            parent,
            condition,
            means,
        }))
    }

    pub fn view(self: &Arc<Self>) -> View {
        self.parent.narrowed(self.clone())
    }

    /// Quick to make, so it is not cached: most groups of a large dataset end here.
    pub(super) fn first_look(&self, group: usize, cx: &Context) -> Result<GroupPlan> {
        let means = &self.means[..self.means.len().min(Means::FREE.len())];
        GroupPlan::new(&self.condition, &self.parent.dataset, group, means, cx)
    }

    pub(super) fn group_plan(&self, group: usize, cx: &Context) -> Result<Arc<GroupPlan>> {
        let make = || GroupPlan::new(&self.condition, &self.parent.dataset, group, self.means, cx);
        cx.cached(Key::new(self.id, [group as u64, 0, 0]), Keep::Lasting, make)
    }

    fn evaluate(&self, window: &Window, cx: &Context) -> Result<RowSet> {
        let rows = self.parent.select(window, cx)?;
        if rows.is_empty() {
            return Ok(rows);
        }
        let (plan, mut passed) = (self.group_plan(window.group, cx)?, Vec::new());
        let pass = Pass {
            filter: self,
            group: window.group,
            plan: &plan,
            cx,
        };
        for run in plan.outlook.possible.within(&window.rows) {
            passed.append(&mut pass.keep(&self.condition.root, rows.within(run))?);
        }
        Ok(passed[..].into())
    }
}

impl Selector for Arc<Filter> {
    fn select(&self, window: &Window, cx: &Context) -> Result<RowSet> {
        let outlook = self.first_look(window.group, cx)?.outlook;
        if outlook.possible.is_empty() {
            return Ok(RowSet::default());
        }
        if outlook.open().is_empty() {
            return self.parent.select(window, cx);
        }
        let key = Key::new(self.id, [window.positions.start, 0, 0]);
        let rows = cx.cached(key, Keep::Lasting, || self.evaluate(window, cx))?;
        Ok(RowSet::clone(&rows))
    }

    fn span(&self) -> Range<u64> {
        self.parent.span()
    }

    fn runs_long(&self) -> bool {
        self.parent.runs_long()
    }
}

/// One evaluation in one group.
struct Pass<'a> {
    filter: &'a Filter,
    group: usize,
    plan: &'a GroupPlan,
    cx: &'a Context,
}

impl Pass<'_> {
    /// Those of `rows` that pass. Each clause sees only the rows that cheaper ones left open.
    fn keep(&self, clause: &Clause, mut rows: RowSet) -> Result<Vec<u32>> {
        let (clauses, mut passed) = match clause {
            _ if rows.is_empty() => return Ok(Vec::new()),
            Clause::Atom(index) => return self.keep_by_atom(*index, &rows),
            Clause::All(clauses) | Clause::Any(clauses) => (clauses, Vec::new()),
        };
        let mut ordered: Vec<&Clause> = clauses.iter().collect();
        ordered.sort_by_cached_key(|clause| self.plan.cost(clause));
        for part in ordered {
            let kept = self.keep(part, rows.clone())?;
            if matches!(clause, Clause::All(_)) {
                (rows, passed) = (kept[..].into(), kept);
            } else if !kept.is_empty() {
                let mut skipped = kept.iter().peekable();
                let rest = rows.iter().filter(|row| skipped.next_if_eq(&row).is_none());
                rows = rest.collect::<Vec<_>>()[..].into();
                passed.extend(kept);
                // Two sorted runs, which this sort merges in one pass.
                passed.sort();
            }
        }
        Ok(passed)
    }

    fn keep_by_atom(&self, index: usize, rows: &RowSet) -> Result<Vec<u32>> {
        let (atom, outlook) = (
            &self.filter.condition.atoms[index],
            &self.plan.atoms[index].outlook,
        );
        let (dataset, mut passed) = (&self.filter.parent.dataset, Vec::new());
        for run in outlook
            .possible
            .within(&(rows.get(0)..rows.get(rows.len() - 1) + 1))
        {
            let mut next = run.start;
            for sure in outlook
                .certain
                .within(&run)
                .chain(std::iter::once(run.end..run.end))
            {
                atom.keep(
                    dataset,
                    self.group,
                    rows.within(next..sure.start),
                    &mut passed,
                    self.cx,
                )?;
                next = sure.end;
                passed.extend(rows.within(sure).iter());
            }
        }
        Ok(passed)
    }
}
