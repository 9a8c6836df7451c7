//! The test cycle.

use crate::catalogue::{Effect, InSession, Offer, Tool, Toolset, operation};
use crate::ops;

const CYCLE_LISTS: &[&str] = &[
    "findings",
    "required",
    "preexisting",
    "differs_from_head",
    "red",
    "evidence",
];

pub fn tools() -> Vec<Tool> {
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
