//! The few things that testloop asks git.

use std::path::{Path, PathBuf};

use super::Workspace;
use super::walk::{NEVER_PROJECT_FILES, is_own_folder};
use crate::model::{Problem, Result, text};
use crate::process::quiet_output;

pub fn top_level(folder: &Path) -> Option<&Path> {
    folder
        .ancestors()
        .find(|ancestor| ancestor.join(".git").exists())
}

/// The index file of the repository that holds `folder`. In a linked worktree, `.git` is a file
/// that points to the real folder.
pub fn index_path(folder: &Path) -> Option<PathBuf> {
    let top = top_level(folder)?;
    let git_dir = match std::fs::read_to_string(top.join(".git")) {
        Ok(pointer) => top.join(pointer.strip_prefix("gitdir:")?.trim()),
        Err(_) => top.join(".git"),
    };
    Some(git_dir.join("index"))
}

/// Files under `folder` that git tracks although they are ignored, or named like caches.
pub fn tracked_but_ignored(folder: &Path) -> Vec<String> {
    let mut argv = vec![
        "git",
        "ls-files",
        "-z",
        "--cached",
        "--ignored",
        "--exclude-standard",
    ];
    argv.extend(
        NEVER_PROJECT_FILES
            .iter()
            .flat_map(|name| ["--exclude", name]),
    );
    let mut tracked = paths(&argv, folder);
    tracked.retain(|path| !Path::new(path).ancestors().any(is_own_folder));
    tracked
}

pub(super) fn tracked(folder: &Path) -> Vec<String> {
    paths(&["git", "ls-files", "-z"], folder)
}

/// Caches that running a check leaves, in a project that does not ignore them.
fn is_litter(path: &str) -> bool {
    path.split('/')
        .any(|part| ["__pycache__", ".pytest_cache"].contains(&part))
}

fn paths(argv: &[&str], folder: &Path) -> Vec<String> {
    paths_if_it_works(argv, folder).unwrap_or_default()
}

fn paths_if_it_works(argv: &[&str], folder: &Path) -> Option<Vec<String>> {
    let output = quiet_output(argv, folder)?;
    let paths = output
        .split(|&byte| byte == 0)
        .filter(|path| !path.is_empty());
    Some(
        paths
            .map(|path| String::from_utf8_lossy(path).into_owned())
            .collect(),
    )
}

impl Workspace {
    /// The commit that a revision names.
    pub fn resolve_revision(&self, revision: &str) -> Result<String> {
        if top_level(self.root()).is_none() {
            return Err(Problem::new(
                "no-git",
                "this compares with a commit, and the project is not in a git repository",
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

    /// Where the branch left `commit`.
    pub fn merge_base(&self, commit: &str) -> Result<String> {
        let found = quiet_output(&["git", "merge-base", commit, "HEAD"], self.root());
        found
            .map(|base| String::from_utf8_lossy(&base).trim().to_owned())
            .ok_or_else(|| {
                let cause = format!("HEAD and {commit:.10} have no common ancestor in this clone");
                Problem::new(
                    "no-merge-base",
                    cause,
                    "A shallow clone needs `git fetch --unshallow`.",
                )
            })
    }

    /// The files of `commit..HEAD`, and those staged, unstaged or untracked. A rename gives both names.
    pub fn changed_since(&self, commit: &str) -> Result<Vec<String>> {
        let diff = [
            "git",
            "diff",
            "-z",
            "--name-only",
            "--no-renames",
            "--no-ext-diff",
            "--relative",
            "--ignore-submodules=none",
        ];
        let queries = [
            [&diff[..], &[commit, "HEAD", "--"]].concat(),
            [&diff[..], &["--cached"]].concat(),
            diff.to_vec(),
            vec!["git", "ls-files", "-z", "--others", "--exclude-standard"],
        ];
        let mut changed = Vec::new();
        for argv in queries {
            let broke = || {
                Problem::new(
                    "git-failed",
                    format!("`{}` failed", argv.join(" ")),
                    "Run it to see why.",
                )
            };
            changed.extend(paths_if_it_works(&argv, self.root()).ok_or_else(broke)?);
        }
        // git does not look at the files that it was told to assume unchanged.
        let flagged = paths(&["git", "ls-files", "-z", "-v"], self.root());
        let unwatched = flagged.iter().filter_map(|line| line.split_once(' '));
        let unwatched =
            unwatched.filter(|(flag, path)| *flag != "H" && self.root.join(path).exists());
        changed.extend(unwatched.map(|(_, path)| path.to_owned()));
        changed.retain(|path| !is_litter(path));
        changed.sort_unstable();
        changed.dedup();
        Ok(changed)
    }

    pub fn deleted_since(&self, commit: &str) -> Vec<String> {
        let diff = [
            "git",
            "diff-index",
            "-z",
            "--name-only",
            "--relative",
            "--diff-filter=D",
        ];
        paths(&[&diff[..], &[commit, "--"]].concat(), self.root())
    }

    pub fn is_shallow(&self) -> bool {
        quiet_output(
            &["git", "rev-parse", "--is-shallow-repository"],
            self.root(),
        )
        .is_some_and(|answer| answer.starts_with(b"true"))
    }

    pub fn tracked_files(&self) -> Vec<String> {
        tracked(self.root())
    }

    /// The files that differ from HEAD, untracked ones too. Empty without git.
    pub fn uncommitted_files(&self) -> Vec<String> {
        // Unlike `git diff`, this never writes the index. `-G.` leaves out what was only touched.
        let changed = [
            "git",
            "diff-index",
            "-z",
            "--name-only",
            "--relative",
            "-G.",
            "HEAD",
        ];
        let untracked = ["git", "ls-files", "-z", "--others", "--exclude-standard"];
        paths_if_it_works(&changed, self.root()).map_or(Vec::new(), |it| {
            [it, paths(&untracked, self.root())].concat()
        })
    }

    /// A file's text in a commit.
    pub fn text_at(&self, commit: &str, path: &str) -> Option<String> {
        let argv = ["git", "cat-file", "blob", &format!("{commit}:./{path}")];
        let bytes = quiet_output(&argv, &self.root)?;
        Some(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"))
    }
}
