//! project_status: where things stand.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::cycle::{self, CycleView};
use crate::execution::{RunSummary, Scope, TestRecord};
use crate::model::{Counts, Problem, Progress, Result, Run, RunKind, RunStatus, Verdict};
use crate::optimize::{self, OptimizationStatus};
use crate::runners::{self, Suggestion, Suite};
use crate::session::{Entry, Sessions};
use crate::store::Store;
use crate::workspace::Workspace;
use crate::workspace::config::Config;

#[derive(Deserialize, JsonSchema)]
pub struct ProjectStatus {}

#[derive(Serialize, JsonSchema)]
pub struct Status {
    pub root: String,
    pub suites: Vec<SuiteStatus>,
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

pub fn project_status(call: &Call, _: ProjectStatus) -> Result<Status> {
    let workspace = call.workspace;
    let config = Config::load(workspace)?;
    let suites = runners::find_suites(workspace, &config)?;
    let store = call.read_store()?;
    let running: Vec<_> = store
        .running_runs()?
        .into_iter()
        .map(RunningJob::new)
        .collect();
    let latest = store
        .latest_run(RunKind::Tests)?
        .filter(|run| run.status != RunStatus::Running);
    let latest_run = latest
        .map(|run| LatestRun::new(workspace, &config, &store, &run))
        .transpose()?;
    let mut problems: Vec<_> = suites.iter().filter_map(Suite::missing_program).collect();
    let optimizations = optimize::statuses(&store)?;
    let scenarios = crate::scenario::names(workspace);
    let others = [
        workspace
            .root()
            .join("skillopt.config.json")
            .exists()
            .then_some("init_optimization"),
        (!scenarios.is_empty()).then_some("run_scenario"),
        (!config.checks.is_empty()).then_some("run_gates"),
    ];
    let without_suites = others
        .into_iter()
        .flatten()
        .next()
        .filter(|_| suites.is_empty());
    problems.extend(
        (suites.is_empty() && optimizations.is_empty() && without_suites.is_none())
            .then(runners::no_suites),
    );
    let loop_step = optimizations
        .iter()
        .find(|open| open.is_active() || suites.is_empty())
        .map(|open| open.next_step);
    let cycle = cycle::open_status(&store)?;
    let loop_step = cycle
        .as_ref()
        .map(|cycle| cycle.next_step.trim_end_matches('.'))
        .or(loop_step)
        .or(without_suites);
    let review = "the last cycle left findings for a person. test_cycle with `status` lists them";
    let is_green = latest_run
        .as_ref()
        .is_some_and(|it| !it.stale && it.verdict == Some(Verdict::Green));
    let loop_step = loop_step.or((is_green && cycle::awaits_review(&store)?).then_some(review));
    Ok(Status {
        sessions: Sessions::new(workspace, None)?
            .list()
            .into_iter()
            .filter(|entry| entry.status.is_open())
            .collect(),
        suggested: if config.suites.is_empty() {
            runners::suggestions(workspace)
        } else {
            Vec::new()
        },
        root: workspace.root().display().to_string(),
        next_step: next_step(&problems, &running, loop_step, latest_run.as_ref()),
        cycle,
        optimizations,
        scenarios,
        checks: config.checks.len(),
        suites: suites
            .into_iter()
            .map(|suite| SuiteStatus::new(workspace, suite))
            .collect(),
        problems,
        running,
        latest_run,
    })
}

fn next_step(
    problems: &[Problem],
    running: &[RunningJob],
    loop_step: Option<&str>,
    latest: Option<&LatestRun>,
) -> String {
    if let Some(job) = running.last() {
        return format!("get_run waits for {}.", job.run_id);
    }
    if let Some(step) = loop_step {
        return format!("{step}.");
    }
    let step = match latest {
        _ if !problems.is_empty() => "solve the problem above, then run_tests.",
        None => "run_tests.",
        Some(run) if run.stale => "run_tests, since files have changed.",
        Some(run) => match (run.verdict, run.scope) {
            (Some(Verdict::Green), Scope::Full) => {
                "nothing: all tests are green on the files as they are."
            }
            (Some(Verdict::Green), Scope::Partial) => {
                "only some tests ran. run_tests with no arguments runs all, or names those that it cannot."
            }
            (Some(Verdict::Red), _) => "classify_result, then fix the failures.",
            _ => "get_run shows what went wrong; then run_tests again.",
        },
    };
    step.to_owned()
}

impl SuiteStatus {
    fn new(workspace: &Workspace, suite: Suite) -> Self {
        Self {
            configured: suite.is_configured(),
            runner: suite.runner.name(),
            cwd: workspace
                .relative(&suite.folder)
                .filter(|cwd| !cwd.is_empty())
                .unwrap_or(".".to_owned()),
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
    pub(super) fn new(
        workspace: &Workspace,
        config: &Config,
        store: &Store,
        run: &Run,
    ) -> Result<Self> {
        let summary = RunSummary::read(store, run)?;
        let record: TestRecord = run.record()?;
        let now = record.tree_hash(&workspace.snapshot(), &config.output_globs()?);
        Ok(Self {
            run_id: summary.run_id,
            status: summary.status,
            verdict: summary.verdict,
            scope: summary.scope,
            counts: summary.counts,
            stale: summary.stale || summary.tree_hash != Some(now),
        })
    }
}
