//! Which cases went from red to green because of the change.
//!
//! A red that was already seen on the baseline's code is evidence at no cost. A cycle that has none,
//! and any check, runs the new and changed tests against that code, in a checkout.

use std::collections::BTreeSet;

use super::baseline::Baseline;
use super::judge::Judge;
use super::judgement::{Evidence, Judgement};
use super::loaded_run::LoadedRun;
use super::replay::{MixedTree, Replayed, Replayer};
use super::state::{Decision, Kind};
use super::static_checks::is_environmental;
use super::terms::Purpose;
use crate::analysis::file_roles::Role;
use crate::analysis::guard::{CycleVerdict, FileChange, Finding, Rule, TestDiff, When, ids};
use crate::analysis::languages;
use crate::base::types::{CaseId, Outcome, ProblemCode, Result, RunKind, text};
use crate::engine::testing::classify;

/// `diff` is from the baseline.
pub fn find(
    judge: &Judge,
    replayer: &mut Replayer,
    diff: &TestDiff,
    judgement: &mut Judgement,
) -> Result<()> {
    let terms = judge.terms;
    let changes = diff.comparison.changes;
    let is_wanted = terms.purpose != Purpose::Branch && terms.kind != Some(Kind::Refactor);
    let mut evidence = Vec::new();
    let mut doubted = Vec::new();
    if is_wanted {
        evidence = already_seen(judge, diff)?;
    }
    // A red that the environment caused counts only if the baseline's code still shows it, or if a
    // manifest changed, which may be the fix.
    if changes.iter().all(|change| change.role != Role::Manifest) {
        doubted = caused_by_the_environment(judge, &evidence)?;
        evidence.retain(|red| !doubted.contains(&red.case));
    }
    let changes_the_product = changes.iter().any(FileChange::touches_product);
    let tries_new_tests = match terms.purpose {
        Purpose::Check => changes_the_product || terms.needs_red_to_green(),
        _ => evidence.is_empty(),
    };
    let candidates = if is_wanted && tries_new_tests {
        candidates(diff, &doubted)
    } else {
        Vec::new()
    };
    let untried: BTreeSet<_> = candidates
        .iter()
        .copied()
        .filter(|id| evidence.iter().all(|red| red.case != **id))
        .collect();
    if !untried.is_empty() {
        evidence.extend(try_on_baseline_code(
            replayer,
            judge.baseline,
            changes,
            &Vec::from_iter(untried),
        )?);
    }
    if terms.needs_red_to_green() {
        judgement.findings.extend(objection(
            judge,
            diff,
            &evidence,
            &candidates,
            &judgement.findings,
        ));
    } else if evidence.is_empty() && !candidates.is_empty() {
        let note = "that the tests hold the change: the new ones pass on the base's code too";
        judgement.unchecked.push(note.to_owned());
    }
    judgement.evidence = evidence;
    Ok(())
}

/// For a feature or a defect whose evidence does not show it.
fn objection(
    judge: &Judge,
    diff: &TestDiff,
    evidence: &[Evidence],
    candidates: &[&CaseId],
    findings: &[Finding],
) -> Option<Finding> {
    if let Some(first) = evidence.first() {
        let message = "it also passed without the change, so one pass does not show a fix";
        let all_are_flaky = evidence.iter().all(|red| is_flaky(judge, &red.case));
        return all_are_flaky
            .then(|| Finding::new(Rule::FlakyEvidence, message).about(&first.case));
    }
    if findings
        .iter()
        .any(|finding| finding.rule.is_an_absence() || finding.rule == Rule::Quarantined)
    {
        return None;
    }
    let mut finding = Finding::new(Rule::NoRedToGreen, "no case went from red to green");
    if !diff.cases_for_other_platforms().is_empty() {
        finding.verdict = CycleVerdict::NeedsReview;
        finding.remedy =
            "Its new test runs only on another platform. Have it run there.".to_owned();
    } else if !candidates.is_empty() {
        finding.message += &format!(
            ": the baseline's code passes {} too",
            text::some_of(candidates, 2)
        );
    }
    Some(finding)
}

/// The reds on the baseline's code that are on record, of cases that pass now.
fn already_seen(judge: &Judge, diff: &TestDiff) -> Result<Vec<Evidence>> {
    let baseline = judge.baseline;
    let suites = diff.comparison.suites;
    let counts = |id| {
        let left_alone = judge
            .cycle
            .filter(|_| judge.terms.purpose == Purpose::Cycle);
        left_alone.is_none_or(|cycle| !cycle.preexisting.contains(id))
    };
    let after = diff.comparison.after;
    let mut evidence: Vec<_> = baseline
        .red_cases()
        .filter(|(id, _)| counts(*id) && diff.passes_now(id))
        .map(|(id, was)| Evidence::new(id, &baseline.run_id, &baseline.suites, was.message()))
        .collect();
    let routed = judge
        .terms
        .routed(Decision::Regression)
        .filter_map(|route| route.evidence.clone());
    let from_runs =
        judge
            .history
            .reds_on_baseline_code(&judge.files, baseline, suites, &judge.current.tree)?;
    for red in routed.chain(from_runs) {
        let now = ids::likely_counterparts(&red.case, after);
        let passes = !now.is_empty() && now.iter().all(|id| after[*id].outcome == Outcome::Pass);
        if passes && evidence.iter().all(|known| known.case != red.case) {
            evidence.push(red);
        }
    }
    Ok(evidence)
}

/// The cases whose red came from a runner that did not start, a missing package or the like.
fn caused_by_the_environment(judge: &Judge, evidence: &[Evidence]) -> Result<Vec<CaseId>> {
    let store = &judge.job.store;
    let run_ids: BTreeSet<_> = evidence.iter().map(|red| &red.run_id).collect();
    let mut cases = Vec::new();
    for run_id in run_ids {
        let run = store.run(run_id)?;
        if run.kind != RunKind::Tests {
            continue;
        }
        let run = LoadedRun::reds_only(store, run)?;
        let mut faults = classify(judge.workspace, store, &run.run, &run.red)?;
        faults.retain(|classified| is_environmental(classified.class));
        for red in evidence.iter().filter(|red| red.run_id == *run_id) {
            if run.has_problem(ProblemCode::RunnerFailed)
                || faults
                    .iter()
                    .any(|fault| ids::is_or_is_within(&red.case, &fault.id))
            {
                cases.push(red.case.clone());
            }
        }
    }
    Ok(cases)
}

/// The passing cases that may fail on the baseline's code: the new, the changed and the doubted.
fn candidates<'a>(diff: &TestDiff<'a>, doubted: &[CaseId]) -> Vec<&'a CaseId> {
    let after = diff.comparison.after;
    let mut candidates: BTreeSet<_> = diff.mapping.added.iter().copied().collect();
    for pair in &diff.matches.followed {
        if let Some(new) = pair
            .new
            .filter(|_| !pair.keeps_its_body() && !pair.is_folded)
        {
            candidates.extend(new.cases(&diff.comparison));
        }
    }
    for id in doubted {
        candidates.extend(ids::likely_counterparts(id, after));
    }
    // What any test expects may be in a data file. After a rename, any would fail there.
    let follows_a_rename = diff
        .comparison
        .changes
        .iter()
        .any(|change| change.renames.is_some());
    if !follows_a_rename
        && diff
            .comparison
            .test_changes()
            .any(|change| !change.is_parsed())
    {
        candidates.extend(after.keys());
    }
    candidates
        .into_iter()
        .filter(|id| after[*id].outcome == Outcome::Pass)
        .collect()
}

/// Whether a case both failed and passed on one tree, in one order.
fn is_flaky(judge: &Judge, id: &CaseId) -> bool {
    judge
        .history
        .red_cases()
        .any(|case| case.id() == id && case.flipped() && case.original_order == Some(Outcome::Pass))
}

/// Runs some of the present tests against the baseline's code, and returns those that are red there.
pub fn try_on_baseline_code(
    replayer: &mut Replayer,
    baseline: &Baseline,
    changes: &[FileChange],
    cases: &[&CaseId],
) -> Result<Vec<Evidence>> {
    let current = replayer.current;
    let tree = MixedTree {
        code: &baseline.tree,
        tests: &current.tree,
        changes,
        tests_from: When::After,
        unspliced: BTreeSet::new(),
    };
    let replayed = replayer.run(
        &tree.build(),
        &current.suites,
        Some(cases),
        "trying new tests on the baseline",
    )?;
    if !replayed.isolation_warnings.is_empty() {
        return Ok(Vec::new());
    }
    let mut evidence = Vec::new();
    for id in cases {
        if let Some(failure) = failure_of(id, &replayed, changes) {
            evidence.push(Evidence::new(
                id,
                &replayer.job.run.id,
                &current.suites,
                failure,
            ));
        }
    }
    let red: Vec<_> = evidence.iter().map(|red| &red.case).collect();
    let broken_by_copying = replayer.fails_in_plain_copy(&red)?;
    evidence.retain(|red| !broken_by_copying.contains(&red.case));
    Ok(evidence)
}

/// How a case failed on the baseline's code. Having no result there may count as failing too.
fn failure_of<'a>(id: &CaseId, replayed: &'a Replayed, changes: &[FileChange]) -> Option<&'a str> {
    if let Some(result) = replayed.cases.get(id) {
        return result.outcome.is_red().then(|| result.message());
    }
    let red_file = replayed
        .cases
        .iter()
        .find(|(file, result)| result.outcome.is_red() && id.is_within(file));
    if let Some((_, result)) = red_file {
        return Some(result.message());
    }
    if replayed.did_not_build() {
        return Some("it does not build");
    }
    let lives_in_new_code = languages::ALL
        .iter()
        .any(|language| language.is_item_doctest(id))
        || changes.iter().any(|change| {
            change.role == Role::Product && change.before.is_none() && change.touches_tests()
        });
    lives_in_new_code.then_some("the code that it tests did not exist")
}
