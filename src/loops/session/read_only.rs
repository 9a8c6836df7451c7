//! Whether the project stayed as it was when the session started.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::privacy::{Screen, WITHHELD};
use super::record::Entry;
use crate::base::store::create_state_dir;
use crate::base::types::{ProjectPath, Result, digest, word_enum};
use crate::base::workspace::{Change, Snapshot, Workspace};

/// The most paths that a stop event records.
const MAX_STORED_PATHS: usize = 1000;

word_enum!(#[derive(Default)] ReadOnly {
    Held = "held",
    Broken = "broken",
    /// There is no fingerprint from its start, as when another tool or another checkout started it.
    #[default]
    Unchecked = "unchecked",
});

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProjectChanges {
    pub read_only: ReadOnly,
    pub changed_count: usize,
    /// Files added, changed or deleted since the start.
    pub changed_paths: Vec<ProjectPath>,
    /// Those of them that are new.
    pub added_paths: Vec<ProjectPath>,
    /// Those of them that are gone.
    pub deleted_paths: Vec<ProjectPath>,
}

fn fingerprint_path(workspace: &Workspace, session_folder: &str, started_at: &str) -> PathBuf {
    workspace
        .state_dir()
        .join("sessions")
        .join(digest([session_folder, started_at]))
}

/// The fingerprint stays in the state folder: it is large, and true of this checkout only.
pub fn take_fingerprint(
    workspace: &Workspace,
    session_folder: &str,
    started_at: &str,
) -> Result<()> {
    create_state_dir(&workspace.state_dir())?;
    workspace
        .snapshot()
        .save(&fingerprint_path(workspace, session_folder, started_at))
}

impl ProjectChanges {
    /// Looks at the project now. It writes nothing.
    pub fn of(workspace: &Workspace, entry: &Entry) -> Self {
        let Some(before) =
            Snapshot::load(&fingerprint_path(workspace, &entry.path, &entry.started_at))
        else {
            return Self::default();
        };
        let now = before.refreshed(workspace.root());
        let mut changes = now.changes_since(&before);
        changes.retain(|(path, change)| is_real_change(workspace, path, *change));
        changes.sort_by_key(|(path, _)| *path);
        let mut found = Self {
            read_only: if changes.is_empty() {
                ReadOnly::Held
            } else {
                ReadOnly::Broken
            },
            changed_count: changes.len(),
            ..Self::default()
        };
        for (path, change) in changes {
            found.changed_paths.push(path.clone());
            match change {
                Change::Added => found.added_paths.push(path.clone()),
                Change::Deleted => found.deleted_paths.push(path.clone()),
                _ => {}
            }
        }
        found
    }

    /// As it may be stored. A file's name can be private too, and must not make a stop fail.
    pub fn screened(&self, screen: &Screen) -> Self {
        Self {
            changed_paths: screened_paths(&self.changed_paths, screen),
            added_paths: screened_paths(&self.added_paths, screen),
            deleted_paths: screened_paths(&self.deleted_paths, screen),
            ..*self
        }
    }
}

fn is_real_change(workspace: &Workspace, path: &ProjectPath, change: Change) -> bool {
    match change {
        Change::Rewritten => false,
        // A file that is still there has only become ignored.
        Change::Deleted => {
            let metadata = workspace.root().join(path).symlink_metadata();
            let is_still_there = metadata.is_ok_and(|metadata| !metadata.is_dir());
            !is_still_there
        }
        _ => true,
    }
}

fn screened_paths(paths: &[ProjectPath], screen: &Screen) -> Vec<ProjectPath> {
    paths
        .iter()
        .take(MAX_STORED_PATHS)
        .map(|path| match screen.broken_rule(path) {
            Some(_) => WITHHELD.into(),
            None => path.clone(),
        })
        .collect()
}
