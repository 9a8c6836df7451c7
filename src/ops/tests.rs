//! run_tests.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Call;
use crate::execution::{MIN_RERUNS, RunSummary, TestRequest, Wish};
use crate::model::{Problem, Result};
use crate::workspace::config::MAX_SECONDS;

#[derive(Deserialize, JsonSchema)]
pub struct RunTests {
    /// One suite's name. Default: all suites.
    suite: Option<String>,
    /// Case ids, files or folders. A unique end of an id is enough. Default: all.
    #[serde(default)]
    tests: Vec<String>,
    /// Run the cases that were red when they last ran.
    #[serde(default)]
    only_failed: bool,
    /// Further runs of each red case. Default 2.
    #[schemars(range(min = MIN_RERUNS, max = 100))]
    reruns: Option<u32>,
    /// Deadline for each start of a runner. Default: the suite's, or 600.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    timeout_seconds: Option<u64>,
}

pub fn run_tests(call: &Call, arguments: RunTests) -> Result<RunSummary> {
    if arguments.only_failed && !arguments.tests.is_empty() {
        return Err(Problem::bad_argument(
            "only_failed",
            "cannot be combined with `tests`",
            "Pass one of the two.",
        ));
    }
    let request = TestRequest {
        wish: Wish {
            suites: arguments.suite.into_iter().collect(),
            tests: arguments.tests,
            only_failed: arguments.only_failed,
        },
        reruns: arguments.reruns.unwrap_or(MIN_RERUNS),
        timeout: arguments.timeout_seconds.map(Duration::from_secs),
    };
    let (store, ticket) = crate::cycle::start_watched_tests(call.workspace, request)?;
    RunSummary::read(&store, &call.wait_for(&store, &ticket)?)
}
