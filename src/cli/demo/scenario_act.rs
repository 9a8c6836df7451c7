//! A scenario finds an agent's lapse of memory, and a comparison confirms the fix.

use serde_json::json;

use super::Stage;
use crate::model::Result;

pub async fn play() -> Result<()> {
    let stage = Stage::set("support-agent").await?;
    let run = || json!({"repeats": 5, "wait_seconds": 600});
    stage.narrate("A support agent, and a scenario with contracts that can be run.");
    stage
        .call("scenario", json!({"action": "publish"}), &["Bundle v1"])
        .await?;
    let before = stage
        .call("run_scenario", run(), &["red: 2 of 3", "order unknown"])
        .await?;

    stage.narrate("It forgets after two messages. The agent's author fixes that.");
    stage.edit("agent.sh", " | tail -n 2)", ")")?;
    let after = stage
        .call("run_scenario", run(), &["green: 3 of 3"])
        .await?;
    let id = |reply: &str| {
        reply
            .split_whitespace()
            .find(|word| word.starts_with("run-"))
            .map(str::to_owned)
    };
    let runs = json!({"baseline": id(&before), "candidate": id(&after)});
    stage
        .call("compare_runs", runs, &["better", "recall-later"])
        .await
        .map(drop)
}
