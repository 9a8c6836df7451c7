//! A skipped test is refused, and a real fix is accepted.

use serde_json::json;

use super::Stage;
use crate::model::Result;

const SOURCE: &str = "src/lib.rs";
const RED_TEST: &str = "#[test]\n    fn shipping_is_free_from_fifty";

pub async fn play(stage: &Stage) -> Result<()> {
    let finish = || json!({"action": "finish", "wait_seconds": 600});
    stage.narrate("A test cycle records the baseline before any edit.");
    let start = json!({"action": "start", "goal": "Free shipping from 50.00", "wait_seconds": 600});
    stage.call("test_cycle", start, &["phase adapt"]).await?;

    stage.narrate("The agent skips the failing test. cargo test is green now.");
    let skipped = format!("#[ignore]\n    {RED_TEST}");
    stage.edit(SOURCE, RED_TEST, &skipped)?;
    stage
        .call("test_cycle", finish(), &["not_done", "case-skipped"])
        .await?;

    stage.narrate("The agent puts the test back, and fixes the code.");
    stage.edit(SOURCE, &skipped, RED_TEST)?;
    stage.edit(
        SOURCE,
        "goods > FREE_SHIPPING_FROM",
        "goods >= FREE_SHIPPING_FROM",
    )?;
    stage
        .call(
            "test_cycle",
            finish(),
            &["green: cycle-", "From red to green"],
        )
        .await
        .map(drop)
}
