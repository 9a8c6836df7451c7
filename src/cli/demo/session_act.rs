//! A workflow is tried out, a private detail is refused, and a stray write is noticed.

use serde_json::json;

use super::Stage;
use crate::model::Result;
use crate::workspace::replace_file;

pub async fn play() -> Result<()> {
    let stage = Stage::set("skill-smoke").await?;
    let log = |summary| json!({"action": "log", "type": "finding", "summary": summary});
    stage.narrate("A testing session records a trial of a workflow, in files fit to commit.");
    let start = json!({"action": "start", "project": "smoke", "session": "first-look", "goal": "Can a newcomer find the tasks?"});
    stage.call("testing_session", start, &["active"]).await?;
    stage
        .call(
            "testing_session",
            log("No README says where the tasks are."),
            &["3 events"],
        )
        .await?;
    stage
        .call(
            "testing_session",
            log("Asked owner@example.org about it."),
            &["privacy-rejected"],
        )
        .await?;
    stage
        .call(
            "init_optimization",
            json!({"session": "first-look"}),
            &["read-only"],
        )
        .await?;

    stage.narrate("The agent writes a file in the project all the same.");
    replace_file(&stage.path("README.md"), b"The tasks are in tasks/.\n")?;
    stage
        .call(
            "testing_session",
            json!({"action": "stop"}),
            &["stopped", "added README.md"],
        )
        .await?;
    Ok(())
}
