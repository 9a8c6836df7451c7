//! A checkout of an older revision in a temporary folder. The project's files and git state are
//! only read, so nothing is left half done if this process is killed.

use std::path::Path;

use tempfile::TempDir;

use super::{Workspace, git};
use crate::model::{IoContext, Problem, Result, text};
use crate::process::quiet_output;

pub struct Scratch {
    pub workspace: Workspace,
    pub commit: String,
    /// Why what runs in it may not be that revision's code.
    pub doubts: Vec<String>,
    _folder: TempDir,
}

impl Workspace {
    /// The commit that a revision names.
    pub fn resolve_revision(&self, revision: &str) -> Result<String> {
        if git::top_level(self.root()).is_none() {
            return Err(Problem::new(
                "no-git",
                "an older revision needs git, and the project is not in a repository",
                "Commit the project to git first.",
            ));
        }
        let output = quiet_output(
            &[
                "git",
                "rev-parse",
                "--verify",
                "--quiet",
                "--end-of-options",
                &format!("{revision}^{{commit}}"),
            ],
            self.root(),
        );
        output.map(|commit| String::from_utf8_lossy(&commit).trim().to_owned()).ok_or_else(|| {
            let remedy =
                "Give a commit, branch or tag. A shallow clone may need `git fetch --unshallow`.";
            Problem::new(
                "unknown-revision",
                format!("git knows no commit `{}`", text::clip(revision, 100)),
                remedy,
            )
        })
    }

    pub fn check_out(&self, commit: &str) -> Result<Scratch> {
        let top = git::top_level(self.root()).unwrap_or(self.root());
        let folder = tempfile::Builder::new()
            .prefix("testloop-")
            .tempdir()
            .doing("create a folder in", &std::env::temp_dir())?;
        let tree = folder.path().join(top.file_name().unwrap_or("project".as_ref()));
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
        let root = tree.join(self.root().strip_prefix(top).unwrap_or(Path::new("")));
        std::fs::create_dir_all(&root).doing("create", &root)?;
        let doubts =
            tree.join(".gitmodules").exists().then(|| "submodules are not checked out".to_owned());
        Ok(Scratch {
            workspace: Workspace::locate(Some(&root))?,
            commit: commit.to_owned(),
            doubts: doubts.into_iter().collect(),
            _folder: folder,
        })
    }
}

impl Scratch {
    /// Lends the project's installed packages to a folder of the checkout and those above it.
    pub fn lend_packages(&mut self, project: &Workspace, folder: &Path) {
        for above in folder.ancestors().take_while(|above| above.starts_with(project.root())) {
            let copy =
                self.workspace.root().join(above.strip_prefix(project.root()).unwrap_or(above));
            for name in ["node_modules", ".venv", "venv", "env"]
                .into_iter()
                .filter(|name| above.join(name).is_dir())
            {
                // It is there already if that revision tracks it.
                let _ = std::os::unix::fs::symlink(above.join(name), copy.join(name));
            }
            let mut packages = ignore::WalkBuilder::new(above.join("node_modules"));
            let links = packages
                .standard_filters(false)
                .max_depth(Some(2))
                .build()
                .flatten()
                .filter(|entry| entry.path_is_symlink());
            let is_own = |target: &std::path::PathBuf| {
                target.starts_with(project.root())
                    && !target.iter().any(|part| part == "node_modules")
            };
            if let Some(own) = links
                .filter(|link| !link.path().iter().any(|part| part == ".bin"))
                .filter_map(|link| link.path().canonicalize().ok())
                .find(is_own)
            {
                self.doubts
                    .push(format!("node_modules links to today's {}", project.display(&own)));
            }
        }
    }
}
