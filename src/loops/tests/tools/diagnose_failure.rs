//! diagnose_failure.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::store::Store;
use crate::base::types::{CaseId, Result, Run, RunStatus, text};
use crate::base::workspace::config::MAX_SECONDS;
use crate::engine::jobs::JobResult;
use crate::engine::testing::lookup::{one_case_named, test_run};
use crate::engine::testing::{self, Diagnosis, Probe, ProbeRequest};
use crate::engine::tool::{
    Availability, Call, Effect, Exit, InSession, Page, Reply, Tool, Toolset, operation,
};

const DEFAULT_REPEATS: u32 = 20;
const EARLIER_RUNS_SEARCHED: u32 = 20;

pub fn tool() -> Tool {
    Tool {
        name: "diagnose_failure",
        description: "Probe one red case: run it in other orders, on an older revision, or many times. \
            classify_result uses the finding.",
        availability: Availability::In(Toolset::Tests),
        effect: Effect::RunsCode,
        in_session: InSession::Logged,
        takes_worktree: true,
        command: &["diagnose"],
        positional: &["case"],
        waits: true,
        paged: &[],
        operation: operation(diagnose_failure),
    }
}

#[derive(Deserialize, JsonSchema)]
struct DiagnoseFailure {
    /// A unique end of its id is enough.
    case: String,
    /// order: find the test that pollutes it. base: does it fail on an older revision? stress: how often does it fail?
    probe: Probe,
    /// For base: the revision. Default HEAD.
    base: Option<String>,
    /// For stress: how many trials. Default 20.
    #[schemars(range(min = 2, max = 1000))]
    repeats: Option<u32>,
    /// For each start of the runner.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    timeout_seconds: Option<u64>,
}

fn diagnose_failure(call: &Call, arguments: DiagnoseFailure) -> Result<JobResult<Diagnosis>> {
    let store = call.read_store()?;
    let latest = test_run(&store, None)?;
    let case = find_case(&store, &latest, &arguments.case)?;
    let seen_in = store.last_run_with_a_red(&case)?.unwrap_or(latest);
    let request = ProbeRequest {
        case,
        probe: arguments.probe,
        base: arguments.base.unwrap_or_else(|| "HEAD".to_owned()),
        runs: arguments.repeats.unwrap_or(DEFAULT_REPEATS),
        timeout: arguments.timeout_seconds.map(Duration::from_secs),
    };
    let job = testing::start_probe(call.workspace, &seen_in, request)?;
    call.result_of(&job)
}

/// The latest run may have been a partial one, so the runs before it are searched too.
fn find_case(store: &Store, latest: &Run, name: &str) -> Result<CaseId> {
    let problem = match one_case_named(store, latest, name) {
        Ok(case) => return Ok(case),
        Err(problem) => problem,
    };
    store
        .runs_before(latest.kind, latest.number, EARLIER_RUNS_SEARCHED)?
        .iter()
        .find_map(|run| one_case_named(store, run, name).ok())
        .ok_or(problem)
}

impl Reply for JobResult<Diagnosis> {
    fn write(&self, page: &mut Page) {
        let diagnosis = &self.result;
        if page.unfinished(self, &format!("the {} probe", diagnosis.probe)) {
            return;
        }
        page.line(format!(
            "{}: {}.",
            diagnosis.probe,
            text::clip(&diagnosis.finding, 1200)
        ));
        page.line(format!(
            "{} ({}). {}",
            text::clip(&diagnosis.case, 400),
            text::counted(diagnosis.runner_starts, "runner start"),
            self.run_id
        ));
        page.problems(&diagnosis.problems);
        if diagnosis.polluter.is_some() {
            page.line(
                "Next: make that test clean up what it changes, or stop the code from sharing it.",
            );
        } else if diagnosis.probe == Probe::Stress {
            page.line("This is evidence for classify_result. It does not make a red run green.");
        }
    }

    fn exit(&self) -> Exit {
        if self.status == RunStatus::Finished && self.result.problems.is_empty() {
            Exit::Success
        } else {
            Exit::Undecided
        }
    }

    fn run(&self) -> Option<(&str, &'static str)> {
        Some((&self.run_id, self.status.as_str()))
    }
}
