//! Another version of the project in a temporary folder. The project's files and git state are
//! only read, so nothing is left half done if this process is killed.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use super::{Workspace, git};
use crate::model::{IoContext, Problem, Result};
use crate::process::{Stop, quiet_output};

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
    pub fn scratch(&self, stop: &Stop) -> Result<Scratch> {
        crate::store::create_state_dir(&self.state_dir())?;
        let turn = wait_for_turn(&self.state_dir().join("scratch.lock"), stop)?;
        let (note, parent) = (self.state_dir().join("scratch"), std::env::temp_dir());
        // A process that was killed leaves its copy behind.
        let left = std::fs::read_to_string(&note).unwrap_or_default();
        if left
            .strip_prefix(PREFIX)
            .is_some_and(|rest| rest.chars().all(char::is_alphanumeric))
        {
            let _ = std::fs::remove_dir_all(parent.join(left));
        }
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir();
        let folder = folder.doing("create a folder in", &parent)?;
        let name = folder.path().file_name().unwrap_or_default();
        std::fs::write(&note, name.as_encoded_bytes()).doing("write", &note)?;
        let inside = self
            .root()
            .strip_prefix(self.top())
            .unwrap_or(Path::new(""));
        let root = self.copy_of_top(&folder).join(inside);
        std::fs::create_dir_all(&root).doing("create", &root)?;
        let workspace = Workspace::locate(Some(&root))?;
        Ok(Scratch {
            workspace,
            doubts: Vec::new(),
            folder,
            _turn: turn,
        })
    }

    fn top(&self) -> &Path {
        git::top_level(self.root()).unwrap_or(self.root())
    }

    fn copy_of_top(&self, folder: &TempDir) -> PathBuf {
        folder
            .path()
            .join(self.top().file_name().unwrap_or("project".as_ref()))
    }

    pub fn check_out(&self, commit: &str, stop: &Stop) -> Result<Scratch> {
        let mut scratch = self.scratch(stop)?;
        let (top, folder) = (self.top(), &scratch.folder);
        let tree = self.copy_of_top(folder);
        // An index of its own keeps the project's untouched.
        let index = format!("GIT_INDEX_FILE={}", folder.path().join("index").display());
        let git = |arguments: &[&str]| {
            quiet_output(
                &[
                    &["env", &index, "git", "-c", "core.sparseCheckout=false"],
                    arguments,
                ]
                .concat(),
                top,
            )
        };
        git(&["read-tree", commit])
            .and_then(|_| {
                git(&[
                    "checkout-index",
                    "--all",
                    &format!("--prefix={}/", tree.display()),
                ])
            })
            .ok_or_else(|| {
                Problem::new(
                    "checkout-failed",
                    format!("git could not check out {commit}"),
                    "Check the disk's free space, and `git fsck`.",
                )
            })?;
        let has_submodules = tree.join(".gitmodules").exists();
        scratch
            .doubts
            .extend(has_submodules.then(|| "submodules are not checked out".to_owned()));
        Ok(scratch)
    }
}

impl Scratch {
    /// Whether a write to `path` stays in the copy. A link in it may lead to the real project.
    pub fn holds(&self, path: &Path) -> bool {
        let existing = path
            .ancestors()
            .skip(1)
            .find_map(|folder| folder.canonicalize().ok());
        existing.is_some_and(|folder| folder.starts_with(self.workspace.root()))
    }
}

/// Another job may hold the turn for as long as its tests run, so a stop ends the wait.
fn wait_for_turn(path: &Path, stop: &Stop) -> Result<File> {
    let file = File::create(path).doing("create", path)?;
    while stop.reason().is_none() {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(50)),
            Err(TryLockError::Error(error)) => return Err(error).doing("lock", path),
        }
    }
    Err(Problem::new(
        "checkout-failed",
        "the job was stopped before it had a scratch copy",
        "Repeat the call.",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cancelled_job_does_not_wait_for_anothers_copy() {
        let folder = tempfile::tempdir().unwrap();
        let workspace = Workspace::locate(Some(folder.path())).unwrap();
        let stop = Stop::new(folder.path().join("stop"));
        let _held = workspace.scratch(&stop).unwrap();
        std::thread::scope(|scope| {
            let second = scope.spawn(|| workspace.scratch(&stop).is_err());
            stop.cancel().unwrap();
            assert!(second.join().unwrap());
        });
    }
}
