//! One version of the project, as its differences from the working tree.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::{FileBlob, WorkingTree, stored_tree};
use crate::base::store::Store;
use crate::base::types::{IoContext, ProjectPath, Result};
use crate::base::workspace::{Snapshot, Workspace};

#[derive(Clone)]
pub struct Tree {
    pub(super) working: Arc<WorkingTree>,
    /// The hash of each file that differs. `None` for one that this version lacks.
    differing: BTreeMap<ProjectPath, Option<String>>,
    /// The submodules that are as they are now, since git lacks this version of them.
    pub(super) unknown_submodules: Vec<ProjectPath>,
}

impl Tree {
    pub(super) fn of(working: Arc<WorkingTree>) -> Self {
        Self {
            working,
            differing: BTreeMap::new(),
            unknown_submodules: Vec::new(),
        }
    }

    pub fn workspace(&self) -> &Workspace {
        &self.working.workspace
    }

    /// The places in which a change since this version would not be seen. A stored tree has the files
    /// behind links, and a commit does not.
    pub fn blind_spots(&self, has_linked_files: bool) -> Vec<String> {
        let submodules = self.unknown_submodules.iter();
        let mut spots = self.working.blind_spots(has_linked_files);
        spots.extend(
            submodules
                .map(|path| format!("the submodule {path}, whose earlier commit is not at hand")),
        );
        spots
    }

    pub fn hash_of(&self, path: &str) -> Option<String> {
        match self.differing.get(path) {
            Some(hash) => hash.clone(),
            None => self.working.hash_of(path),
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.hash_of(path).is_some()
    }

    /// In no particular order.
    pub fn paths(&self) -> impl Iterator<Item = &ProjectPath> {
        let own = self.differing.iter().filter(|(_, hash)| hash.is_some());
        self.working
            .paths()
            .filter(|path| !self.differing.contains_key(*path))
            .chain(own.map(|(path, _)| path))
    }

    /// The files that differ, or that only one of the two has.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a ProjectPath> {
        let paths = self.differing.keys().chain(other.differing.keys());
        paths
            .filter(|path| self.hash_of(path) != other.hash_of(path))
            .collect()
    }

    /// The hash that a snapshot of it would give.
    pub fn snapshot_hash(&self, include: impl Fn(&ProjectPath) -> bool) -> String {
        let present = self.working.snapshot.contents();
        let mut files: BTreeMap<_, _> = present.map(|(path, content)| (path, *content)).collect();
        for (path, hash) in &self.differing {
            match hash
                .as_ref()
                .and_then(|hash| u128::from_str_radix(hash, 16).ok())
            {
                Some(content) => files.insert(path, content.to_be_bytes()),
                None => files.remove(path),
            };
        }
        files.retain(|path, _| include(path) && !self.working.is_unlisted(path));
        Snapshot::hash_of_files(files.iter().map(|(path, content)| (*path, content)))
    }

    /// Gives it the file that another version has, or lacks.
    pub fn take_file(&mut self, path: &ProjectPath, other: &Self) {
        self.set_hash(path, other.hash_of(path));
    }

    pub fn set_content(&mut self, path: &ProjectPath, blob: FileBlob) {
        self.set_hash(path, Some(self.working.hold(blob)));
    }

    pub(super) fn set_hash(&mut self, path: &ProjectPath, hash: Option<String>) {
        if hash == self.working.hash_of(path) {
            self.differing.remove(path);
        } else {
            self.differing.insert(path.clone(), hash);
        }
    }

    /// `None` when there is no such file, or it is too large.
    pub fn content(&self, store: &Store, path: &str) -> Result<Option<FileBlob>> {
        let Some(hash) = self.hash_of(path) else {
            return Ok(None);
        };
        if let Some(blob) = self.working.held(&hash) {
            Ok(Some(blob))
        } else if self.differing.contains_key(path) {
            stored_tree::kept_content(store, &hash)
        } else {
            Ok(self.working.read_file(path, &hash))
        }
    }

    pub fn text(&self, store: &Store, path: &str) -> Result<Option<String>> {
        Ok(self.content(store, path)?.and_then(|blob| blob.text()))
    }

    /// Writes one file to `destination`. One that differs from the working tree's, and was too large
    /// to keep, is left out.
    pub fn write_file(&self, store: &Store, path: &ProjectPath, destination: &Path) -> Result<()> {
        let original = self.working.workspace.root().join(path);
        let is_plain_file = original
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_file());
        if is_plain_file && !self.differing.contains_key(path) {
            let folder = destination.parent().unwrap_or(destination);
            std::fs::create_dir_all(folder).doing("create", folder)?;
            std::fs::copy(original, destination).doing("copy to", destination)?;
        } else if let Some(blob) = self.content(store, path)? {
            blob.write(destination)?;
        }
        Ok(())
    }
}
