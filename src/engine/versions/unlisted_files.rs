//! Files that tests load, and that a walk of the project does not list.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use crate::analysis::file_roles::{Role, is_source_file, is_test_file};
use crate::base::types::ProjectPath;
use crate::base::workspace::{Snapshot, Workspace, visible_files};

/// A link to more files than this leads to packages or data, and is not followed.
const MAX_LINKED_FILES: usize = 2000;
const MAX_LINKED_DEPTH: usize = 20;

/// A link that leads out of the project.
pub struct OutwardLink {
    pub path: ProjectPath,
    /// The source files and data behind it, by their paths through it. `None` when they are too many.
    pub files: Option<Vec<ProjectPath>>,
}

/// The ignored test and harness files in the folders of the tests, and above them.
pub fn ignored_beside_tests(workspace: &Workspace, snapshot: &Snapshot) -> Vec<ProjectPath> {
    let mut folders = HashSet::from([Path::new("")]);
    for (path, _) in snapshot.files().filter(|(path, _)| is_source_file(path)) {
        let folder = Path::new(&path[..path.len() - path.name().len()]);
        if !folders.contains(folder) && is_test_file(path) {
            folders.extend(folder.ancestors());
        }
    }
    let entries = folders
        .iter()
        .filter_map(|folder| workspace.root().join(folder).read_dir().ok())
        .flatten()
        .flatten();
    entries
        .filter_map(|entry| workspace.relative(&entry.path()))
        .filter(|path| snapshot.hash_of(path).is_none())
        .filter(|path| is_source_file(path) && Role::by_name(path).is_for_tests())
        .collect()
}

/// Those of some paths that are links to code outside the project.
pub fn outward_links<'a>(
    workspace: &Workspace,
    paths: impl Iterator<Item = &'a ProjectPath>,
) -> Vec<OutwardLink> {
    let mut links = Vec::new();
    for path in paths.collect::<BTreeSet<_>>() {
        let link = workspace.root().join(path);
        let Some(target) = link
            .is_symlink()
            .then(|| link.canonicalize().ok())
            .flatten()
        else {
            continue;
        };
        let is_environment = target.join("pyvenv.cfg").exists();
        if target.starts_with(workspace.root()) || is_environment {
            continue;
        }
        let mut files = vec![path.clone()];
        if target.is_dir() {
            let behind = visible_files(&target, MAX_LINKED_DEPTH).take(MAX_LINKED_FILES + 1);
            files = behind.map(|file| format!("{path}/{file}").into()).collect();
        }
        links.push(OutwardLink {
            path: path.clone(),
            files: (files.len() <= MAX_LINKED_FILES).then_some(files),
        });
    }
    links
}
