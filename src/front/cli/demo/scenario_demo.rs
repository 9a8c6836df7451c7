//! A scenario finds an agent's lapse of memory, and a comparison confirms the fix.

use serde_json::json;

use super::Example;
use crate::base::types::Result;

pub async fn run() -> Result<()> {
    let example = Example::start("support-agent").await?;
    let arguments = json!({"repeats": 5, "wait_seconds": 600});
    example.narrate("A support agent, and a scenario with contracts that can be run.");
    example
        .call("scenario", json!({"action": "publish"}), &["Bundle v1"])
        .await?;
    let before = example
        .call(
            "run_scenario",
            arguments.clone(),
            &["red: 2 of 3", "order unknown"],
        )
        .await?;

    example.narrate("It forgets after two messages. The agent's author fixes that.");
    example.edit("agent.sh", " | tail -n 2)", ")")?;
    let after = example
        .call("run_scenario", arguments, &["green: 3 of 3"])
        .await?;
    let runs = json!({"baseline": run_id_in(&before), "candidate": run_id_in(&after)});
    example
        .call("compare_runs", runs, &["better", "recall-later"])
        .await?;
    Ok(())
}

/// The demo reads the id as an agent would.
fn run_id_in(reply: &str) -> Option<&str> {
    reply
        .split_whitespace()
        .find(|word| word.starts_with("run-"))
}
