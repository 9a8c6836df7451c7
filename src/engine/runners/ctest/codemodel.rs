//! Asks CMake's file API which programs a build makes, and from which sources.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::base::types::{IoContext, Result};

const QUERY: &str = ".cmake/api/v1/query/client-testloop";
const REPLY: &str = ".cmake/api/v1/reply";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Program {
    pub name: String,
    pub name_on_disk: String,
    #[serde(rename = "type")]
    kind: String,
    /// From the build folder, or absolute.
    artifacts: Vec<Item>,
    /// From the source folder, or absolute.
    sources: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    path: PathBuf,
}

impl Program {
    pub fn files(&self, build_folder: &Path) -> impl Iterator<Item = PathBuf> {
        self.artifacts
            .iter()
            .map(move |item| build_folder.join(&item.path))
    }

    pub fn sources(&self, source_folder: &Path) -> impl Iterator<Item = PathBuf> {
        self.sources
            .iter()
            .map(move |item| source_folder.join(&item.path))
    }
}

/// The next configure step answers it.
pub fn ask(build_folder: &Path) -> Result<()> {
    let folder = build_folder.join(QUERY);
    std::fs::create_dir_all(&folder).doing("create", &folder)?;
    std::fs::write(folder.join("codemodel-v2"), "").doing("write to", &folder)
}

/// CMake removes the files of earlier answers, so each target's file describes today's build.
pub fn programs(build_folder: &Path) -> Vec<Program> {
    let entries = std::fs::read_dir(build_folder.join(REPLY))
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"target-"))
        .filter_map(|entry| read::<Program>(&entry.path()))
        .filter(|target| target.kind == "EXECUTABLE")
        .collect()
}

fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}
