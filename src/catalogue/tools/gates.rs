//! The gates.

use crate::catalogue::{Effect, InSession, Offer, Tool, Toolset, operation};
use crate::ops;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool {
            name: "run_gates",
            description: "Run the checks in testloop.toml that a change calls for, and get a verdict: passed, failed, \
                incomplete or needs_review. premerge chooses them from the diff, and says why.",
            offer: Offer::In(Toolset::Gates),
            effect: Effect::RunsCode,
            in_session: InSession::Logged,
            command: &["gates"],
            positional: &[],
            waits: true,
            paged: &["checks", "unmapped"],
            operation: operation(ops::gates::run_gates),
        },
        Tool {
            name: "init",
            description: "Write a starting testloop.toml from the tests that are detected.",
            offer: Offer::CliOnly,
            effect: Effect::Records,
            in_session: InSession::Apart,
            command: &["init"],
            positional: &[],
            waits: false,
            paged: &[],
            operation: operation(ops::gates::init),
        },
    ]
}
