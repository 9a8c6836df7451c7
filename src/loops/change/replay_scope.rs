//! What a replay has to run, and what it cannot be expected to show.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::analysis::file_roles::Role;
use crate::analysis::guard::{FileChange, ItemMatch, TestDiff, When};
use crate::base::types::{CaseId, Outcome, ProjectPath, text};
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

/// Whether an edit on the test side leaves the tests of other files alone: it changes no set-up, and
/// adds no line that may replace something for the tests that come later.
pub fn stays_in_its_file(change: &FileChange) -> bool {
    static OUTLASTS_ITS_TEST: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r"(?x-u)
              \b\w+ (\.\w+ | \[[\w'\x22.\x20-]*\])+ \s* [-+|]?= ([\s\w'\x22\[{(]|$)
            | (^|[\s;:]) (setattr|global|reload|chdir)\b
            | \.(start|spyOn|stub|doMock|assign|defineProperty|Setenv|set_var|reload|chdir) \(",
        )
    });
    let setup = |when| {
        change
            .outline(when)
            .and_then(|outline| outline.setup_fingerprint.as_ref())
    };
    let added = change.added_lines();
    let mut lines = (1..).zip(change.text(When::After).lines());
    matches!(change.role, Role::Test | Role::Product)
        && change.is_parsed()
        && setup(When::Before) == setup(When::After)
        && !lines.any(|(number, line)| added.contains(&number) && OUTLASTS_ITS_TEST.is_match(line))
}

/// The earlier cases whose result may differ from the present one: those whose test or imports
/// changed, and those that were red. `None` when that may be any.
pub fn changed_cases<'a>(diff: &TestDiff<'a>) -> Option<Vec<&'a CaseId>> {
    let comparison = &diff.comparison;
    if !comparison.test_changes().all(stays_in_its_file) {
        return None;
    }
    let red = comparison
        .before
        .iter()
        .filter(|(_, was)| was.outcome.is_red());
    let mut cases: BTreeSet<_> = red.map(|(id, _)| id).collect();
    for pair in diff
        .matches
        .followed
        .iter()
        .filter(|pair| !pair.old.is_helper())
    {
        let has_moved = pair
            .new
            .is_some_and(|new| new.change.path != pair.old.change.path);
        if has_moved || !pair.keeps_its_body() || !keeps_its_imports(pair.old.change) {
            // Its cases may go by ids that cannot be told from its source.
            if pair.cases.is_empty() {
                return None;
            }
            cases.extend(&pair.cases);
        }
    }
    Some(Vec::from_iter(cases))
}

fn keeps_its_imports(change: &FileChange) -> bool {
    let imports = |when| {
        change
            .outline(when)
            .map(|outline| &outline.imports_fingerprint)
    };
    imports(When::Before) == imports(When::After)
}

fn keeps_its_support(change: &FileChange) -> bool {
    let support = |when| {
        change
            .outline(when)
            .map(|outline| &outline.support_fingerprint)
    };
    change.is_parsed() && support(When::Before) == support(When::After)
}

fn keeps_every_body(diff: &TestDiff) -> bool {
    diff.matches.followed.iter().all(ItemMatch::keeps_its_body)
}

/// Whether the test side only gained whole tests.
pub fn only_gained_tests(diff: &TestDiff) -> bool {
    keeps_every_body(diff) && diff.comparison.test_changes().all(keeps_its_support)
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
