//! The project's files as they were at one moment, with their content kept in the store.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Snapshot;
use super::files::replace_with_mode;
use super::tree::{ContentHash, mark_of};
use crate::base::store::Store;
use crate::base::sys;
use crate::base::types::{IoContext, ProjectPath, Result, text};

/// Of a larger file only the hash is kept.
const MAX_FILE_BYTES: u64 = 16 << 20;
/// Leads the names of these blobs, which are pruned apart from others.
const BLOB_PREFIX: &str = "tree:";

/// Each file's hash, which finds its content.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredTree(pub BTreeMap<ProjectPath, String>);

/// A file's mark (plain, executable or link), then its bytes.
#[derive(Clone)]
pub struct FileBlob(Vec<u8>);

impl FileBlob {
    pub fn plain(text: &str) -> Self {
        Self([b"f", text.as_bytes()].concat())
    }

    fn read(path: &Path) -> Option<Self> {
        let metadata = std::fs::symlink_metadata(path)
            .ok()
            .filter(|metadata| metadata.len() <= MAX_FILE_BYTES)?;
        let bytes = match mark_of(&metadata)? {
            b'l' => std::fs::read_link(path)
                .ok()?
                .into_os_string()
                .into_encoded_bytes(),
            _ => std::fs::read(path).ok()?,
        };
        Some(Self([&[mark_of(&metadata)?], &bytes[..]].concat()))
    }

    pub fn hash(&self) -> String {
        blake3::hash(&self.0).to_hex()[..32].to_owned()
    }

    /// `None` for what is not text. Line endings and a byte-order mark make no difference.
    pub fn text(&self) -> Option<String> {
        let bytes = self.0.get(1..)?;
        let text = text::decode_file(bytes);
        (!text.contains('\0')).then_some(text)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        match self.0.split_first() {
            Some((b'l', target)) => {
                let folder = path.parent().unwrap_or(path);
                std::fs::create_dir_all(folder).doing("create", folder)?;
                sys::symlink(sys::path_of(target), path).doing("link", path)
            }
            Some((b'x', bytes)) => replace_with_mode(path, bytes, 0o777),
            _ => replace_with_mode(path, self.0.get(1..).unwrap_or_default(), 0o666),
        }
    }
}

impl StoredTree {
    /// The hashes of a snapshot. `keep` stores the content.
    pub fn of(snapshot: &Snapshot) -> Self {
        Self(
            snapshot
                .hashes()
                .map(|(path, hash)| (path.to_owned(), in_hex(hash)))
                .collect(),
        )
    }

    /// Adds a file that snapshots leave out.
    pub fn add(&mut self, root: &Path, path: ProjectPath) {
        self.0
            .extend(FileBlob::read(&root.join(&path)).map(|blob| (path, blob.hash())));
    }

    /// Stores the content of some files. One that has changed since it was hashed is left out.
    pub fn keep<'a>(
        &self,
        store: &Store,
        root: &Path,
        paths: impl IntoIterator<Item = &'a ProjectPath>,
    ) -> Result<()> {
        let files: Vec<_> = paths
            .into_iter()
            .filter_map(|path| self.0.get_key_value(path))
            .collect();
        // In batches, so that other writers get their turn.
        files.chunks(200).try_for_each(|batch| {
            store.atomically(|| {
                for (path, hash) in batch {
                    let name = format!("{BLOB_PREFIX}{hash}");
                    if !store.has_blob(&name)?
                        && let Some(blob) = FileBlob::read(&root.join(path))
                        && blob.hash() == **hash
                    {
                        store.save_blob_as(&name, &blob.0)?;
                    }
                }
                Ok(())
            })
        })
    }

    /// `None` when there is no such file, or its content was not kept.
    pub fn content(&self, store: &Store, path: &str) -> Result<Option<FileBlob>> {
        let Some(hash) = self.0.get(path) else {
            return Ok(None);
        };
        Ok(store
            .blob_if_kept(&format!("{BLOB_PREFIX}{hash}"))?
            .map(FileBlob))
    }

    /// Writes one file to `destination`. One that was too large to keep is copied from the project at
    /// `root` if it is still the same there, and is otherwise left out.
    pub fn write_file(
        &self,
        store: &Store,
        path: &ProjectPath,
        root: &Path,
        destination: &Path,
    ) -> Result<()> {
        if let Some(blob) = self.content(store, path)? {
            return blob.write(destination);
        }
        let original = root.join(path);
        let metadata = std::fs::symlink_metadata(&original).ok();
        let hash = metadata.and_then(|metadata| super::tree::hash_content(&original, &metadata));
        if hash.as_ref().map(in_hex).as_ref() == self.0.get(path) {
            let folder = destination.parent().unwrap_or(destination);
            std::fs::create_dir_all(folder).doing("create", folder)?;
            std::fs::copy(original, destination).doing("copy to", destination)?;
        }
        Ok(())
    }

    pub fn text(&self, store: &Store, path: &str) -> Result<Option<String>> {
        Ok(self.content(store, path)?.and_then(|blob| blob.text()))
    }

    pub fn paths(&self) -> impl Iterator<Item = &ProjectPath> {
        self.0.keys()
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    /// The files that differ, or that only one of the two has.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a ProjectPath> {
        let paths = self.paths().chain(other.paths());
        paths
            .filter(|path| self.0.get(*path) != other.0.get(*path))
            .collect()
    }

    /// Removes the kept content that none of these trees has.
    pub fn prune<'a>(store: &Store, trees: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let hashes = trees.into_iter().flat_map(|tree| tree.0.values());
        store.prune_blobs(
            BLOB_PREFIX,
            &hashes.map(|hash| format!("{BLOB_PREFIX}{hash}")).collect(),
        )
    }
}

fn in_hex(hash: &ContentHash) -> String {
    format!("{:032x}", u128::from_be_bytes(*hash))
}
