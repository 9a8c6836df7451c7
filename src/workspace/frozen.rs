//! The project's files as they were at one moment, with their content kept in the store.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Snapshot;
use super::files::replace_with_mode;
use super::tree::{ContentHash, mark_of};
use crate::model::{IoContext, Result};
use crate::platform;
use crate::store::Store;

/// Of a larger file only the hash is kept.
const LARGEST_FILE: u64 = 16 << 20;
/// Leads the names of these blobs, which are pruned apart from others.
const BLOB_PREFIX: &str = "tree:";

/// Each file's hash, which finds its content.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frozen(pub BTreeMap<String, String>);

/// A file's mark (plain, executable or link), then its bytes.
pub struct Kept(Vec<u8>);

impl Kept {
    pub fn plain(text: &str) -> Self {
        Self([b"f", text.as_bytes()].concat())
    }

    fn read(path: &Path) -> Option<Self> {
        let metadata = std::fs::symlink_metadata(path)
            .ok()
            .filter(|it| it.len() <= LARGEST_FILE)?;
        let bytes = match mark_of(&metadata)? {
            b'l' => std::fs::read_link(path)
                .ok()?
                .into_os_string()
                .into_encoded_bytes(),
            _ => std::fs::read(path).ok()?,
        };
        Some(Self([&[mark_of(&metadata)?], &bytes[..]].concat()))
    }

    fn hash(&self) -> String {
        blake3::hash(&self.0).to_hex()[..32].to_owned()
    }

    /// `None` for what is not text. Line endings and a byte-order mark make no difference.
    pub fn text(&self) -> Option<String> {
        let bytes = self.0.get(1..)?;
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        (!text.contains('\0')).then(|| text.replace("\r\n", "\n"))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        match self.0.split_first() {
            Some((b'l', target)) => {
                let folder = path.parent().unwrap_or(path);
                std::fs::create_dir_all(folder).doing("create", folder)?;
                platform::symlink(platform::path_of(target), path).doing("link", path)
            }
            Some((b'x', bytes)) => replace_with_mode(path, bytes, 0o777),
            _ => replace_with_mode(path, self.0.get(1..).unwrap_or_default(), 0o666),
        }
    }
}

impl Frozen {
    /// The hashes of a snapshot. `keep` stores the content.
    pub fn of(snapshot: &Snapshot) -> Self {
        let hex = |hash: &ContentHash| format!("{:032x}", u128::from_be_bytes(*hash));
        Self(
            snapshot
                .hashes()
                .map(|(path, hash)| (path.to_owned(), hex(hash)))
                .collect(),
        )
    }

    /// Adds a file that snapshots leave out.
    pub fn add(&mut self, root: &Path, path: String) {
        self.0
            .extend(Kept::read(&root.join(&path)).map(|kept| (path, kept.hash())));
    }

    /// Stores the content of some files. One that has changed since it was hashed is left out.
    pub fn keep<'a>(
        &self,
        store: &Store,
        root: &Path,
        paths: impl IntoIterator<Item = &'a str>,
    ) -> Result<()> {
        let files: Vec<_> = paths
            .into_iter()
            .filter_map(|it| self.0.get_key_value(it))
            .collect();
        // In batches, so that other writers get their turn.
        files.chunks(200).try_for_each(|batch| {
            store.atomically(|| {
                for (path, hash) in batch {
                    let name = format!("{BLOB_PREFIX}{hash}");
                    if !store.has_blob(&name)?
                        && let Some(kept) = Kept::read(&root.join(path))
                        && kept.hash() == **hash
                    {
                        store.save_blob_as(&name, &kept.0)?;
                    }
                }
                Ok(())
            })
        })
    }

    /// `None` when there is no such file, or its content was not kept.
    pub fn content(&self, store: &Store, path: &str) -> Result<Option<Kept>> {
        let Some(hash) = self.0.get(path) else {
            return Ok(None);
        };
        Ok(store
            .blob_if_kept(&format!("{BLOB_PREFIX}{hash}"))?
            .map(Kept))
    }

    pub fn text(&self, store: &Store, path: &str) -> Result<Option<String>> {
        Ok(self.content(store, path)?.and_then(|kept| kept.text()))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    /// The files that differ, or that only one of the two has.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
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
