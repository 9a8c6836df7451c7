//! The parts of Cargo.toml that decide what is tested.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::MANIFEST;
use crate::engine::runners::folder::read_if_text;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub package: Option<Package>,
    pub workspace: Option<Workspace>,
    lib: Option<TargetSection>,
    bin: Vec<TargetSection>,
    test: Vec<TargetSection>,
    example: Vec<TargetSection>,
    bench: Vec<TargetSection>,
}

#[derive(Deserialize)]
pub struct Package {
    pub name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Workspace {
    members: Vec<PathBuf>,
    exclude: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct TargetSection {
    name: Option<String>,
    harness: Option<bool>,
}

impl Manifest {
    /// `None` when it is missing or is not valid.
    pub fn read(path: &Path) -> Option<Self> {
        toml::from_str(&read_if_text(path)?).ok()
    }

    pub fn in_folder(folder: &Path) -> Option<Self> {
        Self::read(&folder.join(MANIFEST))
    }

    /// False when the target has `harness = false`. Any other kind than those named is a library.
    pub fn has_harness(&self, kind: &str, name: &str) -> bool {
        let section = match kind {
            "bin" => section_named(&self.bin, name),
            "test" => section_named(&self.test, name),
            "example" => section_named(&self.example, name),
            "bench" => section_named(&self.bench, name),
            _ => self.lib.as_ref(),
        };
        section.and_then(|section| section.harness).unwrap_or(true)
    }
}

impl Workspace {
    /// Whether a folder, given from the workspace's own, is left out. As in cargo, `exclude` holds
    /// leading folders and no globs, and a member that is listed by name overrides it.
    pub fn excludes(&self, folder: &Path) -> bool {
        is_under_any(folder, &self.exclude) && !is_under_any(folder, &self.members)
    }
}

fn section_named<'a>(sections: &'a [TargetSection], name: &str) -> Option<&'a TargetSection> {
    sections
        .iter()
        .find(|section| section.name.as_deref() == Some(name))
}

fn is_under_any(folder: &Path, parents: &[PathBuf]) -> bool {
    parents
        .iter()
        .any(|parent| folder.starts_with(parent.strip_prefix(".").unwrap_or(parent)))
}
