//! The `check_change` tool. Its reply is in `cycle_reply`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{CYCLE_LISTS, deliver_judgement, short_text};
use crate::base::types::{Problem, Result};
use crate::engine::ci::{CiArguments, Delivered};
use crate::engine::jobs::JobResult;
use crate::engine::tool::{Availability, Call, Effect, InSession, Tool, Toolset, operation};
use crate::loops::change::CycleView;
use crate::loops::change::check::{CheckRequest, start_check};
use crate::loops::change::state::Kind;
use crate::loops::change::terms::Intent;

#[derive(Deserialize, JsonSchema)]
pub struct CheckChange {
    /// A revision. Default: the open cycle's or turn's start, else HEAD if files differ, else the merge base.
    base: Option<String>,
    /// A feature or a defect needs a case that goes from red to green.
    kind: Option<Kind>,
    /// What the change is for.
    #[schemars(extend("x-masked" = true))]
    goal: Option<String>,
    /// Cases, files or folders that must pass, even if they were red before.
    #[serde(default)]
    tests: Vec<String>,
    /// Default: all.
    #[serde(default)]
    suites: Vec<String>,
    /// Ids or files of tests that changed or went because the user asked for new behaviour.
    #[serde(default)]
    intended: Vec<String>,
    /// With `intended`: what the user asked for.
    #[schemars(extend("x-masked" = true))]
    reason: Option<String>,
    #[serde(flatten)]
    ci: CiArguments,
}

pub fn tool() -> Tool {
    Tool {
        name: "check_change",
        description: "Judge finished work against git: green, needs_review or not_done. It needs no call before it. It runs \
                the tests, tries new ones on the earlier code, and finds skipped, deleted, weakened and special-cased tests.",
        availability: Availability::In(Toolset::Cycle),
        effect: Effect::RunsCode,
        in_session: InSession::Refused,
        takes_worktree: true,
        command: &["check"],
        positional: &[],
        waits: true,
        paged: CYCLE_LISTS,
        operation: operation(check_change),
    }
}

fn check_change(call: &Call, arguments: CheckChange) -> Result<Delivered<JobResult<CycleView>>> {
    let request = CheckRequest {
        // Some clients send an empty text for an argument that they leave out.
        base: arguments.base.filter(|base| !base.is_empty()),
        goal: short_text("goal", arguments.goal)?,
        kind: arguments.kind,
        tests: arguments.tests,
        suites: arguments.suites,
        intents: intents(arguments.intended, short_text("reason", arguments.reason)?)?,
    };
    deliver_judgement(call, &arguments.ci, |ci| {
        start_check(call.workspace, ci, request)
    })
}

fn intents(mut names: Vec<String>, reason: Option<String>) -> Result<Vec<Intent>> {
    names.retain(|name| !name.trim().is_empty());
    match reason {
        None if names.is_empty() => Ok(Vec::new()),
        None => Err(Problem::bad_argument(
            "reason",
            "is missing",
            "With `intended`, say what the user asked for.",
        )),
        Some(_) if names.is_empty() => Err(Problem::bad_argument(
            "intended",
            "is missing",
            "With `reason`, name the tests that it is about.",
        )),
        Some(reason) => Ok(names
            .into_iter()
            .map(|name| Intent {
                name,
                reason: reason.clone(),
            })
            .collect()),
    }
}
