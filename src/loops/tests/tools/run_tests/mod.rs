//! run_tests.

mod reply;

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::types::{Problem, Result, Run};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::MAX_SECONDS;
use crate::engine::jobs::StartedJob;
use crate::engine::runners::Switches;
use crate::engine::testing::{MIN_RERUNS, Reuse, RunSummary, TestFilter, TestRequest};
use crate::engine::tool::{Availability, Call, Effect, InSession, Tool, Toolset, operation};

/// Starts a test run. The catalogue supplies it, since an open cycle must see each run and no loop
/// imports another.
pub type StartTests = fn(&Workspace, TestRequest) -> Result<StartedJob>;

/// The lists of a test run's result.
const RUN_LISTS: &[&str] = &[
    "failures",
    "groups",
    "newly_red",
    "newly_green",
    "newly_skipped",
    "gone",
    "red_and_dropped",
];

pub fn tool(start: StartTests) -> Tool {
    Tool {
        name: "run_tests",
        description: "Run the project's tests: green, red, or error (not to be trusted). Failures come grouped by cause, \
            with file:line, expected and actual. Red cases are rerun to reveal flakes, and stay red.",
        availability: Availability::In(Toolset::Tests),
        effect: Effect::RunsCode,
        in_session: InSession::Logged,
        takes_worktree: true,
        command: &["test"],
        positional: &["tests"],
        waits: true,
        paged: RUN_LISTS,
        operation: operation(move |call, arguments| run_tests(call, arguments, start)),
    }
}

#[derive(Deserialize, JsonSchema)]
struct RunTests {
    /// One suite's name. Default: all suites.
    suite: Option<String>,
    /// Case ids, files, folders or globs. A unique end of an id is enough. Default: all.
    #[serde(default)]
    tests: Vec<String>,
    /// Only ids with this text, in any case.
    keyword: Option<String>,
    /// Only those that last failed.
    #[serde(default)]
    only_failed: bool,
    /// Run only what the edits since the last run can reach. The fastest choice while you work.
    #[serde(default)]
    affected: bool,
    /// Likeliest failures first; stop at the first red.
    #[serde(default)]
    fail_fast: bool,
    /// Rewrite snapshots. Never green.
    #[serde(default)]
    update_snapshots: bool,
    /// Further runs of each red case. Default 2.
    #[schemars(range(min = MIN_RERUNS, max = 100))]
    reruns: Option<u32>,
    /// For each start of a runner. Default: the suite's, or 600.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    timeout_seconds: Option<u64>,
}

fn run_tests(call: &Call, arguments: RunTests, start: StartTests) -> Result<RunSummary> {
    if arguments.only_failed && !arguments.tests.is_empty() {
        return Err(Problem::bad_argument(
            "only_failed",
            "cannot be combined with `tests`",
            "Pass one of the two.",
        ));
    }
    if arguments
        .keyword
        .as_ref()
        .is_some_and(|keyword| keyword.contains('\0'))
    {
        return Err(Problem::bad_argument(
            "keyword",
            "holds a NUL, which a runner cannot be given",
            "Use the text before or after it.",
        ));
    }
    let reuse = reuse_of(&arguments)?;
    let request = TestRequest {
        filter: TestFilter {
            suites: arguments.suite.into_iter().collect(),
            tests: arguments.tests,
            // Some clients send an empty text for an argument that they leave out.
            keyword: arguments.keyword.filter(|keyword| !keyword.is_empty()),
            only_failed: arguments.only_failed,
        },
        switches: Switches {
            fail_fast: arguments.fail_fast,
            update_snapshots: arguments.update_snapshots,
            ..Switches::default()
        },
        reuse,
        reruns: arguments.reruns.unwrap_or(MIN_RERUNS),
        timeout: arguments.timeout_seconds.map(Duration::from_secs),
    };
    let job = start(call.workspace, request)?;
    // A command's job would end with its process, so it waits for the reruns.
    let answers_early = arguments.fail_fast && call.wait.is_some();
    let is_red = |run: &Run| {
        answers_early
            && RunSummary::read(&job.store, run).is_ok_and(|summary| summary.verdict.is_some())
    };
    RunSummary::read(&job.store, &call.wait_until(&job, is_red)?)
}

fn reuse_of(arguments: &RunTests) -> Result<Reuse> {
    let others = [
        ("tests", !arguments.tests.is_empty()),
        (
            "keyword",
            arguments
                .keyword
                .as_ref()
                .is_some_and(|keyword| !keyword.is_empty()),
        ),
        ("only_failed", arguments.only_failed),
        ("update_snapshots", arguments.update_snapshots),
    ];
    match others.iter().find(|(_, is_given)| *is_given) {
        _ if !arguments.affected => Ok(Reuse::Nothing),
        None => Ok(Reuse::UnaffectedCases),
        Some((other, _)) => Err(Problem::bad_argument(
            "affected",
            format!("cannot be combined with `{other}`"),
            "Pass one of the two. `affected` also runs the cases that were red.",
        )),
    }
}
