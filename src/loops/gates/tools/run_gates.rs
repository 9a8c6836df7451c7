//! `run_gates`: plans, audits or runs a stage.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::types::{Problem, Result};
use crate::base::workspace::write_export;
use crate::engine::jobs::JobOrAnswer;
use crate::engine::tool::{Availability, Call, Effect, InSession, Tool, Toolset, operation};
use crate::loops::gates::audit::audit;
use crate::loops::gates::export;
use crate::loops::gates::result::{GateRun, Stage};
use crate::loops::gates::start::{GateRequest, Shard, start};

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
    /// Write the result to this file as JUnit XML.
    #[schemars(extend("x-cli" = true))]
    junit: Option<String>,
    /// Write the result to this file as Markdown.
    #[schemars(extend("x-cli" = true))]
    markdown: Option<String>,
}

pub fn tool() -> Tool {
    Tool {
        name: "run_gates",
        description: "Run the checks in testloop.toml that a change calls for, and get a verdict: passed, failed, \
            incomplete or needs_review. premerge chooses them from the diff, and says why.",
        availability: Availability::In(Toolset::Gates),
        effect: Effect::RunsCode,
        in_session: InSession::Logged,
        takes_worktree: true,
        command: &["gates"],
        positional: &[],
        waits: true,
        paged: &["checks", "unmapped"],
        operation: operation(run_gates),
    }
}

fn run_gates(call: &Call, arguments: RunGates) -> Result<JobOrAnswer<GateRun>> {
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
    let reply = if arguments.audit {
        JobOrAnswer::Answer(audit(call.workspace, stage)?)
    } else {
        call.finish(start(call.workspace, request)?)?
    };
    let run = match &reply {
        JobOrAnswer::Job(job) => &job.result,
        JobOrAnswer::Answer(run) => run,
    };
    if let Some(path) = &arguments.junit {
        write_export(path, &export::junit(run))?;
    }
    if let Some(path) = &arguments.markdown {
        write_export(path, &export::markdown(run))?;
    }
    Ok(reply)
}

fn parse_shard(text: &str) -> Result<Shard> {
    Shard::parse(text).ok_or_else(|| {
        Problem::bad_argument("shard", "is not a part of a whole", "Give 1/3, 2/3 or 3/3.")
    })
}
