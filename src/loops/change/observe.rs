//! Reads the project as it is, and runs its suites. An open cycle keeps the files that each run saw.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tracing::debug;

use super::baseline::reviews_behaviour_changes;
use super::loaded_run::LoadedRun;
use super::state::{Cycle, RunSnapshot, StoredBaseline};
use crate::analysis::file_roles::{Role, is_source_file};
use crate::analysis::guard::{Cases, NO_CASES};
use crate::base::store::Store;
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result, RunKind, RunStatus};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::Config;
use crate::engine::inputs::{Inputs, Pass, TreeWatch, Writes};
use crate::engine::jobs::{Job, StartedJob};
use crate::engine::runners::{SuiteSpec, Survey};
use crate::engine::testing::{self, TestRequest, choose_suites};
use crate::engine::versions::{StoredTree, Tree, WorkingTree};

/// Starts a test run. An open cycle keeps the files as they are, to pin what turns out red.
pub fn start_watched_tests(workspace: &Workspace, request: TestRequest) -> Result<StartedJob> {
    let cycle = Cycle::if_open(&Store::open_to_read(&workspace.state_dir())?)?;
    // A run that rewrites snapshots is no evidence.
    match cycle.filter(|_| !request.switches.update_snapshots) {
        Some(cycle) => Project::read(workspace)?.start_tests(request, Some(&cycle)),
        None => testing::start_tests(workspace, request),
    }
}

/// The project's files, settings and suites. One reading serves a whole call.
pub struct Project {
    pub working: Arc<WorkingTree>,
    config: Config,
    survey: Survey,
}

impl Project {
    pub fn read(workspace: &Workspace) -> Result<Self> {
        Self::of(WorkingTree::read(workspace)?)
    }

    pub fn of(working: Arc<WorkingTree>) -> Result<Self> {
        let workspace = &working.workspace;
        let config = Config::load(workspace)?;
        Ok(Self {
            survey: Survey::of_snapshot(workspace, &config, &working.snapshot)?,
            working,
            config,
        })
    }

    pub fn workspace(&self) -> &Workspace {
        &self.working.workspace
    }

    /// Refuses `suites` and `tests` that cannot be run, and returns the suites' own names. An alias
    /// stands for the whole suite that covers its package.
    pub fn require(&self, suites: &[String], tests: &[String]) -> Result<Vec<String>> {
        let workspace = self.workspace();
        self.survey.require(workspace, suites, tests)?;
        for name in tests.iter().filter(|name| !name.contains("::")) {
            workspace.confine("tests", name)?;
        }
        if suites.is_empty() {
            return Ok(Vec::new());
        }
        let mut chosen = self.survey.suites.clone();
        choose_suites(workspace, &mut chosen, suites)?;
        Ok(chosen.into_iter().map(|suite| suite.name).collect())
    }

    /// What tests write is no change, or a check's own run would give the next one another base. An
    /// ignored file differs from every commit, so it counts only against a tree that has one.
    pub fn differs_from(&self, tree: &Tree) -> Result<bool> {
        let store = Store::open_to_read(&self.workspace().state_dir())?;
        let inputs = Inputs::load(&self.config, &store, RunKind::Tests)?;
        let is_work = |path: &&ProjectPath| {
            let is_an_expectation = tree.has(path) && Role::by_name(path).is_for_tests();
            (inputs.includes(path) || is_an_expectation)
                && (!self.working.is_unlisted(path) || tree.has(path))
        };
        Ok(tree.differences(&self.working.tree()).iter().any(is_work))
    }

    /// The part of a job's key that stands for the project's files.
    pub fn key(&self, store: &Store) -> Result<String> {
        let inputs = Inputs::load(&self.config, store, RunKind::Tests)?;
        Ok(inputs.job_key(&self.working.snapshot))
    }

    fn start_tests(&self, request: TestRequest, cycle: Option<&Cycle>) -> Result<StartedJob> {
        let workspace = self.workspace();
        // Before the tests can write to any of them.
        let files = cycle.map(|cycle| self.keep_files(cycle)).transpose()?;
        let snapshot = self.working.snapshot.clone();
        let job = testing::start_tests_on(
            workspace,
            &self.config,
            self.survey.clone(),
            snapshot,
            request,
        )?;
        if let (Some(cycle), Some(files)) = (cycle, files) {
            let run_id = job.ticket.run_id.clone();
            cycle.record_run(&job.store, RunSnapshot { run_id, files })?;
        }
        Ok(job)
    }

    fn keep_files(&self, cycle: &Cycle) -> Result<StoredTree> {
        let store = Store::open(&self.workspace().state_dir())?;
        StoredTree::keep(&store, &self.working, Some(&cycle.baseline(&store)?.files))
    }
}

/// The project as it is, and a full run of it.
pub struct CurrentState {
    pub working: Arc<WorkingTree>,
    pub tree: Tree,
    pub config: Config,
    pub survey: Survey,
    /// Those that are judged.
    pub suites: Vec<SuiteSpec>,
    /// `None` when the project has no suite, or was only read.
    pub run: Option<LoadedRun>,
}

impl CurrentState {
    /// Runs nothing. With no `chosen` suites it has all.
    pub fn of(project: Project, chosen: &[String]) -> Self {
        let suites = project
            .survey
            .suites
            .iter()
            .filter(|suite| chosen.is_empty() || chosen.contains(&suite.name))
            .map(|suite| SuiteSpec::of(project.workspace(), suite))
            .collect();
        Self {
            tree: project.working.tree(),
            working: project.working,
            config: project.config,
            survey: project.survey,
            suites,
            run: None,
        }
    }

    /// Runs the suites. The run is recorded as one of `cycle`.
    pub fn observe(
        project: Project,
        job: &Job,
        chosen: &[String],
        cycle: Option<&Cycle>,
    ) -> Result<Self> {
        let suites = &project.survey.suites;
        let mut names = chosen.to_vec();
        names.retain(|name| suites.iter().any(|suite| suite.name == *name));
        if suites.is_empty() || names.is_empty() && !chosen.is_empty() {
            return Ok(Self::of(project, chosen));
        }
        let ticket = project
            .start_tests(TestRequest::of_suites(&names), cycle)?
            .ticket;
        let mut state = Self::of(project, chosen);
        let mut loaded = LoadedRun::whole(&job.store, job.wait_for(&ticket)?)?;
        let run = &loaded.run;
        if run.status != RunStatus::Finished {
            // A run that still goes on was joined, and this job was cancelled while it waited.
            let code =
                testing::early_end(run.status).map_or(ProblemCode::Cancelled, |end| end.code);
            let cause = format!("its test run, {}, was {}", run.id, run.status);
            loaded.summary.problems = vec![Problem::new(code, cause, "Call it again.")];
        } else if ticket.has_joined()
            && !loaded.record.is_stale()
            && !Inputs::are_unchanged_since(run, &state.config, &state.working.snapshot)?
        {
            loaded.summary.problems.push(edited_meanwhile());
        }
        state.run = Some(loaded);
        Ok(state)
    }

    pub fn workspace(&self) -> &Workspace {
        &self.working.workspace
    }

    pub fn cases(&self) -> &Cases {
        self.run.as_ref().map_or(&NO_CASES, |run| &run.cases)
    }

    /// How long the suites took when they really ran.
    pub fn suite_time(&self, store: &Store) -> Result<Duration> {
        let origins: BTreeSet<_> = self
            .run
            .iter()
            .flat_map(|run| self.suites.iter().map(|suite| run.origin_of(&suite.name)))
            .collect();
        let mut milliseconds = 0;
        for id in origins {
            let run = store.run(id)?;
            milliseconds += run
                .finished_ms
                .map_or(0, |end| end.abs_diff(run.started_ms));
        }
        Ok(Duration::from_millis(milliseconds))
    }

    /// Its suites, settings and results, without its files.
    pub fn as_baseline(&self) -> StoredBaseline {
        let programs = self
            .suites
            .iter()
            .filter_map(|suite| installed_program(self.workspace(), suite));
        StoredBaseline {
            suites: self.suites.clone(),
            programs: programs.collect(),
            run_id: self
                .run
                .as_ref()
                .map_or(String::new(), |run| run.run.id.clone()),
            cases: self.cases().clone(),
            coverage: self.config.coverage.clone(),
            mutation: self.config.mutation.clone(),
            reviews_behaviour_changes: reviews_behaviour_changes(&self.config),
            proof: self.config.proof,
            ..StoredBaseline::default()
        }
    }

    /// Whether an input was edited after the run's own watch had ended. `was_measured` says that a
    /// coverage or mutation command has run since.
    pub fn was_edited_since(&self, store: &Store, was_measured: bool) -> Result<bool> {
        let Some(run) = self.run.as_ref().filter(|run| !run.record.is_stale()) else {
            return Ok(false);
        };
        let writes = Writes {
            paths: run.record.watch.outputs.iter().cloned().collect(),
            ..Writes::default()
        };
        let inputs = Inputs::load(&self.config, store, RunKind::Tests)?;
        let snapshot = &self.working.snapshot;
        let mut watch = TreeWatch::new(inputs, snapshot.clone());
        let mut edits = watch.changed_inputs(self.workspace().root(), &writes, Pass::First);
        if was_measured {
            // Such commands rewrite their reports, and may mutate a source file and restore it.
            edits.retain(|path| {
                is_source_file(path) && watch.current().hash_of(path) != snapshot.hash_of(path)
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
}

/// The size and time of a suite's program, if that is installed inside the project.
pub fn installed_program(workspace: &Workspace, suite: &SuiteSpec) -> Option<(String, String)> {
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
        "files changed while they were being judged",
        "Call it again, and edit nothing meanwhile.",
    )
}
