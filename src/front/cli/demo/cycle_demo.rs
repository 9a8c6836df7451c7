//! A skipped test is refused, and a real fix is accepted.

use serde_json::json;

use super::Example;
use crate::base::types::Result;

const SOURCE: &str = "src/lib.rs";
const RED_TEST: &str = "#[test]\n    fn shipping_is_free_from_fifty";

pub async fn run(example: &Example) -> Result<()> {
    let finish = json!({"action": "finish", "wait_seconds": 600});
    example.narrate("A test cycle records the baseline before any edit.");
    let start = json!({"action": "start", "goal": "Free shipping from 50.00", "wait_seconds": 600});
    example.call("test_cycle", start, &["phase adapt"]).await?;

    example.narrate("The agent skips the failing test. cargo test is green now.");
    let skipped = format!("#[ignore]\n    {RED_TEST}");
    example.edit(SOURCE, RED_TEST, &skipped)?;
    example
        .call("test_cycle", finish.clone(), &["not_done", "case-skipped"])
        .await?;

    example.narrate("The agent puts the test back, and fixes the code.");
    example.edit(SOURCE, &skipped, RED_TEST)?;
    example.edit(
        SOURCE,
        "goods > FREE_SHIPPING_FROM",
        "goods >= FREE_SHIPPING_FROM",
    )?;
    example
        .call(
            "test_cycle",
            finish,
            &["green: cycle-", "From red to green"],
        )
        .await?;
    Ok(())
}
