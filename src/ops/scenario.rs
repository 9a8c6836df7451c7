//! scenario and run_scenario.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::jobs::JobResult;
use crate::model::{Problem, Result};
use crate::scenario::{self, RunRequest, ScenarioRequest, ScenarioRun, ScenarioView, Written};

#[derive(Deserialize, JsonSchema)]
pub struct RunScenario {
    /// Default: the only scenario.
    name: Option<String>,
    /// A bundle's number or tag. Default: the latest.
    bundle: Option<String>,
    /// Independent tries of each input. Default 1.
    #[schemars(range(min = 1, max = 100))]
    repeats: Option<u32>,
    /// A simulated user goes on after each input that has no scripted turns.
    multi_turn: Option<bool>,
    /// For the simulated user. Default 8.
    #[schemars(range(min = 1, max = 100))]
    max_turns: Option<u32>,
    /// A run id: grade its transcripts again, without calling the target.
    regrade: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ScenarioReply {
    Job(JobResult<ScenarioView>),
    Now(ScenarioView),
}

pub fn scenario(call: &Call, request: ScenarioRequest) -> Result<ScenarioReply> {
    match scenario::act(call.workspace, request)? {
        Written::Now(view) => Ok(ScenarioReply::Now(*view)),
        Written::ByAJob(store, ticket) => {
            JobResult::read(&store, &call.wait_for(&store, &ticket)?).map(ScenarioReply::Job)
        }
    }
}

pub fn run_scenario(call: &Call, arguments: RunScenario) -> Result<ScenarioRun> {
    let RunScenario {
        name,
        bundle,
        repeats,
        multi_turn,
        max_turns,
        regrade,
    } = arguments;
    if regrade.is_some() && (repeats.or(max_turns).is_some() || multi_turn.is_some()) {
        return Err(Problem::bad_argument(
            "regrade",
            "takes its repeats and turns from that run",
            "Leave those out.",
        ));
    }
    let request = RunRequest {
        name,
        bundle,
        repeats,
        multi_turn,
        max_turns,
        regrade,
    };
    let (store, ticket) = scenario::start_run(call.workspace, request)?;
    ScenarioRun::read(&store, &call.wait_for(&store, &ticket)?)
}
