//! What a hook decides, whichever client calls it.
//!
//! An agent that stops with a cycle or an optimization unfinished is sent back, a few times. It may
//! not approve findings or change testloop's own records. And while a testing session that it
//! started is open, it may not edit the project. Other conversations may, so each conversation's
//! sessions are remembered: by the id in the reply that started one, or else by the time.
//!
//! Shell commands are judged by their words. That stops slips, and not a determined agent.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::store::{Document, Store};
use crate::base::types::{Result, text};
use crate::base::workspace::{DECLARATIONS_FOLDER, RECEIPTS_FOLDER, Workspace};
use crate::loops::change;
use crate::loops::optimize::{self, Phase};
use crate::loops::session::{Entry, Sessions};

/// How often one conversation is sent back to one cycle, or to one step of an optimization.
const MAX_REMINDERS: u32 = 3;
/// A session that starts this soon after a conversation asked for one is that conversation's.
const CLAIM_SECONDS: i64 = 30;
const STATE_FOLDER: &str = ".testloop/state";
const DESTRUCTIVE_PROGRAMS: &[&str] = &["mv", "rm", "sqlite3", "tee", "truncate"];

const ONLY_A_PERSON: &str = "Only a person approves findings. Show them to the user.";
const OWN_RECORD: &str =
    "That is testloop's own record, and only testloop changes it. Use its tools.";

pub enum Event {
    /// The agent wants to end its turn.
    Stop,
    Before(Action),
    After {
        action: Action,
        response: String,
    },
}

/// A tool call of the agent.
pub enum Action {
    Shell(String),
    Edit(PathBuf),
    /// Through MCP. A shell command may start a testing session too.
    StartSession,
}

#[derive(Debug)]
pub enum Decision {
    Allow,
    /// The action is refused, for this reason.
    Deny(String),
    /// The agent is to go on instead of stopping, with this instruction.
    SendBack(String),
}

/// What is remembered of one conversation of a client.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Conversation {
    /// What it was last sent back to, and how often.
    #[serde(rename = "nudged")]
    reminders: (String, u32),
    /// When it asked for a testing session, until the answer names one.
    asked_at: Option<i64>,
    sessions: Vec<String>,
}

impl Document for Conversation {
    const KIND: &'static str = "hook-client";
}

pub fn decide(workspace: &Workspace, conversation_id: &str, event: &Event) -> Result<Decision> {
    match event {
        Event::Stop => judge_stop(workspace, conversation_id),
        Event::Before(action) if action.starts_a_session() => {
            claim_session(workspace, conversation_id, None)?;
            Ok(Decision::Allow)
        }
        Event::After { action, response } if action.starts_a_session() => {
            claim_session(workspace, conversation_id, Some(response))?;
            Ok(Decision::Allow)
        }
        Event::Before(Action::Shell(line)) => Ok(judge_shell(line)),
        Event::Before(Action::Edit(path)) => judge_edit(workspace, conversation_id, path),
        _ => Ok(Decision::Allow),
    }
}

fn judge_stop(workspace: &Workspace, conversation_id: &str) -> Result<Decision> {
    if !workspace.state_dir().exists() {
        return Ok(Decision::Allow);
    }
    let store = Store::open_to_read(&workspace.state_dir())?;
    // A cycle with a reason is blocked: it waits for a person, and not for the agent.
    if let Some(cycle) = change::open_status(&store)?.filter(|cycle| cycle.reason.is_none()) {
        if !may_remind(
            workspace,
            conversation_id,
            cycle.cycle_id.unwrap_or_default(),
        )? {
            return Ok(Decision::Allow);
        }
        let cycle = change::status(workspace, &store)?;
        return Ok(Decision::SendBack(format!(
            "A testloop cycle is unfinished: {}. Next: {} {}",
            text::clip(&cycle.goal, 200),
            cycle.next_step,
            change::HONEST_EXIT
        )));
    }
    let optimizations = optimize::statuses(&store)?;
    if let Some(open) = optimizations
        .iter()
        .find(|status| status.phase == Phase::Open)
        && may_remind(
            workspace,
            conversation_id,
            format!("{} {}", open.name, open.step),
        )?
    {
        return Ok(Decision::SendBack(format!(
            "The testloop optimization `{}` has not stopped. Next: {}.",
            open.name, open.next_step
        )));
    }
    Ok(Decision::Allow)
}

/// Counts a reminder of `subject`, and says whether it is within the limit.
fn may_remind(workspace: &Workspace, conversation_id: &str, subject: String) -> Result<bool> {
    let conversation = update(workspace, conversation_id, |conversation| {
        let (last_subject, count) = &mut conversation.reminders;
        if *last_subject != subject {
            *last_subject = subject;
            *count = 0;
        }
        *count = count.saturating_add(1);
    })?;
    let (_, count) = conversation.reminders;
    Ok(count <= MAX_REMINDERS)
}

/// Notes that a conversation asks for a session, or with a `response`, which one it got.
fn claim_session(
    workspace: &Workspace,
    conversation_id: &str,
    response: Option<&str>,
) -> Result<()> {
    let open = open_sessions(workspace)?;
    // One id may be a part of another, so the longest wins, and then the oldest.
    let named = open
        .iter()
        .rev()
        .filter(|session| response.is_some_and(|response| response.contains(&session.session_id)))
        .max_by_key(|session| session.session_id.len());
    update(workspace, conversation_id, |conversation| {
        conversation.asked_at = response.is_none().then(|| Timestamp::now().as_second());
        conversation
            .sessions
            .retain(|id| open.iter().any(|session| session.session_id == *id));
        if let Some(session) = named {
            conversation.sessions.push(session.session_id.clone());
        }
    })?;
    Ok(())
}

fn judge_shell(line: &str) -> Decision {
    if runs_testloop(line, ["cycle", "approve"]) {
        Decision::Deny(ONLY_A_PERSON.to_owned())
    } else if commands(line).any(changes_the_store) {
        Decision::Deny(OWN_RECORD.to_owned())
    } else {
        Decision::Allow
    }
}

fn judge_edit(workspace: &Workspace, conversation_id: &str, path: &Path) -> Result<Decision> {
    let Ok(path) = workspace.confine("file_path", &path.to_string_lossy()) else {
        return Ok(Decision::Allow);
    };
    if [STATE_FOLDER, RECEIPTS_FOLDER, DECLARATIONS_FOLDER]
        .iter()
        .any(|folder| path.below(folder).is_some())
    {
        return Ok(Decision::Deny(OWN_RECORD.to_owned()));
    }
    match open_session_of(workspace, conversation_id)? {
        Some(session) if path.as_str() != session.notes_path.as_str() => {
            Ok(Decision::Deny(format!(
                "The project is read-only during the testing session {}. Log what you would change, or stop it with testing_session.",
                session.session_id
            )))
        }
        _ => Ok(Decision::Allow),
    }
}

fn open_session_of(workspace: &Workspace, conversation_id: &str) -> Result<Option<Entry>> {
    if !workspace.state_dir().exists() {
        return Ok(None);
    }
    let store = Store::open_to_read(&workspace.state_dir())?;
    let conversation: Conversation = store.document(conversation_id)?.unwrap_or_default();
    // Most conversations never start a session, and their edits need not wait for the list.
    if conversation.asked_at.is_none() && conversation.sessions.is_empty() {
        return Ok(None);
    }
    let open = open_sessions(workspace)?;
    Ok(open.into_iter().find(|session| conversation.owns(session)))
}

fn open_sessions(workspace: &Workspace) -> Result<Vec<Entry>> {
    let mut sessions = Sessions::new(workspace, None)?.list();
    sessions.retain(|session| session.status.is_open());
    Ok(sessions)
}

/// Returns the conversation as it was saved.
fn update(
    workspace: &Workspace,
    conversation_id: &str,
    change: impl FnOnce(&mut Conversation),
) -> Result<Conversation> {
    let store = Store::open(&workspace.state_dir())?;
    store.atomically(|| {
        let mut conversation = store.document(conversation_id)?.unwrap_or_default();
        change(&mut conversation);
        store.save_document(conversation_id, &conversation)?;
        Ok(conversation)
    })
}

impl Conversation {
    fn owns(&self, session: &Entry) -> bool {
        if self.sessions.contains(&session.session_id) {
            return true;
        }
        let Some(asked_at) = self.asked_at else {
            return false;
        };
        let started_at = session.started_at.parse::<Timestamp>();
        started_at.is_ok_and(|time| (0..=CLAIM_SECONDS).contains(&(time.as_second() - asked_at)))
    }
}

impl Action {
    fn starts_a_session(&self) -> bool {
        match self {
            Self::StartSession => true,
            Self::Shell(line) => runs_testloop(line, ["session", "start"]),
            Self::Edit(_) => false,
        }
    }
}

fn commands(line: &str) -> impl Iterator<Item = &str> {
    line.split([';', '&', '|', '\n'])
}

fn runs_testloop(line: &str, subcommand: [&str; 2]) -> bool {
    commands(line).any(|command| {
        let words: Vec<_> = command.split_whitespace().collect();
        words
            .first()
            .is_some_and(|program| program.ends_with("testloop"))
            && !words.contains(&"--help")
            && words.windows(2).any(|pair| pair == subcommand)
    })
}

fn changes_the_store(command: &str) -> bool {
    let mut redirect_targets = command.split('>').skip(1).filter_map(first_word);
    let is_destructive =
        first_word(command).is_some_and(|program| DESTRUCTIVE_PROGRAMS.contains(&program));
    redirect_targets.any(names_the_store)
        || (is_destructive && command.split_whitespace().any(names_the_store))
}

fn first_word(text: &str) -> Option<&str> {
    text.split_whitespace().next()
}

/// The state folder, a file in it, or the folder that holds it.
fn names_the_store(word: &str) -> bool {
    word.contains(STATE_FOLDER)
        || word
            .trim_end_matches(['/', '"', '\''])
            .ends_with(".testloop")
}
