//! Follows each test and helper from one version to the next, through moves and renames.

use std::collections::{BTreeMap, BTreeSet};

use super::{Comparison, FileChange, When, ids};
use crate::syntax::{Language, Unit, UnitKind};

/// A unit in one version of a changed file.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub change: &'a FileChange,
    pub when: When,
    pub unit: &'a Unit,
}

pub struct Pair<'a> {
    pub old: Placed<'a>,
    pub new: Option<Placed<'a>>,
    /// The cases that the old one declared.
    pub cases: Vec<&'a str>,
}

pub struct Pairs<'a> {
    pub followed: Vec<Pair<'a>>,
    pub added: Vec<Placed<'a>>,
}

impl<'a> Placed<'a> {
    pub fn source(&self) -> &'a str {
        let text = self.change.text(self.when);
        let start = text[..self.unit.bytes.start]
            .rfind('\n')
            .map_or(0, |newline| newline + 1);
        &text[start..self.unit.bytes.end]
    }

    pub fn cases(&self, comparison: &Comparison<'a>) -> Vec<&'a str> {
        let cases = if self.when == When::Before {
            comparison.before
        } else {
            comparison.after
        };
        match self.unit.kind {
            UnitKind::Helper => Vec::new(),
            _ => ids::of_unit(comparison.suites, &self.change.path, self.unit, cases),
        }
    }
}

impl<'a> Pairs<'a> {
    pub fn of(comparison: &Comparison<'a>) -> Self {
        let units = |when| -> Vec<_> {
            let changes = comparison
                .changes
                .iter()
                .filter(|change| change.touches_tests());
            let placed = changes.flat_map(move |change| {
                let mut units: Vec<_> = change.units(when).iter().collect();
                if Language::of(&change.path) == Some(Language::Python) {
                    // Of two with one name, the last is the one that runs.
                    units.reverse();
                }
                units
                    .into_iter()
                    .map(move |unit| Placed { change, when, unit })
            });
            placed.collect()
        };
        let pair = |old: Placed<'a>| Pair {
            old,
            new: None,
            cases: old.cases(comparison),
        };
        let mut followed: Vec<_> = units(When::Before).into_iter().map(pair).collect();
        let mut added = units(When::After);
        let likenesses: [fn(&Placed, &Placed) -> bool; 4] = [
            |old, new| old.change.path == new.change.path && old.unit.name == new.unit.name,
            |old, new| old.unit.fingerprint == new.unit.fingerprint,
            |old, new| last_word(old.unit) == last_word(new.unit),
            |old, new| has_every_check(old.unit, new.unit),
        ];
        for is_alike in likenesses {
            for pair in followed.iter_mut().filter(|pair| pair.new.is_none()) {
                let is_it =
                    |new: &Placed| new.unit.kind == pair.old.unit.kind && is_alike(&pair.old, new);
                pair.new = added.iter().position(is_it).map(|at| added.remove(at));
            }
        }
        Self { followed, added }
    }

    /// For each case whose id is gone, the cases that took its place. `weakened` names the cases
    /// whose test lost something, and so has no true successor.
    pub fn successors(
        &self,
        comparison: &Comparison<'a>,
        weakened: &BTreeSet<&str>,
    ) -> BTreeMap<&'a str, Vec<&'a str>> {
        let (before, after) = (comparison.before, comparison.after);
        let mut successors = BTreeMap::new();
        let mut succeed = |old: &[&'a str], new: &[&'a str]| {
            let gone: Vec<_> = old.iter().filter(|id| !after.contains_key(**id)).collect();
            let fresh: Vec<_> = new
                .iter()
                .copied()
                .filter(|id| !before.contains_key(*id))
                .collect();
            if fresh.len() < gone.len() || gone.iter().any(|id| weakened.contains(**id)) {
                return;
            }
            let row = |id: &'a str| &id[ids::stem(id).len()..];
            for id in gone {
                let same_row: Vec<_> = fresh
                    .iter()
                    .copied()
                    .filter(|it| row(it) == row(id))
                    .collect();
                successors.insert(
                    *id,
                    if same_row.is_empty() {
                        fresh.clone()
                    } else {
                        same_row
                    },
                );
            }
        };
        // Rows may be named after values that change from run to run.
        let gone = before.keys().filter(|id| !after.contains_key(*id));
        for stem in gone.map(|id| ids::stem(id)).collect::<BTreeSet<_>>() {
            let [old, new] = [before, after].map(|cases| -> Vec<_> {
                ids::starting_with(cases, stem)
                    .filter(|id| ids::stem(id) == stem)
                    .collect()
            });
            succeed(&old, &new);
        }
        for pair in &self.followed {
            pair.new
                .iter()
                .for_each(|new| succeed(&pair.cases, &new.cases(comparison)));
        }
        successors
    }
}

fn last_word(unit: &Unit) -> &str {
    unit.leaf_name().rsplit(" > ").next().unwrap_or_default()
}

fn has_every_check(old: &Unit, new: &Unit) -> bool {
    let is_kept = |spelling| new.checks.iter().any(|check| check.spelling == spelling);
    !old.checks.is_empty()
        && old
            .checks
            .iter()
            .all(|check| is_kept(check.spelling.as_str()))
        && old.literals.is_subset(&new.literals)
}
