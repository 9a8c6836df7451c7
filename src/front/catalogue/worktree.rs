//! Points a call at another worktree of the repository.
//!
//! A client may move its agent into a worktree and leave the server where it was. Each worktree is a
//! project of its own, with its own store and cycle.

use serde_json::Value;

use crate::base::store::Store;
use crate::base::types::{Problem, Result, text};
use crate::base::workspace::Workspace;
use crate::engine::tool::Object;

/// The worktree that a call is about, in a repository that has several.
pub struct Worktree {
    pub workspace: Workspace,
    /// It is not the one in which testloop was started.
    pub is_another: bool,
    was_named: bool,
}

impl Worktree {
    /// Takes the `worktree` argument out of a call. Without one, a run is looked for in all of them.
    pub fn take_from(arguments: &mut Object, own: &Workspace) -> Result<Option<Self>> {
        let given = arguments.remove("worktree");
        let given = given
            .as_ref()
            .and_then(Value::as_str)
            .filter(|path| !path.is_empty());
        let all = own.in_each_worktree();
        let workspace = match given {
            Some(path) => named(path, own, &all)?,
            None => holder_of_run(arguments, own, &all).unwrap_or(own),
        };
        Ok((all.len() > 1).then(|| Self {
            workspace: workspace.clone(),
            is_another: workspace.root() != own.root(),
            was_named: given.is_some(),
        }))
    }

    pub fn path(&self) -> String {
        self.workspace.root().display().to_string()
    }

    /// The last line of the reply.
    pub fn in_words(&self) -> String {
        let path = text::clip(&self.path(), 300);
        if self.was_named || self.is_another {
            format!("Worktree: {path}")
        } else {
            format!("Worktree: {path}. For another, pass `worktree`.")
        }
    }
}

fn named<'a>(path: &str, own: &'a Workspace, all: &'a [Workspace]) -> Result<&'a Workspace> {
    let folder = own.root().join(path).canonicalize().ok();
    let is_it = |workspace: &&Workspace| {
        [Some(workspace.root()), workspace.git().top_level()]
            .into_iter()
            .flatten()
            .any(|place| Some(place) == folder.as_deref())
    };
    all.iter().chain([own]).find(is_it).ok_or_else(|| {
        let known: Vec<_> = all
            .iter()
            .map(|workspace| workspace.root().display().to_string())
            .collect();
        let remedy = match known.len() {
            0 | 1 => "Leave it out: there is no other.".to_owned(),
            _ => format!("Pass one of: {}.", text::some_of(&known, 10)),
        };
        let cause = format!(
            "names {}, which is no worktree of this repository",
            text::clip(path, 200)
        );
        Problem::bad_argument("worktree", cause, remedy)
    })
}

fn holder_of_run<'a>(
    arguments: &Object,
    own: &'a Workspace,
    all: &'a [Workspace],
) -> Option<&'a Workspace> {
    let run_id = arguments
        .get("run_id")?
        .as_str()
        .filter(|_| all.len() > 1)?;
    [own].into_iter().chain(all).find(|workspace| {
        let store = Store::open_to_read(&workspace.state_dir());
        store.is_ok_and(|store| store.run(run_id).is_ok())
    })
}
