//! `run_gates`: plans, audits or runs a stage.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::types::{Problem, Result};
use crate::engine::ci::{CiArguments, Delivered, deliver};
use crate::engine::jobs::JobOrAnswer;
use crate::engine::tool::{Availability, Call, Effect, InSession, Tool, Toolset, operation};
use crate::loops::gates::audit::audit;
use crate::loops::gates::result::{GateRun, Stage};
use crate::loops::gates::start::{GateRequest, Shard, start};
use crate::loops::gates::{Guard, export};

#[derive(Deserialize, JsonSchema)]
struct RunGates {
    /// pr (default): unit checks and budgets. premerge: also what the diff calls for. full: all. release: also against the base.
    stage: Option<Stage>,
    /// The revision to measure from. Default: the main branch.
    base: Option<String>,
    /// Say what would run, and why.
    #[serde(default)]
    plan_only: bool,
    /// Examine the configuration instead.
    #[serde(default)]
    audit: bool,
    /// full: only the smokes with one of these tags.
    #[serde(default)]
    tags: Vec<String>,
    /// full: a part of the smokes, such as 1/3.
    shard: Option<String>,
    /// Record today's output sizes as the budgets' baselines.
    #[serde(default)]
    #[schemars(extend("x-cli" = true))]
    update_budgets: bool,
    #[serde(flatten)]
    ci: CiArguments,
}

pub fn tool(guard: Guard) -> Tool {
    Tool {
        name: "run_gates",
        description: "Run the checks in testloop.toml that a change calls for, and the guard: passed, failed, \
            incomplete or needs_review.",
        availability: Availability::In(Toolset::Gates),
        effect: Effect::RunsCode,
        in_session: InSession::Logged,
        takes_worktree: true,
        command: &["gates"],
        positional: &[],
        waits: true,
        paged: &["checks", "unmapped", "findings"],
        operation: operation(move |call, arguments| run_gates(call, guard, arguments)),
    }
}

fn run_gates(
    call: &Call,
    guard: Guard,
    arguments: RunGates,
) -> Result<Delivered<JobOrAnswer<GateRun>>> {
    let stage = arguments.stage.unwrap_or_default();
    if stage != Stage::Full && (!arguments.tags.is_empty() || arguments.shard.is_some()) {
        return Err(Problem::bad_argument(
            "stage",
            "must be full with `tags` or `shard`",
            "The other stages run all that they choose.",
        ));
    }
    let request = GateRequest {
        stage,
        base: arguments.base,
        plan_only: arguments.plan_only,
        tags: arguments.tags,
        shard: arguments.shard.as_deref().map(parse_shard).transpose()?,
        update_budgets: arguments.update_budgets,
    };
    let workspace = call.workspace;
    deliver(
        call,
        &arguments.ci,
        export::TITLE,
        |ci| match arguments.audit {
            true => audit(workspace, stage).map(JobOrAnswer::Answer),
            false => {
                let reply = call.finish(start(workspace, ci, guard, request)?)?;
                if matches!(&reply, JobOrAnswer::Job(job) if job.result.has_work_left()) {
                    ci.fail_on_review();
                }
                Ok(reply)
            }
        },
        |reply| match reply {
            JobOrAnswer::Job(job) => export::report(workspace, &job.result, job.status.as_str()),
            JobOrAnswer::Answer(run) => export::report(workspace, run, "planned"),
        },
    )
}

fn parse_shard(text: &str) -> Result<Shard> {
    Shard::parse(text).ok_or_else(|| {
        Problem::bad_argument("shard", "is not a part of a whole", "Give 1/3, 2/3 or 3/3.")
    })
}
