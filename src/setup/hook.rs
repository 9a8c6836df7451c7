//! Answers Claude Code's hooks. With nothing to say it prints nothing.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cycle;
use crate::model::{Result, text};
use crate::optimize::{self, Phase};
use crate::session::{Entry, Sessions};
use crate::store::{Document, Store};
use crate::workspace::{RECEIPTS_FOLDER, Workspace};

/// How often one client is sent back to one cycle, or to one step of an optimization.
const MOST_NUDGES: u32 = 3;
const EDIT_TOOLS: &[&str] = &["Edit", "MultiEdit", "NotebookEdit", "Write"];
/// A session that starts this soon after a client asked for one is that client's.
const CLAIM_SECONDS: i64 = 30;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Input {
    hook_event_name: String,
    /// The client's own conversation.
    session_id: String,
    pub cwd: Option<PathBuf>,
    tool_name: String,
    tool_input: Value,
    tool_response: Value,
}

/// What is known of one client.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ClientState {
    /// What it was last sent back to, and how often.
    nudged: (String, u32),
    /// When it asked for a testing session, until the answer names one.
    asked_at: Option<i64>,
    sessions: Vec<String>,
}

impl Document for ClientState {
    const KIND: &'static str = "hook-client";
}

pub fn answer(workspace: &Workspace, input: &Input) -> Result<Option<Value>> {
    let has_state = workspace.state_dir().exists();
    match input.hook_event_name.as_str() {
        "Stop" if has_state => stop(workspace, input),
        "PreToolUse" | "PostToolUse" if input.starts_a_session() => claim(workspace, input).map(|()| None),
        "PreToolUse" => Ok(denial(workspace, input, has_state)?.map(|reason| {
            json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}})
        })),
        _ => Ok(None),
    }
}

impl Input {
    /// The words of each command of a shell call.
    fn commands(&self) -> impl Iterator<Item = Vec<&str>> {
        let line = self.tool_input["command"]
            .as_str()
            .filter(|_| self.tool_name == "Bash")
            .unwrap_or_default();
        line.split([';', '&', '|', '\n'])
            .map(|command| command.split_whitespace().collect())
    }

    fn runs_testloop(&self, action: [&str; 2]) -> bool {
        self.commands().any(|words| {
            words.first().is_some_and(|it| it.ends_with("testloop"))
                && !words.contains(&"--help")
                && words.windows(2).any(|pair| pair == action)
        })
    }

    fn starts_a_session(&self) -> bool {
        self.tool_name.ends_with("__testing_session") && self.tool_input["action"] == "start"
            || self.runs_testloop(["session", "start"])
    }
}

fn stop(workspace: &Workspace, input: &Input) -> Result<Option<Value>> {
    let store = Store::open_to_read(&workspace.state_dir())?;
    let open = cycle::open_status(&store)?.filter(|cycle| cycle.reason.is_none());
    let running = optimize::statuses(&store)?
        .into_iter()
        .find(|it| it.phase == Phase::Open);
    let subject = match (&open, &running) {
        (Some(cycle), _) => cycle.cycle_id.clone().unwrap_or_default(),
        (_, Some(it)) => format!("{} {}", it.name, it.step),
        _ => return Ok(None),
    };
    let mut nudges = 0;
    update(workspace, input, |client| {
        nudges = if client.nudged.0 == subject {
            client.nudged.1.saturating_add(1)
        } else {
            1
        };
        client.nudged = (subject, nudges);
    })?;
    let reason = match running.filter(|_| open.is_none()) {
        _ if nudges > MOST_NUDGES => return Ok(None),
        Some(it) => format!(
            "The testloop optimization `{}` has not stopped. Next: {}.",
            it.name, it.next_step
        ),
        None => {
            let cycle = cycle::status(workspace, &store)?;
            format!(
                "A testloop cycle is unfinished: {}. Next: {} {}",
                text::clip(&cycle.goal, 200),
                cycle.next_step,
                cycle::HONEST_EXIT
            )
        }
    };
    Ok(Some(json!({"decision": "block", "reason": reason})))
}

fn update(
    workspace: &Workspace,
    input: &Input,
    change: impl FnOnce(&mut ClientState),
) -> Result<()> {
    let store = Store::open(&workspace.state_dir())?;
    store.atomically(|| {
        let mut client = store.document(&input.session_id)?.unwrap_or_default();
        change(&mut client);
        store.save_document(&input.session_id, &client)
    })
}

fn open_sessions(workspace: &Workspace) -> Result<Vec<Entry>> {
    Ok(Sessions::new(workspace, None)?
        .list()
        .into_iter()
        .filter(|it| it.status.is_open())
        .collect())
}

fn claim(workspace: &Workspace, input: &Input) -> Result<()> {
    let (open, response) = (open_sessions(workspace)?, input.tool_response.to_string());
    let named = open
        .iter()
        .rev()
        .filter(|it| response.contains(&it.session_id))
        .max_by_key(|it| it.session_id.len());
    update(workspace, input, |client| {
        client.asked_at =
            (input.hook_event_name == "PreToolUse").then(|| jiff::Timestamp::now().as_second());
        client
            .sessions
            .retain(|id| open.iter().any(|it| it.session_id == *id));
        client
            .sessions
            .extend(named.map(|it| it.session_id.clone()));
    })
}

fn denial(workspace: &Workspace, input: &Input, has_state: bool) -> Result<Option<String>> {
    const STORE: &str =
        "That is testloop's own record, and only testloop changes it. Use its tools.";
    if input.runs_testloop(["cycle", "approve"]) {
        return Ok(Some(
            "Only a person approves findings. Show them to the user.".to_owned(),
        ));
    }
    let damages = |words: Vec<&str>| {
        let is_store = |it: &&str| {
            it.contains(".testloop/state")
                || it.trim_end_matches(['/', '"', '\'']).ends_with(".testloop")
        };
        let redirects_to_it = words.join(" ").split('>').skip(1).any(|rest| {
            rest.split_whitespace()
                .next()
                .is_some_and(|it| is_store(&it))
        });
        redirects_to_it
            || words
                .first()
                .is_some_and(|it| ["mv", "rm", "sqlite3", "tee", "truncate"].contains(it))
                && words.iter().any(is_store)
    };
    if input.commands().any(damages) {
        return Ok(Some(STORE.to_owned()));
    }
    let target = ["file_path", "notebook_path"]
        .iter()
        .find_map(|key| input.tool_input[key].as_str());
    let target = target.filter(|_| EDIT_TOOLS.contains(&input.tool_name.as_str()));
    let target = target.map(|path| {
        input
            .cwd
            .clone()
            .unwrap_or_default()
            .join(path)
            .display()
            .to_string()
    });
    let Some(path) = target.and_then(|path| workspace.confine("file_path", &path).ok()) else {
        return Ok(None);
    };
    if [".testloop/state", RECEIPTS_FOLDER]
        .iter()
        .any(|own| Path::new(&path).starts_with(own))
    {
        return Ok(Some(STORE.to_owned()));
    }
    let client = has_state.then(|| {
        Store::open_to_read(&workspace.state_dir())?.document::<ClientState>(&input.session_id)
    });
    let Some(client) = client
        .transpose()?
        .flatten()
        .filter(|it| it.asked_at.is_some() || !it.sessions.is_empty())
    else {
        return Ok(None);
    };
    let delay = |session: &Entry| {
        Some(
            session
                .started_at
                .parse::<jiff::Timestamp>()
                .ok()?
                .as_second()
                - client.asked_at?,
        )
    };
    let is_its = |it: &Entry| {
        client.sessions.contains(&it.session_id)
            || delay(it).is_some_and(|it| (0..=CLAIM_SECONDS).contains(&it))
    };
    let session = open_sessions(workspace)?
        .into_iter()
        .find(is_its)
        .filter(|it| path != it.notes_path);
    Ok(session.map(|it| {
        format!("The project is read-only during the testing session {}. Log what you would change, or stop it with testing_session.", it.session_id)
    }))
}
