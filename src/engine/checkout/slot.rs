//! Lets any number of workers, in any process, each hold a checkout of one project.
//!
//! A worker takes the first numbered slot whose lock is free, so it never waits. A slot owns a build
//! cache, which the next holder finds warm, and a note of its temporary folder, so that the next
//! holder can remove what a killed process left.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::base::store::create_state_dir;
use crate::base::types::{IoContext, Result};

const FOLDER_PREFIX: &str = "testloop-scratch-";

pub struct Slot {
    /// Declared before the lock, so that it is removed while the lock is still held.
    folder: TempDir,
    build_cache: PathBuf,
    _lock: File,
}

impl Slot {
    pub fn take(state_dir: &Path) -> Result<Self> {
        create_state_dir(state_dir)?;
        let mut number = 1;
        loop {
            let name = if number == 1 {
                "scratch".to_owned()
            } else {
                format!("scratch{number}")
            };
            if let Some(lock) = try_lock(&state_dir.join(format!("{name}.lock")))? {
                return Ok(Self {
                    folder: replace_folder(&state_dir.join(&name))?,
                    build_cache: state_dir.join(format!("{name}-target")),
                    _lock: lock,
                });
            }
            number += 1;
        }
    }

    /// Empty when the slot is taken, and removed when it is dropped.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn build_cache(&self) -> &Path {
        &self.build_cache
    }
}

fn try_lock(path: &Path) -> Result<Option<File>> {
    let file = File::create(path).doing("create", path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).doing("lock", path),
    }
}

/// Removes the folder that `note` names, and notes a new one there.
fn replace_folder(note: &Path) -> Result<TempDir> {
    let parent = std::env::temp_dir();
    let left_behind = std::fs::read_to_string(note).unwrap_or_default();
    let suffix = left_behind.strip_prefix(FOLDER_PREFIX);
    if suffix.is_some_and(|suffix| suffix.chars().all(char::is_alphanumeric)) {
        let _ = std::fs::remove_dir_all(parent.join(left_behind));
    }
    let folder = tempfile::Builder::new()
        .prefix(FOLDER_PREFIX)
        .tempdir()
        .doing("create a folder in", &parent)?;
    let name = folder.path().file_name().unwrap_or_default();
    std::fs::write(note, name.as_encoded_bytes()).doing("write", note)?;
    Ok(folder)
}
