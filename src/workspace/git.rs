//! The few things that testloop asks git.

use std::path::{Path, PathBuf};

use super::walk::{NEVER_PROJECT_FILES, is_own_folder};
use crate::process;

pub fn top_level(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|ancestor| ancestor.join(".git").exists())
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
    let mut argv = vec!["git", "ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
    argv.extend(NEVER_PROJECT_FILES.iter().flat_map(|name| ["--exclude", name]));
    let mut tracked = paths(&argv, folder);
    tracked.retain(|path| !Path::new(path).ancestors().any(is_own_folder));
    tracked
}

pub fn tracked(folder: &Path) -> Vec<String> {
    paths(&["git", "ls-files", "-z"], folder)
}

/// The files that differ from HEAD, untracked ones too. Empty without git.
pub fn uncommitted(folder: &Path) -> Vec<String> {
    let changed = ["git", "--no-optional-locks", "diff-index", "-z", "--name-only", "--relative"];
    let untracked = ["git", "ls-files", "-z", "--others", "--exclude-standard"];
    // Without the last option, a file that was only touched would be listed.
    let changed = [&changed[..], &["-G.", "HEAD"]].concat();
    [paths(&changed, folder), paths(&untracked, folder)].concat()
}

fn paths(argv: &[&str], folder: &Path) -> Vec<String> {
    let output = process::quiet_output(argv, folder).unwrap_or_default();
    let paths = output.split(|&byte| byte == 0).filter(|path| !path.is_empty());
    paths.map(|path| String::from_utf8_lossy(path).into_owned()).collect()
}
