//! Each client's hook protocol: the names of its events and tools, and the form of its answers.
//!
//! Their inputs differ only in the names of a few fields, so one reader serves all.

mod claude;
mod copilot;
mod cursor;
mod gemini;

use std::path::PathBuf;

use serde_json::Value;

pub use claude::PLAIN;

use super::event::{Action, Call, Decision, Event, Task};
use crate::front::setup::Client;

/// What leads each file of a patch, in the form that Codex and Copilot use.
const PATCH_HEADERS: &[&str] = &[
    "*** Add File: ",
    "*** Delete File: ",
    "*** Move to: ",
    "*** Update File: ",
];
const OWN_TOOLS: &[&str] = &["test_cycle", "testing_session"];

type Names = &'static [&'static str];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Point {
    Prompt,
    BeforeTool,
    AfterTool,
    Stop,
}

pub struct Codec {
    /// The name under which each hook is registered.
    pub events: [(Point, &'static str); 4],
    shell_tools: Names,
    edit_tools: Names,
    /// The point of an input that has no name among `events`.
    other_point: fn(&Value) -> Option<Point>,
    /// It is given the input too.
    pub(super) write: fn(&Value, Decision) -> Option<Value>,
}

/// `None` for a client whose hooks are not served.
pub fn of(client: Client) -> Option<&'static Codec> {
    match client {
        Client::ClaudeCode => Some(&claude::CLAUDE_CODE),
        Client::Codex => Some(&claude::CODEX),
        Client::Copilot | Client::VsCode => Some(&copilot::CODEC),
        Client::Cursor => Some(&cursor::CODEC),
        Client::Gemini => Some(&gemini::CODEC),
        Client::OpenCode => None,
    }
}

/// Cursor and Copilot also run the hooks in Claude Code's settings.
pub(super) fn borrower_of_claudes_hooks(named: Option<Client>, input: &Value) -> Option<Client> {
    match named {
        Some(Client::ClaudeCode) if input.get("conversation_id").is_some() => Some(Client::Cursor),
        Some(Client::ClaudeCode) if input.get("timestamp").is_some() => Some(Client::Copilot),
        _ => None,
    }
}

impl Codec {
    /// A regular expression for the names of the tools that are of interest.
    pub fn matcher(&self) -> String {
        let own = OWN_TOOLS.iter().map(|name| format!(".*{name}"));
        let names = [self.shell_tools, self.edit_tools]
            .concat()
            .into_iter()
            .map(str::to_owned);
        format!("^({})$", Vec::from_iter(names.chain(own)).join("|"))
    }

    /// `None` for an event or a tool that is of no interest.
    pub fn read(&self, input: &Value) -> Option<Call> {
        let named = self
            .events
            .iter()
            .find(|(_, name)| input["hook_event_name"] == *name);
        let point = named
            .map(|(point, _)| *point)
            .or((self.other_point)(input))?;
        let event = match point {
            Point::Prompt => Event::Prompt(prompt_of(input)?),
            Point::BeforeTool => Event::Before(self.action(input)?),
            Point::AfterTool => Event::After {
                action: self.action(input)?,
                response: field(
                    input,
                    &["tool_response", "tool_result", "toolResult", "tool_output"],
                )
                .to_string(),
            },
            Point::Stop => Event::Stop(tasks_at_a_stop(input)?),
        };
        let open_folder = input["workspace_roots"][0].as_str().map(PathBuf::from);
        Some(Call {
            conversation: text(input, &["conversation_id", "session_id", "sessionId"])
                .unwrap_or_default(),
            cwd: text(input, &["cwd"])
                .map(PathBuf::from)
                .or(open_folder.clone()),
            open_folder,
            event,
        })
    }

    fn action(&self, input: &Value) -> Option<Action> {
        let name = text(input, &["tool_name", "toolName"]);
        let given = field(input, &["tool_input", "toolArgs"]);
        let parsed = given
            .as_str()
            .and_then(|json| serde_json::from_str(json).ok());
        // An event for one kind of tool has no name of it, and the arguments at its top.
        let arguments = parsed
            .as_ref()
            .unwrap_or(if name.is_some() { given } else { input });
        let command = text(arguments, &["command"]);
        match name {
            Some(name) if self.shell_tools.contains(&name.as_str()) => command.map(Action::Shell),
            Some(name) if self.edit_tools.contains(&name.as_str()) => {
                Some(Action::Edit(paths_in(arguments)))
            }
            Some(name) => Some(Action::Tool {
                name,
                action: text(arguments, &["action"])?,
            }),
            None => Some(command.map_or_else(|| Action::Edit(paths_in(arguments)), Action::Shell)),
        }
    }
}

/// `None` for Claude Code's word that a background task has ended, which is no user's prompt.
fn prompt_of(input: &Value) -> Option<String> {
    let prompt = text(input, &["prompt"]).unwrap_or_default();
    (!prompt.starts_with("<task-notification>")).then_some(prompt)
}

/// `None` for a turn that was aborted, or that broke.
fn tasks_at_a_stop(input: &Value) -> Option<Vec<Task>> {
    let ending = text(input, &["status", "stop_reason", "stopReason"]).unwrap_or_default();
    if ["abort", "cancel", "error", "interrupt"]
        .iter()
        .any(|word| ending.contains(word))
    {
        return None;
    }
    let tasks = input["background_tasks"].as_array().into_iter().flatten();
    let tasks = tasks.map(|task| Task {
        id: task["id"].to_string(),
        is_a_command: task["type"] == "shell",
    });
    Some(tasks.collect())
}

fn paths_in(arguments: &Value) -> Vec<PathBuf> {
    let path_of = |edit| text(edit, &["file_path", "filePath", "notebook_path", "path"]);
    let edits = arguments["replacements"].as_array().into_iter().flatten();
    let mut paths: Vec<_> = edits.chain([arguments]).filter_map(path_of).collect();
    let patch = arguments
        .as_str()
        .or(field(arguments, &["command", "input", "patch"]).as_str());
    for line in patch.unwrap_or_default().lines() {
        let path = PATCH_HEADERS
            .iter()
            .find_map(|header| line.strip_prefix(header));
        paths.extend(path.map(str::to_owned));
    }
    paths.into_iter().map(PathBuf::from).collect()
}

/// The first of these fields that is there, else null.
fn field<'v>(object: &'v Value, names: &[&str]) -> &'v Value {
    let mut values = names.iter().filter_map(|name| object.get(name));
    values
        .find(|value| !value.is_null())
        .unwrap_or(&Value::Null)
}

fn text(object: &Value, names: &[&str]) -> Option<String> {
    let text = field(object, names).as_str()?;
    (!text.is_empty()).then(|| text.to_owned())
}
