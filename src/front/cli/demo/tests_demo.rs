//! A bug is found and classified.

use serde_json::json;

use super::Example;
use crate::base::types::Result;

pub async fn run(example: &Example) -> Result<()> {
    example.narrate("A small Python project with a bug, and no configuration.");
    example
        .call("project_status", json!({}), &["unittest (detected)"])
        .await?;
    let red = ["red: 1 failed", "expected: 5000", "[fail, fail, fail]"];
    example
        .call("run_tests", json!({"wait_seconds": 600}), &red)
        .await?;
    example
        .call("classify_result", json!({}), &["real_defect"])
        .await?;
    Ok(())
}
