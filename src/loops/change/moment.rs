//! The project at one time, in a form that a hook can compare with the present at little cost.

use std::cell::OnceCell;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::analysis::file_roles::{Role, is_source_file};
use crate::base::git::Position;
use crate::base::store::Store;
use crate::base::types::{ProjectPath, Result, RunKind};
use crate::base::workspace::config::Config;
use crate::base::workspace::{Snapshot, Stamp, Workspace};
use crate::engine::inputs::Inputs;
use crate::engine::versions::upstream::Arrivals;
use crate::engine::versions::{StoredTree, Tree, WorkingTree};

/// The files as they are. Git is asked about them only if need be, and once.
pub struct Present<'a> {
    workspace: &'a Workspace,
    snapshot: Arc<Snapshot>,
    /// Equal for as long as the files and HEAD are.
    pub key: String,
    working: OnceCell<Arc<WorkingTree>>,
}

impl<'a> Present<'a> {
    pub fn read(workspace: &'a Workspace) -> Self {
        let snapshot = Arc::new(workspace.snapshot());
        let index = workspace.git().index_path().unwrap_or_default();
        let head = ["HEAD", "logs/HEAD"].map(|name| Stamp::of_path(&index.with_file_name(name)));
        Self {
            key: format!("{} {head:?}", snapshot.hash(|_| true)),
            workspace,
            snapshot,
            working: OnceCell::new(),
        }
    }

    pub fn working(&self) -> Result<&Arc<WorkingTree>> {
        if let Some(working) = self.working.get() {
            return Ok(working);
        }
        let working = WorkingTree::with_snapshot(self.workspace, self.snapshot.clone())?;
        Ok(self.working.get_or_init(|| working))
    }
}

/// The project at one time.
#[derive(Clone, Serialize, Deserialize)]
pub struct Moment {
    /// Shows that nothing has changed, without a call of git.
    key: String,
    pub(super) files: StoredTree,
    pub(super) position: Position,
}

impl Moment {
    /// Whether the files and HEAD are as they were then.
    pub fn is_now(&self, present: &Present) -> bool {
        self.key == present.key
    }

    /// `None` where git has no commit.
    pub(super) fn of(present: &Present) -> Result<Option<Self>> {
        let working = present.working()?;
        let Some(head) = working.head() else {
            return Ok(None);
        };
        Ok(Some(Self {
            key: present.key.clone(),
            files: StoredTree::of(working, None)?,
            position: working.workspace.git().position(head),
        }))
    }

    /// The last commit, for work that began unseen.
    pub(super) fn of_head(present: &Present) -> Result<Option<Self>> {
        let working = present.working()?;
        Ok(Self::of(present)?.map(|mut moment| {
            moment.key.clear();
            moment
                .files
                .files
                .retain(|path, _| working.is_unlisted(path));
            moment
        }))
    }

    /// Its files, carried along with others' commits since.
    pub(super) fn tree(
        &self,
        store: &Store,
        working: &Arc<WorkingTree>,
    ) -> Result<(Tree, Arrivals)> {
        let commit = &self.position.commit;
        let head = working.head().unwrap_or(commit);
        let arrivals = Arrivals::since(working.workspace.git(), &self.position, commit, head)?;
        let mut tree = self.files.load(working, None)?;
        arrivals.apply_to(&mut tree, store)?;
        Ok((tree, arrivals))
    }

    /// The files of code, tests and their settings that differ now.
    pub fn code_changed(
        &self,
        store: &Store,
        working: &Arc<WorkingTree>,
    ) -> Result<Vec<ProjectPath>> {
        code_differing(store, working, &self.tree(store, working)?.0)
    }
}

pub(super) fn code_differing(
    store: &Store,
    working: &Arc<WorkingTree>,
    tree: &Tree,
) -> Result<Vec<ProjectPath>> {
    let inputs = Inputs::load(&Config::load(&working.workspace)?, store, RunKind::Tests)?;
    let is_code = |path: &&ProjectPath| {
        let role = Role::by_name(path);
        inputs.includes(path)
            && (is_source_file(path) || role.is_for_tests() || role == Role::Manifest)
    };
    let now = working.tree();
    Ok(tree
        .differences(&now)
        .into_iter()
        .filter(is_code)
        .cloned()
        .collect())
}
