//! `testloop guard`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{CYCLE_LISTS, deliver_judgement};
use crate::base::types::Result;
use crate::engine::ci::{CiArguments, Delivered};
use crate::engine::jobs::JobResult;
use crate::engine::tool::{Availability, Call, Effect, InSession, Tool, operation};
use crate::loops::change::{CycleView, check};

#[derive(Deserialize, JsonSchema)]
pub struct Guard {
    /// The revision that the branch will be merged into. Default: the base of the CI job's event, else the default branch.
    base: Option<String>,
    #[serde(flatten)]
    ci: CiArguments,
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

fn guard(call: &Call, arguments: Guard) -> Result<Delivered<JobResult<CycleView>>> {
    let base = arguments.base.filter(|base| !base.is_empty());
    deliver_judgement(call, &arguments.ci, |ci| {
        check::start_guard(call.workspace, ci, base.as_deref())
    })
}
