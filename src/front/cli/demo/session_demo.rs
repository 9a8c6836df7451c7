//! A workflow is tried out, a private detail is refused, and a stray write is noticed.

use serde_json::{Value, json};

use super::Example;
use crate::base::types::Result;
use crate::base::workspace::replace_file;

pub async fn run() -> Result<()> {
    let example = Example::start("skill-smoke").await?;
    example.narrate("A testing session records a trial of a workflow, in files fit to commit.");
    let start = json!({
        "action": "start",
        "project": "smoke",
        "session": "first-look",
        "goal": "Can a newcomer find the tasks?",
    });
    example.call("testing_session", start, &["active"]).await?;
    example
        .call(
            "testing_session",
            log_finding("No README says where the tasks are."),
            &["3 events"],
        )
        .await?;
    example
        .call(
            "testing_session",
            log_finding("The tasks are in /home/pat/work/tasks."),
            &["privacy-rejected"],
        )
        .await?;
    example
        .call(
            "init_optimization",
            json!({"session": "first-look"}),
            &["read-only"],
        )
        .await?;

    example.narrate("The agent writes a file in the project all the same.");
    replace_file(&example.path("README.md"), b"The tasks are in tasks/.\n")?;
    example
        .call(
            "testing_session",
            json!({"action": "stop"}),
            &["stopped", "added README.md"],
        )
        .await?;
    Ok(())
}

fn log_finding(summary: &str) -> Value {
    json!({"action": "log", "type": "finding", "summary": summary})
}
