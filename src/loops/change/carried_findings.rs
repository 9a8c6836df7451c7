//! Findings that outlive their cycle.
//!
//! Discarding a cycle and starting another must not make a weakened test the new baseline. So a cycle
//! that did not end green keeps its baseline, and later cycles judge the project from there again.
//! A finding goes when its change is undone, or when a person approves it.

use super::judge::{Depth, Judge};
use super::observe::CurrentState;
use super::state::{Baseline, Cycle, RunSnapshots, Standing, document_name};
use crate::analysis::file_roles::Role;
use crate::analysis::guard::{CycleVerdict, Finding, Rule, ids};
use crate::base::store::Store;
use crate::base::types::Result;
use crate::base::workspace::{StoredTree, Workspace};
use crate::engine::jobs::Job;

/// What is left of some ended cycles.
#[derive(Default)]
pub struct Carried {
    /// Those that still have findings, or may have.
    pub cycle_numbers: Vec<u32>,
    pub findings: Vec<Finding>,
}

impl Cycle {
    /// The numbers of the cycles that the next one must look at.
    pub fn cycles_to_recheck(&self) -> Vec<u32> {
        if self.is_settled {
            return Vec::new();
        }
        let verdict = self
            .judgement
            .as_ref()
            .and_then(|judgement| judgement.verdict);
        let mut numbers = self.open_cycle_numbers.clone();
        if self.standing == Standing::Discarded || verdict != Some(CycleVerdict::Green) {
            numbers.push(self.number);
        }
        numbers
    }

    /// These have no baseline to be judged from again, so they are passed on as they are.
    pub fn findings_of_lost_cycles(&self) -> impl Iterator<Item = Finding> {
        self.open_findings
            .iter()
            .filter(|finding| finding.rule == Rule::CycleLost)
            .cloned()
    }

    /// Whether a finding is this cycle's doing, and not that of later work.
    fn caused(&self, finding: &Finding) -> bool {
        if self.standing == Standing::Closed {
            return self
                .judgement
                .iter()
                .flat_map(|judgement| &judgement.findings)
                .any(|own| {
                    own.subject() == finding.subject() || own.is_about_the_case_of(finding)
                });
        }
        // A discarded cycle may never have been judged, so the files that it touched decide.
        let is_required = finding.case.as_ref().is_some_and(|case| {
            self.required
                .iter()
                .any(|id| ids::stem(id) == ids::stem(case))
        });
        let any_file_can_cause_it = matches!(
            finding.rule,
            Rule::CaseBroken
                | Rule::PreexistingChanged
                | Rule::ReplayFailed
                | Rule::ReplayUnprovable
        );
        let touched_a_cause = match &finding.path {
            Some(path) if !any_file_can_cause_it => self.touched.contains(path),
            _ => !self.touched.is_empty(),
        };
        let touched_settings = self
            .touched
            .iter()
            .any(|path| matches!(Role::by_name(path), Role::Harness | Role::Manifest));
        is_required || finding.rule == Rule::RedOnThisCode || touched_a_cause || touched_settings
    }

    /// Whether a finding of this cycle is merely the undoing of one that it started with.
    pub fn has_undone(&self, finding: &Finding, still_open: &[Finding]) -> bool {
        let is_alike = |other: &Finding| {
            other.is_about_the_case_of(finding)
                || other.case.is_none() && other.path == finding.path
        };
        let is_a_change = matches!(
            finding.rule,
            Rule::TestWeakened
                | Rule::ExpectationChanged
                | Rule::TestFileChanged
                | Rule::ReplayFailed
                | Rule::CommandChanged
        );
        is_a_change
            && self.findings_at_start.iter().any(is_alike)
            && !still_open.iter().any(is_alike)
    }
}

/// Judges the project again from the baseline of each of some ended cycles.
pub fn recheck(
    workspace: &Workspace,
    job: &Job,
    numbers: &[u32],
    current: &CurrentState,
) -> Result<Carried> {
    let mut carried = Carried::default();
    for &number in numbers {
        let cycle = Cycle::numbered(&job.store, number)?;
        let mut findings = judge_again(workspace, job, &cycle, current)?;
        // What does not run to its end cannot show that nothing is missing.
        let is_unknown = findings
            .iter()
            .any(|finding| finding.rule == Rule::RunUntrusted);
        findings.retain(|finding| finding.rule.outlives_a_cycle() && cycle.caused(finding));
        if is_unknown || !findings.is_empty() {
            carried.cycle_numbers.push(number);
        }
        for finding in &mut findings {
            finding.carried_from = Some(cycle.id.clone());
        }
        add_new_subjects(&mut carried.findings, &findings);
    }
    Ok(carried)
}

fn judge_again(
    workspace: &Workspace,
    job: &Job,
    cycle: &Cycle,
    current: &CurrentState,
) -> Result<Vec<Finding>> {
    let baseline = cycle.baseline(&job.store)?;
    let all_have_run = baseline
        .suites
        .iter()
        .all(|own| current.suites.iter().any(|suite| suite.name == own.name));
    let state = if all_have_run {
        current
    } else {
        &CurrentState::observe(workspace, job, &baseline.chosen, &baseline.tree, None)?
    };
    let judge = Judge::new(workspace, job, Some(cycle), &baseline, state)?;
    Ok(judge.judge(Depth::Leftovers, Vec::new())?.findings)
}

/// Adds those of `more` that are about something other than the `known` findings.
pub fn add_new_subjects(known: &mut Vec<Finding>, more: &[Finding]) {
    let new: Vec<_> = more
        .iter()
        .filter(|finding| known.iter().all(|old| old.subject() != finding.subject()))
        .cloned()
        .collect();
    known.extend(new);
}

/// Stores a new cycle's baseline, and removes those that no cycle needs any more.
pub fn replace_baselines(
    store: &Store,
    cycle: &Cycle,
    baseline: Baseline,
    snapshots: RunSnapshots,
) -> Result<()> {
    let mut kept = Vec::new();
    for &number in &cycle.open_cycle_numbers {
        let earlier = Cycle::numbered(store, number)?;
        kept.push((
            number,
            earlier.baseline(store)?,
            earlier.run_snapshots(store)?,
        ));
    }
    kept.push((cycle.number, baseline, snapshots));
    store.delete_documents::<Baseline>()?;
    store.delete_documents::<RunSnapshots>()?;
    let mut trees = Vec::new();
    for (number, baseline, snapshots) in kept {
        store.save_document(&document_name(number), &baseline)?;
        store.save_document(&document_name(number), &snapshots)?;
        trees.push(baseline.tree);
        trees.extend(
            snapshots
                .0
                .iter()
                .map(|snapshot| snapshot.tree(&StoredTree::default())),
        );
    }
    StoredTree::prune(store, &trees)
}
