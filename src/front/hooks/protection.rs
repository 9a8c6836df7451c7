//! What an agent may not do.
//!
//! It may not approve findings or change testloop's own records. And while a testing session that it
//! started is open, it may not edit the project. Other conversations may, so each conversation's
//! sessions are remembered: by the id in the reply that started one, or else by the time.

use jiff::Timestamp;

use super::conversation::Conversation;
use super::event::{Action, Decision, commands};
use super::turns::in_project;
use crate::base::store::Store;
use crate::base::types::{ProjectPath, Result};
use crate::base::workspace::{DECLARATIONS_FOLDER, RECEIPTS_FOLDER, Workspace};
use crate::loops::session::{Entry, Sessions};

/// A session that starts this soon after a conversation asked for one is that conversation's.
const CLAIM_SECONDS: i64 = 30;
const RECORD_FOLDERS: [&str; 3] = [".testloop/state", RECEIPTS_FOLDER, DECLARATIONS_FOLDER];
const DESTRUCTIVE_PROGRAMS: &[&str] = &["mv", "rm", "sqlite3", "tee", "truncate"];

const ONLY_A_PERSON: &str = "Only a person approves findings. Show them to the user.";
const OWN_RECORD: &str =
    "That is testloop's own record, and only testloop changes it. Use its tools.";

pub fn judge(workspace: &Workspace, conversation_id: &str, action: &Action) -> Result<Decision> {
    if action.starts_a_session() {
        claim_session(workspace, conversation_id, None)?;
    }
    match action {
        _ if action.approves() => Ok(Decision::Deny(ONLY_A_PERSON.to_owned())),
        Action::Shell(line) if commands(line).any(changes_a_record) => {
            Ok(Decision::Deny(OWN_RECORD.to_owned()))
        }
        Action::Edit(paths) => {
            judge_edit(workspace, conversation_id, &in_project(workspace, paths))
        }
        _ => Ok(Decision::Allow),
    }
}

/// Notes that a conversation asks for a session, or with a `response`, which one it got.
pub fn claim_session(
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
    let store = Store::open(&workspace.state_dir())?;
    Conversation::update(&store, conversation_id, |conversation| {
        conversation.asked_at = response.is_none().then(|| Timestamp::now().as_second());
        conversation
            .sessions
            .retain(|id| open.iter().any(|session| session.session_id == *id));
        if let Some(session) = named {
            conversation.sessions.push(session.session_id.clone());
        }
    })
}

fn judge_edit(
    workspace: &Workspace,
    conversation_id: &str,
    paths: &[ProjectPath],
) -> Result<Decision> {
    let is_a_record = |path: &ProjectPath| {
        RECORD_FOLDERS
            .iter()
            .any(|folder| path.below(folder).is_some())
    };
    if paths.iter().any(is_a_record) {
        return Ok(Decision::Deny(OWN_RECORD.to_owned()));
    }
    match open_session_of(workspace, conversation_id)? {
        Some(session)
            if paths
                .iter()
                .any(|path| path.as_str() != session.notes_path.as_str()) =>
        {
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
    let conversation = Conversation::load(&store, conversation_id)?;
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

fn changes_a_record(command: &str) -> bool {
    let mut redirect_targets = command.split('>').skip(1).filter_map(first_word);
    let program = first_word(command).unwrap_or_default();
    // Nothing reads a receipt back, so old ones may be tidied away.
    let is_protected =
        |word: &str| names_a_record(word) && !(program == "rm" && word.contains(RECEIPTS_FOLDER));
    redirect_targets.any(names_a_record)
        || DESTRUCTIVE_PROGRAMS.contains(&program) && command.split_whitespace().any(is_protected)
}

fn first_word(text: &str) -> Option<&str> {
    text.split_whitespace().next()
}

/// One of the records' folders, a file in one, or the folder that holds them.
fn names_a_record(word: &str) -> bool {
    RECORD_FOLDERS.iter().any(|folder| word.contains(folder))
        || word
            .trim_end_matches(['/', '"', '\''])
            .ends_with(".testloop")
}
