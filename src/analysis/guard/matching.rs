//! Follows each test and helper from one version to the next, through moves and renames.
//!
//! The old and new items of all changed files are paired in four rounds, from the surest likeness to
//! the weakest: the same file and name, the same body, the same own name anywhere, and a new item
//! that has every check of the old one. An item is paired at most once. A test that is left over may
//! still have been folded into a new or edited one, which can stand for many.

use std::ops::Range;

use super::{Comparison, FileChange, When, folding, ids};
use crate::analysis::languages::TestItem;
use crate::base::types::CaseId;

type Likeness = fn(&LocatedItem, &LocatedItem) -> bool;

const LIKENESSES: [Likeness; 4] = [
    |old, new| old.change.path == new.change.path && old.item.name == new.item.name,
    |old, new| old.item.fingerprint == new.item.fingerprint,
    |old, new| old.item.own_name() == new.item.own_name(),
    |old, new| has_every_check(old.item, new.item),
];

/// A test or helper in one version of a changed file.
#[derive(Clone, Copy)]
pub struct LocatedItem<'a> {
    pub change: &'a FileChange,
    pub when: When,
    pub item: &'a TestItem,
}

pub struct ItemMatch<'a> {
    pub old: LocatedItem<'a>,
    /// `None` when it is gone.
    pub new: Option<LocatedItem<'a>>,
    /// The cases that the old one declared.
    pub cases: Vec<&'a CaseId>,
    /// The new one has it as rows of a table.
    pub is_folded: bool,
}

pub struct ItemMatches<'a> {
    /// One for each old item.
    pub followed: Vec<ItemMatch<'a>>,
    pub added: Vec<LocatedItem<'a>>,
}

impl<'a> LocatedItem<'a> {
    /// Its text, from the start of its first line.
    pub fn source(&self) -> &'a str {
        from_line_start(self.change.text(self.when), &self.item.bytes)
    }

    /// The same for a person to read, so before any rename was followed.
    pub fn source_as_written(&self) -> &'a str {
        match self.change.bytes_as_written(self.item) {
            Some(bytes) if self.when == When::Before => {
                from_line_start(self.change.text_as_written(), &bytes)
            }
            _ => self.source(),
        }
    }

    /// `FILE::NAME`.
    pub fn full_name(&self) -> String {
        format!("{}::{}", self.change.path, self.item.name)
    }

    pub fn is_helper(&self) -> bool {
        self.item.is_helper()
    }

    pub fn cases(&self, comparison: &Comparison<'a>) -> Vec<&'a CaseId> {
        if self.is_helper() {
            return Vec::new();
        }
        let cases = match self.when {
            When::Before => comparison.before,
            When::After => comparison.after,
        };
        ids::cases_of(comparison.suites, &self.change.path, self.item, cases)
    }
}

impl ItemMatch<'_> {
    /// Whether it is still there, and differs at most in its name, place and layout.
    pub fn keeps_its_body(&self) -> bool {
        self.new
            .is_some_and(|new| new.item.fingerprint == self.old.item.fingerprint)
    }

    pub fn diff(&self) -> String {
        super::short_diff(
            self.old.source_as_written(),
            self.new.map_or("", |new| new.source()),
        )
    }
}

impl<'a> ItemMatches<'a> {
    pub fn of(comparison: &Comparison<'a>) -> Self {
        let mut followed: Vec<_> = items_of(comparison, When::Before)
            .into_iter()
            .map(|old| ItemMatch {
                old,
                new: None,
                cases: old.cases(comparison),
                is_folded: false,
            })
            .collect();
        let mut added = items_of(comparison, When::After);
        for is_alike in LIKENESSES {
            for pair in followed.iter_mut().filter(|pair| pair.new.is_none()) {
                let position = added.iter().position(|new| {
                    new.item.kind == pair.old.item.kind && is_alike(&pair.old, new)
                });
                pair.new = position.map(|at| added.remove(at));
            }
        }
        let edited = followed.iter().filter(|pair| !pair.keeps_its_body());
        let folds: Vec<_> = edited
            .filter_map(|pair| pair.new)
            .chain(added.iter().copied())
            .collect();
        for pair in followed.iter_mut().filter(|pair| pair.new.is_none()) {
            if let Some(fold) = folds
                .iter()
                .find(|new| folding::is_folded_into(pair.old.item, new))
            {
                pair.new = Some(*fold);
                pair.is_folded = true;
                added.retain(|new| !std::ptr::eq(new.item, fold.item));
            }
        }
        Self { followed, added }
    }

    /// Whether any assertion, or a helper that has one, is new or different.
    pub fn assertions_changed(&self) -> bool {
        let has_other_assertions = |pair: &ItemMatch| match pair.new {
            Some(new) if new.is_helper() => new.item.asserts() && !pair.keeps_its_body(),
            Some(new) => spellings(new.item).ne(spellings(pair.old.item)),
            None => false,
        };
        self.followed.iter().any(has_other_assertions)
            || self.added.iter().any(|new| !new.item.checks.is_empty())
    }
}

fn from_line_start<'t>(text: &'t str, bytes: &Range<usize>) -> &'t str {
    let start = text[..bytes.start]
        .rfind('\n')
        .map_or(0, |newline| newline + 1);
    &text[start..bytes.end]
}

fn items_of<'a>(comparison: &Comparison<'a>, when: When) -> Vec<LocatedItem<'a>> {
    let mut all = Vec::new();
    for change in comparison.test_changes() {
        let mut items: Vec<_> = change.items(when).iter().collect();
        // Of two with one name, the one that runs must be paired first.
        if change
            .language()
            .is_some_and(|language| language.files().last_definition_wins)
        {
            items.reverse();
        }
        all.extend(
            items
                .into_iter()
                .map(|item| LocatedItem { change, when, item }),
        );
    }
    all
}

fn spellings(item: &TestItem) -> impl Iterator<Item = &str> {
    item.checks.iter().map(|check| check.spelling.as_str())
}

fn has_every_check(old: &TestItem, new: &TestItem) -> bool {
    !old.checks.is_empty()
        && spellings(old).all(|spelling| spellings(new).any(|kept| kept == spelling))
        && old.values.iter().all(|value| new.literals.contains(value))
}
