//! diagnose_failure, and the list of flaky cases.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use super::runs::{one_case_named, test_run};
use crate::execution::{self, Diagnosis, Probe, ProbeRequest};
use crate::jobs::JobResult;
use crate::model::Result;
use crate::store::Flips;
use crate::workspace::config::MAX_SECONDS;

const DEFAULT_RUNS: u32 = 20;

#[derive(Deserialize, JsonSchema)]
pub struct DiagnoseFailure {
    /// A case of an earlier test run. A unique end of its id is enough.
    case: String,
    /// order: find the test that pollutes it. base: does it fail on an older revision? stress: how often does it fail?
    probe: Probe,
    /// For base: the revision. Default HEAD.
    base: Option<String>,
    /// For stress: how many trials. Default 20.
    #[schemars(range(min = 2, max = 1000))]
    repeats: Option<u32>,
    /// Deadline for each start of the runner.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    timeout_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ListFlaky {}

#[derive(Serialize, JsonSchema)]
pub struct FlakyCases {
    /// Those that flipped on the most trees first.
    pub cases: Vec<Flips>,
}

pub fn diagnose_failure(call: &Call, arguments: DiagnoseFailure) -> Result<JobResult<Diagnosis>> {
    let store = call.read_store()?;
    let latest = test_run(&store, None)?;
    let earlier = store.runs_before(latest.kind, latest.number, 20)?;
    let in_earlier = |unknown| {
        earlier
            .iter()
            .find_map(|run| one_case_named(&store, run, &arguments.case).ok())
            .ok_or(unknown)
    };
    let case = one_case_named(&store, &latest, &arguments.case).or_else(in_earlier)?;
    let seen_in = store.last_run_with_a_red(&case)?.unwrap_or(latest);
    let request = ProbeRequest {
        case,
        probe: arguments.probe,
        base: arguments.base.unwrap_or_else(|| "HEAD".to_owned()),
        runs: arguments.repeats.unwrap_or(DEFAULT_RUNS),
        timeout: arguments.timeout_seconds.map(Duration::from_secs),
    };
    let (store, ticket) = execution::start_probe(call.workspace, &seen_in, request)?;
    JobResult::read(&store, &call.wait_for(&store, &ticket)?)
}

pub fn list_flaky(call: &Call, _: ListFlaky) -> Result<FlakyCases> {
    Ok(FlakyCases {
        cases: call.read_store()?.flips()?,
    })
}
