//! What metadata settles about a condition in one row group, before any data page is read.

use super::condition::{Atom, Clause, Condition, Verdict};
use super::ranges::Runs;
use crate::dataset::{Dataset, Origin};
use crate::model::{Result, Zone};
use crate::runtime::{Context, Weigh};

/// The ways to rule rows out, cheapest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Means {
    Partition,
    Statistics,
    PageIndex,
    BloomFilter,
    Dictionary,
}

impl Means {
    /// These read nothing that a mount has not read already.
    pub const FREE: &[Self] = &[Self::Partition, Self::Statistics];
    pub const ALL: &[Self] = &[
        Self::Partition,
        Self::Statistics,
        Self::PageIndex,
        Self::BloomFilter,
        Self::Dictionary,
    ];

    pub fn name(self) -> &'static str {
        [
            "partition value",
            "statistics",
            "page index",
            "bloom filter",
            "dictionary",
        ][self as usize]
    }
}

/// The rows that may pass, and those among them that are sure to.
#[derive(Debug, Clone, Default)]
pub struct Outlook {
    pub possible: Runs,
    pub certain: Runs,
}

impl Outlook {
    /// The rows that only reading can decide.
    pub fn open(&self) -> Runs {
        self.possible.without(&self.certain)
    }
}

#[derive(Debug, Clone, Default)]
pub struct AtomPlan {
    pub outlook: Outlook,
    /// Of its leaf in this group, times the effort of its test.
    pub weight: u64,
    /// What the file had to offer it.
    pub tried: Vec<Means>,
}

#[derive(Debug, Clone)]
pub struct GroupPlan {
    pub atoms: Vec<AtomPlan>,
    pub outlook: Outlook,
    /// The rows still possible after each means that was used.
    pub trail: Vec<(Means, Runs)>,
    rows: Runs,
}

impl Weigh for GroupPlan {
    fn weight(&self) -> usize {
        let outlooks = self
            .atoms
            .iter()
            .map(|atom| &atom.outlook)
            .chain([&self.outlook]);
        let runs = outlooks.flat_map(|outlook| [&outlook.possible, &outlook.certain]);
        let runs = runs.chain(self.trail.iter().map(|(_, runs)| runs));
        runs.map(Runs::heap_bytes).sum::<usize>() + self.atoms.len() * size_of::<AtomPlan>()
    }
}

impl GroupPlan {
    /// Uses each of `means` in turn, for as long as some row is undecided.
    pub fn new(
        condition: &Condition,
        dataset: &Dataset,
        group: usize,
        means: &[Means],
        cx: &Context,
    ) -> Result<Self> {
        let rows = Runs::from(0..dataset.groups[group].rows);
        let outlook = Outlook {
            possible: rows.clone(),
            certain: Runs::default(),
        };
        let unknown = AtomPlan {
            outlook: outlook.clone(),
            ..AtomPlan::default()
        };
        let mut plan = Self {
            atoms: vec![unknown; condition.atoms.len()],
            outlook,
            trail: Vec::new(),
            rows,
        };
        for &means in means {
            for (index, atom) in condition.atoms.iter().enumerate() {
                let own = &mut plan.atoms[index];
                if own.outlook.open().and(&plan.outlook.open()).is_empty() {
                    continue;
                }
                let Some(mut found) = consult(means, atom, dataset, group, &mut own.weight, cx)?
                else {
                    continue;
                };
                if atom.inverted {
                    (found.possible, found.certain) = (
                        plan.rows.without(&found.certain),
                        plan.rows.without(&found.possible),
                    );
                }
                own.tried.push(means);
                own.outlook.possible = own.outlook.possible.and(&found.possible);
                own.outlook.certain =
                    (own.outlook.certain.or(&found.certain)).and(&own.outlook.possible);
                // Doing this after every atom would take quadratic time.
                if (index + 1).is_power_of_two() && index + 1 < plan.atoms.len() {
                    plan.outlook = plan.outlook_of(&condition.root);
                }
            }
            plan.outlook = plan.outlook_of(&condition.root);
            plan.trail.push((means, plan.outlook.possible.clone()));
        }
        Ok(plan)
    }

    fn outlook_of(&self, clause: &Clause) -> Outlook {
        let (clauses, join): (_, fn(&Runs, &Runs) -> Runs) = match clause {
            Clause::Atom(index) => return self.atoms[*index].outlook.clone(),
            Clause::All(clauses) => (clauses, Runs::and),
            Clause::Any(clauses) => (clauses, Runs::or),
        };
        let outlooks = clauses.iter().map(|clause| self.outlook_of(clause));
        let joined = outlooks.reduce(|a, b| Outlook {
            possible: join(&a.possible, &b.possible),
            certain: join(&a.certain, &b.certain),
        });
        joined.unwrap_or_default()
    }

    /// Comparable only within one group.
    pub fn cost(&self, clause: &Clause) -> u128 {
        match clause {
            Clause::Atom(index) => {
                let atom = &self.atoms[*index];
                u128::from(atom.weight) * u128::from(atom.outlook.open().rows())
            }
            Clause::All(clauses) | Clause::Any(clauses) => {
                clauses.iter().map(|clause| self.cost(clause)).sum()
            }
        }
    }
}

/// Which rows have an entry that passes, as far as `means` can tell, if it applies at all.
fn consult(
    means: Means,
    atom: &Atom,
    dataset: &Dataset,
    group: usize,
    weight: &mut u64,
    cx: &Context,
) -> Result<Option<Outlook>> {
    let (schema, matcher) = (&dataset.schema, atom.matcher(dataset, group));
    let leaf = atom.subject.leaf(schema);
    let is_stored = dataset.stored_leaf(group, leaf).is_some();
    let is_in_path =
        !is_stored && matches!(dataset.origin(leaf), Origin::Partition | Origin::FileName);
    let from_zones = |zones: &[Zone]| {
        let verdicts: Vec<Verdict> = zones
            .iter()
            .map(|zone| atom.verdict(schema, matcher, zone))
            .collect();
        let rows = |wanted| {
            let zones = zones
                .iter()
                .zip(&verdicts)
                .filter(|(_, verdict)| **verdict == wanted);
            zones.map(|(zone, _)| zone.rows.clone()).collect::<Runs>()
        };
        let possible = Runs::from(0..dataset.groups[group].rows).without(&rows(Verdict::Never));
        let says_something = |zone: &Zone| zone.bounds.is_some() || zone.all_null;
        let is_of_use =
            zones.iter().any(says_something) || verdicts.iter().any(|&v| v != Verdict::Maybe);
        is_of_use.then(|| Outlook {
            possible,
            certain: rows(Verdict::Always),
        })
    };
    let only = |possible: Runs| Outlook {
        possible,
        certain: Runs::default(),
    };
    if Means::FREE.contains(&means) {
        if is_in_path != (means == Means::Partition) {
            return Ok(None);
        }
        let stats = dataset.stats(group, leaf, cx)?;
        let bytes = stats.uncompressed_bytes.unwrap_or(stats.bytes);
        *weight = bytes.saturating_mul(matcher.map_or(2, |matcher| matcher.effort()));
        return Ok(from_zones(&[stats.zone]));
    }
    let chunk = || dataset.chunk(group, leaf, cx);
    let ask_chunk = || match (means, matcher) {
        (Means::PageIndex, _) if atom.can_use_statistics() => Ok(from_zones(&chunk()?.zones(cx)?)),
        (Means::BloomFilter, Some(matcher)) => match matcher.points() {
            Some(points) => Ok(chunk()?
                .may_hold(&points, cx)?
                .map(Runs::from_iter)
                .map(only)),
            None => Ok(None),
        },
        (Means::Dictionary, Some(matcher)) => Ok(chunk()?.complete_dictionary(cx)?.map(|values| {
            let rows = if matcher.passes_any(&values) {
                dataset.groups[group].rows
            } else {
                0
            };
            only((0..rows).into())
        })),
        _ => Ok(None),
    };
    ask_chunk().map_err(|error| dataset.blame(group, leaf, error))
}
