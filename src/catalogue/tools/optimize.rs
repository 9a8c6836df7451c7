//! Skill optimization.

use crate::catalogue::{Effect, InSession, Offer, Tool, Toolset, operation};
use crate::ops;

pub fn tools() -> Vec<Tool> {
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
