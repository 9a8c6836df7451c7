//! Whether a test lives on as rows of a parametrised test or a loop.
//!
//! Each of its checks needs one in the new test that is as strong. The values that this check does not
//! spell out itself must stand together in one row.

use std::sync::LazyLock;

use regex::Regex;

use super::LocatedItem;
use super::weakening::is_as_strong;
use crate::analysis::languages::{Check, ItemKind, Literal, Strength, TestItem};
use crate::base::types::text::pattern;

/// A row may also have a name or the like.
const EXTRA_VALUES_IN_A_ROW: usize = 2;
/// A fold may exchange these for others.
static FRAMEWORK_CALL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(assert|expect|to[A-Z]|Error|Fatal|(deep|strict)\w*Equal$|it$|test$)")
});
static ITERATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bfor\b|[eE]ach|(?i)paramet|#\[(test_)?case"));

pub(super) fn is_folded_into(old: &TestItem, new: &LocatedItem) -> bool {
    if old.kind != ItemKind::Test || new.item.kind != ItemKind::Test {
        return false;
    }
    let source = new.source();
    let calls_the_same = old
        .calls
        .iter()
        .all(|call| FRAMEWORK_CALL.is_match(call) || source.contains(call));
    let checks: Vec<_> = old
        .checks
        .iter()
        .filter(|check| check.strength > Strength::Vacuous)
        .collect();
    if !calls_the_same || checks.is_empty() {
        return false;
    }
    let Some(outline) = new.change.outline(new.when) else {
        return false;
    };
    let mut rows = Vec::new();
    if has_rows(new) && !new.item.checks_after_its_loop {
        rows.extend(new.item.value_groups.union(&outline.support_groups));
    }
    let keeps_its_values = old
        .values
        .iter()
        .all(|value| new.item.literals.contains(value) || outline.support_literals.contains(value));
    keeps_its_values
        && checks.iter().all(|check| {
            // The inputs of a lone check may have been set up before it.
            let values = if checks.len() == 1 {
                &old.values
            } else {
                &check.literals
            };
            new.item
                .checks
                .iter()
                .any(|other| stands_for(other, check, values, &rows))
        })
}

/// Whether it, or what declares it on the line before, goes through a table.
fn has_rows(test: &LocatedItem) -> bool {
    let before = &test.change.text(test.when)[..test.item.bytes.start];
    let mut lines = before.lines().rev().filter(|line| !line.trim().is_empty());
    ITERATION.is_match(test.source()) || lines.next().is_some_and(|line| ITERATION.is_match(line))
}

fn stands_for(new: &Check, old: &Check, values: &[Literal], rows: &[&Vec<Literal>]) -> bool {
    let from_a_row = without(values, &new.literals);
    if from_a_row.is_empty() {
        return new.spelling == old.spelling && is_as_strong(old, new);
    }
    let has_values_of_its_own = !without(&without(&new.literals, &new.indices), values).is_empty();
    // With as many more, it could be two rows.
    let max_width = from_a_row.len() + EXTRA_VALUES_IN_A_ROW.min(from_a_row.len() - 1);
    let holds_them =
        |row: &&Vec<Literal>| row.len() <= max_width && without(&from_a_row, row).is_empty();
    is_as_strong(old, new) && !has_values_of_its_own && rows.iter().any(holds_them)
}

/// Each of `others` takes one equal value away.
fn without(values: &[Literal], others: &[Literal]) -> Vec<Literal> {
    let mut rest = values.to_vec();
    for other in others {
        if let Some(at) = rest.iter().position(|value| value == other) {
            rest.remove(at);
        }
    }
    rest
}
