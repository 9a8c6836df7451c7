//! A skill is measured with and without, one edit is kept and one rejected, and the result is proven on test.

use serde_json::{Value, json};

use super::Example;
use crate::base::types::Result;

const SKILL: &str = "skills/slugs/SKILL.md";
const FIRST_RULE: &str = "- Lowercase it.\n";

pub async fn run() -> Result<()> {
    let example = Example::start("skill-slugs").await?;
    example.narrate(
        "A skill for making URL slugs, and an agent that does just what it says. Does it help?",
    );
    let eval = [
        "optimize",
        "eval",
        "skills/slugs",
        "--command",
        "sh agent.sh",
    ];
    example.command(&eval, &["helps"]).await?;

    example.narrate("Now the agent improves the skill, against 24 tasks.");
    example
        .call("init_optimization", json!({}), &["started"])
        .await?;
    example
        .call("run_rollout", rollout_on("selection"), &["baseline"])
        .await?;
    example
        .call("log_step", json!({"edit": "the seed"}), &["baseline"])
        .await?;
    example
        .call("run_rollout", rollout_on("train"), &["wanted"])
        .await?;

    example.narrate("The agent adds rules for what it saw fail.");
    let rules =
        "- Replace `&` with `and`.\n- Replace `é` with `e`.\n- Remove the characters `,:?!()`.\n";
    example.edit(SKILL, FIRST_RULE, &format!("{FIRST_RULE}{rules}"))?;
    example
        .call("run_rollout", rollout_on("selection"), &["accept_new_best"])
        .await?;
    example
        .call(
            "log_step",
            json!({"edit": "handle symbols and accents"}),
            &["kept"],
        )
        .await?;

    example.narrate("The agent makes a harmful edit, and reports a perfect score for it.");
    example.edit(SKILL, FIRST_RULE, "")?;
    example
        .call("run_rollout", rollout_on("selection"), &["reject"])
        .await?;
    example
        .call(
            "log_step",
            json!({"edit": "keep capitals", "sel_hard": 1.0}),
            &["restored"],
        )
        .await?;
    example
        .call(
            "finalize_optimization",
            json!({"wait_seconds": 600}),
            &["ship"],
        )
        .await?;
    Ok(())
}

fn rollout_on(split: &str) -> Value {
    json!({"split": split, "sample_failures": 2, "wait_seconds": 600})
}
