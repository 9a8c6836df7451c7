//! The list of tools.

use super::{Effect, Offer, Tool, Toolset, operation};
use crate::ops;

const RUN_LISTS: &[&str] = &[
    "failures",
    "groups",
    "cases",
    "newly_red",
    "newly_green",
    "newly_skipped",
    "gone",
    "red_and_dropped",
];

pub fn tools() -> Vec<Tool> {
    vec![
        Tool {
            name: "project_status",
            description: "Show the project's test suites, the latest run, running jobs and the next step. Runs nothing.",
            offer: Offer::Always,
            effect: Effect::Reads,
            command: &["status"],
            positional: &[],
            waits: false,
            paged: &[],
            operation: operation(ops::status::project_status),
        },
        Tool {
            name: "run_tests",
            description: "Run the project's tests and get a verdict: green, red, or error (not to be trusted). \
                Failures come grouped by cause, with file:line, expected and actual, and what changed since \
                the last run. Each red case is rerun to reveal flips; a later pass never replaces the first red.",
            offer: Offer::In(Toolset::Tests),
            effect: Effect::RunsCode,
            command: &["test"],
            positional: &["tests"],
            waits: true,
            paged: RUN_LISTS,
            operation: operation(ops::tests::run_tests),
        },
        Tool {
            name: "classify_result",
            description: "Say what kind each failure of a run is: real_defect, flake, test_bug, infra, stale_dep \
                or config_drift. Gives the evidence and where the fix belongs. Runs no tests.",
            offer: Offer::In(Toolset::Tests),
            effect: Effect::Records,
            command: &["classify"],
            positional: &["run_id"],
            waits: true,
            paged: &["cases"],
            operation: operation(ops::classify::classify_result),
        },
        Tool {
            name: "get_run",
            description: "Wait for a run and return its result, or show one case's trials, trace and output.",
            offer: Offer::Always,
            effect: Effect::Reads,
            command: &["show"],
            positional: &["run_id"],
            waits: true,
            paged: RUN_LISTS,
            operation: operation(ops::runs::get_run),
        },
        Tool {
            name: "cancel_run",
            description: "Stop a run and all its processes, keeping the results so far.",
            offer: Offer::Always,
            effect: Effect::Stops,
            command: &["cancel"],
            positional: &["run_id"],
            waits: false,
            paged: RUN_LISTS,
            operation: operation(ops::runs::cancel_run),
        },
    ]
}
