//! The list of tools.

use super::{Effect, InSession, Offer, Tool, Toolset, operation};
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
];
const CYCLE_LISTS: &[&str] =
    &["findings", "required", "preexisting", "differs_from_head", "red", "evidence"];

/// The CLI's commands that have commands of their own, and what each is for.
pub const COMMAND_GROUPS: &[(&str, &str)] = &[
    ("cycle", "Drive a test cycle, and have its green judged"),
    ("optimize", "Improve a skill against a task pack"),
    ("scenario", "Test an agent against scenarios"),
    ("session", "Record a testing session"),
];

/// The CLI's commands that are one action of a tool: their words, and what each does.
pub const ACTION_COMMANDS: &[([&str; 2], &str)] = &[
    (["cycle", "start"], "Run the tests, and record the baseline"),
    (["cycle", "status"], "Show the phase, the red cases and the next step"),
    (["cycle", "finish"], "Run the tests, and judge the change"),
    (["cycle", "block"], "Hand the problem to a person"),
    (["cycle", "resume"], "Go on with the open cycle"),
    (["cycle", "discard"], "Drop the open cycle. Its findings carry over"),
    (["scenario", "list"], "List the scenarios and their bundles"),
    (["scenario", "show"], "Show a scenario's contracts, personas and inputs"),
    (["scenario", "check"], "Check a scenario's quality"),
    (["scenario", "synthesize"], "Have the model write personas and inputs"),
    (["scenario", "publish"], "Freeze a scenario as a numbered bundle"),
    (["scenario", "profile"], "Stamp the agent profile, or say that it is stale"),
    (["scenario", "results"], "List the latest runs"),
    (["session", "start"], "Start a session, and fingerprint the project"),
    (["session", "status"], "Show a session, the files that changed, and on request its events"),
    (["session", "log"], "Add an event to a session"),
    (["session", "stop"], "Stop a session, and list the files that changed"),
];

pub fn tools() -> Vec<Tool> {
    [test_tools(), cycle_tools(), optimize_tools(), session_tools(), scenario_tools()]
        .into_iter()
        .flatten()
        .collect()
}

fn test_tools() -> Vec<Tool> {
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

fn cycle_tools() -> Vec<Tool> {
    vec![
        Tool {
            name: "test_cycle",
            description: "Prove a feature, fix or refactor honestly green. Call start before editing: it records the \
                baseline. finish runs the tests itself and judges: green, needs_review or not_done. Skipped, deleted, \
                weakened and special-cased tests are found. block hands the problem to a person.",
            offer: Offer::In(Toolset::Cycle),
            effect: Effect::RunsCode,
            in_session: InSession::Only(&["status"]),
            command: &["cycle"],
            positional: &["action"],
            waits: true,
            paged: CYCLE_LISTS,
            operation: operation(ops::cycle::test_cycle),
        },
        Tool {
            name: "route_case",
            description: "Record a decision about a case. regression: it proves the defect, so it must fail on the \
                baseline's code. case_change: the test is wrong. refute: the diagnosis is wrong. quarantine: a \
                classified flake stops gating. release: it gates again.",
            offer: Offer::In(Toolset::Cycle),
            effect: Effect::RunsCode,
            in_session: InSession::Refused,
            command: &["cycle", "route"],
            positional: &["case", "decision"],
            waits: true,
            paged: &[],
            operation: operation(ops::cycle::route_case),
        },
        Tool {
            name: "cycle_approve",
            description: "Accept the open findings, as the person who has read them.",
            offer: Offer::CliOnly,
            effect: Effect::Records,
            in_session: InSession::Apart,
            command: &["cycle", "approve"],
            positional: &[],
            waits: false,
            paged: CYCLE_LISTS,
            operation: operation(ops::cycle::approve),
        },
        Tool {
            name: "guard",
            description: "Judge a branch against its base, as a cycle is judged.",
            offer: Offer::CliOnly,
            effect: Effect::RunsCode,
            in_session: InSession::Apart,
            command: &["guard"],
            positional: &[],
            waits: true,
            paged: CYCLE_LISTS,
            operation: operation(ops::cycle::guard),
        },
    ]
}

fn optimize_tools() -> Vec<Tool> {
    vec![
        Tool {
            name: "init_optimization",
            description: "Start or resume optimizing a skill, from skillopt.config.json. Checks the task pack, and freezes \
                the train, selection and test splits. Runs no trial.",
            offer: Offer::In(Toolset::Optimize),
            effect: Effect::Records,
            in_session: InSession::Refused,
            command: &["optimize", "init"],
            positional: &["name"],
            waits: false,
            paged: &[],
            operation: operation(ops::optimize::init_optimization),
        },
        Tool {
            name: "run_rollout",
            description: "Run the skill on one split of its task pack. train returns failing trajectories to learn from. \
                selection measures the skill on disk against the incumbent and decides; only totals are shown.",
            offer: Offer::In(Toolset::Optimize),
            effect: Effect::RunsCode,
            in_session: InSession::Refused,
            command: &["optimize", "rollout"],
            positional: &["split"],
            waits: true,
            paged: &["failures"],
            operation: operation(ops::optimize::run_rollout),
        },
        Tool {
            name: "log_step",
            description: "Apply the decision of the last selection rollout. The first step is the baseline. A kept edit \
                becomes the incumbent; a rejected one is reverted on disk. Says when the loop has stopped.",
            offer: Offer::In(Toolset::Optimize),
            effect: Effect::Edits,
            in_session: InSession::Refused,
            command: &["optimize", "step"],
            positional: &["edit"],
            waits: false,
            paged: &[],
            operation: operation(ops::optimize::log_step),
        },
        Tool {
            name: "finalize_optimization",
            description: "Score the seed and the best skill on test, once, and end the loop for good. Writes a report, \
                and recommends ship, iterate or discard.",
            offer: Offer::In(Toolset::Optimize),
            effect: Effect::RunsCode,
            in_session: InSession::Refused,
            command: &["optimize", "finalize"],
            positional: &[],
            waits: true,
            paged: &[],
            operation: operation(ops::optimize::finalize_optimization),
        },
        Tool {
            name: "optimize_status",
            description: "Show where an optimization stands.",
            offer: Offer::CliOnly,
            effect: Effect::Reads,
            in_session: InSession::Apart,
            command: &["optimize", "status"],
            positional: &[],
            waits: false,
            paged: &[],
            operation: operation(ops::optimize::status),
        },
        Tool {
            name: "optimize_off",
            description: "Pause an optimization until the next init.",
            offer: Offer::CliOnly,
            effect: Effect::Stops,
            in_session: InSession::Apart,
            command: &["optimize", "off"],
            positional: &[],
            waits: false,
            paged: &[],
            operation: operation(ops::optimize::switch_off),
        },
        Tool {
            name: "optimize_clear",
            description: "Forget an optimization, and move its files aside.",
            offer: Offer::CliOnly,
            effect: Effect::Edits,
            in_session: InSession::Apart,
            command: &["optimize", "clear"],
            positional: &[],
            waits: false,
            paged: &[],
            operation: operation(ops::optimize::clear),
        },
        Tool {
            name: "optimize_check",
            description: "Prove a task pack sound: the oracle passes each task, and doing nothing fails it.",
            offer: Offer::CliOnly,
            effect: Effect::RunsCode,
            in_session: InSession::Apart,
            command: &["optimize", "check"],
            positional: &[],
            waits: true,
            paged: &[],
            operation: operation(ops::optimize::check_pack),
        },
    ]
}

fn session_tools() -> Vec<Tool> {
    vec![
        Tool {
            name: "testing_session",
            description: "Record a trial of a project's workflow, in files fit to commit, while the project stays \
                untouched. status and stop list the files that changed. Text is screened for private details, and \
                paths must be relative. Pass the id as `session` to other tools to have their runs logged.",
            offer: Offer::In(Toolset::Session),
            effect: Effect::Records,
            in_session: InSession::Apart,
            command: &["session"],
            positional: &["action"],
            waits: false,
            paged: &["changed_paths", "added_paths", "deleted_paths"],
            operation: operation(ops::session::testing_session),
        },
        Tool {
            name: "session_list",
            description: "List the testing sessions.",
            offer: Offer::CliOnly,
            effect: Effect::Reads,
            in_session: InSession::Apart,
            command: &["session", "list"],
            positional: &[],
            waits: false,
            paged: &["sessions"],
            operation: operation(ops::session::list),
        },
        Tool {
            name: "session_validate",
            description: "Check that the stored sessions are whole, consistent and free of private details.",
            offer: Offer::CliOnly,
            effect: Effect::Reads,
            in_session: InSession::Apart,
            command: &["session", "validate"],
            positional: &[],
            waits: false,
            paged: &["problems"],
            operation: operation(ops::session::validate),
        },
    ]
}

fn scenario_tools() -> Vec<Tool> {
    vec![
        Tool {
            name: "scenario",
            description: "Prepare tests of an AI agent, kept in .testloop/scenarios/NAME/scenario.yaml. synthesize writes \
                personas and inputs, check finds weak spots, publish freezes a bundle for run_scenario. profile stamps \
                the agent profile, or says that it is stale.",
            offer: Offer::In(Toolset::Scenario),
            effect: Effect::RunsCode,
            in_session: InSession::Only(&["list", "show", "results"]),
            command: &["scenario"],
            positional: &["action", "name"],
            waits: true,
            paged: &["problems", "bundles", "inputs", "runs"],
            operation: operation(ops::scenario::scenario),
        },
        Tool {
            name: "run_scenario",
            description: "Run a published scenario against the agent under test, and check its contracts. An input \
                passes when all its repeats do. Crashes and unscored inputs are counted apart, and are never green.",
            offer: Offer::In(Toolset::Scenario),
            effect: Effect::RunsCode,
            in_session: InSession::Logged,
            command: &["scenario", "run"],
            positional: &["name"],
            waits: true,
            paged: &["failures", "flaky"],
            operation: operation(ops::scenario::run_scenario),
        },
        Tool {
            name: "compare_runs",
            description: "Compare two runs of one kind, case by case: better, worse or inconclusive, with an interval \
                and the cases that regressed or were fixed.",
            offer: Offer::In(Toolset::Scenario),
            effect: Effect::Reads,
            in_session: InSession::Allowed,
            command: &["compare"],
            positional: &["baseline", "candidate"],
            waits: false,
            paged: &["regressed", "fixed", "unpaired"],
            operation: operation(ops::compare::compare_runs),
        },
    ]
}
