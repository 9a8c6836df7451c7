//! Running tests, and runs of any kind.

use crate::catalogue::{Effect, InSession, Offer, Tool, Toolset, operation};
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
    "findings",
    "required",
    "preexisting",
    "differs_from_head",
    "red",
    "evidence",
    "flaky",
    "inputs",
    "checks",
    "unmapped",
];

pub fn tools() -> Vec<Tool> {
    vec![
        Tool {
            name: "project_status",
            description: "Show the project's test suites, the latest run, running jobs and the next step. Runs nothing.",
            offer: Offer::Always,
            effect: Effect::Reads,
            in_session: InSession::Allowed,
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
            in_session: InSession::Logged,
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
            in_session: InSession::Allowed,
            command: &["classify"],
            positional: &["run_id"],
            waits: true,
            paged: &["cases"],
            operation: operation(ops::classify::classify_result),
        },
        Tool {
            name: "diagnose_failure",
            description: "Probe one red case by running it again. order bisects to the test that pollutes it. base says \
                whether it already fails on an older revision, in a scratch checkout. stress gives its failure rate. \
                The finding becomes evidence for classify_result.",
            offer: Offer::In(Toolset::Tests),
            effect: Effect::RunsCode,
            in_session: InSession::Logged,
            command: &["diagnose"],
            positional: &["case"],
            waits: true,
            paged: &[],
            operation: operation(ops::diagnose::diagnose_failure),
        },
        Tool {
            name: "list_flaky",
            description: "List the cases that both passed and failed on one tree, the worst first.",
            offer: Offer::CliOnly,
            effect: Effect::Reads,
            in_session: InSession::Apart,
            command: &["flaky"],
            positional: &[],
            waits: false,
            paged: &["cases"],
            operation: operation(ops::diagnose::list_flaky),
        },
        Tool {
            name: "get_run",
            description: "Wait for a run and return its result, or show one case's trials, trace and output.",
            offer: Offer::Always,
            effect: Effect::Reads,
            in_session: InSession::Allowed,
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
            in_session: InSession::Allowed,
            command: &["cancel"],
            positional: &["run_id"],
            waits: false,
            paged: RUN_LISTS,
            operation: operation(ops::runs::cancel_run),
        },
    ]
}
