//! The operations of skill optimization.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::jobs::JobResult;
use crate::model::{Problem, Result};
use crate::optimize::{
    self, Cleared, Finalized, Initialized, Logged, Open, OptimizationStatus, PackCheck, Rollout,
    Split,
};

const DEFAULT_SAMPLE_FAILURES: usize = 4;

#[derive(Deserialize, JsonSchema)]
pub struct Init {
    /// Default: the config's `name`.
    name: Option<String>,
    /// Default: skillopt.config.json.
    config: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Named {
    /// Needed only while several optimizations are open.
    name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct RunRollout {
    #[serde(flatten)]
    which: Named,
    /// train: failures to learn from. selection: the gate's decision. test: finalizes.
    split: Split,
    /// Failing train trials to return. Default 4.
    #[schemars(range(max = 50))]
    sample_failures: Option<usize>,
    /// Required for test, which is scored once and ends the loop.
    #[serde(default, rename = "final")]
    is_final: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct LogStep {
    #[serde(flatten)]
    which: Named,
    /// What you changed and why, in a sentence.
    #[serde(default)]
    edit: String,
    /// Only cross-checked: the server uses its own score.
    #[schemars(range(min = 0, max = 1))]
    sel_hard: Option<f64>,
    /// Only cross-checked.
    #[schemars(range(min = 0, max = 1))]
    sel_soft: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct CheckPack {
    /// Default: skillopt.config.json.
    config: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum RolloutView {
    Loop(Box<JobResult<Rollout>>),
    Final(Box<JobResult<Finalized>>),
}

impl Named {
    fn open<'a>(&self, call: &Call<'a>) -> Result<Open<'a>> {
        Open::find(call.workspace, self.name.as_deref())
    }
}

pub fn init_optimization(call: &Call, arguments: Init) -> Result<Initialized> {
    optimize::init(
        call.workspace,
        arguments.name.as_deref(),
        arguments.config.as_deref(),
    )
}

pub fn run_rollout(call: &Call, arguments: RunRollout) -> Result<RolloutView> {
    match (arguments.split, arguments.is_final) {
        (Split::Test, true) => Ok(RolloutView::Final(Box::new(finalize_optimization(
            call,
            arguments.which,
        )?))),
        (Split::Test, false) => Err(Problem::new(
            "test-split-locked",
            "test is scored once, and that ends the loop for good",
            "When the loop is done, call finalize_optimization, or pass `final: true`.",
        )),
        (_, true) => Err(Problem::bad_argument(
            "final",
            "goes with the test split only",
            "Leave it out.",
        )),
        (split, false) => {
            let samples = arguments.sample_failures.unwrap_or(DEFAULT_SAMPLE_FAILURES);
            let (store, ticket) = arguments.which.open(call)?.start_rollout(split, samples)?;
            Ok(RolloutView::Loop(Box::new(JobResult::read(
                &store,
                &call.wait_for(&store, &ticket)?,
            )?)))
        }
    }
}

pub fn log_step(call: &Call, arguments: LogStep) -> Result<Logged> {
    arguments
        .which
        .open(call)?
        .log_step(&arguments.edit, arguments.sel_hard, arguments.sel_soft)
}

pub fn finalize_optimization(call: &Call, arguments: Named) -> Result<JobResult<Finalized>> {
    let (store, ticket) = arguments.open(call)?.start_finalize()?;
    JobResult::read(&store, &call.wait_for(&store, &ticket)?)
}

pub fn status(call: &Call, arguments: Named) -> Result<OptimizationStatus> {
    arguments.open(call)?.status()
}

pub fn switch_off(call: &Call, arguments: Named) -> Result<OptimizationStatus> {
    arguments.open(call)?.switch_off()
}

pub fn clear(call: &Call, arguments: Named) -> Result<Cleared> {
    arguments.open(call)?.clear()
}

pub fn check_pack(call: &Call, arguments: CheckPack) -> Result<JobResult<PackCheck>> {
    let (store, ticket) = optimize::start_check(call.workspace, arguments.config.as_deref())?;
    JobResult::read(&store, &call.wait_for(&store, &ticket)?)
}
