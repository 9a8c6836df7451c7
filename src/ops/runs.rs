//! get_run and cancel_run, for runs of every kind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use super::classify::{Classification, classify_run};
use crate::cycle::{CycleView, Routed};
use crate::execution::{Diagnosis, FailedCase, RunSummary, match_name};
use crate::gates::Gates;
use crate::jobs::{self, JobResult, Ticket};
use crate::model::{Outcome, Problem, Result, Run, RunKind, RunStatus, Trial, text};
use crate::optimize::{Finalized, PackCheck, Rollout};
use crate::scenario::{ScenarioRun, ScenarioView};
use crate::store::Store;
use crate::triage::RedCase;

#[derive(Deserialize, JsonSchema)]
pub struct GetRun {
    /// Default: the latest test run.
    run_id: Option<String>,
    /// Show this case's trials and output instead, without waiting.
    case: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct CancelRun {
    /// The run to stop, from a reply or from project_status.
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
    Diagnosis(Box<JobResult<Diagnosis>>),
    Cycle(Box<JobResult<CycleView>>),
    Route(Box<JobResult<Routed>>),
    Gates(Box<JobResult<Gates>>),
    Scenario(Box<ScenarioRun>),
    Authoring(Box<JobResult<ScenarioView>>),
}

#[derive(Serialize, JsonSchema)]
pub struct CaseView {
    pub run_id: String,
    pub status: RunStatus,
    pub id: String,
    pub trials: Vec<Trial>,
    /// Set when the case is red.
    pub failure: Option<FailedCase>,
    /// The trace and captured output of its first red trial, with both ends kept.
    pub output: String,
}

pub fn get_run(call: &Call, arguments: GetRun) -> Result<RunView> {
    let store = call.read_store()?;
    let run = test_run(&store, arguments.run_id.as_deref())?;
    match arguments.case {
        Some(name) => Ok(RunView::Case(Box::new(case_view(&store, &run, &name)?))),
        None => wait_and_view(call, &run.id),
    }
}

pub(super) fn wait_and_view(call: &Call, run_id: &str) -> Result<RunView> {
    let store = call.read_store()?;
    view(
        call,
        &store,
        &call.wait_for(&store, &Ticket::to_watch(run_id))?,
    )
}

pub fn cancel_run(call: &Call, arguments: CancelRun) -> Result<RunView> {
    let store = call.read_store()?;
    view(call, &store, &jobs::cancel(&store, &arguments.run_id)?)
}

fn view(call: &Call, store: &Store, run: &Run) -> Result<RunView> {
    Ok(match run.kind {
        RunKind::Tests => RunView::Tests(Box::new(RunSummary::read(store, run)?)),
        RunKind::Import => RunView::Import(classify_run(call, store, run, None)?),
        RunKind::Rollout => RunView::Rollout(Box::new(JobResult::read(store, run)?)),
        RunKind::Finalize => RunView::Finalize(Box::new(JobResult::read(store, run)?)),
        RunKind::Diagnosis => RunView::Diagnosis(Box::new(JobResult::read(store, run)?)),
        RunKind::Cycle => RunView::Cycle(Box::new(JobResult::read(store, run)?)),
        RunKind::Route => RunView::Route(Box::new(JobResult::read(store, run)?)),
        RunKind::Scenario => RunView::Scenario(Box::new(ScenarioRun::read(store, run)?)),
        RunKind::Authoring => RunView::Authoring(Box::new(JobResult::read(store, run)?)),
        RunKind::Gates => RunView::Gates(Box::new(JobResult::read(store, run)?)),
        RunKind::PackCheck => RunView::PackCheck(JobResult::read(store, run)?),
    })
}

fn case_view(store: &Store, run: &Run, name: &str) -> Result<CaseView> {
    if ![RunKind::Scenario, RunKind::Gates].contains(&run.kind) {
        require_test_cases(run)?;
    }
    let id = &one_case_named(store, run, name)?;
    let trials = store.trials_of_case(run, id)?;
    let with_output = trials.iter().filter(|trial| !trial.output.is_empty());
    let with_output =
        with_output.min_by_key(|trial| (!trial.outcome.is_red(), trial.outcome == Outcome::Pass));
    Ok(CaseView {
        run_id: run.id.clone(),
        status: run.status,
        id: id.clone(),
        failure: RedCase::gather(trials.clone()).first().map(FailedCase::new),
        output: with_output
            .map(|trial| trial.output.clone())
            .unwrap_or_default(),
        trials,
    })
}

/// The run with this id, or else the latest test run.
pub(super) fn test_run(store: &Store, run_id: Option<&str>) -> Result<Run> {
    match run_id {
        Some(run_id) => store.run(run_id),
        None => store.latest_run(RunKind::Tests)?.ok_or_else(|| {
            Problem::new(
                "unknown-run",
                "no tests have been run here yet",
                "Call run_tests first, or pass the `run_id` of another kind of run.",
            )
        }),
    }
}

/// The tasks of a rollout are not shown one by one, since most are held out.
pub(super) fn require_test_cases(run: &Run) -> Result<()> {
    match run.kind {
        RunKind::Tests | RunKind::Import => Ok(()),
        RunKind::Cycle
        | RunKind::Route
        | RunKind::Diagnosis
        | RunKind::Scenario
        | RunKind::Authoring
        | RunKind::Gates => Err(Problem::new(
            "not-a-test-run",
            format!("{} is a {} run, which has no test cases", run.id, run.kind),
            "Leave `run_id` out for the latest test run.",
        )),
        kind => Err(Problem::new(
            "not-a-test-run",
            format!(
                "{} is a {kind} run, whose tasks are not shown one by one",
                run.id
            ),
            "get_run with only `run_id` gives its result. Selection and test are held out; learn from train.",
        )),
    }
}

/// The cases of a run that a name, which may be shortened, stands for.
pub(super) fn cases_named(store: &Store, run: &Run, name: &str) -> Result<Vec<String>> {
    if let Some(refusal) = &run.refusal {
        return Err(refusal.clone());
    }
    let mut ids: Vec<_> = store
        .first_outcomes(run)?
        .into_iter()
        .map(|(id, _)| id)
        .collect();
    // An input of a scenario is there once for each repeat.
    ids.sort();
    ids.dedup();
    match match_name(name, &ids) {
        Ok(found) => Ok(found.into_iter().cloned().collect()),
        Err(problem) => Err(Problem {
            message: format!("in {}, {}", run.id, problem.message),
            ..problem
        }),
    }
}

pub(super) fn one_case_named(store: &Store, run: &Run, name: &str) -> Result<String> {
    match &cases_named(store, run, name)?[..] {
        [id] => Ok(id.clone()),
        ids => Err(Problem::new(
            "ambiguous-case",
            format!("`{name}` could be {}", text::some_of(ids, 5)),
            "Give one case's id.",
        )),
    }
}
