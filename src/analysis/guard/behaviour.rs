//! What the files say of a test that now expects other behaviour: how it changed, whether it is as
//! strict as it was, and whether the code that it tested is gone.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::renames::{self, Definitions};
use super::weakening::{gained_suppressor, has_a_wider_tolerance};
use super::{FileChange, ItemMatch, TestDiff, When, excerpts, ids};
use crate::analysis::file_roles::{Role, is_source_file, module_name};
use crate::analysis::languages::{Check, Literal, Strength, TestItem};
use crate::base::types::text::pattern;
use crate::base::types::{CaseId, ProjectPath, digest, text};

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+"));
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""[^"]*"|'[^']*'|-?\b[0-9][0-9_.]*|\b(true|false)\b|\s"#));

/// A change of behaviour that was declared, and stood.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct BehaviourChange {
    pub case: CaseId,
    pub path: Option<ProjectPath>,
    /// Where the test starts there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The lines of the test, or of its snapshot or data, around their difference.
    pub before: String,
    /// Empty for a test that is gone.
    pub after: String,
    pub reason: String,
}

impl BehaviourChange {
    pub fn diff(&self) -> String {
        match self.after.as_str() {
            "" => format!("-{}", self.before),
            after => format!("-{}\n+{after}", self.before),
        }
    }

    /// Without its reason.
    pub fn in_words(&self) -> String {
        let name = self.case.rsplit("::").next().unwrap_or_default();
        match self.after.as_str() {
            "" => format!("{name} is gone"),
            after => format!("in {name}, `{}` became `{after}`", self.before),
        }
    }
}

/// What was done to one test: to its body, or else to its snapshots, data or fixtures.
pub struct TestChange<'d, 'a> {
    changes: &'a [FileChange],
    /// `None` when its body is as it was.
    pair: Option<&'d ItemMatch<'a>>,
    support: Vec<&'a FileChange>,
}

impl<'d, 'a> TestChange<'d, 'a> {
    /// `test` is an earlier id, without its row.
    pub fn of(diff: &'d TestDiff<'a>, test: &str) -> Self {
        let mut edited = diff
            .matches
            .followed
            .iter()
            .filter(|pair| !pair.keeps_its_body());
        let pair = edited.find(|pair| pair.cases.iter().any(|id| ids::stem(id) == test));
        let mut support: Vec<_> = diff
            .comparison
            .test_changes()
            .filter(|change| {
                pair.is_none()
                    && support_of(change, When::Before) != support_of(change, When::After)
            })
            .collect();
        let is_its_own = |change: &&FileChange| test.contains(module_name(&change.path));
        if support.iter().any(is_its_own) {
            support.retain(is_its_own);
        }
        Self {
            changes: diff.comparison.changes,
            pair,
            support,
        }
    }

    /// For a test that no run has given an id.
    pub fn of_pair(changes: &'a [FileChange], pair: &'d ItemMatch<'a>) -> Self {
        Self {
            changes,
            pair: Some(pair),
            support: Vec::new(),
        }
    }

    /// Of its versions before and after, as a declaration holds them.
    pub fn fingerprints(&self) -> [String; 2] {
        [When::Before, When::After].map(|when| self.fingerprint(when))
    }

    pub fn as_declared(&self, case: CaseId, reason: &str) -> BehaviourChange {
        let [before, after] = self.before_and_after();
        BehaviourChange {
            case,
            path: self.files().last().cloned(),
            line: self.pair.and_then(|pair| Some(pair.new?.item.line)),
            before,
            after,
            reason: text::clip(reason, 2000),
        }
    }

    /// The files in which it was changed.
    pub fn files(&self) -> impl Iterator<Item = &'a ProjectPath> {
        let own = self
            .pair
            .into_iter()
            .flat_map(|pair| [Some(pair.old), pair.new])
            .flatten();
        own.map(|test| test.change)
            .chain(self.support.iter().copied())
            .map(|change| &change.path)
    }

    /// A hash of one of its two versions, which layout and other tests do not affect.
    pub fn fingerprint(&self, when: When) -> String {
        let body = self.pair.and_then(|pair| match when {
            When::Before => Some(pair.old),
            When::After => pair.new,
        });
        let support = self.support.iter().map(|change| support_of(change, when));
        digest(support.chain(body.map(|test| test.item.fingerprint.as_str())))[..16].to_owned()
    }

    /// What it had and what it has, for a person to read.
    pub fn before_and_after(&self) -> [String; 2] {
        match (self.pair, self.support.first()) {
            (Some(pair), _) => excerpts::of_changed_lines(
                pair.old.source_as_written(),
                pair.new.map_or("", |new| new.source()),
            ),
            (None, Some(change)) => {
                excerpts::of_changed_lines(change.text(When::Before), change.text(When::After))
            }
            (None, None) => Default::default(),
        }
    }

    /// Whether it has as many checks as it had, and as strong. Its rows are not counted.
    pub fn keeps_its_checks(&self) -> bool {
        let of_the_body = self.pair.is_none_or(|pair| {
            pair.new
                .is_none_or(|new| keeps_its_checks(pair.old.item, new.item))
        });
        of_the_body
            && self
                .support
                .iter()
                .all(|change| support_is_as_strict(change))
    }

    /// Whether it has as many rows, and each is still known by one of its values. A row that changed
    /// in all of them is another case.
    pub fn keeps_its_rows(&self) -> bool {
        self.pair.is_none_or(|pair| {
            let old = pair.old.item;
            pair.new.is_some_and(|new| {
                new.item.rows.len() >= old.rows.len()
                    && has_kin_for_each_row(old, new.item, pair.cases.len())
            })
        })
    }

    /// Its snapshots and other data that changed.
    pub fn data_files(&self) -> impl Iterator<Item = &'a ProjectPath> {
        let paths = self.support.iter().map(|change| &change.path);
        paths.filter(|path| !is_source_file(path))
    }

    /// Its earlier file, its place there, and its present source in the names that the code had.
    pub fn new_body_in_old_words(&self) -> Option<(&'a FileChange, Range<usize>, String)> {
        let ItemMatch { old, new, .. } = self.pair?;
        let new = new.as_ref()?;
        let source = &new.change.text(When::After)[new.item.bytes.clone()];
        let body = match &old.change.renames {
            Some(renames) => renames::undo(source, renames),
            None => source.to_owned(),
        };
        Some((old.change, old.change.bytes_as_written(old.item)?, body))
    }

    /// Whether what it lost names something that production code has lost too: a definition, or a text.
    pub fn went_with_its_code(&self) -> bool {
        let Some(pair) = self.pair else {
            return false;
        };
        let words =
            |source| -> BTreeSet<_> { WORD.find_iter(source).map(|word| word.as_str()).collect() };
        let lost_words =
            &words(pair.old.source()) - &words(pair.new.map_or("", |new| new.source()));
        let lost_texts = &production_texts(self.changes, When::Before)
            - &production_texts(self.changes, When::After);
        let mut lost_values = pair.old.item.literals.iter().filter(|value| {
            pair.new
                .is_none_or(|new| !new.item.literals.contains(value))
        });
        !Definitions::of(self.changes).lost.is_disjoint(&lost_words)
            || lost_values.any(|value| lost_texts.contains(value))
    }
}

/// All of a file's test side but its tests.
fn support_of(change: &FileChange, when: When) -> &str {
    change
        .outline(when)
        .map_or(change.text(when), |outline| &outline.support_fingerprint)
}

fn production_texts(changes: &[FileChange], when: When) -> BTreeSet<&Literal> {
    changes
        .iter()
        .filter(|change| change.role == Role::Product)
        .filter_map(|change| change.outline(when))
        .flat_map(|outline| &outline.production.literals)
        .filter(|value| matches!(value, Literal::Text(text) if !text.is_empty()))
        .collect()
}

fn keeps_its_checks(old: &TestItem, new: &TestItem) -> bool {
    let count = |item: &TestItem, least: Strength, needs_no_condition: bool| {
        let counts = |check: &&Check| {
            check.strictness() >= least && !(needs_no_condition && check.is_guarded)
        };
        item.checks.iter().filter(counts).count()
    };
    let has_as_many = [Strength::Loose, Strength::Bounded, Strength::Exact]
        .into_iter()
        .all(|least| {
            [false, true]
                .into_iter()
                .all(|unguarded| count(new, least, unguarded) >= count(old, least, unguarded))
        });
    let mut in_order = old.checks.iter().zip(&new.checks);
    has_as_many
        && gained_suppressor(old, new).is_none()
        && !in_order.any(|(old, new)| has_a_wider_tolerance(old, new))
}

/// The rows are the widest groups of values of which the test has one for each case.
fn has_kin_for_each_row(old: &TestItem, new: &TestItem, cases: usize) -> bool {
    let rows_of = |item: &'_ TestItem, width| -> Vec<Vec<Literal>> {
        item.value_groups
            .iter()
            .filter(|row| row.len() == width)
            .cloned()
            .collect()
    };
    let widths = old.value_groups.iter().map(Vec::len);
    let Some(width) = widths
        .filter(|width| *width > 1 && cases > 1 && rows_of(old, *width).len() >= cases)
        .max()
    else {
        return true;
    };
    let [old_rows, new_rows] = [old, new].map(|item| rows_of(item, width));
    let is_kin = |row: &[Literal], other: &[Literal]| {
        row.iter().zip(other).any(|(value, other)| value == other)
    };
    new_rows.len() >= old_rows.len()
        && old_rows
            .iter()
            .all(|row| new_rows.iter().any(|other| is_kin(row, other)))
}

/// Helpers keep their checks. Without a parser, only the values in a source file may differ.
fn support_is_as_strict(change: &FileChange) -> bool {
    if change.is_parsed() {
        let after = change.items(When::After);
        let mut helpers = change
            .items(When::Before)
            .iter()
            .filter(|old| old.is_helper() && !old.checks.is_empty());
        return helpers.all(|old| {
            after
                .iter()
                .any(|new| new.name == old.name && keeps_its_checks(old, new))
        });
    }
    if !is_source_file(&change.path) {
        return change.after.is_some();
    }
    let mut shapes: BTreeMap<_, i64> = BTreeMap::new();
    for (when, sign) in [(When::Before, -1), (When::After, 1)] {
        for line in change.text(when).lines() {
            *shapes.entry(VALUE.replace_all(line, "")).or_default() += sign;
        }
    }
    shapes
        .iter()
        .all(|(shape, gain)| shape.is_empty() || *gain >= 0)
}
