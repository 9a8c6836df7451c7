//! test_cycle, route_case, and their relatives at the command line.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::cycle::{
    self, ChangeRule, CycleView, Decision, Kind, RouteRequest, Routed, Routing, StartRequest,
};
use crate::jobs::{JobResult, Ticket};
use crate::model::{Problem, Result, word_enum};
use crate::store::Store;

const LONGEST_TEXT: usize = 2000;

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
    goal: Option<String>,
    /// start: a feature or a defect needs a case that goes from red to green. Default: defect if a case is red, else feature.
    kind: Option<Kind>,
    /// start: the cases, files or folders that must pass. Default: all that are red.
    #[serde(default)]
    tests: Vec<String>,
    /// start: the suites to judge. Default: all.
    #[serde(default)]
    suites: Vec<String>,
    /// block, discard: why.
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct RouteCase {
    /// A unique end of its id is enough.
    case: String,
    /// What to do with it.
    decision: Decision,
    /// For case_change: why the test may change.
    rule: Option<ChangeRule>,
    /// The evidence, for a person to read.
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Guard {
    /// The revision that the branch will be merged into.
    base: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Approve {}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum CycleReply {
    Job(JobResult<CycleView>),
    Now(CycleView),
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum RouteReply {
    Job(JobResult<Routed>),
    Now(Routed),
}

pub fn test_cycle(call: &Call, arguments: TestCycle) -> Result<CycleReply> {
    act(call, arguments).map_err(|problem| offer_exit(call, problem))
}

fn act(call: &Call, arguments: TestCycle) -> Result<CycleReply> {
    let TestCycle {
        action,
        goal,
        kind,
        tests,
        suites,
        reason,
    } = arguments;
    let (goal, reason) = (short_text("goal", goal)?, short_text("reason", reason)?);
    let for_start = [
        ("kind", kind.is_some()),
        ("tests", !tests.is_empty()),
        ("suites", !suites.is_empty()),
    ];
    if let Some((name, _)) = for_start
        .iter()
        .find(|(_, is_given)| *is_given && action != Action::Start)
    {
        return Err(Problem::bad_argument(
            name,
            "is fixed when the cycle starts",
            "Leave it out.",
        ));
    }
    let job = |(store, ticket): (Store, Ticket)| {
        JobResult::read(&store, &call.wait_for(&store, &ticket)?).map(CycleReply::Job)
    };
    let view = match action {
        Action::Start => {
            let request = StartRequest {
                goal: goal.unwrap_or("(no goal given)".to_owned()),
                kind,
                tests,
                suites,
            };
            return job(cycle::start(call.workspace, request)?);
        }
        Action::Finish => return job(cycle::start_finish(call.workspace)?),
        Action::Status => cycle::status(call.workspace, &call.read_store()?),
        Action::Resume => cycle::resume(call.workspace),
        Action::Discard => cycle::discard(call.workspace, reason),
        Action::Block => {
            let missing = || {
                Problem::bad_argument(
                    "reason",
                    "is missing",
                    "Say what a person must decide or provide.",
                )
            };
            cycle::block(call.workspace, reason.ok_or_else(missing)?)
        }
    };
    view.map(CycleReply::Now)
}

pub fn route_case(call: &Call, arguments: RouteCase) -> Result<RouteReply> {
    let RouteCase {
        case,
        decision,
        rule,
        reason,
    } = arguments;
    let routing = short_text("reason", reason).and_then(|reason| {
        cycle::route(
            call.workspace,
            RouteRequest {
                case,
                decision,
                rule,
                reason,
            },
        )
    });
    match routing.map_err(|problem| offer_exit(call, problem))? {
        Routing::Recorded(routed) => Ok(RouteReply::Now(*routed)),
        Routing::Trying(store, ticket) => {
            JobResult::read(&store, &call.wait_for(&store, &ticket)?).map(RouteReply::Job)
        }
    }
}

pub fn approve(call: &Call, _: Approve) -> Result<CycleView> {
    cycle::approve(call.workspace)
}

pub fn guard(call: &Call, arguments: Guard) -> Result<JobResult<CycleView>> {
    let (store, ticket) = cycle::start_guard(call.workspace, &arguments.base)?;
    JobResult::read(&store, &call.wait_for(&store, &ticket)?)
}

fn offer_exit(call: &Call, problem: Problem) -> Problem {
    let is_open = call
        .read_store()
        .and_then(|store| cycle::open_status(&store))
        .is_ok_and(|it| it.is_some());
    if is_open {
        cycle::with_honest_exit(problem)
    } else {
        problem
    }
}

fn short_text(name: &str, text: Option<String>) -> Result<Option<String>> {
    match text.filter(|text| !text.trim().is_empty()) {
        Some(text) if text.len() > LONGEST_TEXT => Err(Problem::bad_argument(
            name,
            format!("is longer than {LONGEST_TEXT} bytes"),
            "Shorten it.",
        )),
        text => Ok(text),
    }
}
