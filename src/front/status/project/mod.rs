//! project_status: where things stand.
//!
//! The next step is the first of these that applies: wait for a running job, go on with a loop that
//! is under way, solve a problem, act on the latest test run.

mod reply;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::store::Store;
use crate::base::types::{Counts, Problem, Progress, Result, Run, RunKind, RunStatus, Verdict};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::Config;
use crate::engine::inputs::Inputs;
use crate::engine::runners::{Suggestion, Suite, Survey};
use crate::engine::testing::{RunSummary, Scope};
use crate::engine::tool::{Availability, Call, Effect, InSession, Tool, operation};
use crate::loops::change::{self, CycleView};
use crate::loops::optimize::{self, OptimizationStatus};
use crate::loops::scenario;
use crate::loops::session::{Entry, Sessions};

pub fn tool() -> Tool {
    Tool {
        name: "project_status",
        description: "Show the project's test suites, the latest run, running jobs and the next step. Runs nothing.",
        availability: Availability::Always,
        effect: Effect::Reads,
        in_session: InSession::Allowed,
        takes_worktree: true,
        command: &["status"],
        positional: &[],
        waits: false,
        paged: &[],
        operation: operation(project_status),
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct ProjectStatus {}

#[derive(Serialize, JsonSchema)]
pub struct Status {
    pub root: String,
    pub suites: Vec<SuiteStatus>,
    /// Detected suites that are left out since they cannot start here, each with the reason.
    pub not_run: Vec<String>,
    /// Suites to add to testloop.toml, for build tools whose tests are not detected.
    pub suggested: Vec<Suggestion>,
    pub problems: Vec<Problem>,
    pub running: Vec<RunningJob>,
    pub latest_run: Option<LatestRun>,
    /// The open test cycle.
    pub cycle: Option<CycleView>,
    pub optimizations: Vec<OptimizationStatus>,
    pub scenarios: Vec<String>,
    /// How many checks the gates have.
    pub checks: usize,
    /// The open testing sessions.
    pub sessions: Vec<Entry>,
    pub next_step: String,
}

#[derive(Serialize, JsonSchema)]
pub struct SuiteStatus {
    pub name: String,
    pub runner: &'static str,
    /// From the project root.
    pub cwd: String,
    pub command: Vec<String>,
    /// False when it was detected.
    pub configured: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct RunningJob {
    pub run_id: String,
    pub kind: RunKind,
    pub progress: Progress,
}

#[derive(Serialize, JsonSchema)]
pub struct LatestRun {
    pub run_id: String,
    pub status: RunStatus,
    pub verdict: Option<Verdict>,
    pub scope: Scope,
    pub counts: Counts,
    /// The project's files are not those that it tested.
    pub stale: bool,
}

fn project_status(call: &Call, _: ProjectStatus) -> Result<Status> {
    let workspace = call.workspace;
    let config = Config::load(workspace)?;
    let survey = Survey::of(workspace, &config)?;
    let store = call.read_store()?;
    let running = store.running_runs()?;
    let latest_run = match store.latest_run(RunKind::Tests)? {
        Some(run) if run.status != RunStatus::Running => {
            Some(LatestRun::new(workspace, &config, &store, &run)?)
        }
        _ => None,
    };
    let mut sessions = Sessions::new(workspace, None)?.list();
    sessions.retain(|session| session.status.is_open());
    let no_suites = survey.no_suites();
    let mut status = Status {
        root: workspace.root().display().to_string(),
        problems: survey.suites.iter().filter_map(Suite::obstacle).collect(),
        not_run: survey.not_run(),
        suites: survey
            .suites
            .into_iter()
            .map(|suite| SuiteStatus::new(workspace, suite))
            .collect(),
        suggested: survey.suggestions,
        running: running.into_iter().map(RunningJob::new).collect(),
        latest_run,
        cycle: change::open_status(&store)?,
        optimizations: optimize::statuses(&store)?,
        scenarios: scenario::names(workspace),
        checks: config.checks.len(),
        sessions,
        next_step: String::new(),
    };
    if status.suites.is_empty() && needs_a_suite(workspace, &config, &store)? {
        status.problems.push(no_suites);
    }
    status.next_step = status.choose_next_step(workspace, &config, &store)?;
    // Tests run without git, so this is not the next step.
    status.problems.extend(git_problem(workspace));
    Ok(status)
}

/// False for a project that has work for another loop.
pub fn needs_a_suite(workspace: &Workspace, config: &Config, store: &Store) -> Result<bool> {
    Ok(first_tool_of_another_loop(workspace, config).is_none()
        && optimize::statuses(store)?.is_empty())
}

/// Git is optional, so that it is not installed is no problem.
fn git_problem(workspace: &Workspace) -> Option<Problem> {
    which::which("git").ok()?;
    workspace.git().obstacle()
}

/// Where to begin in a project that has no test suite.
fn first_tool_of_another_loop(workspace: &Workspace, config: &Config) -> Option<&'static str> {
    if workspace.root().join("skillopt.config.json").exists() {
        Some("init_optimization")
    } else if !scenario::names(workspace).is_empty() {
        Some("run_scenario")
    } else if !config.checks.is_empty() {
        Some("run_gates")
    } else {
        None
    }
}

impl Status {
    fn choose_next_step(
        &self,
        workspace: &Workspace,
        config: &Config,
        store: &Store,
    ) -> Result<String> {
        if let Some(job) = self.running.last() {
            return Ok(format!("get_run waits for {}.", job.run_id));
        }
        if let Some(step) = self.step_of_another_loop(workspace, config) {
            return Ok(format!("{step}."));
        }
        let latest = self.latest_run.as_ref();
        let step = if latest.is_some_and(LatestRun::is_fresh_green) && change::awaits_review(store)?
        {
            "the last cycle left findings for a person. test_cycle with `status` lists them."
        } else if !self.problems.is_empty() {
            "solve the problem above, then run_tests."
        } else {
            latest.map_or("run_tests.", LatestRun::next_step)
        };
        Ok(step.to_owned())
    }

    fn step_of_another_loop(&self, workspace: &Workspace, config: &Config) -> Option<&str> {
        if let Some(cycle) = &self.cycle {
            return Some(cycle.next_step.trim_end_matches('.'));
        }
        if !self.suites.is_empty() {
            let active = self
                .optimizations
                .iter()
                .find(|optimization| optimization.is_active())?;
            return Some(active.next_step);
        }
        match self.optimizations.first() {
            Some(optimization) => Some(optimization.next_step),
            None => first_tool_of_another_loop(workspace, config),
        }
    }
}

impl SuiteStatus {
    fn new(workspace: &Workspace, suite: Suite) -> Self {
        let cwd = match workspace.relative(&suite.folder) {
            Some(folder) if !folder.is_empty() => folder.to_string(),
            _ => ".".to_owned(),
        };
        Self {
            configured: suite.is_configured(),
            runner: suite.runner.name(),
            cwd,
            name: suite.name,
            command: suite.command,
        }
    }
}

impl RunningJob {
    fn new(run: Run) -> Self {
        Self {
            run_id: run.id,
            kind: run.kind,
            progress: run.progress,
        }
    }
}

impl LatestRun {
    fn new(workspace: &Workspace, config: &Config, store: &Store, run: &Run) -> Result<Self> {
        let summary = RunSummary::read(store, run)?;
        Ok(Self {
            run_id: summary.run_id,
            status: summary.status,
            verdict: summary.verdict,
            scope: summary.scope,
            counts: summary.counts,
            stale: summary.stale
                || !Inputs::are_unchanged_since(run, config, &workspace.snapshot())?,
        })
    }

    fn is_fresh_green(&self) -> bool {
        !self.stale && self.verdict == Some(Verdict::Green)
    }

    fn next_step(&self) -> &'static str {
        if self.stale {
            return "run_tests, since files have changed.";
        }
        match self.verdict {
            Some(Verdict::Green) if self.scope == Scope::Full => {
                "nothing: all tests are green on the files as they are."
            }
            Some(Verdict::Green) => {
                "only some tests ran. run_tests with no arguments runs all, or names those that it cannot."
            }
            Some(Verdict::Red) => "classify_result, then fix the failures.",
            Some(Verdict::Error) | None => "get_run shows what went wrong; then run_tests again.",
        }
    }
}
