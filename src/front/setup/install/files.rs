//! The files that an install changes: first planned in memory, so that a refusal changes nothing.
//!
//! Taking an entry out of a file does not always give back its layout. Where it would not, the file's
//! earlier text is kept outside git, and is put back if the file is still as the install left it.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::store::create_state_dir;
use crate::base::types::{IoContext, Result, digest};
use crate::base::workspace::{replace_keeping_mode, replace_with_mode};

/// A file's text. `None` for one that does not exist.
pub type Content = Option<String>;

pub struct Files {
    /// No folder at or above it is removed.
    top: PathBuf,
    /// Holds the earlier texts.
    state_dir: PathBuf,
    planned: BTreeMap<PathBuf, Content>,
    originals: BTreeMap<PathBuf, Option<Original>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Original {
    schema_version: u32,
    /// A hash of the file as the install left it.
    installed: String,
    text: String,
}

impl Files {
    pub fn new(top: &Path, state_dir: PathBuf) -> Self {
        Self {
            top: top.to_owned(),
            state_dir,
            planned: BTreeMap::new(),
            originals: BTreeMap::new(),
        }
    }

    /// As it is planned, else as it is.
    pub fn read(&self, path: &Path) -> Result<Content> {
        self.planned
            .get(path)
            .cloned()
            .map_or_else(|| read_exactly(path), Ok)
    }

    pub fn set(&mut self, path: &Path, content: Content) {
        self.planned.insert(path.to_owned(), content);
    }

    /// What a file held before the install that left it with `text`, if that was kept.
    pub fn original_of(&self, path: &Path, text: &str) -> Option<String> {
        let stored =
            || serde_json::from_slice(&std::fs::read(self.place_of_original(path)).ok()?).ok();
        let original: Original = self.originals.get(path).cloned().unwrap_or_else(stored)?;
        (original.installed == digest([text])).then_some(original.text)
    }

    /// For the file as it is planned now.
    pub fn keep_original(&mut self, path: &Path, text: Option<String>) {
        let installed = self
            .planned
            .get(path)
            .cloned()
            .flatten()
            .unwrap_or_default();
        let original = text.map(|text| Original {
            schema_version: 1,
            installed: digest([installed]),
            text,
        });
        self.originals.insert(path.to_owned(), original);
    }

    fn place_of_original(&self, path: &Path) -> PathBuf {
        let name = digest([path
            .strip_prefix(&self.top)
            .unwrap_or(path)
            .as_os_str()
            .as_encoded_bytes()]);
        self.state_dir
            .join(format!("before-install-{name:.12}.json"))
    }

    /// Each file that is to change, with what it holds and is to hold.
    pub fn changes(&self) -> Result<Vec<(&Path, Content, &Content)>> {
        let mut changes = Vec::new();
        for (path, content) in &self.planned {
            let present = read_exactly(path)?;
            if present != *content {
                changes.push((path.as_path(), present, content));
            }
        }
        Ok(changes)
    }

    /// Files are changed in the order of their `rank`. An earlier text is kept before its file changes,
    /// and dropped only afterwards, so that a process which is killed meanwhile loses none.
    pub fn write(&self, rank: impl Fn(&Path) -> u8) -> Result<()> {
        for (path, original) in &self.originals {
            if let Some(original) = original {
                create_state_dir(&self.state_dir)?;
                let text = serde_json::json!(original).to_string();
                // Settings may hold keys.
                replace_with_mode(&self.place_of_original(path), text.as_bytes(), 0o600)?;
            }
        }
        let mut changes = self.changes()?;
        changes.sort_by_key(|(path, ..)| rank(path));
        for (path, _, content) in changes {
            match content {
                Some(text) => replace_keeping_mode(path, text.as_bytes())?,
                None => self.remove(path)?,
            }
        }
        for (path, original) in &self.originals {
            let place = self.place_of_original(path);
            if original.is_none() && place.exists() {
                std::fs::remove_file(&place).doing("remove", &place)?;
                self.remove_unused_state_dir()?;
            }
        }
        Ok(())
    }

    fn remove_unused_state_dir(&self) -> Result<()> {
        let ignore_file = self.state_dir.join(".gitignore");
        let entries = self.state_dir.read_dir().doing("read", &self.state_dir)?;
        match entries.count() == 1 && ignore_file.exists() {
            true => self.remove(&ignore_file),
            false => Ok(()),
        }
    }

    fn remove(&self, path: &Path) -> Result<()> {
        std::fs::remove_file(path).doing("remove", path)?;
        let folders = path.ancestors().skip(1);
        for folder in folders.take_while(|folder| !self.top.starts_with(folder)) {
            // This fails for a folder that is not empty, which is meant to stay.
            let _ = std::fs::remove_dir(folder);
        }
        Ok(())
    }
}

/// Unlike `read_text`, this changes no byte, since the file is written back.
fn read_exactly(path: &Path) -> Result<Content> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).doing("read", path),
    }
}
