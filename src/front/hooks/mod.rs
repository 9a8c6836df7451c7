//! `testloop hook`, which a client calls at points in its agent's turn.
//!
//! One of the `codecs` turns the client's JSON into an `event`, and a decision back into its JSON. The
//! policy is the same for all: `turns` at a prompt and after an edit, `protection` before an action, and
//! `stop` at the end. No hook runs a test or rewrites a command.

pub mod codecs;
mod conversation;
mod event;
mod protection;
mod stop;
mod turns;

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::setup::{self, Client};
use crate::base::types::{Problem, ProblemCode, Result};
use crate::base::workspace::Workspace;
use event::{Action, Call, Decision, Event};
use stop::Stop;

/// The answer to print, if there is anything to say. `named` is the client that the hook was set up for.
pub fn answer(
    root: Option<&Path>,
    named: Option<Client>,
    input: impl Read,
) -> Result<Option<Value>> {
    let input: Value = serde_json::from_reader(input).map_err(|error| {
        let cause = format!("stdin is not a hook's JSON: {error}");
        Problem::new(
            ProblemCode::BadArgument,
            cause,
            "A client calls this command itself.",
        )
    })?;
    let borrower = codecs::borrower_of_claudes_hooks(named, &input);
    let Some(codec) = borrower.or(named).map_or(Some(&codecs::PLAIN), codecs::of) else {
        return Ok(None);
    };
    let Some(mut call) = codec.read(&input) else {
        return Ok(None);
    };
    let home = home_of(root, &call)?;
    if borrower.is_some_and(|client| setup::has_hooks(&home, client)) {
        return Ok(None);
    }
    let workspace = worktree_at(&home, call.cwd.as_deref());
    if let Event::Before(Action::Edit(paths))
    | Event::After {
        action: Action::Edit(paths),
        ..
    } = &mut call.event
    {
        let folder = call.cwd.as_deref().unwrap_or(workspace.root());
        *paths = paths.iter().map(|path| folder.join(path)).collect();
    }
    let decision = decide(&workspace, workspace.root() != home.root(), &call)?;
    tracing::debug!(?decision, "answered a hook");
    Ok((codec.write)(&input, decision))
}

/// The project of the client's server. The agent's shell may have left it, so `cwd` is the last choice.
fn home_of(root: Option<&Path>, call: &Call) -> Result<Workspace> {
    if let Some(folder) = root.or(call.open_folder.as_deref()) {
        return Workspace::locate(Some(folder));
    }
    // Several clients set this.
    let started_in = std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from);
    Workspace::around(&started_in.or(call.cwd.clone()).unwrap_or(".".into()))
}

/// The same project in the worktree that holds `cwd`. One worktree may lie inside another.
fn worktree_at(home: &Workspace, cwd: Option<&Path>) -> Workspace {
    let cwd = cwd
        .and_then(|cwd| cwd.canonicalize().ok())
        .unwrap_or_default();
    let holds_it = |own: &Workspace| {
        own.git()
            .top_level()
            .is_some_and(|top| cwd.starts_with(top))
    };
    let around = home.in_each_worktree().into_iter().filter(holds_it);
    around
        .max_by_key(|own| own.root().components().count())
        .unwrap_or(home.clone())
}

fn decide(workspace: &Workspace, is_elsewhere: bool, call: &Call) -> Result<Decision> {
    let id = &call.conversation;
    if !matches!(call.event, Event::Prompt(_)) {
        turns::follow_into(workspace, id, !matches!(call.event, Event::Before(_)))?;
    }
    match &call.event {
        Event::Prompt(prompt) => {
            turns::note_prompt(workspace, id, prompt).map(|()| Decision::Allow)
        }
        Event::Before(action) => protection::judge(workspace, id, action),
        Event::After { action, response } => {
            if action.starts_a_session() {
                protection::claim_session(workspace, id, Some(response))?;
            }
            if action.takes_up_a_cycle() {
                stop::claim_cycle(workspace, id)?;
            }
            turns::remark_on(workspace, id, action)
        }
        Event::Stop(tasks) => Stop {
            workspace,
            is_elsewhere,
            id,
        }
        .judge(tasks),
    }
}
