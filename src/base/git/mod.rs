//! The questions that testloop asks git. Only a fetch writes to the repository.

mod entries;
mod fetch;
mod history;
mod worktrees;

use std::path::{Path, PathBuf};

pub use entries::{Entries, Entry, Index};
pub use fetch::Depth;
pub use history::{Commit, Position};

use crate::base::process::{Query, QueryError};
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result, text};

/// Caches that running a check leaves, in a project that does not ignore them.
const LITTER: &[&str] = &["__pycache__", ".pytest_cache"];

const HOW_TO_DEEPEN: &str =
    "In a shallow clone, pass `--fetch` at the command line, or run `git fetch --unshallow`.";

/// The repository that holds a folder. Paths are from that folder, and stay below it.
#[derive(Debug, Clone, Copy)]
pub struct Git<'a> {
    folder: &'a Path,
}

impl<'a> Git<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder }
    }

    /// `None` when the folder is in no repository.
    pub fn top_level(self) -> Option<&'a Path> {
        self.folder
            .ancestors()
            .find(|ancestor| ancestor.join(".git").exists())
    }

    pub fn index_path(self) -> Option<PathBuf> {
        Some(self.git_dir()?.join("index"))
    }

    /// Why git answers no question about this repository. `None` also where there is no repository.
    pub fn obstacle(self) -> Option<Problem> {
        let top = self.top_level()?;
        let complaint = self.query(&["rev-parse", "--git-dir"]).complaint()?;
        // Git has no exit status for this. It names the setting in every language.
        if complaint.contains("safe.directory") {
            return Some(Problem::new(
                ProblemCode::DubiousOwnership,
                format!(
                    "git refuses the repository at {} for dubious ownership: another user owns it",
                    top.display()
                ),
                format!(
                    "Run as its owner, or if you trust it: `git config --global --add safe.directory '{}'`.",
                    top.display().to_string().replace('\'', r"'\''")
                ),
            ));
        }
        Some(Problem::new(
            ProblemCode::GitFailed,
            format!(
                "git cannot read the repository: {}",
                text::clip(complaint.trim(), 200)
            ),
            "Check that git is installed, and that `git status` works there.",
        ))
    }

    /// The commit that a revision names.
    pub fn resolve(self, revision: &str) -> Result<String> {
        if self.top_level().is_none() {
            return Err(Problem::new(
                ProblemCode::NoGit,
                "this compares with a commit, and the project is not in a git repository",
                "Commit the project to git first.",
            ));
        }
        let commit = format!("{revision}^{{commit}}");
        self.line(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &commit,
        ])?
        .ok_or_else(|| {
            self.obstacle().unwrap_or_else(|| {
                Problem::new(
                    ProblemCode::UnknownRevision,
                    format!("git knows no commit `{}`", text::clip(revision, 100)),
                    format!("Give a commit, branch or tag. {HOW_TO_DEEPEN}"),
                )
            })
        })
    }

    /// Where the branch left `commit`.
    pub fn merge_base(self, commit: &str) -> Result<String> {
        self.common_ancestor(commit, &["HEAD"])?.ok_or_else(|| {
            Problem::new(
                ProblemCode::NoMergeBase,
                format!("HEAD and {commit:.10} have no common ancestor in this clone"),
                HOW_TO_DEEPEN,
            )
        })
    }

    /// For an example. It depends on none of the user's settings.
    pub fn init_with_all_files(self) -> Result<()> {
        self.text(&["init", "--quiet", "--initial-branch=main", "--template="])?;
        self.text(&["-c", "core.excludesFile=", "add", "--all"])?;
        let settings = [
            "user.name=testloop",
            "user.email=demo@example.com",
            "commit.gpgSign=false",
            "core.hooksPath=/dev/null",
        ];
        let mut arguments: Vec<_> = settings
            .into_iter()
            .flat_map(|setting| ["-c", setting])
            .collect();
        arguments.extend(["commit", "--quiet", "--message=Start"]);
        self.text(&arguments).map(drop)
    }

    pub fn is_shallow(self) -> bool {
        let answer = self.line(&["rev-parse", "--is-shallow-repository"]);
        matches!(answer, Ok(Some(word)) if word == "true")
    }

    /// Empty without git.
    pub fn tracked_files(self) -> Vec<ProjectPath> {
        self.paths(&["ls-files", "-z"]).unwrap_or_default()
    }

    pub fn tracks_any_in(self, folder: &str) -> bool {
        let tracked = self.paths(&["ls-files", "-z", "--", folder]);
        tracked.is_ok_and(|files| !files.is_empty())
    }

    /// Files that git tracks although they are ignored, or have one of `ignored_names` in their path.
    pub fn tracked_but_ignored(self, ignored_names: &[&str]) -> Result<Vec<ProjectPath>> {
        let mut arguments = vec![
            "ls-files",
            "-z",
            "--cached",
            "--ignored",
            "--exclude-standard",
        ];
        arguments.extend(ignored_names.iter().flat_map(|name| ["--exclude", name]));
        self.paths(&arguments)
    }

    /// The files of `commit..HEAD`, and those staged, unstaged or untracked, in order. A rename
    /// gives both names.
    pub fn changed_since(self, commit: &str) -> Result<Vec<ProjectPath>> {
        const DIFF: &[&str] = &[
            "diff",
            "-z",
            "--name-only",
            "--no-renames",
            "--no-ext-diff",
            "--relative",
            "--ignore-submodules=none",
        ];
        let mut changed = self.untracked_files()?;
        for range in [&[commit, "HEAD", "--"][..], &["--cached"], &[]] {
            changed.extend(self.paths(&[DIFF, range].concat())?);
        }
        changed.extend(self.assumed_unchanged()?);
        changed.retain(|path| !path.parts().any(|part| LITTER.contains(&part)));
        self.leave_out_worktrees(&mut changed);
        changed.sort_unstable();
        changed.dedup();
        Ok(changed)
    }

    pub fn deleted_since(self, commit: &str) -> Vec<ProjectPath> {
        self.paths(&[
            "diff-index",
            "-z",
            "--name-only",
            "--relative",
            "--diff-filter=D",
            commit,
            "--",
        ])
        .unwrap_or_default()
    }

    /// The files that differ from HEAD, untracked ones too. Empty without git.
    pub fn uncommitted_files(self) -> Vec<ProjectPath> {
        // Unlike `git diff`, this never writes the index. `-G.` leaves out what was only touched.
        match self.paths(&[
            "diff-index",
            "-z",
            "--name-only",
            "--relative",
            "-G.",
            "HEAD",
        ]) {
            Ok(mut changed) => {
                changed.extend(self.untracked_files().unwrap_or_default());
                self.leave_out_worktrees(&mut changed);
                changed
            }
            Err(_) => Vec::new(),
        }
    }

    /// A file's text in a commit.
    pub fn text_at(self, commit: &str, path: &str) -> Option<String> {
        let bytes = self
            .query(&["cat-file", "blob", &format!("{commit}:./{path}")])
            .output()
            .ok()?;
        Some(text::decode_file(&bytes))
    }

    /// Writes all of a commit's files into `folder`. `index` is a file for git to use in place of the
    /// repository's own index.
    pub fn export(self, commit: &str, folder: &Path, index: &Path) -> Result<()> {
        let prefix = format!("--prefix={}/", folder.display());
        for step in [
            &["read-tree", commit][..],
            &["checkout-index", "--all", &prefix],
        ] {
            let arguments = [&["-c", "core.sparseCheckout=false"], step].concat();
            self.query(&arguments)
                .env("GIT_INDEX_FILE", index)
                .output()
                .map_err(|error| match error {
                    QueryError::Failed => Problem::new(
                        ProblemCode::CheckoutFailed,
                        format!("git could not check out {commit}"),
                        "Check the disk's free space, and `git fsck`.",
                    ),
                    QueryError::TimedOut(_) => failure(step, &error),
                })?;
        }
        Ok(())
    }

    /// Git lists a nested worktree as one entry: an untracked folder, or a link to a commit.
    fn leave_out_worktrees(self, paths: &mut Vec<ProjectPath>) {
        let worktrees = self.nested_worktrees();
        paths.retain(|path| worktrees.iter().all(|top| path.below(top).is_none()));
    }

    fn untracked_files(self) -> Result<Vec<ProjectPath>> {
        self.paths(&["ls-files", "-z", "--others", "--exclude-standard"])
    }

    /// Files that git was told not to look at, so that any of them may have changed.
    fn assumed_unchanged(self) -> Result<Vec<ProjectPath>> {
        const WATCHED: &str = "H";
        let entries = self.paths(&["ls-files", "-z", "-v"])?;
        Ok(entries
            .iter()
            .filter_map(|entry| entry.split_once(' '))
            .filter(|(flag, path)| *flag != WATCHED && self.folder.join(path).exists())
            .map(|(_, path)| path.into())
            .collect())
    }

    fn query(self, arguments: &[&str]) -> Query {
        Query::new("git", arguments, self.folder)
    }

    /// An answer of one line. `None` when git has none.
    fn line(self, arguments: &[&str]) -> Result<Option<String>> {
        match self.query(arguments).output() {
            Ok(output) => Ok(Some(text::decode(&output).trim().to_owned())),
            Err(QueryError::Failed) => Ok(None),
            Err(error) => Err(failure(arguments, &error)),
        }
    }

    fn text(self, arguments: &[&str]) -> Result<String> {
        let output = self
            .query(arguments)
            .output()
            .map_err(|error| failure(arguments, &error))?;
        Ok(text::decode(&output).into_owned())
    }

    fn paths(self, arguments: &[&str]) -> Result<Vec<ProjectPath>> {
        Ok(self
            .text(arguments)?
            .split_terminator('\0')
            .map(ProjectPath::from)
            .collect())
    }
}

fn failure(arguments: &[&str], error: &QueryError) -> Problem {
    let command = arguments.join(" ");
    let cause = match error {
        QueryError::Failed => format!("`git {command}` failed"),
        QueryError::TimedOut(limit) => {
            format!("`git {command}` did not end within {} s", limit.as_secs())
        }
    };
    Problem::new(ProblemCode::GitFailed, cause, "Run it to see why.")
}
