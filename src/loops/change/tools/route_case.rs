//! The `route_case` tool.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{offer_exit, short_text};
use crate::base::types::{Result, RunStatus, text};
use crate::engine::jobs::{JobOrAnswer, JobResult};
use crate::engine::tool::{
    Availability, Call, Effect, Exit, InSession, Page, Reply, Tool, Toolset, operation,
};
use crate::loops::change::route::{RouteRequest, route};
use crate::loops::change::state::{ChangeRule, Decision, Routed};

#[derive(Deserialize, JsonSchema)]
pub struct RouteCase {
    /// A unique end of its id is enough.
    case: String,
    /// What to do with it.
    decision: Decision,
    /// For case_change: why the test may change.
    rule: Option<ChangeRule>,
    /// The evidence, for a person to read.
    #[schemars(extend("x-masked" = true))]
    reason: Option<String>,
}

pub fn tool() -> Tool {
    Tool {
        name: "route_case",
        description: "Record a decision about a case. regression: it must fail on the baseline's code. case_change: the \
                test is wrong. behaviour_change: the user asked for what it now expects. refute: the diagnosis is \
                wrong. quarantine: a classified flake stops gating. release: it gates again.",
        availability: Availability::In(Toolset::Cycle),
        effect: Effect::RunsCode,
        in_session: InSession::Refused,
        takes_worktree: true,
        command: &["cycle", "route"],
        positional: &["case", "decision"],
        waits: true,
        paged: &[],
        operation: operation(route_case),
    }
}

fn route_case(call: &Call, arguments: RouteCase) -> Result<JobOrAnswer<Routed>> {
    let started = short_text("reason", arguments.reason).and_then(|reason| {
        let request = RouteRequest {
            case: arguments.case,
            decision: arguments.decision,
            rule: arguments.rule,
            reason,
        };
        route(call.workspace, request)
    });
    call.finish(started.map_err(|problem| offer_exit(call, problem))?)
}

impl Reply for Routed {
    fn write(&self, page: &mut Page) {
        page.line(format!(
            "recorded: {} for {}.",
            self.decision,
            text::clip(&self.case, 400)
        ));
        if let Some(red) = &self.evidence {
            page.line(format!(
                "Red on the baseline's code ({}): {}",
                red.run_id, red.failure
            ));
        }
        if let Some(entry) = &self.entry {
            page.line(format!(
                "Until {}, this failure does not gate: {}",
                entry.expires, entry.failure
            ));
        }
        page.line(match self.decision {
            Decision::Regression => "Next: it is required now. Fix the code, then finish the cycle.",
            Decision::CaseChange => "Next: change the test. The cycle can now end as needs_review, and not as green.",
            Decision::BehaviourChange => "Next: change the code and the test, keep it as strict, and have the change judged.",
            Decision::Refute => "Next: find the cause, with classify_result or diagnose_failure.",
            Decision::Quarantine => "Next: commit .testloop/quarantine.toml. The case still runs, and another failure still gates.",
            Decision::Release => "It gates again.",
        });
    }
}

impl Reply for JobResult<Routed> {
    fn write(&self, page: &mut Page) {
        if !page.unfinished(self, "trying the case on the baseline") {
            self.result.write(page);
        }
    }

    fn exit(&self) -> Exit {
        if self.status == RunStatus::Finished {
            Exit::Success
        } else {
            Exit::Undecided
        }
    }
}
