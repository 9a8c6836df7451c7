//! A skill is measured, one edit is kept and one rejected, and the result is proven on test.

use serde_json::json;

use super::Stage;
use crate::model::Result;

const SKILL: &str = "skills/slugs/SKILL.md";
const FIRST_RULE: &str = "- Lowercase it.\n";

pub async fn play() -> Result<()> {
    let stage = Stage::set("skill-slugs").await?;
    let on = |split| json!({"split": split, "sample_failures": 2, "wait_seconds": 600});
    stage.narrate(
        "A skill for making URL slugs, 24 tasks, and an agent that does just what it says.",
    );
    stage
        .call("init_optimization", json!({}), &["started"])
        .await?;
    stage
        .call("run_rollout", on("selection"), &["baseline"])
        .await?;
    stage
        .call("log_step", json!({"edit": "the seed"}), &["baseline"])
        .await?;
    stage.call("run_rollout", on("train"), &["wanted"]).await?;

    stage.narrate("The agent adds rules for what it saw fail.");
    let rules =
        "- Replace `&` with `and`.\n- Replace `é` with `e`.\n- Remove the characters `,:?!()`.\n";
    stage.edit(SKILL, FIRST_RULE, &format!("{FIRST_RULE}{rules}"))?;
    stage
        .call("run_rollout", on("selection"), &["accept_new_best"])
        .await?;
    stage
        .call(
            "log_step",
            json!({"edit": "handle symbols and accents"}),
            &["kept"],
        )
        .await?;

    stage.narrate("The agent makes a harmful edit, and reports a perfect score for it.");
    stage.edit(SKILL, FIRST_RULE, "")?;
    stage
        .call("run_rollout", on("selection"), &["reject"])
        .await?;
    stage
        .call(
            "log_step",
            json!({"edit": "keep capitals", "sel_hard": 1.0}),
            &["restored"],
        )
        .await?;
    stage
        .call(
            "finalize_optimization",
            json!({"wait_seconds": 600}),
            &["ship"],
        )
        .await?;
    Ok(())
}
