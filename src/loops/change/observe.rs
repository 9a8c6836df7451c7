//! Runs a cycle's suites, and keeps what each run saw together with the files that it saw.

use std::collections::BTreeMap;

use tracing::debug;

use super::files::{Files, store_current_tree};
use super::state::{Cycle, RunSnapshot, document_name};
use crate::analysis::file_roles::is_source_file;
use crate::analysis::guard::{CaseResult, Cases, SuiteLayout};
use crate::analysis::triage::RedCase;
use crate::base::store::Store;
use crate::base::types::{
    CaseId, FailureKind, Outcome, Problem, ProblemCode, ProjectPath, Result, Run, RunKind,
    RunStatus, Trial,
};
use crate::base::workspace::config::Config;
use crate::base::workspace::{Snapshot, StoredTree, Workspace};
use crate::engine::inputs::{Inputs, Pass, TreeWatch, Writes};
use crate::engine::jobs::{Job, StartedJob};
use crate::engine::runners::{SuiteSpec, find_suites};
use crate::engine::testing::{self, RunSummary, TestRecord, TestRequest};

/// Starts a test run. An open cycle keeps the files as they are, to pin what turns out red.
pub fn start_watched_tests(workspace: &Workspace, request: TestRequest) -> Result<StartedJob> {
    let cycle = Cycle::if_open(&Store::open_to_read(&workspace.state_dir())?)?;
    // A run that rewrites snapshots is no evidence.
    let Some(cycle) = cycle.filter(|_| !request.switches.update_snapshots) else {
        return testing::start_tests(workspace, request);
    };
    let store = Store::open(&workspace.state_dir())?;
    let baseline = cycle.baseline(&store)?.tree;
    let tree = store_current_tree(workspace, &store, &workspace.snapshot(), &baseline)?;
    let job = testing::start_tests(workspace, request)?;
    record_run(
        &store,
        &cycle,
        RunSnapshot::new(&job.ticket.run_id, &baseline, &tree),
    )?;
    Ok(job)
}

fn record_run(store: &Store, cycle: &Cycle, snapshot: RunSnapshot) -> Result<()> {
    store.atomically(|| {
        let mut snapshots = cycle.run_snapshots(store)?;
        snapshots
            .0
            .retain(|earlier| earlier.run_id != snapshot.run_id);
        snapshots.0.push(snapshot);
        store.save_document(&document_name(cycle.number), &snapshots)
    })
}

/// The part of a job's key that stands for the project's files.
pub fn tree_key(workspace: &Workspace, store: &Store) -> Result<String> {
    let inputs = Inputs::load(&Config::load(workspace)?, store, RunKind::Tests)?;
    Ok(inputs.job_key(&workspace.snapshot()))
}

/// The project as it is, and a full run of it.
pub struct CurrentState {
    snapshot: Snapshot,
    pub tree: StoredTree,
    pub config: Config,
    pub suites: Vec<SuiteSpec>,
    /// `None` when the project has no suite, or was only read.
    pub run: Option<LoadedRun>,
}

impl CurrentState {
    /// Runs nothing. With no `chosen` suites it has all. `baseline` is a tree that is stored already.
    pub fn read(
        workspace: &Workspace,
        store: &Store,
        chosen: &[String],
        baseline: &StoredTree,
    ) -> Result<Self> {
        let config = Config::load(workspace)?;
        let snapshot = workspace.snapshot();
        let tree = store_current_tree(workspace, store, &snapshot, baseline)?;
        let suites = find_suites(workspace, &config)?
            .iter()
            .filter(|suite| chosen.is_empty() || chosen.contains(&suite.name))
            .map(|suite| SuiteSpec::of(workspace, suite))
            .collect();
        Ok(Self {
            snapshot,
            tree,
            config,
            suites,
            run: None,
        })
    }

    /// Reads the project and runs its suites. The run is recorded as one of `cycle`.
    pub fn observe(
        workspace: &Workspace,
        job: &Job,
        chosen: &[String],
        baseline: &StoredTree,
        cycle: Option<&Cycle>,
    ) -> Result<Self> {
        let mut state = Self::read(workspace, &job.store, chosen, baseline)?;
        if state.suites.is_empty() {
            return Ok(state);
        }
        let names: Vec<_> = if chosen.is_empty() {
            Vec::new()
        } else {
            state
                .suites
                .iter()
                .map(|suite| suite.name.clone())
                .collect()
        };
        let ticket = testing::start_tests(workspace, TestRequest::of_suites(&names))?.ticket;
        if let Some(cycle) = cycle {
            record_run(
                &job.store,
                cycle,
                RunSnapshot::new(&ticket.run_id, baseline, &state.tree),
            )?;
        }
        let mut loaded = LoadedRun::whole(&job.store, job.wait_for(&ticket)?)?;
        let run = &loaded.run;
        if run.status != RunStatus::Finished {
            // A run that still goes on was joined, and this job was cancelled while it waited.
            let code =
                testing::early_end(run.status).map_or(ProblemCode::Cancelled, |end| end.code);
            let cause = format!("its test run, {}, was {}", run.id, run.status);
            loaded.summary.problems = vec![Problem::new(code, cause, "Call it again.")];
        } else if !loaded.record.is_stale()
            && !Inputs::are_unchanged_since(run, &state.config, &state.snapshot)?
        {
            loaded.summary.problems.push(edited_meanwhile());
        }
        state.run = Some(loaded);
        Ok(state)
    }

    /// Whether an input was edited after the run's own watch had ended. `was_measured` says that a
    /// coverage or mutation command has run since.
    pub fn was_edited_since(
        &self,
        workspace: &Workspace,
        store: &Store,
        was_measured: bool,
    ) -> Result<bool> {
        let Some(run) = self.run.as_ref().filter(|run| !run.record.is_stale()) else {
            return Ok(false);
        };
        let writes = Writes {
            paths: run.record.watch.outputs.iter().cloned().collect(),
            ..Writes::default()
        };
        let inputs = Inputs::load(&self.config, store, RunKind::Tests)?;
        let mut watch = TreeWatch::new(inputs, self.snapshot.clone());
        let mut edits = watch.changed_inputs(workspace.root(), &writes, Pass::First);
        if was_measured {
            // Such commands rewrite their reports, and may mutate a source file and restore it.
            edits.retain(|path| {
                is_source_file(path)
                    && watch.current().hash_under(path) != self.snapshot.hash_under(path)
            });
        }
        debug!(?edits, "inputs that were edited during the judgement");
        Ok(!edits.is_empty())
    }

    /// Whether every case reported, so that one that is absent does not exist.
    pub fn is_complete(&self) -> bool {
        self.run
            .iter()
            .flat_map(|run| &run.record.suites)
            .all(|suite| suite.complete)
    }

    /// The size and time of each program that is installed inside the project.
    pub fn programs(&self, workspace: &Workspace) -> BTreeMap<String, String> {
        self.suites
            .iter()
            .filter_map(|suite| installed_program(workspace, suite))
            .collect()
    }
}

fn installed_program(workspace: &Workspace, suite: &SuiteSpec) -> Option<(String, String)> {
    let program = suite
        .command
        .iter()
        .find(|word| word.contains("node_modules/") || word.contains("venv/"))?;
    let metadata = workspace
        .root()
        .join(&suite.folder)
        .join(program)
        .metadata()
        .ok()?;
    let stamp = format!("{} {:?}", metadata.len(), metadata.modified().ok()?);
    Some((program.clone(), stamp))
}

pub fn edited_meanwhile() -> Problem {
    Problem::new(
        ProblemCode::Stale,
        "files changed while the cycle looked at them",
        "Call it again, and edit nothing meanwhile.",
    )
}

/// What one test run saw.
pub struct LoadedRun {
    pub run: Run,
    pub summary: RunSummary,
    pub record: TestRecord,
    pub red: Vec<RedCase>,
    pub cases: Cases,
}

impl LoadedRun {
    /// Its `cases` are the red ones alone.
    pub fn reds_only(store: &Store, run: Run) -> Result<Self> {
        let (summary, red) = RunSummary::with_red_cases(store, &run)?;
        let mut cases = Cases::new();
        for case in red.iter().filter(|case| !case.first.stale) {
            let trial = Trial {
                failure: Some(case.failure().into()),
                ..case.first.clone()
            };
            cases.insert(case.id().clone(), CaseResult::of(&trial));
        }
        Ok(Self {
            record: run.record()?,
            run,
            summary,
            red,
            cases,
        })
    }

    pub fn whole(store: &Store, run: Run) -> Result<Self> {
        let mut loaded = Self::reds_only(store, run)?;
        for (id, outcome) in store.first_outcomes(&loaded.run)? {
            loaded.cases.entry(id).or_insert(CaseResult::new(outcome));
        }
        Ok(loaded)
    }

    pub fn has_problem(&self, code: ProblemCode) -> bool {
        self.summary
            .problems
            .iter()
            .any(|problem| problem.code == code)
    }

    /// Its cases, with the tests that some files declare in place of what did not load or build.
    pub fn cases_with_unbuilt(
        &self,
        files: &Files,
        tree: &StoredTree,
        paths: &[&ProjectPath],
        suites: &[SuiteLayout],
    ) -> Result<Cases> {
        let mut cases = self.cases.clone();
        for suite in suites {
            let is_complete = self
                .record
                .suites
                .iter()
                .all(|run| run.name != suite.name || run.complete);
            let unloaded: Vec<_> = self
                .red
                .iter()
                .filter(|case| {
                    case.id().suite() == suite.name && case.failure().kind == FailureKind::Load
                })
                .map(RedCase::id)
                .collect();
            if is_complete && unloaded.is_empty() {
                continue;
            }
            for (id, mut result) in
                files.unreported_cases(tree, suite, paths.iter().copied(), &self.cases)?
            {
                if let Some(file) = unloaded.iter().copied().find(|file| is_in_file(&id, file)) {
                    // The file's tests take its place, and its failure.
                    cases.remove(file);
                    if result.outcome != Outcome::Skip {
                        result.failure = self.cases.get(file).and_then(|file| file.failure.clone());
                    }
                } else if is_complete {
                    continue;
                }
                cases.insert(id, result);
            }
        }
        Ok(cases)
    }
}

fn is_in_file(id: &CaseId, file: &CaseId) -> bool {
    id.starts_with(&format!("{file}::"))
}
