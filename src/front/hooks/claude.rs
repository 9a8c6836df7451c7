//! Claude Code's hook protocol: its JSON, and the names of its events and tools.

use std::io::Read;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::policy::{Action, Decision, Event};
use crate::base::types::{Problem, ProblemCode, Result};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Input {
    hook_event_name: String,
    /// The client's own conversation, and no testing session.
    session_id: String,
    cwd: Option<PathBuf>,
    tool_name: String,
    tool_input: Value,
    tool_response: Value,
}

impl Input {
    pub fn read(input: impl Read) -> Result<Self> {
        serde_json::from_reader(input).map_err(|error| {
            Problem::new(
                ProblemCode::BadArgument,
                format!("stdin is not a hook's JSON: {error}"),
                "Claude Code calls this command itself.",
            )
        })
    }

    pub fn conversation(&self) -> &str {
        &self.session_id
    }

    /// The agent's shell may have left the folder in which its server was started, so `cwd` is only
    /// the second choice.
    pub fn project_folder(&self) -> Option<PathBuf> {
        std::env::var_os("CLAUDE_PROJECT_DIR")
            .map(PathBuf::from)
            .or_else(|| self.cwd.clone())
    }

    /// `None` for an event or a tool that is of no interest.
    pub fn event(&self) -> Option<Event> {
        match self.hook_event_name.as_str() {
            "Stop" => Some(Event::Stop),
            "PreToolUse" => Some(Event::Before(self.action()?)),
            "PostToolUse" => Some(Event::After {
                action: self.action()?,
                response: self.tool_response.to_string(),
            }),
            _ => None,
        }
    }

    fn action(&self) -> Option<Action> {
        match self.tool_name.as_str() {
            "Bash" => Some(Action::Shell(self.argument("command")?.to_owned())),
            "Edit" | "MultiEdit" | "NotebookEdit" | "Write" => {
                let path = self
                    .argument("file_path")
                    .or_else(|| self.argument("notebook_path"))?;
                Some(Action::Edit(
                    self.cwd.clone().unwrap_or_default().join(path),
                ))
            }
            // An MCP tool is named `mcp__SERVER__TOOL`, and the user chooses the server's name.
            name if name.ends_with("__testing_session")
                && self.argument("action") == Some("start") =>
            {
                Some(Action::StartSession)
            }
            _ => None,
        }
    }

    fn argument(&self, name: &str) -> Option<&str> {
        self.tool_input[name].as_str()
    }
}

pub fn output(decision: Decision) -> Option<Value> {
    match decision {
        Decision::Allow => None,
        Decision::SendBack(reason) => Some(json!({"decision": "block", "reason": reason})),
        Decision::Deny(reason) => Some(json!({
            "hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            },
        })),
    }
}
