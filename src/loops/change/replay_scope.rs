//! What a replay has to run, and what it cannot be expected to show.

use std::collections::BTreeSet;

use crate::analysis::file_roles::Role;
use crate::analysis::guard::{FileChange, ItemMatch, TestDiff, When};
use crate::base::types::{Outcome, ProjectPath};
use crate::engine::runners::SuiteSpec;

/// The suites with earlier cases whose tests have changed. Changed settings may reach any suite.
pub fn affected_suites(diff: &TestDiff, specs: &[SuiteSpec]) -> Vec<SuiteSpec> {
    let comparison = &diff.comparison;
    let mut affected = Vec::new();
    for suite in comparison.suites {
        let has_cases = comparison.before.keys().any(|id| id.suite() == suite.name);
        let is_touched = comparison.test_changes().any(|change| {
            suite.inside(&change.path).is_some()
                || !matches!(change.role, Role::Test | Role::Product)
        });
        if has_cases && is_touched {
            affected.extend(specs.iter().find(|spec| spec.name == suite.name).cloned());
        }
    }
    affected
}

fn keeps_every_body(diff: &TestDiff) -> bool {
    diff.matches.followed.iter().all(ItemMatch::keeps_its_body)
}

/// Whether the test side only gained whole tests.
pub fn only_gained_tests(diff: &TestDiff) -> bool {
    keeps_every_body(diff)
        && diff.comparison.test_changes().all(|change| {
            let support = |when| {
                change
                    .outline(when)
                    .map(|outline| &outline.support_fingerprint)
            };
            change.is_parsed() && support(When::Before) == support(When::After)
        })
}

/// Whether the earlier tests are as they were, but for their place and their imports. One that lost
/// something or is gone has a finding of its own, and what only it used may be gone too.
pub fn only_followed_moved_code(diff: &TestDiff) -> bool {
    let comparison = &diff.comparison;
    let setups = |when| -> BTreeSet<_> {
        comparison
            .test_changes()
            .filter_map(|change| change.outline(when)?.setup_fingerprint.as_ref())
            .collect()
    };
    let edits_old_code = comparison
        .changes
        .iter()
        .any(|change| change.before.is_some() && change.touches_production_code());
    let is_accounted_for = |pair: &ItemMatch| {
        let has_a_loss = || {
            diff.losses
                .iter()
                .any(|loss| loss.diff == Some(pair.diff()))
        };
        let passed = || {
            pair.cases
                .iter()
                .all(|id| comparison.before[*id].outcome == Outcome::Pass)
        };
        pair.keeps_its_body() || pair.new.is_none() || pair.is_folded && passed() || has_a_loss()
    };
    let gained_no_setup = |change: &FileChange| {
        change
            .outline(When::After)
            .is_none_or(|outline| outline.setup_lines.is_disjoint(&change.added_lines()))
    };
    let has_lost_a_test = diff
        .matches
        .followed
        .iter()
        .any(|pair| pair.new.is_none() && !pair.old.is_helper());
    let keeps_its_setup = setups(When::After).is_subset(&setups(When::Before))
        || has_lost_a_test && comparison.test_changes().all(gained_no_setup);
    diff.matches.followed.iter().all(is_accounted_for)
        && edits_old_code
        && comparison.test_changes().all(FileChange::is_parsed)
        && keeps_its_setup
}

/// Production files between which passing tests moved, as they do with the code they test.
pub fn files_of_moved_code<'a>(diff: &TestDiff<'a>) -> BTreeSet<&'a ProjectPath> {
    let mut moved = BTreeSet::new();
    let mut with_reds = BTreeSet::new();
    for pair in diff
        .matches
        .followed
        .iter()
        .filter(|pair| !pair.old.is_helper())
    {
        let from = pair.old.change;
        let to = pair.new.unwrap_or(pair.old).change;
        if pair
            .cases
            .iter()
            .any(|id| diff.comparison.before[*id].outcome.is_red())
        {
            with_reds.extend([&from.path, &to.path]);
        } else if from.path != to.path && from.role == Role::Product && to.role == Role::Product {
            moved.extend([&from.path, &to.path]);
        }
    }
    &moved - &with_reds
}
