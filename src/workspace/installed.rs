//! Packages that are installed in another version than the project asks for.

use std::path::Path;

use serde_json::Value;

use super::{Workspace, read_text};

const ENVIRONMENTS: &[&str] = &[".venv", "venv", "env"];

#[derive(Debug)]
pub struct Mismatch {
    pub package: String,
    pub wanted: String,
    pub installed: String,
}

impl Workspace {
    /// For the manifests in `folder`. Only a major version is held against a range.
    pub fn version_mismatches(&self, folder: &Path) -> Vec<Mismatch> {
        let folder = self.root().join(folder);
        [npm(&folder), python(&folder)]
            .into_iter()
            .flatten()
            .collect()
    }
}

fn read(path: &Path) -> String {
    read_text(path, "").unwrap_or_default()
}

fn major(version: &str) -> Option<u32> {
    version
        .trim_start_matches(['^', '~', '=', '>', 'v', ' '])
        .split('.')
        .next()?
        .parse()
        .ok()
}

fn npm(folder: &Path) -> Vec<Mismatch> {
    let json =
        |file: &str| serde_json::from_str::<Value>(&read(&folder.join(file))).unwrap_or_default();
    let (manifest, lock) = (json("package.json"), json("package-lock.json"));
    let declared = ["dependencies", "devDependencies"]
        .into_iter()
        .filter_map(|section| manifest[section].as_object())
        .flatten();
    let check = |(package, range): (&String, &Value)| {
        let installed = json(&format!("node_modules/{package}/package.json"))["version"]
            .as_str()?
            .to_owned();
        let (wanted, differs) =
            match lock["packages"][format!("node_modules/{package}")]["version"].as_str() {
                Some(locked) => (locked, locked != installed),
                None => range
                    .as_str()
                    .map(|range| (range, major(range) > major(&installed)))?,
            };
        differs.then(|| Mismatch {
            package: package.clone(),
            wanted: wanted.to_owned(),
            installed,
        })
    };
    declared.filter_map(check).collect()
}

fn python(folder: &Path) -> Vec<Mismatch> {
    let requirements = ["pyproject.toml", "requirements.txt"]
        .map(|file| read(&folder.join(file)))
        .join("\n")
        .to_lowercase()
        .replace('-', "_");
    let entries = ENVIRONMENTS.iter().flat_map(|name| {
        ignore::WalkBuilder::new(folder.join(name))
            .standard_filters(false)
            .max_depth(Some(4))
            .build()
    });
    let check = |entry: ignore::DirEntry| {
        let (package, installed) = entry
            .file_name()
            .to_str()?
            .strip_suffix(".dist-info")?
            .split_once('-')?;
        let package = package.to_lowercase();
        let wanted = requirements.split(['"', '\'', '\n']).find_map(|line| {
            let bound = line.trim().strip_prefix(&package)?.trim_start();
            ["==", ">=", "~="]
                .iter()
                .find_map(|sign| bound.strip_prefix(sign))?
                .split([',', ';', ' '])
                .find(|part| !part.is_empty())
        })?;
        (major(wanted) > major(installed)).then(|| Mismatch {
            package,
            wanted: wanted.to_owned(),
            installed: installed.to_owned(),
        })
    };
    entries.flatten().filter_map(check).collect()
}
