//! The `test_cycle` tool. Its reply is in `cycle_reply`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{CYCLE_LISTS, offer_exit, short_text};
use crate::base::types::{Problem, Result, word_enum};
use crate::engine::jobs::JobOrAnswer::{self, Answer, Job};
use crate::engine::tool::{Availability, Call, Effect, InSession, Tool, Toolset, operation};
use crate::loops::change::start::{StartRequest, narrow, start};
use crate::loops::change::state::Kind;
use crate::loops::change::{CycleView, finish, marker, status};

word_enum!(Action {
    Start = "start",
    Resume = "resume",
    Status = "status",
    Finish = "finish",
    Block = "block",
    Discard = "discard",
});

#[derive(Deserialize, JsonSchema)]
pub struct TestCycle {
    /// What to do.
    action: Action,
    /// start: what the change is for.
    #[schemars(extend("x-masked" = true))]
    goal: Option<String>,
    /// start: a feature or a defect needs a case that goes from red to green. Default: defect if a case is red, else feature.
    kind: Option<Kind>,
    /// start, resume, finish: the cases, files or folders that must pass, written yet or not. Default: all that are red.
    #[serde(default)]
    tests: Vec<String>,
    /// start: the suites to judge. Default: all.
    #[serde(default)]
    suites: Vec<String>,
    /// block, discard: why.
    #[schemars(extend("x-masked" = true))]
    reason: Option<String>,
}

pub fn tool() -> Tool {
    Tool {
        name: "test_cycle",
        description: "check_change for test-first work: start records the baseline, tests that are seen red are pinned, \
                and finish judges. block hands the problem to a person.",
        availability: Availability::In(Toolset::Cycle),
        effect: Effect::RunsCode,
        in_session: InSession::Only(&["status"]),
        takes_worktree: true,
        command: &["cycle"],
        positional: &["action"],
        waits: true,
        paged: CYCLE_LISTS,
        operation: operation(test_cycle),
    }
}

fn test_cycle(call: &Call, arguments: TestCycle) -> Result<JobOrAnswer<CycleView>> {
    let may_free_room = arguments.action != Action::Status;
    let answer = act(call, arguments).map_err(|problem| offer_exit(call, problem))?;
    if may_free_room {
        call.read_store()?.shrink()?;
    }
    Ok(answer)
}

fn act(call: &Call, arguments: TestCycle) -> Result<JobOrAnswer<CycleView>> {
    let goal = short_text("goal", arguments.goal.clone())?;
    let reason = short_text("reason", arguments.reason.clone())?;
    let workspace = call.workspace;
    if arguments.action != Action::Start {
        refuse_start_arguments(&arguments)?;
    }
    marker::recover(workspace)?;
    if arguments.action != Action::Start && !arguments.tests.is_empty() {
        narrow(workspace, &arguments.tests)?;
    }
    call.finish(match arguments.action {
        Action::Start => {
            let request = StartRequest {
                goal: goal.unwrap_or("(no goal given)".to_owned()),
                kind: arguments.kind,
                tests: arguments.tests,
                suites: arguments.suites,
            };
            Job(start(workspace, request)?)
        }
        Action::Finish => Job(finish::start_finish(workspace)?),
        Action::Status => Answer(status(workspace, &call.read_store()?)?),
        Action::Resume => Answer(finish::resume(workspace)?),
        Action::Discard => Answer(finish::discard(workspace, reason)?),
        Action::Block => {
            let reason = reason.ok_or_else(|| {
                Problem::bad_argument(
                    "reason",
                    "is missing",
                    "Say what a person must decide or provide.",
                )
            })?;
            Answer(finish::block(workspace, reason)?)
        }
    })
}

fn refuse_start_arguments(arguments: &TestCycle) -> Result<()> {
    if !arguments.tests.is_empty() && !matches!(arguments.action, Action::Resume | Action::Finish) {
        let cause = "goes with start, resume or finish";
        return Err(Problem::bad_argument(
            "tests",
            cause,
            "To change them, pass them with `resume`.",
        ));
    }
    for (name, is_given) in [
        ("kind", arguments.kind.is_some()),
        ("suites", !arguments.suites.is_empty()),
    ] {
        if is_given {
            return Err(Problem::bad_argument(
                name,
                "is fixed when the cycle starts",
                "Leave it out.",
            ));
        }
    }
    Ok(())
}
