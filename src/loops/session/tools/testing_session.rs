//! testing_session: starts a session, logs to it, shows it and stops it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::types::{Problem, Result, text, word_enum};
use crate::engine::tool::{
    Availability, Call, Effect, Exit, InSession, LIST_BYTES, Page, Reply, Tool, Toolset, operation,
};
use crate::loops::session::{
    Event, EventType, Note, ProjectChanges, ReadOnly, SessionView, Sessions,
};

const SHOWN_PATHS: usize = 20;

pub fn tool() -> Tool {
    Tool {
        name: "testing_session",
        description: "Record a trial of a workflow that leaves the project untouched. status and stop list changed files. \
            Private details are refused. Pass the id as `session` to other tools to log their runs.",
        availability: Availability::In(Toolset::Session),
        effect: Effect::Records,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["session"],
        positional: &["action"],
        waits: false,
        paged: &["changed_paths", "added_paths", "deleted_paths"],
        operation: operation(testing_session),
    }
}

word_enum!(Action { Start = "start", Status = "status", Log = "log", Stop = "stop" });

#[derive(Deserialize, JsonSchema)]
struct TestingSession {
    /// What to do.
    action: Action,
    /// The project's slug. Default: the root folder's name.
    project: Option<String>,
    /// The session's id. Default: the only open one.
    session: Option<String>,
    /// start: what is being tried out.
    goal: Option<String>,
    /// log: the event's type. status: list only events of this type.
    #[serde(rename = "type")]
    kind: Option<EventType>,
    /// log: what happened.
    summary: Option<String>,
    /// log: how it ended, in a word. Default ok.
    result: Option<String>,
    /// log: why.
    rationale: Option<String>,
    /// log: files read, from the repository's root.
    #[serde(default)]
    read: Vec<String>,
    /// log: files written. Only the session's own folder is allowed.
    #[serde(default)]
    write: Vec<String>,
    /// Who is acting: a role, not a name.
    actor: Option<String>,
    /// status: list the events too.
    #[serde(default)]
    events: bool,
    /// Exit with 1 if read-only was broken, and with 3 if that cannot be checked.
    #[serde(default)]
    #[schemars(extend("x-cli" = true))]
    exit_code: bool,
}

/// A session, and whether its exit status is to say how read-only fared.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
struct Shown {
    view: SessionView,
    #[serde(skip)]
    sets_exit_code: bool,
}

fn testing_session(call: &Call, arguments: TestingSession) -> Result<Shown> {
    let sets_exit_code = arguments.exit_code;
    let view = act(call, arguments)?;
    Ok(Shown {
        view,
        sets_exit_code,
    })
}

fn act(call: &Call, arguments: TestingSession) -> Result<SessionView> {
    let sessions = Sessions::new(call.workspace, arguments.project.as_deref())?;
    let id = arguments.session.as_deref();
    let note = Note {
        summary: arguments.summary,
        result: arguments.result,
        rationale: arguments.rationale,
        actor: arguments.actor,
        read: arguments.read,
        write: arguments.write,
    };
    match arguments.action {
        Action::Start => sessions.start(id, &arguments.goal.unwrap_or_default(), note),
        Action::Status => {
            let lists_events = arguments.events || arguments.kind.is_some();
            sessions.status(id, lists_events.then(|| call.page.clone()), arguments.kind)
        }
        Action::Log => {
            let summary = note.summary.as_deref().unwrap_or_default();
            if summary.trim().is_empty() {
                return Err(missing_for_log("summary"));
            }
            let kind = arguments.kind.ok_or_else(|| missing_for_log("type"))?;
            sessions.log(id, kind, note, Value::Null)
        }
        Action::Stop => sessions.stop(id, note),
    }
}

fn missing_for_log(argument: &str) -> Problem {
    Problem::bad_argument(argument, "is missing", "log needs `type` and `summary`.")
}

impl Reply for Shown {
    fn write(&self, page: &mut Page) {
        self.view.write(page);
    }

    fn exit(&self) -> Exit {
        let changes = self.view.changes.as_ref().filter(|_| self.sets_exit_code);
        match changes.map(|changes| changes.read_only) {
            None | Some(ReadOnly::Held) => Exit::Success,
            Some(ReadOnly::Broken) => Exit::Failed,
            Some(ReadOnly::Unchecked) => Exit::Undecided,
        }
    }
}

impl SessionView {
    fn write(&self, page: &mut Page) {
        page.line(format!("{}.", self.entry.in_words()));
        let Some(changes) = &self.changes else {
            return;
        };
        match &self.events {
            None => {
                if !self.entry.goal.is_empty() {
                    page.line(format!("Goal: {}", text::clip(&self.entry.goal, 300)));
                }
                page.line(format!("Files: {}/", self.entry.path));
                self.write_changes(page, changes, page.offset());
            }
            Some(events) => {
                self.write_changes(page, changes, 0);
                self.write_events(page, events);
            }
        }
    }

    fn write_changes(&self, page: &mut Page, changes: &ProjectChanges, offset: usize) {
        page.line(match changes.read_only {
            ReadOnly::Held => "Read-only: held. No project file has changed.".to_owned(),
            ReadOnly::Broken => format!(
                "Read-only: broken. {} changed:",
                text::counted(changes.changed_count, "project file")
            ),
            ReadOnly::Unchecked => {
                "Read-only: unchecked. This checkout has no fingerprint from the session's start."
                    .to_owned()
            }
        });
        for path in changes.changed_paths.iter().skip(offset).take(SHOWN_PATHS) {
            let kind = if changes.added_paths.contains(path) {
                "added"
            } else if changes.deleted_paths.contains(path) {
                "deleted"
            } else {
                "changed"
            };
            page.line(format!("  {kind} {}", text::clip(path, 200)));
        }
        let next = offset + SHOWN_PATHS;
        if changes.changed_paths.len() > next {
            let call = page.call(
                "testing_session",
                json!({"action": "status", "session": self.entry.session_id, "offset": next}),
            );
            page.line(format!(
                "{} left out: {call}",
                text::counted(changes.changed_paths.len() - next, "path")
            ));
        }
    }

    fn write_events(&self, page: &mut Page, events: &[Event]) {
        let mut next = page.offset();
        for event in events {
            if page.bytes() > LIST_BYTES {
                break;
            }
            next += 1;
            page.line(format!(
                "{} {} [{}] {}",
                event.timestamp,
                event.kind,
                text::clip(&event.result_status, 40),
                text::clip(&event.tool_summary, 400)
            ));
        }
        let total = self.events_total.unwrap_or(0);
        if total > next {
            let mut arguments = json!({
                "action": "status",
                "session": self.entry.session_id,
                "events": true,
                "offset": next,
            });
            if let Some(kind) = self.events_type {
                arguments["type"] = json!(kind);
            }
            page.line(format!(
                "{} left out: {}",
                text::counted(total - next, "event"),
                page.call("testing_session", arguments)
            ));
        } else if events.is_empty() {
            page.line("No event matches.");
        }
    }
}
