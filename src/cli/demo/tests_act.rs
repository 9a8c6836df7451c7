//! A bug is found and classified.

use serde_json::json;

use super::Stage;
use crate::model::Result;

pub async fn play(stage: &Stage) -> Result<()> {
    stage.narrate("A small Rust crate with a bug, and no configuration.");
    stage
        .call("project_status", json!({}), &["cargo (detected)"])
        .await?;
    let red = ["red: 1 failed", "expected: 5000", "[fail, fail, fail]"];
    stage
        .call("run_tests", json!({"wait_seconds": 600}), &red)
        .await?;
    stage
        .call("classify_result", json!({}), &["real_defect"])
        .await
        .map(drop)
}
