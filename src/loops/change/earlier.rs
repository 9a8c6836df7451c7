//! What the branch and the working tree held before the base.
//!
//! It is listed, so that starting a cycle or making a commit hides nothing, and it does not change the
//! verdict, since it is not this change's doing. Nothing is kept for it: it is read from git each time.

use std::collections::BTreeSet;

use super::approval::Review;
use super::declarations::Declarations;
use super::files::layouts_of;
use super::judge::Judge;
use super::judgement::Judgement;
use super::replay::Replayer;
use super::state::Cycle;
use crate::analysis::guard::behaviour::TestChange;
use crate::analysis::guard::{
    Comparison, FileChange, Finding, NO_CASES, Rule, TestDiff, config_changes, ids, suspicions,
};
use crate::base::store::Store;
use crate::base::types::{CaseId, Outcome, Result};
use crate::engine::versions::Tree;

const REMEDY: &str = "It predates this change. Tell the user, if they do not know of it.";

pub fn findings(
    judge: &Judge,
    replayer: &mut Replayer,
    judgement: &Judgement,
    preexisting: &[CaseId],
    review: &Review,
) -> Result<Vec<Finding>> {
    let store = &judge.job.store;
    let mut findings = match judge.cycle {
        Some(cycle) => cycle.left_by_earlier_cycles.clone(),
        None => store
            .last_document::<Cycle>()?
            .map_or(Vec::new(), |cycle| cycle.leftovers()),
    };
    if let Some(commit) = &judge.baseline.commit {
        let fork = judge.workspace.git().fork_point(commit);
        let tree = judge
            .current
            .working
            .at(fork.as_ref().map_or(commit, |(fork, _)| fork))?;
        let changes = judge.files.changes(&tree, &judge.baseline.tree)?;
        findings.extend(in_files(judge, &tree, &changes)?);
        if !preexisting.is_empty()
            && changes
                .iter()
                .any(|change| change.touches_tests() || change.touches_product())
        {
            findings.extend(broken_since(judge, replayer, &tree, preexisting)?);
        }
    }
    let mut seen: BTreeSet<_> = judgement.findings.iter().map(subject_of).collect();
    findings.retain(|finding| !review.has_approved(finding) && seen.insert(subject_of(finding)));
    Ok(still_standing(store, &judge.current.tree, findings))
}

/// Leaves out what has been undone since, and words the rest as not this change's to mend.
pub fn still_standing(store: &Store, tree: &Tree, mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.retain(|finding| finding.rule != Rule::CycleLost && !is_undone(store, tree, finding));
    for finding in &mut findings {
        REMEDY.clone_into(&mut finding.remedy);
    }
    findings
}

fn subject_of(finding: &Finding) -> String {
    match &finding.case {
        Some(case) => ids::stem(case).to_owned(),
        None => format!("{:?}", finding.subject()),
    }
}

/// Whether its file has every line that its diff took out, and none that it put in.
fn is_undone(store: &Store, tree: &Tree, finding: &Finding) -> bool {
    let (Some(diff), Some(path)) = (&finding.diff, &finding.path) else {
        return false;
    };
    let text = tree.text(store, path).ok().flatten().unwrap_or_default();
    let lines: BTreeSet<_> = text.lines().collect();
    let marked = |mark| {
        diff.lines()
            .filter_map(move |line| line.strip_prefix(mark))
            .filter(|line| !line.trim().is_empty())
    };
    marked('-').all(|line| lines.contains(line)) && !marked('+').any(|line| lines.contains(line))
}

/// What the files show. The earlier cases that the base lacks are predicted from their source.
fn in_files(judge: &Judge, tree: &Tree, changes: &[FileChange]) -> Result<Vec<Finding>> {
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let suites = layouts_of(&judge.suites)?;
    let before = judge
        .files
        .with_predicted_cases(tree, &suites, changes, &judge.baseline.cases)?;
    let diff = TestDiff::of(Comparison {
        changes,
        suites: &suites,
        before: &before,
        after: &NO_CASES,
    });
    let mut findings = diff.losses.clone();
    for pair in diff
        .matches
        .followed
        .iter()
        .filter(|pair| pair.new.is_none())
    {
        findings.extend(pair.cases.first().map(|case| {
            Finding::new(Rule::CaseGone, "it was removed")
                .about(ids::stem(case))
                .at(&pair.old.change.path, None)
                .with_diff(pair.diff())
        }));
    }
    if !findings.is_empty() {
        let declarations = Declarations::load(judge.workspace)?;
        let is_declared = |test: &str| {
            declarations
                .reason_for(test, &TestChange::of(&diff, test).fingerprints())
                .is_some()
        };
        findings.retain(|finding| !finding.case.as_deref().is_some_and(is_declared));
    }
    findings.extend(config_changes::loosened(changes));
    findings.extend(suspicions::findings(changes, Vec::new));
    Ok(findings)
}

/// The red cases that pass on `tree`.
fn broken_since(
    judge: &Judge,
    replayer: &mut Replayer,
    tree: &Tree,
    red: &[CaseId],
) -> Result<Vec<Finding>> {
    let cases: Vec<_> = red.iter().collect();
    let then = replayer.run(
        tree,
        &judge.suites,
        Some(&cases),
        "trying red tests on the merge base",
    )?;
    let now = judge.current.cases();
    let broken = red.iter().filter(|id| {
        then.cases
            .get(*id)
            .is_some_and(|was| was.outcome == Outcome::Pass)
    });
    let findings = broken.map(|id| {
        let mut finding = Finding::of_failure(Rule::CaseBroken, id, &now[id]);
        finding.message = format!("it passed at the merge base: {}", finding.message);
        finding
    });
    Ok(findings.collect())
}
