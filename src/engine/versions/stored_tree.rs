//! A version of the project that outlives a call: a commit, and the files that differed from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{FileBlob, Tree, WorkingTree};
use crate::base::store::Store;
use crate::base::types::{ProjectPath, Result};

/// Leads the names of these blobs, which are deleted apart from others.
const BLOB_PREFIX: &str = "tree:";
/// Files are stored in batches, so that other writers get their turn.
const BATCH_FILES: usize = 200;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StoredTree {
    /// Without one, `files` are the differences from a parent tree, or from nothing.
    #[serde(default)]
    pub commit: Option<String>,
    /// Each file's hash, which finds its content. `None` for one that is deleted.
    #[serde(rename = "tree", alias = "changed")]
    pub files: BTreeMap<ProjectPath, Option<String>>,
}

impl StoredTree {
    /// Stores the working tree. Where there is no commit, only what differs from `parent` is stored.
    pub fn keep(store: &Store, working: &Arc<WorkingTree>, parent: Option<&Self>) -> Result<Self> {
        let stored = Self::of(working, parent)?;
        stored.keep_contents(store, working)?;
        Ok(stored)
    }

    /// The same with hashes alone, which is enough to tell what differs from it.
    pub fn of(working: &Arc<WorkingTree>, parent: Option<&Self>) -> Result<Self> {
        let mut stored = Self {
            commit: working.head().map(str::to_owned),
            files: BTreeMap::new(),
        };
        let reference = stored.load(working, parent)?;
        let tree = working.tree();
        let paths = reference.differences(&tree).into_iter();
        stored.files = paths
            .map(|path| (path.clone(), tree.hash_of(path)))
            .collect();
        Ok(stored)
    }

    pub fn keep_contents(&self, store: &Store, working: &Arc<WorkingTree>) -> Result<()> {
        let tree = working.tree();
        for batch in Vec::from_iter(self.files.keys()).chunks(BATCH_FILES) {
            store.atomically(|| {
                batch
                    .iter()
                    .try_for_each(|path| keep_content(store, &tree, path))
            })?;
        }
        Ok(())
    }

    pub fn load(&self, working: &Arc<WorkingTree>, parent: Option<&Self>) -> Result<Tree> {
        let (mut tree, absent) = match (&self.commit, parent) {
            // Git does not have the files behind links, so `files` has them all.
            (Some(commit), _) => (working.at(commit)?, Vec::from_iter(working.linked_files())),
            (None, Some(parent)) => (parent.load(working, None)?, Vec::new()),
            (None, None) => (working.tree(), working.paths().collect()),
        };
        for path in absent {
            tree.set_hash(path, None);
        }
        for (path, hash) in &self.files {
            tree.set_hash(path, hash.clone());
        }
        Ok(tree)
    }

    /// The same tree, for loading with this one as its parent.
    pub fn as_own_child(&self) -> Self {
        match self.commit {
            Some(_) => self.clone(),
            None => Self::default(),
        }
    }

    /// Removes the content of every other stored tree.
    pub fn delete_others(&self, store: &Store) -> Result<()> {
        let own = self.files.values().flatten().map(|hash| blob_name(hash));
        store.delete_blobs(BLOB_PREFIX, &Vec::from_iter(own))
    }
}

/// A file that has changed since it was hashed is left out.
fn keep_content(store: &Store, tree: &Tree, path: &ProjectPath) -> Result<()> {
    if let Some(hash) = tree.hash_of(path)
        && !store.has_blob(&blob_name(&hash))?
        && let Some(blob) = tree.content(store, path)?
        && blob.hash() == hash
    {
        store.save_blob_as(&blob_name(&hash), &blob.0)?;
    }
    Ok(())
}

pub(super) fn kept_content(store: &Store, hash: &str) -> Result<Option<FileBlob>> {
    Ok(store
        .blob_if_kept(&blob_name(hash))?
        .map(|bytes| FileBlob(bytes.into())))
}

fn blob_name(hash: &str) -> String {
    format!("{BLOB_PREFIX}{hash}")
}
