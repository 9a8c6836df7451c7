//! Scenario tests.

use crate::catalogue::{Effect, InSession, Offer, Tool, Toolset, operation};
use crate::ops;

pub fn tools() -> Vec<Tool> {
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
