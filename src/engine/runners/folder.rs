//! A folder as runners see it when they look for their tests.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::types::{ProjectPath, name_of};
use crate::base::workspace::{Snapshot, Workspace, read_text, visible_files};

/// How many folders down the project is searched.
const MAX_DEPTH: usize = 8;
/// What lies in these is a sample, or someone else's.
const SAMPLE_FOLDERS: &[&str] = &[
    "__fixtures__",
    "docs",
    "example",
    "examples",
    "fixtures",
    "fuzz",
    "samples",
    "site-packages",
    "templates",
    "testdata",
    "third_party",
    "vendor",
];
/// A manifest in one of these belongs to a fixture. This is narrower than
/// `file_roles::is_test_folder` on purpose: `integration-tests/package.json` is a real suite, and
/// passing it over would hide its failures.
const FIXTURE_PARENTS: &[&str] = &["test", "tests"];

/// A folder that may hold a suite.
pub struct Folder<'a> {
    root: &'a Path,
    /// Absolute.
    pub path: PathBuf,
    /// Everything in it and below, relative to it.
    pub files: Vec<&'a str>,
}

impl<'a> Folder<'a> {
    /// `place` is the folder's path from the root, and `files` are those of the whole project.
    pub fn new(root: &'a Path, place: &str, files: &'a [ProjectPath]) -> Self {
        Self {
            root,
            path: root.join(place).components().collect(),
            files: files.iter().filter_map(|file| file.below(place)).collect(),
        }
    }

    pub fn is_root(&self) -> bool {
        self.path == self.root
    }

    pub fn has(&self, file: &str) -> bool {
        self.path.join(file).is_file()
    }

    /// Empty when it cannot be read.
    pub fn read(&self, file: &str) -> String {
        read_if_text(&self.path.join(file)).unwrap_or_default()
    }

    /// Its `wanted` files, without samples and without the subfolders that have one of `manifests`.
    pub fn own_files(
        &self,
        manifests: &[&str],
        wanted: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = &'a str> {
        let nested = LazyCell::new(move || {
            let folders = folders_with(manifests, self.files.iter().copied()).into_iter();
            let projects = folders.filter(|folder| fixture_part(folder).is_none());
            projects
                .map(|folder| format!("{folder}/"))
                .collect::<Vec<_>>()
        });
        self.files.iter().copied().filter(move |file| {
            wanted(file)
                && !is_sample(file)
                && !nested.iter().any(|folder| file.starts_with(folder))
        })
    }

    /// This folder and those above it, nearest first, up to the project's root.
    pub fn up_to_root(&self) -> impl Iterator<Item = &Path> {
        self.path
            .ancestors()
            .take_while(|folder| folder.starts_with(self.root))
    }
}

/// `None` when the file is missing or is not text. The runner itself will say what is wrong then.
pub fn read_if_text(path: &Path) -> Option<String> {
    read_text(path, &path.to_string_lossy()).ok()
}

pub fn project_files(workspace: &Workspace) -> Vec<ProjectPath> {
    visible_files(workspace.root(), MAX_DEPTH).collect()
}

/// The same from a snapshot.
pub fn files_in(snapshot: &Snapshot) -> Vec<ProjectPath> {
    let is_near =
        |path: &&ProjectPath| memchr::memchr_iter(b'/', path.as_bytes()).count() <= MAX_DEPTH;
    snapshot.visible_files().filter(is_near).cloned().collect()
}

/// The root, which is empty, and then each subfolder that one of `manifests` marks as a project.
pub fn project_folders<'a>(manifests: &[&str], files: &'a [ProjectPath]) -> Vec<&'a str> {
    let mut folders = vec![""];
    for folder in folders_with(manifests, files.iter().map(ProjectPath::as_str)) {
        match fixture_part(folder) {
            Some(part) => tracing::debug!(
                "{folder} is passed over: a manifest under `{part}` is a sample's or a fixture's"
            ),
            None => folders.push(folder),
        }
    }
    folders
}

pub fn is_sample(file: &str) -> bool {
    file.split('/').any(|part| SAMPLE_FOLDERS.contains(&part))
}

fn folders_with<'a>(manifests: &[&str], files: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
    let manifests: foldhash::HashSet<_> = manifests.iter().copied().collect();
    files
        .filter(|file| manifests.contains(name_of(file)))
        .filter_map(|file| file.rsplit_once('/'))
        .map(|(folder, _)| folder)
        .collect()
}

/// The part of a folder's path that shows it to be no project of its own.
fn fixture_part(folder: &str) -> Option<&str> {
    folder.split('/').find(|part| {
        SAMPLE_FOLDERS.contains(part) || FIXTURE_PARENTS.contains(part) || part.starts_with('.')
    })
}
