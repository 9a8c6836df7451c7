//! `testloop cycle approve`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::CYCLE_LISTS;
use crate::base::types::Result;
use crate::engine::tool::{Availability, Call, Effect, InSession, Tool, operation};
use crate::loops::change::{CycleView, approval};

#[derive(Deserialize, JsonSchema)]
pub struct Approve {}

pub fn tool() -> Tool {
    Tool {
        name: "cycle_approve",
        description: "Accept the open findings, as the person who has read them.",
        availability: Availability::CliOnly,
        effect: Effect::Records,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["cycle", "approve"],
        positional: &[],
        waits: false,
        paged: CYCLE_LISTS,
        operation: operation(approve),
    }
}

fn approve(call: &Call, _: Approve) -> Result<CycleView> {
    approval::approve(call.workspace)
}
