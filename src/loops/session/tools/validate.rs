//! session_validate.

use serde_json::json;

use super::OfProject;
use crate::base::types::{Result, text};
use crate::engine::tool::{
    Availability, Call, Effect, Exit, InSession, Page, Reply, Tool, operation,
};
use crate::loops::session::{Sessions, Validation};

pub fn tool() -> Tool {
    Tool {
        name: "session_validate",
        description: "Check that the stored sessions are whole, consistent and free of private \
            details.",
        availability: Availability::CliOnly,
        effect: Effect::Reads,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["session", "validate"],
        positional: &[],
        waits: false,
        paged: &["problems"],
        operation: operation(validate),
    }
}

fn validate(call: &Call, arguments: OfProject) -> Result<Validation> {
    Sessions::new(call.workspace, arguments.project.as_deref())?.validate()
}

impl Reply for Validation {
    fn write(&self, page: &mut Page) {
        let verdict = if self.valid { "valid" } else { "invalid" };
        page.line(format!(
            "{verdict}: {}, {}.",
            text::counted(self.sessions, "session"),
            text::counted(self.events, "event")
        ));
        let next = page.list(&self.problems, |page, _, problem| {
            page.line(problem.to_string())
        });
        if let Some(next) = next {
            let call = page.call("session_validate", json!({"offset": next}));
            page.line(format!("{} left out: {call}", self.problems.len() - next));
        }
    }

    fn exit(&self) -> Exit {
        if self.valid {
            Exit::Success
        } else {
            Exit::Failed
        }
    }
}
