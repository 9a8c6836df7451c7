//! The guard, for the gates.
//!
//! The suites that the gates have run get the whole judgement, as from `testloop guard`. The gates
//! chose not to run any other, so the remaining tests are compared by their text alone.

use super::baseline::{Baseline, reviews_behaviour_changes};
use super::check::start_branch;
use super::declarations::Declarations;
use super::files::{Files, layouts_of};
use super::observe::{CurrentState, Project};
use super::static_checks::check_gates;
use super::view::CycleView;
use crate::analysis::guard::behaviour::TestChange;
use crate::analysis::guard::{
    BranchReview, Comparison, FileChange, Finding, ItemMatch, ItemMatches, Rule, SuiteLayout,
    config_changes, suspicions, weakening,
};
use crate::base::types::{ProjectPath, Result};
use crate::base::workspace::Workspace;
use crate::engine::jobs::Job;

/// `suites` are the names of those that were green just now.
pub fn review_branch(
    job: &Job,
    workspace: &Workspace,
    commit: &str,
    suites: &[String],
) -> Result<BranchReview> {
    let project = Project::read(workspace)?;
    let base = project.working.at(commit)?;
    if !project.differs_from(&base)? {
        return Ok(BranchReview::default());
    }
    let current = CurrentState::of(project, &[]);
    let baseline = Baseline::as_started(base, current.as_baseline());
    let changes = Files::new(&job.store, &baseline)?.changes(&baseline.tree, &current.tree)?;
    let mut judged = layouts_of(&current.suites)?;
    judged.retain(|suite| suites.contains(&suite.name));

    let mut review = BranchReview::default();
    if judged.is_empty() {
        review.findings = findings_beside_tests(&changes);
        review
            .findings
            .extend(check_gates(&job.store, &current.tree, &changes));
    } else {
        let names = judged.iter().map(|suite| suite.name.clone()).collect();
        let started = start_branch(workspace, commit, names)?;
        let view: CycleView = job.wait_for(&started.ticket)?.record()?;
        review.findings = view.judgement.findings;
        review.behaviour_changes = view.judgement.behaviour_changes;
    }
    add_other_tests(&current, &changes, &judged, &mut review)?;
    Ok(review)
}

fn findings_beside_tests(changes: &[FileChange]) -> Vec<Finding> {
    let mut findings = config_changes::loosened(changes);
    for change in changes {
        let is_known = findings
            .iter()
            .any(|known| known.path.as_ref() == Some(&change.path));
        if !is_known && config_changes::deselects_more(change) {
            let message = "it may leave out more tests than it did";
            findings.push(Finding::new(Rule::GateLoosened, message).in_change(change));
        }
    }
    findings.extend(weakening::unparsed_losses(changes));
    findings.extend(suspicions::findings(changes, Vec::new));
    findings
}

/// Adds what became of the tests that none of the `judged` suites has.
fn add_other_tests(
    current: &CurrentState,
    changes: &[FileChange],
    judged: &[SuiteLayout],
    review: &mut BranchReview,
) -> Result<()> {
    let comparison = Comparison::of_files(changes);
    let matches = ItemMatches::of(&comparison);
    let mut losses = weakening::losses_by_text(&comparison, &matches);
    let known: Vec<_> = review.paths().cloned().collect();
    let is_judged = |path: &ProjectPath| {
        known.contains(path) || judged.iter().any(|suite| suite.collects(path))
    };
    losses.retain(|(_, pair)| {
        let is_a_judged_helper = pair.old.is_helper() && !judged.is_empty();
        !is_a_judged_helper && !is_judged(&pair.old.change.path)
    });
    if losses.is_empty() {
        return Ok(());
    }
    let declarations = Declarations::load(current.workspace())?;
    for (finding, pair) in losses {
        let name = pair.old.full_name();
        let change = TestChange::of_pair(changes, pair);
        let reason = declarations
            .reason_for(&name, &change.fingerprints())
            .filter(|_| may_be_declared(&change, pair));
        let declared = reason.map(|reason| change.as_declared(name.as_str().into(), reason));
        if declared.is_none() || reviews_behaviour_changes(&current.config) {
            review.findings.push(finding);
        }
        review.behaviour_changes.extend(declared);
    }
    Ok(())
}

fn may_be_declared(change: &TestChange, pair: &ItemMatch) -> bool {
    match pair.new {
        Some(_) => change.keeps_its_checks() && change.keeps_its_rows(),
        None => change.went_with_its_code(),
    }
}
