//! Which files belong to the project.

use std::path::Path;

use ignore::{DirEntry, WalkBuilder};

use super::files::TEMPORARY_PREFIX;
use super::git;

pub const RECEIPTS_FOLDER: &str = ".testloop/cycles";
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
const USUAL_MARKED_NAMES: &[&str] = &[".venv", "env", "target", "venv"];

/// Walks the files that are neither ignored, nor caches, nor testloop's own outputs.
pub(super) fn walker(root: &Path) -> WalkBuilder {
    let in_repository = git::top_level(root).is_some();
    let mut builder = WalkBuilder::new(root);
    builder
        .hidden(false)
        .ignore(false)
        .require_git(in_repository)
        .parents(in_repository)
        .filter_entry(|entry| !is_left_out(entry));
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

/// Whether testloop keeps its own records there.
pub(super) fn is_own_folder(folder: &Path) -> bool {
    let is_in = |name| folder.parent().is_some_and(|parent| parent.ends_with(name));
    let is_in_a_project = || {
        is_in("artifacts")
            && folder
                .ancestors()
                .nth(3)
                .is_some_and(|top| top.ends_with("projects"))
    };
    folder.ends_with(".testloop/state")
        || folder.ends_with(RECEIPTS_FOLDER)
        || folder.ends_with(SESSIONS_FOLDER) && (is_in(".testloop") || is_in_a_project())
}

/// The project's files at most `depth` folders below `folder`, relative to it.
pub fn visible_files(folder: &Path, depth: usize) -> impl Iterator<Item = String> {
    let entries = walker(folder).max_depth(Some(depth + 1)).build().flatten();
    entries
        .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
        .filter_map(move |entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.to_owned()))
}
