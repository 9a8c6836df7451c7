//! get_run and cancel_run, for runs of every kind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::store::Store;
use crate::base::types::{Result, Run, RunKind};
use crate::engine::jobs::{self, JobResult, StartedJob, Ticket};
use crate::engine::testing::lookup::test_run;
use crate::engine::testing::{Diagnosis, RunSummary};
use crate::engine::tool::{
    Availability, Call, Effect, InSession, Tool, operation, reply_by_variant,
};
use crate::loops::change::{CycleView, Routed};
use crate::loops::gates::GateRun;
use crate::loops::optimize::{Finalized, OptimizeRun, PackCheck, Rollout, SkillEval};
use crate::loops::scenario::{ScenarioRun, ScenarioView};
use crate::loops::tests::{CaseView, Classification};

/// The lists of every kind of run's result.
const RUN_LISTS: &[&str] = &[
    "failures",
    "groups",
    "cases",
    "newly_red",
    "newly_green",
    "newly_skipped",
    "gone",
    "red_and_dropped",
    "findings",
    "required",
    "preexisting",
    "differs_from_head",
    "red",
    "evidence",
    "red_to_green",
    "behaviour_changes",
    "earlier",
    "flaky",
    "inputs",
    "checks",
    "unmapped",
];

pub fn get_run_tool() -> Tool {
    Tool {
        name: "get_run",
        description: "Wait for a run and return its result, or show one case's trials, trace and output.",
        availability: Availability::Always,
        effect: Effect::Reads,
        in_session: InSession::Allowed,
        takes_worktree: true,
        command: &["show"],
        positional: &["run_id"],
        waits: true,
        paged: RUN_LISTS,
        operation: operation(get_run),
    }
}

pub fn cancel_run_tool() -> Tool {
    Tool {
        name: "cancel_run",
        description: "Stop a run and all its processes, keeping the results so far.",
        availability: Availability::Always,
        effect: Effect::Stops,
        in_session: InSession::Allowed,
        takes_worktree: true,
        command: &["cancel"],
        positional: &["run_id"],
        waits: false,
        paged: RUN_LISTS,
        operation: operation(cancel_run),
    }
}

#[derive(Deserialize, JsonSchema)]
struct GetRun {
    /// Default: the latest test run.
    run_id: Option<String>,
    /// Show this case instead, without waiting.
    case: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct CancelRun {
    /// From a reply or project_status.
    run_id: String,
}

/// What the call that started a run returns, or one case of it.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum RunView {
    Tests(Box<RunSummary>),
    Import(Classification),
    Case(Box<CaseView>),
    Rollout(Box<JobResult<Rollout>>),
    Finalize(Box<JobResult<Finalized>>),
    PackCheck(JobResult<PackCheck>),
    SkillEval(Box<JobResult<SkillEval>>),
    OptimizeRun(Box<JobResult<OptimizeRun>>),
    Diagnosis(Box<JobResult<Diagnosis>>),
    Cycle(Box<JobResult<CycleView>>),
    Route(Box<JobResult<Routed>>),
    Gates(Box<JobResult<GateRun>>),
    Scenario(Box<ScenarioRun>),
    Authoring(Box<JobResult<ScenarioView>>),
}

fn get_run(call: &Call, arguments: GetRun) -> Result<RunView> {
    let store = call.read_store()?;
    let run = test_run(&store, arguments.run_id.as_deref())?;
    match arguments.case {
        Some(name) => Ok(RunView::Case(Box::new(CaseView::read(
            &store, &run, &name,
        )?))),
        None => wait_and_view(call, &run.id),
    }
}

pub fn wait_and_view(call: &Call, run_id: &str) -> Result<RunView> {
    let job = StartedJob {
        store: call.read_store()?,
        ticket: Ticket::to_watch(run_id),
    };
    view(call, &job.store, &call.wait_for(&job)?)
}

fn cancel_run(call: &Call, arguments: CancelRun) -> Result<RunView> {
    let store = call.read_store()?;
    view(call, &store, &jobs::cancel(&store, &arguments.run_id)?)
}

fn view(call: &Call, store: &Store, run: &Run) -> Result<RunView> {
    Ok(match run.kind {
        RunKind::Tests => RunView::Tests(Box::new(RunSummary::read(store, run)?)),
        RunKind::Import => {
            RunView::Import(Classification::of_run(call.workspace, store, run, None)?)
        }
        RunKind::Rollout => RunView::Rollout(Box::new(JobResult::read(store, run)?)),
        RunKind::Finalize => RunView::Finalize(Box::new(JobResult::read(store, run)?)),
        RunKind::Diagnosis => RunView::Diagnosis(Box::new(JobResult::read(store, run)?)),
        RunKind::Cycle => RunView::Cycle(Box::new(JobResult::read(store, run)?)),
        RunKind::Route => RunView::Route(Box::new(JobResult::read(store, run)?)),
        RunKind::Scenario => RunView::Scenario(Box::new(ScenarioRun::read(store, run)?)),
        RunKind::Authoring => RunView::Authoring(Box::new(JobResult::read(store, run)?)),
        RunKind::Gates => RunView::Gates(Box::new(JobResult::read(store, run)?)),
        RunKind::PackCheck => RunView::PackCheck(JobResult::read(store, run)?),
        RunKind::SkillEval => RunView::SkillEval(Box::new(JobResult::read(store, run)?)),
        RunKind::OptimizeRun => RunView::OptimizeRun(Box::new(JobResult::read(store, run)?)),
    })
}

reply_by_variant!(RunView: Tests, Import, Case, Rollout, Finalize, PackCheck, SkillEval, OptimizeRun, Diagnosis, Cycle, Route, Scenario, Authoring, Gates);
