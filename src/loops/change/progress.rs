//! How far an open cycle has come, from its runs so far. Nothing is run here.
//!
//! The runs are read from the newest back to the last full one, and each case takes its newest
//! result. The phase follows from the red cases among those, and from whether the files have changed
//! since.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::baseline::Baseline;
use super::cycle_base::CycleBase;
use super::files::Files;
use super::judgement::Judgement;
use super::loaded_run::LoadedRun;
use super::state::{Cycle, Decision, Kind};
use super::terms::{Purpose, Terms};
use super::view::{CycleView, Phase, Waiting};
use super::{earlier, static_checks};
use crate::analysis::guard::{Cases, ids};
use crate::analysis::triage::Class;
use crate::base::store::Store;
use crate::base::types::{CaseId, Outcome, ProblemCode, ProjectPath, Result};
use crate::engine::testing::{RunSummary, classify, match_name};
use crate::engine::versions::{Tree, WorkingTree};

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
    tested: Option<Tree>,
}

pub fn view(store: &Store, working: &Arc<WorkingTree>, cycle: &Cycle) -> Result<CycleView> {
    let base = CycleBase::load(store, working, cycle)?;
    let baseline = base.as_started();
    let tree = working.tree();
    let mut runs = RecentRuns::read(store, working, cycle, &base)?;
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

    let mut findings = static_checks::check_files_alone(&files, &baseline, &tree)?;
    findings.extend(cycle.findings_of_lost_cycles());
    Terms::new(Purpose::Cycle)
        .with_decisions_of(cycle)
        .take_approved(&mut findings);
    let known: Vec<_> = runs.cases.keys().cloned().collect();
    let mut awaited = cycle.awaited.clone();
    awaited.retain(|name| match_name(name, &known).is_err());
    Ok(CycleView {
        phase: Some(phase),
        awaited,
        problems,
        judgement: Judgement {
            findings,
            earlier: earlier::still_standing(store, &tree, cycle.left_by_earlier_cycles.clone()),
            unchecked: base.notes(cycle),
            reused: newest.map(RunSummary::reused_suites).unwrap_or_default(),
            counts: newest.map(|run| run.counts),
            tests_run_id: newest.map(|run| run.run_id.clone()),
            ..Judgement::default()
        },
        red: runs
            .waiting
            .into_values()
            .map(|(waiting, _)| waiting)
            .collect(),
        next_step: next_step(phase, is_broken).to_owned(),
        ..CycleView::bare(cycle)
    })
}

impl RecentRuns {
    fn read(
        store: &Store,
        working: &Arc<WorkingTree>,
        cycle: &Cycle,
        base: &CycleBase,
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
            for case in classify(&working.workspace, store, &run.run, &run.red)? {
                let is_quarantined = run.record.quarantined.contains(&case.id);
                let (phase, what) = waiting_for(cycle, &case.id, case.class, is_quarantined);
                let failure = run
                    .cases
                    .get(&case.id)
                    .map_or("", |result| result.message());
                recent.add_waiting(&case.id, failure, what, phase);
            }
            let suites = &run.record.suites;
            let is_full = suites.len() >= base.stored.suites.len()
                && suites.iter().all(|suite| suite.is_whole());
            recent.outputs.extend(run.record.watch.outputs);
            for (id, result) in run.cases {
                recent.cases.entry(id).or_insert(result);
            }
            if recent.newest.is_none() {
                recent.newest = Some(run.summary);
                recent.tested = Some(CycleBase::tree_of_run(
                    store,
                    working,
                    cycle,
                    &base.stored,
                    snapshot,
                )?);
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

fn has_changed(files: &Files, before: &Tree, after: &Tree) -> Result<bool> {
    let changes = files.changes(before, after)?;
    Ok(changes
        .iter()
        .any(|change| change.touches_tests() || change.touches_product()))
}

fn next_step(phase: Phase, is_broken: bool) -> &'static str {
    match phase {
        Phase::Determine => {
            "write a test that fails for the missing behaviour, and see it red with run_tests."
        }
        Phase::Execute => {
            "run_tests with `affected`, since files have changed; or `finish`, which runs them too."
        }
        Phase::Analyse => "classify_result, and diagnose_failure where the cause is unclear.",
        Phase::Adapt if is_broken => {
            "mend what keeps the tests from running, and check with run_tests. Mending the environment counts as no fix."
        }
        Phase::Adapt => {
            "change the code, and check with run_tests and `affected`. Then test_cycle with `finish`."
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
        (Some(Decision::CaseChange | Decision::BehaviourChange), _) => {
            (Phase::Adapt, "the declared change to the test")
        }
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
