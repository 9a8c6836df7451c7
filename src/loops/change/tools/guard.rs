//! `testloop guard`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::CYCLE_LISTS;
use crate::base::types::Result;
use crate::engine::jobs::JobResult;
use crate::engine::tool::{Availability, Call, Effect, InSession, Tool, operation};
use crate::loops::change::{CycleView, check};

#[derive(Deserialize, JsonSchema)]
pub struct Guard {
    /// The revision that the branch will be merged into.
    base: String,
}

pub fn tool() -> Tool {
    Tool {
        name: "guard",
        description: "Judge a branch against its base, as any change is judged.",
        availability: Availability::CliOnly,
        effect: Effect::RunsCode,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["guard"],
        positional: &[],
        waits: true,
        paged: CYCLE_LISTS,
        operation: operation(guard),
    }
}

fn guard(call: &Call, arguments: Guard) -> Result<JobResult<CycleView>> {
    call.result_of(&check::start_guard(call.workspace, &arguments.base)?)
}
