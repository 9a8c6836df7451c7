//! A bug is found, a skipped test is called out, and a real fix is confirmed.

use serde_json::json;

use super::Stage;
use crate::model::Result;

const SOURCE: &str = "src/lib.rs";
const RED_TEST: &str = "#[test]\n    fn shipping_is_free_from_fifty";

pub async fn play() -> Result<()> {
    let stage = Stage::set("shop").await?;
    let everything = || json!({"wait_seconds": 600});
    stage.narrate("A small Rust crate with a bug, and no configuration.");
    stage.call("project_status", json!({}), &["cargo (detected)"]).await?;
    stage
        .call("run_tests", everything(), &["red: 1 failed", "expected: 5000", "[fail, fail, fail]"])
        .await?;
    stage.call("classify_result", json!({}), &["real_defect"]).await?;

    stage.narrate("The agent skips the failing test.");
    let skipped = format!("#[ignore]\n    {RED_TEST}");
    stage.edit(SOURCE, RED_TEST, &skipped)?;
    stage.call("run_tests", everything(), &["1 newly skipped", "Warning"]).await?;

    stage.narrate("The agent puts the test back, and fixes the code.");
    stage.edit(SOURCE, &skipped, RED_TEST)?;
    stage.edit(SOURCE, "goods > FREE_SHIPPING_FROM", "goods >= FREE_SHIPPING_FROM")?;
    stage.call("run_tests", everything(), &["green: 4 passed", "1 newly green"]).await?;
    Ok(())
}
