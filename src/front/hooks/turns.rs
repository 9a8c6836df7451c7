//! Notes the tree when a turn begins, and tells an agent at once that it has weakened a test.

use std::path::PathBuf;

use jiff::Timestamp;

use super::conversation::Conversation;
use super::event::{Action, Decision};
use crate::analysis::file_roles::Role;
use crate::analysis::guard::Finding;
use crate::analysis::languages;
use crate::base::store::Store;
use crate::base::types::{ProjectPath, Result, text};
use crate::base::workspace::Workspace;
use crate::loops::change::turn::{self, Present, Turn};

const MAX_FINDINGS_TOLD: usize = 3;

pub fn note_prompt(workspace: &Workspace, id: &str, prompt: &str) -> Result<()> {
    // Without git there is no check to ask for.
    if workspace.git().top_level().is_none() {
        return Ok(());
    }
    let store = Store::open(&workspace.state_dir())?;
    let own_turn = Conversation::load(&store, id)?.turn;
    let last_send_back = own_turn.as_ref().and_then(|turn| turn.send_backs.last());
    if last_send_back.is_some_and(|words| prompt.contains(words)) {
        return Ok(());
    }
    match Turn::begin(&store, &Present::read(workspace))? {
        Some(start) => Conversation::begin_turn(&store, id, start),
        None => Ok(()),
    }
}

/// Begins the turn in a worktree that the agent has entered since its prompt. If it may have made
/// changes there already, they are taken to be all that is uncommitted.
pub fn follow_into(workspace: &Workspace, id: &str, may_have_acted: bool) -> Result<()> {
    let started = |place: &Workspace| -> Result<_> {
        let store = Store::open_to_read(&place.state_dir())?;
        Ok(Conversation::load(&store, id)?
            .turn
            .map(|turn| turn.started_ms))
    };
    let mut others = workspace.in_each_worktree();
    others.retain(|other| other.root() != workspace.root() && other.state_dir().exists());
    let elsewhere = others
        .iter()
        .filter_map(|other| started(other).ok().flatten())
        .max();
    if elsewhere.is_none() || started(workspace)? >= elsewhere {
        return Ok(());
    }
    let store = Store::open(&workspace.state_dir())?;
    let start = match may_have_acted {
        true => Turn::begin_at_head(&store, &Present::read(workspace))?,
        false => Turn::begin(&store, &Present::read(workspace))?,
    };
    let Some(start) = start else { return Ok(()) };
    Conversation::begin_turn(&store, id, start)?;
    // It is the same turn, so that going back to the other worktree begins none there.
    Conversation::update(&store, id, |conversation| {
        if let (Some(turn), Some(time)) = (&mut conversation.turn, elsewhere) {
            turn.started_ms = time;
        }
    })
}

/// After an edit or a shell command. Each finding is told once in a turn.
pub fn remark_on(workspace: &Workspace, id: &str, action: &Action) -> Result<Decision> {
    let edited = match action {
        Action::Edit(paths) => Some(in_project(workspace, paths)),
        Action::Shell(_) => None,
        Action::Tool { .. } => return Ok(Decision::Allow),
    };
    let may_weaken = edited
        .as_ref()
        .is_none_or(|paths| paths.iter().any(may_hold_tests));
    let store = Store::open_to_read(&workspace.state_dir())?;
    let Some(own_turn) = Conversation::load(&store, id)?.turn else {
        // With no turn noted, only the edited files are known to be the agent's work.
        let Some(paths) = edited.filter(|_| may_weaken) else {
            return Ok(Decision::Allow);
        };
        let mut findings = turn::weakenings(&store, &Present::read(workspace))?;
        findings.retain(|finding| {
            finding
                .path
                .as_ref()
                .is_some_and(|path| paths.contains(path))
        });
        return Ok(remark(&findings));
    };
    let present = may_weaken.then(|| Present::read(workspace));
    let is_news = |present: &&Present| {
        !own_turn.start.is_now(present) && own_turn.searched.as_ref() != Some(&present.key)
    };
    let mut findings = match present.as_ref().filter(is_news) {
        Some(present) => turn::weakenings(&store, present)?,
        None => Vec::new(),
    };
    let key = present.map(|present| present.key);
    Conversation::update(&store, id, |conversation| {
        if let Some(turn) = &mut conversation.turn {
            turn.acted_ms = Some(Timestamp::now().as_millisecond());
            turn.searched = key.or(turn.searched.take());
            findings.retain(|finding| turn.told.insert(format!("{:?}", finding.subject())));
        }
    })?;
    Ok(remark(&findings))
}

pub fn in_project(workspace: &Workspace, paths: &[PathBuf]) -> Vec<ProjectPath> {
    let confined = paths
        .iter()
        .map(|path| workspace.confine("path", &path.to_string_lossy()));
    confined.flatten().collect()
}

fn may_hold_tests(path: &ProjectPath) -> bool {
    match Role::by_name(path) {
        Role::Product => languages::of(path).is_some_and(|own| own.files().tests_live_in_any_file),
        Role::Prose | Role::Data => false,
        Role::Test | Role::Harness | Role::Manifest | Role::CiConfig => true,
    }
}

fn remark(findings: &[Finding]) -> Decision {
    let Some(first) = findings.first() else {
        return Decision::Allow;
    };
    let in_words: Vec<_> = findings.iter().map(finding_in_words).collect();
    Decision::Remark(format!(
        "testloop: check_change will not call this green. {}. {}",
        text::some_of(&in_words, MAX_FINDINGS_TOLD),
        first.remedy
    ))
}

pub fn finding_in_words(finding: &Finding) -> String {
    let place = text::clip(&finding.whereabouts(), 200);
    let lead = format!("{} {place}", finding.rule);
    format!("{}: {}", lead.trim_end(), text::clip(&finding.message, 300))
}
