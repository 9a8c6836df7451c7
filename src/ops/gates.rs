//! run_gates, and `testloop init`.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::gates::{self, GateRequest, Gates, Initialized, Stage, Started};
use crate::jobs::JobResult;
use crate::model::{Problem, Result};
use crate::workspace::replace_file;

#[derive(Deserialize, JsonSchema)]
pub struct RunGates {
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

#[derive(Deserialize, JsonSchema)]
pub struct Init {}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum GatesReply {
    Job(JobResult<Gates>),
    Now(Gates),
}

pub fn run_gates(call: &Call, arguments: RunGates) -> Result<GatesReply> {
    let RunGates {
        stage,
        base,
        plan_only,
        audit,
        tags,
        shard,
        update_budgets,
        junit,
        markdown,
    } = arguments;
    let stage = stage.unwrap_or_default();
    if stage != Stage::Full && (!tags.is_empty() || shard.is_some()) {
        return Err(Problem::bad_argument(
            "stage",
            "must be full with `tags` or `shard`",
            "The other stages run all that they choose.",
        ));
    }
    let parts = |text: &str| {
        let (part, parts) = text.split_once('/')?;
        part.trim()
            .parse()
            .ok()
            .zip(parts.trim().parse().ok())
            .filter(|(part, parts)| (1..=*parts).contains(part))
    };
    let shard = shard.map(|text| {
        parts(&text).ok_or_else(|| {
            Problem::bad_argument("shard", "is not a part of a whole", "Give 1/3, 2/3 or 3/3.")
        })
    });
    let request = GateRequest {
        stage,
        base,
        plan_only,
        audit,
        tags,
        shard: shard.transpose()?,
        update_budgets,
    };
    let reply = match gates::start(call.workspace, request)? {
        Started::Answered(gates) => GatesReply::Now(*gates),
        Started::Running(store, ticket) => {
            GatesReply::Job(JobResult::read(&store, &call.wait_for(&store, &ticket)?)?)
        }
    };
    let (GatesReply::Job(JobResult { result, .. }) | GatesReply::Now(result)) = &reply;
    for (path, text) in [
        (junit, gates::junit(result)),
        (markdown, gates::markdown(result)),
    ] {
        path.iter()
            .try_for_each(|path| replace_file(&Path::new(".").join(path), text.as_bytes()))?;
    }
    Ok(reply)
}

pub fn init(call: &Call, _: Init) -> Result<Initialized> {
    gates::init(call.workspace)
}
