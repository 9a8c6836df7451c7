//! What belongs to a skill, and the parts of its SKILL.md.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{MAX_SKILL_BYTES, pack};
use crate::base::types::{Result, text};
use crate::base::workspace::{FileSet, parse_yaml};

pub const SKILL_FILE: &str = "SKILL.md";
/// Where skill-creator keeps a skill's evals and their inputs.
pub const EVALS_FOLDER: &str = "evals";

/// The files of a skill that is measured on `pack`. Its evals are no part of it.
pub fn read(folder: &Path, pack: &Path) -> Result<FileSet> {
    FileSet::read_without(folder, &evals_of(folder, pack), MAX_SKILL_BYTES)
}

/// The file and the folders that may show what the evals in `pack` expect.
pub fn evals_of(skill_folder: &Path, pack: &Path) -> Vec<PathBuf> {
    if !pack::is_evals(pack) {
        return Vec::new();
    }
    let mut paths = vec![pack.to_owned(), skill_folder.join(EVALS_FOLDER)];
    let own_folder = pack
        .parent()
        .filter(|folder| folder.ends_with(EVALS_FOLDER));
    paths.extend(own_folder.map(Path::to_owned));
    // In a repository that is one skill, the store has earlier gradings.
    paths.push(skill_folder.join(".testloop"));
    // skill-creator leaves its graded runs there.
    paths.push(format!("{}-workspace", skill_folder.display()).into());
    paths
}

/// A SKILL.md.
pub struct SkillText {
    pub front_matter: String,
    pub body: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FrontMatter {
    pub name: Option<String>,
    pub description: Option<String>,
    #[serde(rename = "user-invocable")]
    pub user_invocable: Option<bool>,
}

impl SkillText {
    pub fn of(bytes: &[u8]) -> Self {
        let whole = text::decode_file(bytes).replace("\r\n", "\n");
        let parts = whole
            .strip_prefix("---")
            .and_then(|rest| rest.split_once("\n---"));
        let (front_matter, body) = parts.unwrap_or(("", &whole));
        Self {
            front_matter: front_matter.to_owned(),
            body: body.trim().to_owned(),
        }
    }

    /// Empty where the folder has no such file.
    pub fn in_folder(folder: &Path) -> Self {
        Self::of(&std::fs::read(folder.join(SKILL_FILE)).unwrap_or_default())
    }

    pub fn fields(&self) -> Result<FrontMatter> {
        match self.front_matter.trim() {
            "" => Ok(FrontMatter::default()),
            _ => parse_yaml(&self.front_matter, SKILL_FILE),
        }
    }
}

/// What an agent may call the skill in this folder.
pub fn names_of(folder: &Path) -> Vec<String> {
    let declared = SkillText::in_folder(folder).fields().unwrap_or_default();
    let folder_name = folder.file_name().unwrap_or_default().to_string_lossy();
    [folder_name.into_owned()]
        .into_iter()
        .chain(declared.name)
        .collect()
}
