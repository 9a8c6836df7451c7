//! The runs of a cycle, and the tests that they pinned.
//!
//! A test that was written during the cycle has no version in the baseline to be compared with. So
//! when it is seen red, it is pinned: the files of that run become its reference, and it may not be
//! weakened from there to make it pass.

use std::collections::{BTreeMap, BTreeSet};

use super::baseline::Baseline;
use super::cycle_base::CycleBase;
use super::files::Files;
use super::judgement::Evidence;
use super::loaded_run::LoadedRun;
use super::observe::CurrentState;
use super::state::Cycle;
use crate::analysis::guard::{CaseResult, Cases, FileChange, SuiteLayout, ids};
use crate::analysis::triage::RedCase;
use crate::base::store::Store;
use crate::base::types::{CaseId, Outcome, ProblemCode, ProjectPath, Result, Run, RunKind};
use crate::engine::inputs::WatchRecord;
use crate::engine::versions::Tree;

/// How far back a check looks for a red on the same files.
pub const MAX_RUNS_SEARCHED: u32 = 20;

#[derive(Default)]
pub struct History {
    /// Oldest first. The baseline's run is among them, if it was red.
    pub red_runs: Vec<RedRun>,
    /// These are no news, even where the base has since moved from under them.
    red_at_start: BTreeSet<CaseId>,
}

/// A run that had a red case, or did not build.
pub struct RedRun {
    pub tree: Tree,
    /// With its red cases only.
    pub loaded: LoadedRun,
}

/// Cases that were seen red with tests other than the baseline's.
pub struct PinnedRed<'a> {
    pub run: &'a RedRun,
    pub cases: Cases,
    /// The last red of a case is replayed. Its first is only compared, since a test's first
    /// draft may be broken in itself.
    pub is_latest: bool,
}

/// What any of a cycle's runs wrote.
pub fn outputs_of_runs(store: &Store, cycle: Option<&Cycle>) -> Result<BTreeSet<ProjectPath>> {
    let mut outputs = BTreeSet::new();
    if let Some(cycle) = cycle {
        for snapshot in cycle.run_snapshots(store)?.0 {
            let record: WatchRecord = store.run(&snapshot.run_id)?.record()?;
            outputs.extend(record.outputs);
        }
    }
    Ok(outputs)
}

/// `None` unless it had a red case or did not build, on files that stood still.
fn load_if_red(store: &Store, run: Run) -> Result<Option<LoadedRun>> {
    if run.refusal.is_some() {
        return Ok(None);
    }
    let loaded = LoadedRun::reds_only(store, run)?;
    let is_red = !loaded.red.is_empty() || loaded.has_problem(ProblemCode::BuildFailed);
    Ok((is_red && !loaded.record.is_stale()).then_some(loaded))
}

impl History {
    pub fn of_cycle(store: &Store, cycle: &Cycle, current: &CurrentState) -> Result<Self> {
        let stored = cycle.baseline(store)?;
        let red = stored
            .cases
            .iter()
            .filter(|(_, result)| result.outcome.is_red());
        let mut history = Self {
            red_at_start: red.map(|(id, _)| id.clone()).collect(),
            ..Self::of_present_files(store, current)?
        };
        for snapshot in cycle.run_snapshots(store)?.0 {
            history.red_runs.retain(|run| run.id() != snapshot.run_id);
            if let Some(loaded) = load_if_red(store, store.run(&snapshot.run_id)?)? {
                let tree =
                    CycleBase::tree_of_run(store, &current.working, cycle, &stored, &snapshot)?;
                history.red_runs.push(RedRun { tree, loaded });
            }
        }
        Ok(history)
    }

    /// Outside a cycle a run keeps no files, so only those on exactly the present ones are known.
    pub fn of_present_files(store: &Store, current: &CurrentState) -> Result<Self> {
        let mut history = Self::default();
        let Some(latest) = &current.run else {
            return Ok(history);
        };
        let runs = store.runs_before(RunKind::Tests, latest.run.number, MAX_RUNS_SEARCHED)?;
        for run in runs
            .into_iter()
            .rev()
            .filter(|run| run.tree_hash == latest.run.tree_hash)
        {
            let red = load_if_red(store, run)?.map(|loaded| RedRun {
                tree: current.tree.clone(),
                loaded,
            });
            history.red_runs.extend(red);
        }
        Ok(history)
    }

    pub fn red_cases(&self) -> impl Iterator<Item = &RedCase> {
        self.red_runs.iter().flat_map(|run| &run.loaded.red)
    }

    /// The first and the last red of each new case, gathered by run.
    pub fn pins(
        &self,
        files: &Files,
        baseline: &Baseline,
        suites: &[SuiteLayout],
    ) -> Result<Vec<PinnedRed<'_>>> {
        let mut reds_by_run = Vec::new();
        let mut first_run = BTreeMap::new();
        let mut last_run = BTreeMap::new();
        for (index, run) in self.red_runs.iter().enumerate() {
            let changes = files.changes(&baseline.tree, &run.tree)?;
            let mut reds = run.new_reds(files, baseline, suites, &changes)?;
            reds.retain(|id, _| !self.red_at_start.contains(id));
            for id in reds.keys() {
                first_run.entry(id.clone()).or_insert(index);
                last_run.insert(id.clone(), index);
            }
            reds_by_run.push((run, reds));
        }
        let mut pins = Vec::new();
        for (index, (run, reds)) in reds_by_run.into_iter().enumerate() {
            let (latest, mut first): (Cases, Cases) =
                reds.into_iter().partition(|(id, _)| last_run[id] == index);
            first.retain(|id, _| first_run[id] == index);
            pins.push(PinnedRed {
                run,
                cases: latest,
                is_latest: true,
            });
            pins.push(PinnedRed {
                run,
                cases: first,
                is_latest: false,
            });
        }
        pins.retain(|pin| !pin.cases.is_empty());
        Ok(pins)
    }

    /// The cases that were red before the code was touched, with tests that are still the same.
    pub fn reds_on_baseline_code(
        &self,
        files: &Files,
        baseline: &Baseline,
        suites: &[SuiteLayout],
        current: &Tree,
    ) -> Result<Vec<Evidence>> {
        let mut evidence = Vec::new();
        for run in self.red_runs.iter().rev() {
            let changes = files.changes(&baseline.tree, &run.tree)?;
            if changes.iter().any(FileChange::touches_product)
                || files
                    .changes(&run.tree, current)?
                    .iter()
                    .any(FileChange::touches_tests)
            {
                continue;
            }
            for (id, result) in run.new_reds(files, baseline, suites, &changes)? {
                let has_flipped = run
                    .loaded
                    .red
                    .iter()
                    .any(|case| *case.id() == id && case.flipped());
                if !has_flipped {
                    evidence.push(Evidence::new(
                        &id,
                        run.id(),
                        &baseline.suites,
                        result.message(),
                    ));
                }
            }
        }
        Ok(evidence)
    }
}

impl RedRun {
    pub fn id(&self) -> &str {
        &self.loaded.run.id
    }

    /// Its red cases, if its tests were not the baseline's. `changes` lead from the baseline to it.
    fn new_reds(
        &self,
        files: &Files,
        baseline: &Baseline,
        suites: &[SuiteLayout],
        changes: &[FileChange],
    ) -> Result<Cases> {
        let changed_tests: Vec<_> = changes
            .iter()
            .filter(|change| change.touches_tests())
            .map(|change| &change.path)
            .collect();
        if changed_tests.is_empty() {
            return Ok(Cases::new());
        }
        let mut cases =
            self.loaded
                .cases_with_unbuilt(files, &self.tree, &changed_tests, suites)?;
        cases.retain(|id, result| {
            let is_judged = suites.iter().any(|suite| suite.name == id.suite());
            // A file that did not load and declares no test pins nothing.
            let is_a_test = id.runner_id().name().is_some() || result.outcome == Outcome::Fail;
            result.outcome.is_red() && is_judged && is_a_test && !is_old_news(id, result, baseline)
        });
        Ok(cases)
    }
}

/// Whether the baseline stands for this red already. A case that passed there and has run red since
/// is news, as its test may have been made stricter.
fn is_old_news(id: &CaseId, result: &CaseResult, baseline: &Baseline) -> bool {
    ids::counterparts(id, result, &baseline.cases)
        .into_iter()
        .any(|old| result.is_predicted || old != id || baseline.cases[old].outcome.is_red())
}
