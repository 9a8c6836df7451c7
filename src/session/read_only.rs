//! Whether the project stayed as it was when the session started.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::privacy::{Screen, WITHHELD};
use super::record::Entry;
use crate::model::{Result, digest, word_enum};
use crate::workspace::{Change, Snapshot, Workspace};

/// The most paths that a stop event records.
const MOST_STORED: usize = 1000;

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
    pub changed_paths: Vec<String>,
    /// Those of them that are new.
    pub added_paths: Vec<String>,
    /// Those of them that are gone.
    pub deleted_paths: Vec<String>,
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
    crate::store::create_state_dir(&workspace.state_dir())?;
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
        // A file that is still there has only become ignored.
        let is_still_there = |path: &str| {
            workspace
                .root()
                .join(path)
                .symlink_metadata()
                .is_ok_and(|found| !found.is_dir())
        };
        changes.retain(|(path, change)| match change {
            Change::Deleted => !is_still_there(path),
            other => *other != Change::Rewritten,
        });
        changes.sort_by_key(|(path, _)| *path);
        let paths = |wanted: Option<Change>| -> Vec<_> {
            changes
                .iter()
                .filter(|(_, change)| wanted.is_none_or(|wanted| wanted == *change))
                .map(|(path, _)| (*path).to_owned())
                .collect()
        };
        Self {
            read_only: if changes.is_empty() {
                ReadOnly::Held
            } else {
                ReadOnly::Broken
            },
            changed_count: changes.len(),
            changed_paths: paths(None),
            added_paths: paths(Some(Change::Added)),
            deleted_paths: paths(Some(Change::Deleted)),
        }
    }

    /// As it may be stored. A file's name can be private too, and must not make a stop fail.
    pub fn screened(&self, screen: &Screen) -> Self {
        let keep = |paths: &[String]| {
            let paths = paths.iter().take(MOST_STORED);
            paths
                .map(|path| {
                    screen
                        .broken_rule(path)
                        .map_or(path.as_str(), |_| WITHHELD)
                        .to_owned()
                })
                .collect()
        };
        Self {
            changed_paths: keep(&self.changed_paths),
            added_paths: keep(&self.added_paths),
            deleted_paths: keep(&self.deleted_paths),
            ..*self
        }
    }
}
