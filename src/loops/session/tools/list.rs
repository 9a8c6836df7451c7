//! session_list.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::OfProject;
use crate::base::types::{Result, text};
use crate::engine::tool::{Availability, Call, Effect, InSession, Page, Reply, Tool, operation};
use crate::loops::session::{Entry, Sessions};

pub fn tool() -> Tool {
    Tool {
        name: "session_list",
        description: "List the testing sessions.",
        availability: Availability::CliOnly,
        effect: Effect::Reads,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["session", "list"],
        positional: &[],
        waits: false,
        paged: &["sessions"],
        operation: operation(list),
    }
}

#[derive(Serialize, JsonSchema)]
struct SessionList {
    sessions: Vec<Entry>,
}

fn list(call: &Call, arguments: OfProject) -> Result<SessionList> {
    Ok(SessionList {
        sessions: Sessions::new(call.workspace, arguments.project.as_deref())?.list(),
    })
}

impl Reply for SessionList {
    fn write(&self, page: &mut Page) {
        page.line(text::counted(self.sessions.len(), "session"));
        let next = page.list(&self.sessions, |page, _, entry| {
            let goal = text::clip(&entry.goal, 80);
            page.line(format!("{}. {goal}", entry.in_words()));
        });
        if let Some(next) = next {
            let call = page.call("session_list", json!({"offset": next}));
            page.line(format!("{} left out: {call}", self.sessions.len() - next));
        }
    }
}
