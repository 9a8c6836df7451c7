//! testing_session, and the binding of other calls to a session.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Call;
use super::runs::{self, RunView};
use crate::model::{Problem, Result, word_enum};
use crate::session::{Entry, EventType, Note, SessionView, Sessions, Validation};
use crate::workspace::Workspace;

word_enum!(Action { Start = "start", Status = "status", Log = "log", Stop = "stop" });

#[derive(Deserialize, JsonSchema)]
pub struct TestingSession {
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
}

#[derive(Deserialize, JsonSchema)]
pub struct OfProject {
    /// A project's slug. Default: all.
    project: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct SessionList {
    pub sessions: Vec<Entry>,
}

pub fn testing_session(call: &Call, arguments: TestingSession) -> Result<SessionView> {
    let TestingSession {
        action,
        project,
        session,
        goal,
        kind,
        summary,
        result,
        rationale,
        read,
        write,
        actor,
        events,
    } = arguments;
    let (sessions, id) = (
        Sessions::new(call.workspace, project.as_deref())?,
        session.as_deref(),
    );
    let note = Note {
        summary,
        result,
        rationale,
        actor,
        read,
        write,
    };
    let missing =
        |name| Problem::bad_argument(name, "is missing", "log needs `type` and `summary`.");
    match action {
        Action::Start => sessions.start(id, goal.as_deref().unwrap_or_default(), note),
        Action::Status => sessions.status(
            id,
            (events || kind.is_some()).then(|| call.page.clone()),
            kind,
        ),
        Action::Log
            if note
                .summary
                .as_ref()
                .is_none_or(|summary| summary.trim().is_empty()) =>
        {
            Err(missing("summary"))
        }
        Action::Log => sessions.log(id, kind.ok_or_else(|| missing("type"))?, note, Value::Null),
        Action::Stop => sessions.stop(id, note),
    }
}

pub fn list(call: &Call, arguments: OfProject) -> Result<SessionList> {
    Ok(SessionList {
        sessions: Sessions::new(call.workspace, arguments.project.as_deref())?.list(),
    })
}

pub fn validate(call: &Call, arguments: OfProject) -> Result<Validation> {
    Sessions::new(call.workspace, arguments.project.as_deref())?.validate()
}

/// A call that passed a session's id. No other call is affected, so a forgotten session locks nobody out.
pub struct Binding<'a> {
    workspace: &'a Workspace,
    sessions: Sessions<'a>,
    id: &'a str,
    tool: &'a str,
}

impl<'a> Binding<'a> {
    pub fn new(
        workspace: &'a Workspace,
        id: &'a str,
        tool: &'a str,
        writes_project_files: bool,
    ) -> Result<Self> {
        let sessions = Sessions::new(workspace, None)?;
        sessions.require_open(id)?;
        if writes_project_files {
            return Err(Problem::new(
                "testing-session-read-only",
                format!(
                    "this {tool} call may write project files, which are read-only in a testing session"
                ),
                "Log what you would have done, or stop the session first.",
            ));
        }
        Ok(Self {
            workspace,
            sessions,
            id,
            tool,
        })
    }

    /// A run may outlast its call, and the session should still get its verdict.
    pub fn log_when_it_ends(&self, run_id: &str, verdict_of: fn(&RunView) -> Option<&'static str>) {
        let (workspace, [id, tool, run_id]) = (
            self.workspace.clone(),
            [self.id, self.tool, run_id].map(str::to_owned),
        );
        std::thread::spawn(move || {
            let log = || {
                let view = runs::wait_and_view(
                    &Call {
                        workspace: &workspace,
                        caller: &(),
                        wait: None,
                        page: 0..0,
                    },
                    &run_id,
                )?;
                Binding::new(&workspace, &id, &tool, false)?
                    .log_run(&run_id, verdict_of(&view).unwrap_or("ended"))
            };
            if let Err(problem) = log() {
                eprintln!("{run_id} was not logged in the session {id}: {problem}");
            }
        });
    }

    pub fn log_run(&self, run_id: &str, verdict: &str) -> Result<()> {
        let note = Note {
            summary: Some(format!("{} {run_id}: {verdict}", self.tool)),
            result: Some(verdict.to_owned()),
            rationale: Some("Recorded by testloop.".to_owned()),
            ..Note::default()
        };
        let context = json!({"tool": self.tool, "run_id": run_id, "verdict": verdict});
        self.sessions
            .log(Some(self.id), EventType::ToolRun, note, context)
            .map(drop)
    }
}
