//! Asks a contract's own program, which reads the conversation as JSON and exits with 0 or 1.

use std::time::Duration;

use serde_json::json;

use super::{Contract, Force, Grader, Observation, Subject};
use crate::base::process::{self, Command, Ending};
use crate::base::types::text;

const SCRIPT_TIMEOUT: Duration = Duration::from_secs(60);

pub fn observe(
    grader: &Grader,
    contract: &Contract,
    subject: &Subject,
) -> Result<Observation, String> {
    let transcript = subject.transcript;
    let question = json!({
        "id": subject.id,
        "conversation_id": transcript.conversation_id,
        "expected": subject.expected,
        "output": transcript.turns.last().map(|turn| &turn.output),
        "tool_calls": transcript.tool_calls(),
        "messages": transcript.messages(),
    })
    .to_string();
    let command = Command::new(contract.script.clone(), grader.cwd, SCRIPT_TIMEOUT);
    let answer = process::ask(&command, question.as_bytes(), grader.temp_dir, grader.stop)
        .map_err(|problem| problem.message)?;
    let code = match answer.ending {
        Some(Ending::Exited(0)) if !answer.has_flooded => 0,
        Some(Ending::Exited(1))
            if !answer.has_flooded && !has_crashed(&answer.errors, contract) =>
        {
            1
        }
        _ => {
            let fault = text::both_ends(&answer.fault().unwrap_or_default(), 400);
            return Err(format!("the script {fault}"));
        }
    };
    let last_error = answer.errors.lines().last().unwrap_or_default();
    let printed = format!("{} {last_error}", answer.text().trim());
    let detail = format!("it exited with {code}. {}", printed.trim());
    Ok(Observation {
        is_found: code == 0,
        detail: text::clip(detail.trim(), 300),
    })
}

/// Python and node also exit with 1 when they crash. Under must_not that would be a pass, so there
/// any error output counts as a crash.
fn has_crashed(errors: &str, contract: &Contract) -> bool {
    if contract.force == Force::MustNot {
        !errors.is_empty()
    } else {
        errors.contains("Error") && !errors.contains("Assertion")
    }
}
