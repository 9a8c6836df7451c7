//! Whether a changed test fails on the base's code because of what it expects.
//!
//! A file that does not load there shows nothing: any new import would do that. So where the present
//! tests give no answer, only the changed test's body is put into the base's own file.

use std::collections::{BTreeMap, BTreeSet};

use super::judge::Judge;
use super::replay::{MixedTree, Replayer};
use super::replay_checks::is_a_slip;
use crate::analysis::guard::behaviour::TestChange;
use crate::analysis::guard::{FileChange, When};
use crate::base::types::{CaseId, FailureKind, Result, Trial};
use crate::engine::versions::{FileBlob, Tree};

/// How languages say at run time that the code has no such name.
const MISSING_NAME: &[&str] = &[
    "AttributeError",
    "ImportError",
    "ModuleNotFoundError",
    "NoMethodError",
    "is not a function",
    "is not a constructor",
];

/// Each test comes with its present cases. Returns those of them that fail there.
pub fn failing_on_the_base(
    judge: &Judge,
    replayer: &mut Replayer,
    changes: &[FileChange],
    tests: &[(&TestChange, Vec<&CaseId>)],
) -> Result<BTreeSet<CaseId>> {
    let base = &judge.baseline.tree;
    let mut failing = BTreeSet::new();
    // Renamed code is missing there under any test.
    if changes.iter().all(|change| change.renames.is_none()) {
        let mixed = MixedTree {
            code: base,
            tests: &judge.current.tree,
            changes,
            tests_from: When::After,
            unspliced: BTreeSet::new(),
        };
        let cases: Vec<_> = tests.iter().flat_map(|(_, cases)| cases).copied().collect();
        failing = own_failures(replayer, &mixed.build(), &cases)?;
    }
    let unanswered: Vec<_> = tests
        .iter()
        .filter(|(_, cases)| cases.iter().all(|id| !failing.contains(*id)))
        .collect();
    let cases: Vec<_> = unanswered
        .iter()
        .flat_map(|(_, cases)| cases)
        .copied()
        .collect();
    let spliced = with_new_bodies(judge, unanswered.iter().map(|(test, _)| *test));
    failing.extend(own_failures(replayer, &spliced, &cases)?);
    let broken_by_copying = replayer.fails_in_plain_copy(&Vec::from_iter(&failing))?;
    Ok(&failing - &broken_by_copying)
}

/// The base, with the present bodies, snapshots and data of some tests.
fn with_new_bodies<'t, 'd: 't, 'a: 'd>(
    judge: &Judge,
    tests: impl Iterator<Item = &'t TestChange<'d, 'a>>,
) -> Tree {
    let mut tree = judge.baseline.tree.clone();
    let mut edits_by_file: BTreeMap<_, (_, Vec<_>)> = BTreeMap::new();
    for test in tests {
        for data in test.data_files() {
            tree.take_file(data, &judge.current.tree);
        }
        if let Some((file, bytes, body)) = test.new_body_in_old_words() {
            edits_by_file
                .entry(&file.path)
                .or_insert((file, Vec::new()))
                .1
                .push((bytes, body));
        }
    }
    for (path, (file, mut edits)) in edits_by_file {
        let mut text = file.text_as_written().to_owned();
        // From the end, so that the ranges of the remaining edits stay true.
        edits.sort_by_key(|(bytes, _)| std::cmp::Reverse(bytes.start));
        edits.dedup();
        for (bytes, body) in edits {
            text.replace_range(bytes, &body);
        }
        tree.set_content(path, FileBlob::plain(&text));
    }
    tree
}

fn own_failures(
    replayer: &mut Replayer,
    tree: &Tree,
    cases: &[&CaseId],
) -> Result<BTreeSet<CaseId>> {
    if cases.is_empty() {
        return Ok(BTreeSet::new());
    }
    let suites = &replayer.current.suites;
    let replayed = replayer.run(
        tree,
        suites,
        Some(cases),
        "trying changed tests on the base",
    )?;
    let shows_behaviour = |trial: &Trial| {
        replayed.isolation_warnings.is_empty()
            && cases.contains(&&trial.case)
            && !is_a_slip(trial)
            && !lacks_a_name(trial)
    };
    let red = replayed
        .red_trials
        .iter()
        .filter(|trial| shows_behaviour(trial));
    Ok(red.map(|trial| trial.case.clone()).collect())
}

fn lacks_a_name(trial: &Trial) -> bool {
    trial
        .failure
        .as_ref()
        .is_some_and(|failure| match failure.kind {
            FailureKind::Load => true,
            FailureKind::Assertion => false,
            _ => MISSING_NAME
                .iter()
                .any(|sign| failure.headline().contains(sign)),
        })
}
