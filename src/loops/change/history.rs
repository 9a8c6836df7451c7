//! The runs of a cycle, and the tests that they pinned.
//!
//! A test that was written during the cycle has no version in the baseline to be compared with. So
//! when it is seen red, it is pinned: the files of that run become its reference, and it may not be
//! weakened from there to make it pass.

use std::collections::{BTreeMap, BTreeSet};

use super::files::Files;
use super::observe::LoadedRun;
use super::state::{Baseline, Cycle, Evidence};
use crate::analysis::guard::{CaseResult, Cases, FileChange, SuiteLayout, ids};
use crate::analysis::triage::RedCase;
use crate::base::store::Store;
use crate::base::types::{CaseId, Outcome, ProblemCode, ProjectPath, Result};
use crate::base::workspace::StoredTree;

#[derive(Default)]
pub struct History {
    /// Oldest first. The baseline's run is among them, if it was red.
    pub red_runs: Vec<RedRun>,
    /// What any of the cycle's runs wrote.
    pub outputs: BTreeSet<ProjectPath>,
}

/// A run that had a red case, or did not build.
pub struct RedRun {
    pub tree: StoredTree,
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

impl History {
    pub fn read(store: &Store, cycle: &Cycle, baseline: &Baseline) -> Result<Self> {
        let mut history = Self::default();
        for snapshot in cycle.run_snapshots(store)?.0 {
            let run = store.run(&snapshot.run_id)?;
            if run.refusal.is_some() {
                continue;
            }
            let loaded = LoadedRun::reds_only(store, run)?;
            history
                .outputs
                .extend(loaded.record.watch.outputs.iter().cloned());
            let is_red = !loaded.red.is_empty() || loaded.has_problem(ProblemCode::BuildFailed);
            if is_red && !loaded.record.is_stale() {
                let tree = snapshot.tree(&baseline.tree);
                history.red_runs.push(RedRun { tree, loaded });
            }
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
            let reds = run.new_reds(files, baseline, suites, &changes)?;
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
        current: &StoredTree,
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
