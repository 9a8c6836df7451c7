//! Which files belong to the project.

use std::fs::FileType;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

use super::files::TEMPORARY_PREFIX;
use crate::base::git::Git;
use crate::base::types::ProjectPath;

pub const STATE_FOLDER: &str = ".testloop/state";
pub const RECEIPTS_FOLDER: &str = ".testloop/cycles";
pub const DECLARATIONS_FOLDER: &str = ".testloop/behaviour-changes";
pub const RESULTS_LOG: &str = ".testloop/test-memory/results-log.md";
pub const SESSIONS_FOLDER: &str = "testing-sessions";
/// Version control, installed packages and runner caches. Only those that git tracks count.
pub(super) const NEVER_PROJECT_FILES: &[&str] = &[
    ".DS_Store",
    ".coverage",
    ".git",
    ".hg",
    ".hypothesis",
    ".jj",
    ".mypy_cache",
    ".nox",
    ".pytest_cache",
    ".ruff_cache",
    ".svn",
    ".tox",
    "__pycache__",
    "node_modules",
];
/// A folder that holds one of these is a build cache or a Python environment, whatever its name.
const FOLDER_MARKERS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];
/// Markers cost a look-up for each folder, so deeper ones are checked only under a usual name.
const MARKER_DEPTH: usize = 2;
const USUAL_MARKED_NAMES: &[&str] = &[".env", ".venv", "env", "target", "venv"];

/// Walks the files that are neither ignored, nor caches, nor testloop's own outputs, nor in another
/// worktree.
pub(super) fn walker(root: &Path) -> WalkBuilder {
    walker_entering(root, |_| true)
}

/// The same, and `enters` is asked about each folder below the root.
pub(super) fn walker_entering(
    root: &Path,
    enters: impl Fn(&Path) -> bool + Send + Sync + 'static,
) -> WalkBuilder {
    let in_repository = Git::new(root).top_level().is_some();
    let worktrees = Git::new(root).nested_worktrees();
    let worktrees: Vec<_> = worktrees.iter().map(|path| root.join(path)).collect();
    let mut builder = WalkBuilder::new(root);
    builder
        .hidden(false)
        .ignore(false)
        .require_git(in_repository)
        .parents(in_repository)
        .filter_entry(move |entry| {
            let is_a_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            !is_left_out(entry)
                && !worktrees.iter().any(|top| top == entry.path())
                && (!is_a_folder || enters(entry.path()))
        });
    builder
}

fn is_left_out(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    if NEVER_PROJECT_FILES.contains(&&*name) || name.starts_with(TEMPORARY_PREFIX) {
        return true;
    }
    if !entry.file_type().is_some_and(|kind| kind.is_dir()) {
        return name == "results-log.md" && entry.path().ends_with(RESULTS_LOG);
    }
    let may_be_marked = entry.depth() <= MARKER_DEPTH || USUAL_MARKED_NAMES.contains(&&*name);
    name.ends_with(".egg-info")
        || is_own_folder(entry.path())
        || may_be_marked
            && FOLDER_MARKERS
                .iter()
                .any(|marker| entry.path().join(marker).exists())
}

/// Whether testloop writes this file, so that it is no part of any change.
pub fn is_own_record(path: &ProjectPath) -> bool {
    let path = Path::new(path.as_str());
    path.ends_with(RESULTS_LOG) || path.ancestors().any(is_own_folder)
}

/// Whether testloop keeps its own records there.
fn is_own_folder(folder: &Path) -> bool {
    let is_in = |name| folder.parent().is_some_and(|parent| parent.ends_with(name));
    let is_in_a_project = || {
        is_in("artifacts")
            && folder
                .ancestors()
                .nth(3)
                .is_some_and(|top| top.ends_with("projects"))
    };
    folder.ends_with(STATE_FOLDER)
        || folder.ends_with(RECEIPTS_FOLDER)
        || folder.ends_with(DECLARATIONS_FOLDER)
        || folder.ends_with(SESSIONS_FOLDER) && (is_in(".testloop") || is_in_a_project())
}

/// The project's files at most `depth` folders below `folder`, relative to it.
pub fn visible_files(folder: &Path, depth: usize) -> impl Iterator<Item = ProjectPath> {
    let entries = walker(folder).max_depth(Some(depth + 1)).build().flatten();
    entries
        .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
        .filter_map(move |entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.into()))
}

/// Every plain file below `folder`, ignored ones too. Caches and installed packages stay out.
pub fn all_files(folder: &Path) -> impl Iterator<Item = ProjectPath> {
    all_entries(folder)
        .filter(|(_, kind)| kind.is_file())
        .map(|(path, _)| path)
}

/// The same with links and folders.
pub fn all_entries(folder: &Path) -> impl Iterator<Item = (ProjectPath, FileType)> {
    let entries = walker(folder).standard_filters(false).build().flatten();
    entries.filter_map(move |entry| {
        let path = entry.path().strip_prefix(folder).ok()?.to_str()?;
        Some((path.into(), entry.file_type()?))
    })
}

/// Files that git tracks although they are ignored, or named like caches. `None` when git fails.
pub(super) fn tracked_but_ignored(root: &Path) -> Option<Vec<ProjectPath>> {
    let mut tracked = Git::new(root)
        .tracked_but_ignored(NEVER_PROJECT_FILES)
        .ok()?;
    tracked.retain(|path| !is_own_record(path));
    Some(tracked)
}

/// The Python environments in a folder, whatever they are called. Those with a usual name come first.
pub fn python_environments(folder: &Path) -> Vec<PathBuf> {
    const USUAL_NAMES: &[&str] = &[".venv", "venv", "env", ".env"];
    let usual = USUAL_NAMES
        .iter()
        .map(|name| folder.join(name))
        .filter(|path| path.join("bin/python").exists() || path.join("pyvenv.cfg").exists());
    let mut found: Vec<_> = usual.collect();
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut others: Vec<_> = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()))
        .map(|entry| entry.path())
        .filter(|path| path.join("pyvenv.cfg").exists() && !found.contains(path))
        .collect();
    others.sort();
    found.append(&mut others);
    found
}
