//! How far an open cycle has come, from its runs so far. Nothing is run here.
//!
//! The runs are read from the newest back to the last full one, and each case takes its newest
//! result. The phase follows from the red cases among those, and from whether the files have changed
//! since.

use std::collections::{BTreeMap, BTreeSet};

use super::files::{Files, store_current_tree};
use super::observe::LoadedRun;
use super::state::{Baseline, Cycle, Decision, Judgement, Kind};
use super::static_checks;
use super::view::{CycleView, Phase, Waiting};
use crate::analysis::guard::{Cases, ids};
use crate::analysis::triage::Class;
use crate::base::store::Store;
use crate::base::types::{CaseId, Outcome, ProblemCode, ProjectPath, Result};
use crate::base::workspace::{StoredTree, Workspace};
use crate::engine::testing::{RunSummary, classify};

const MAX_RUNS_READ: usize = 20;

#[derive(Default)]
struct RecentRuns {
    /// The newest result of each case.
    cases: Cases,
    /// What each red case waits for, and the phase in which that is done.
    waiting: BTreeMap<CaseId, (Waiting, Phase)>,
    outputs: BTreeSet<ProjectPath>,
    newest: Option<RunSummary>,
    /// The files that the newest run saw.
    tested: Option<StoredTree>,
}

pub fn view(workspace: &Workspace, store: &Store, cycle: &Cycle) -> Result<CycleView> {
    let baseline = cycle.baseline(store)?;
    let tree = store_current_tree(workspace, store, &workspace.snapshot(), &baseline.tree)?;
    let mut runs = RecentRuns::read(workspace, store, cycle, &baseline)?;
    runs.add_required_cases_that_did_not_run(cycle, &baseline);
    let mut files = Files::new(store, &baseline)?;
    files.written_by_tests = runs.outputs;

    let newest = runs.newest.as_ref();
    let mut problems = newest.map_or(Vec::new(), |run| run.problems.clone());
    problems.retain(|problem| problem.code != ProblemCode::NothingRan);
    let is_broken = !problems.is_empty();
    let tested = runs.tested.as_ref().unwrap_or(&baseline.tree);
    let phase = match runs.waiting.values().map(|(_, phase)| *phase).min() {
        _ if has_changed(&files, tested, &tree)? => Phase::Execute,
        Some(phase @ (Phase::Analyse | Phase::Adapt)) => phase,
        _ if is_broken => Phase::Adapt,
        _ if has_changed(&files, &baseline.tree, &tree)? => Phase::Finish,
        _ if cycle.kind == Kind::Refactor => Phase::Adapt,
        _ => Phase::Determine,
    };

    let mut own_findings = static_checks::check_files_alone(&files, &baseline, &tree)?;
    own_findings.retain(|finding| !cycle.has_undone(finding, &[]));
    let mut findings = [cycle.open_findings.clone(), own_findings].concat();
    cycle.apply_decisions(&mut findings);
    Ok(CycleView {
        phase: Some(phase),
        problems,
        judgement: Judgement {
            findings,
            counts: newest.map(|run| run.counts),
            tests_run_id: newest.map(|run| run.run_id.clone()),
            ..Judgement::default()
        },
        red: runs
            .waiting
            .into_values()
            .map(|(waiting, _)| waiting)
            .collect(),
        next_step: next_step(cycle, phase, is_broken).to_owned(),
        ..CycleView::bare(cycle)
    })
}

impl RecentRuns {
    fn read(
        workspace: &Workspace,
        store: &Store,
        cycle: &Cycle,
        baseline: &Baseline,
    ) -> Result<Self> {
        let mut recent = Self::default();
        for snapshot in cycle
            .run_snapshots(store)?
            .0
            .iter()
            .rev()
            .take(MAX_RUNS_READ)
        {
            let run = store.run(&snapshot.run_id)?;
            if run.refusal.is_some() {
                continue;
            }
            let mut run = LoadedRun::whole(store, run)?;
            run.red.retain(|case| {
                !recent.has_result_for(case.id()) && !cycle.preexisting.contains(case.id())
            });
            for case in classify(workspace, store, &run.run, &run.red)? {
                let is_quarantined = run.record.quarantined.contains(&case.id);
                let (phase, what) = waiting_for(cycle, &case.id, case.class, is_quarantined);
                let failure = run
                    .cases
                    .get(&case.id)
                    .map_or("", |result| result.message());
                recent.add_waiting(&case.id, failure, what, phase);
            }
            let suites = &run.record.suites;
            let is_full = suites.len() >= baseline.suites.len()
                && suites
                    .iter()
                    .all(|suite| suite.complete && suite.selection.is_everything());
            recent.outputs.extend(run.record.watch.outputs);
            for (id, result) in run.cases {
                recent.cases.entry(id).or_insert(result);
            }
            if recent.newest.is_none() {
                recent.newest = Some(run.summary);
                recent.tested = Some(snapshot.tree(&baseline.tree));
            }
            if is_full {
                break;
            }
        }
        Ok(recent)
    }

    fn has_result_for(&self, id: &CaseId) -> bool {
        !ids::itself_or_members(id, &self.cases).is_empty()
    }

    fn add_waiting(&mut self, id: &CaseId, failure: &str, what: &str, phase: Phase) {
        let waiting = Waiting {
            id: id.clone(),
            failure: failure.to_owned(),
            waiting_for: what.to_owned(),
        };
        self.waiting.insert(id.clone(), (waiting, phase));
    }

    fn add_required_cases_that_did_not_run(&mut self, cycle: &Cycle, baseline: &Baseline) {
        for id in &cycle.required {
            let now = match baseline.cases.get(id) {
                Some(earlier) => ids::counterparts(id, earlier, &self.cases),
                None => ids::itself_or_members(id, &self.cases),
            };
            let has_run = now
                .iter()
                .any(|id| self.cases[*id].outcome != Outcome::Skip);
            let is_in_a_red_file = self.waiting.keys().any(|file| id.is_within(file));
            if !has_run && !is_in_a_red_file {
                let failure = if now.is_empty() {
                    "it did not run"
                } else {
                    "it is skipped"
                };
                self.add_waiting(id, failure, "a run in which it passes", Phase::Adapt);
            }
        }
    }
}

fn has_changed(files: &Files, before: &StoredTree, after: &StoredTree) -> Result<bool> {
    let changes = files.changes(before, after)?;
    Ok(changes
        .iter()
        .any(|change| change.touches_tests() || change.touches_product()))
}

fn next_step(cycle: &Cycle, phase: Phase, is_broken: bool) -> &'static str {
    match phase {
        _ if !cycle.open_findings.is_empty() && phase != Phase::Execute => {
            "undo the findings above along with your work, or have a person approve them. Then test_cycle with `finish`."
        }
        Phase::Determine => {
            "write a test that fails for the missing behaviour, and see it red with run_tests."
        }
        Phase::Execute => "run_tests, since files have changed; or `finish`, which runs them too.",
        Phase::Analyse => "classify_result, and diagnose_failure where the cause is unclear.",
        Phase::Adapt if is_broken => {
            "mend what keeps the tests from running, and check with run_tests. Mending the environment counts as no fix."
        }
        Phase::Adapt => {
            "change the code, not the tests, and check with run_tests. Then test_cycle with `finish`."
        }
        _ => "test_cycle with `finish`.",
    }
}

fn waiting_for(
    cycle: &Cycle,
    id: &CaseId,
    class: Class,
    is_quarantined: bool,
) -> (Phase, &'static str) {
    let last = cycle
        .routes
        .iter()
        .rfind(|route| route.case == *id)
        .map(|route| route.decision);
    match (last, class) {
        _ if is_quarantined => (Phase::Finish, "nothing: it is quarantined"),
        (Some(Decision::Refute), _) => (Phase::Analyse, "a new diagnosis"),
        (Some(Decision::CaseChange), _) => (Phase::Adapt, "the declared change to the test"),
        (Some(Decision::Regression), _) | (_, Class::RealDefect) => {
            (Phase::Adapt, "a fix in the code")
        }
        (_, Class::Flake) => (
            Phase::Analyse,
            "a fix of the flake, or route_case with quarantine",
        ),
        (_, Class::TestBug) => (
            Phase::Analyse,
            "route_case with case_change, then a fix in the test",
        ),
        (_, Class::Infra | Class::StaleDep | Class::ConfigDrift) => {
            (Phase::Analyse, "a fix in the environment")
        }
    }
}
