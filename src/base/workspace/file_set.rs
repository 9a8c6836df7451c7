//! The whole content of a small folder, in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::{TEMPORARY_PREFIX, replace_with_mode};
use crate::base::store::Store;
use crate::base::sys;
use crate::base::types::{IoContext, Problem, ProblemCode, Result, digest};

/// Litter that tools leave in any folder.
const LEFT_OUT: &[&str] = &[".DS_Store", ".git", "__pycache__"];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content<T> {
    pub data: T,
    pub executable: bool,
}

/// Files by their path in the folder.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FileSet(pub BTreeMap<String, Content<Vec<u8>>>);

/// A file set by the hashes of its files, whose content is in the store.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileSetHashes(BTreeMap<String, Content<String>>);

impl FileSet {
    /// Reads a folder of at most `max_bytes`. A link to a file is read as that file.
    pub fn read(folder: &Path, max_bytes: u64) -> Result<Self> {
        Self::read_without(folder, &[], max_bytes)
    }

    /// The same without some files and folders.
    pub fn read_without(folder: &Path, unwanted: &[PathBuf], max_bytes: u64) -> Result<Self> {
        let unwanted = unwanted.to_vec();
        let mut walker = ignore::WalkBuilder::new(folder);
        walker.standard_filters(false).filter_entry(move |entry| {
            let name = entry.file_name().to_string_lossy();
            let is_litter = LEFT_OUT.contains(&&*name) || name.starts_with(TEMPORARY_PREFIX);
            !is_litter && !unwanted.iter().any(|path| path == entry.path())
        });
        let mut files = BTreeMap::new();
        let mut bytes = 0;
        for entry in walker.build() {
            let entry = entry.map_err(std::io::Error::other).doing("read", folder)?;
            if entry.depth() == 0 || entry.file_type().is_some_and(|kind| kind.is_dir()) {
                continue;
            }
            let path = entry.path();
            let metadata = std::fs::metadata(path).doing("read", path)?;
            let name = path
                .strip_prefix(folder)
                .ok()
                .and_then(Path::to_str)
                .filter(|_| metadata.is_file());
            let name = name.ok_or_else(|| {
                let cause = format!("{} is not a plain file with a UTF-8 name", path.display());
                Problem::new(
                    ProblemCode::UnsupportedPath,
                    cause,
                    "Replace it with a copy of its content, or remove it.",
                )
            })?;
            bytes += metadata.len();
            if bytes > max_bytes {
                let cause = format!(
                    "{} holds more than {} MiB",
                    folder.display(),
                    max_bytes >> 20
                );
                return Err(Problem::new(
                    ProblemCode::FolderTooLarge,
                    cause,
                    "Move out what does not belong there.",
                ));
            }
            let data = std::fs::read(path).doing("read", path)?;
            files.insert(
                name.to_owned(),
                Content {
                    data,
                    executable: sys::is_executable(&metadata),
                },
            );
        }
        Ok(Self(files))
    }

    pub fn of_one_file(name: &str, data: Vec<u8>) -> Self {
        Self(
            [(
                name.to_owned(),
                Content {
                    data,
                    executable: false,
                },
            )]
            .into(),
        )
    }

    /// Writes the files into a folder that has none of them.
    pub fn write_into(&self, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).doing("create", folder)?;
        self.replace(&Self::default(), folder)
    }

    /// Turns a folder that holds `present` into one that holds this set, touching only what differs.
    pub fn replace(&self, present: &Self, folder: &Path) -> Result<()> {
        for name in present.0.keys().filter(|name| !self.0.contains_key(*name)) {
            let path = folder.join(name);
            std::fs::remove_file(&path).doing("remove", &path)?;
            // This removes only the folders that are empty now.
            let parents = path
                .ancestors()
                .skip(1)
                .take_while(|parent| *parent != folder);
            parents.for_each(|parent| _ = std::fs::remove_dir(parent));
        }
        for (name, content) in self
            .0
            .iter()
            .filter(|(name, content)| present.0.get(*name) != Some(content))
        {
            // A file that is a link, or private, stays so.
            let path = folder
                .join(name)
                .canonicalize()
                .unwrap_or_else(|_| folder.join(name));
            let mode =
                std::fs::metadata(&path).map_or(0o666, |present| sys::mode_of(&present) & 0o666);
            replace_with_mode(
                &path,
                &content.data,
                if content.executable {
                    mode | (mode & 0o444) >> 2
                } else {
                    mode
                },
            )?;
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.0.values().map(|content| content.data.len()).sum()
    }

    pub fn file(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(|content| content.data.as_slice())
    }

    pub fn manifest(&self) -> FileSetHashes {
        let hashed = |content: &Content<Vec<u8>>| Content {
            data: digest([&content.data]),
            executable: content.executable,
        };
        FileSetHashes(
            self.0
                .iter()
                .map(|(name, content)| (name.clone(), hashed(content)))
                .collect(),
        )
    }

    pub fn save(&self, store: &Store) -> Result<FileSetHashes> {
        store.atomically(|| {
            self.0
                .values()
                .try_for_each(|content| store.save_blob(&content.data).map(drop))
        })?;
        Ok(self.manifest())
    }
}

impl FileSetHashes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hash(&self) -> String {
        let files = self.0.iter();
        digest(files.flat_map(|(name, content)| {
            [
                name.as_str(),
                content.data.as_str(),
                if content.executable { "x" } else { "-" },
            ]
        }))
    }

    pub fn holds(&self, name: &str, data: &[u8]) -> bool {
        self.0
            .get(name)
            .is_some_and(|content| content.data == digest([data]))
    }

    pub fn load(&self, store: &Store) -> Result<FileSet> {
        let files = self.0.iter().map(|(name, content)| {
            Ok((
                name.clone(),
                Content {
                    data: store.blob(&content.data)?,
                    executable: content.executable,
                },
            ))
        });
        files.collect::<Result<_>>().map(FileSet)
    }

    /// Whether each file, or its absence, is as in one of the two: a change between them, half made.
    pub fn lies_between(&self, from: &Self, to: &Self) -> bool {
        let mut names = self.0.keys().chain(from.0.keys()).chain(to.0.keys());
        names.all(|name| {
            [from, to]
                .iter()
                .any(|side| side.0.get(name) == self.0.get(name))
        })
    }
}
