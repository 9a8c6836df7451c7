//! Another version of the project in a temporary folder. The project's files and git state are
//! only read, so nothing is left half done if this process is killed.

use std::fs::File;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Workspace, git, lock};
use crate::model::{IoContext, Problem, Result};
use crate::process::quiet_output;

const PREFIX: &str = "testloop-scratch-";

pub struct Scratch {
    pub workspace: Workspace,
    /// Why what runs in it may not be that revision's code.
    pub doubts: Vec<String>,
    folder: TempDir,
    /// Copies share one build cache, so a project has one at a time.
    _turn: File,
}

impl Workspace {
    /// An empty copy, whose folder is named as the project's is.
    pub fn scratch(&self) -> Result<Scratch> {
        crate::store::create_state_dir(&self.state_dir())?;
        let turn = lock(&self.state_dir().join("scratch.lock"))?;
        let (note, parent) = (self.state_dir().join("scratch"), std::env::temp_dir());
        // A process that was killed leaves its copy behind.
        let left = std::fs::read_to_string(&note).unwrap_or_default();
        if left.strip_prefix(PREFIX).is_some_and(|rest| rest.chars().all(char::is_alphanumeric)) {
            let _ = std::fs::remove_dir_all(parent.join(left));
        }
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir();
        let folder = folder.doing("create a folder in", &parent)?;
        let name = folder.path().file_name().unwrap_or_default();
        std::fs::write(&note, name.as_encoded_bytes()).doing("write", &note)?;
        let inside = self.root().strip_prefix(self.top()).unwrap_or(Path::new(""));
        let root = self.copy_of_top(&folder).join(inside);
        std::fs::create_dir_all(&root).doing("create", &root)?;
        let workspace = Workspace::locate(Some(&root))?;
        Ok(Scratch { workspace, doubts: Vec::new(), folder, _turn: turn })
    }

    fn top(&self) -> &Path {
        git::top_level(self.root()).unwrap_or(self.root())
    }

    fn copy_of_top(&self, folder: &TempDir) -> PathBuf {
        folder.path().join(self.top().file_name().unwrap_or("project".as_ref()))
    }

    pub fn check_out(&self, commit: &str) -> Result<Scratch> {
        let mut scratch = self.scratch()?;
        let (top, folder) = (self.top(), &scratch.folder);
        let tree = self.copy_of_top(folder);
        // An index of its own keeps the project's untouched.
        let index = format!("GIT_INDEX_FILE={}", folder.path().join("index").display());
        let git = |arguments: &[&str]| {
            quiet_output(
                &[&["env", &index, "git", "-c", "core.sparseCheckout=false"], arguments].concat(),
                top,
            )
        };
        git(&["read-tree", commit])
            .and_then(|_| {
                git(&["checkout-index", "--all", &format!("--prefix={}/", tree.display())])
            })
            .ok_or_else(|| {
                Problem::new(
                    "checkout-failed",
                    format!("git could not check out {commit}"),
                    "Check the disk's free space, and `git fsck`.",
                )
            })?;
        let has_submodules = tree.join(".gitmodules").exists();
        scratch.doubts.extend(has_submodules.then(|| "submodules are not checked out".to_owned()));
        Ok(scratch)
    }
}

impl Scratch {
    /// Whether a write to `path` stays in the copy. A link in it may lead to the real project.
    pub fn holds(&self, path: &Path) -> bool {
        let existing = path.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok());
        existing.is_some_and(|folder| folder.starts_with(self.workspace.root()))
    }
}
