//! Packages that are installed in another version than the project asks for.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::base::workspace::{python_environments, read_text};

#[derive(Debug)]
pub struct Mismatch {
    pub package: String,
    pub wanted: String,
    pub installed: String,
}

/// For the manifests in `folder`. Only a major version is held against a range.
pub fn version_mismatches(folder: &Path) -> Vec<Mismatch> {
    [npm(folder), python(folder)]
        .into_iter()
        .flatten()
        .collect()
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

fn read_json(path: &Path) -> Value {
    serde_json::from_str(&read(path)).unwrap_or_default()
}

fn npm(folder: &Path) -> Vec<Mismatch> {
    let manifest = read_json(&folder.join("package.json"));
    let lock = read_json(&folder.join("package-lock.json"));
    let sections = ["dependencies", "devDependencies"].map(|name| manifest[name].as_object());
    let mut mismatches = Vec::new();
    for (package, range) in sections.into_iter().flatten().flatten() {
        let place = format!("node_modules/{package}");
        let own_manifest = read_json(&folder.join(&place).join("package.json"));
        let Some(installed) = own_manifest["version"].as_str() else {
            continue;
        };
        let wanted = match lock["packages"][&place]["version"].as_str() {
            Some(locked) => Some(locked).filter(|locked| *locked != installed),
            None => range
                .as_str()
                .filter(|range| major(range) > major(installed)),
        };
        if let Some(wanted) = wanted {
            mismatches.push(Mismatch {
                package: package.clone(),
                wanted: wanted.to_owned(),
                installed: installed.to_owned(),
            });
        }
    }
    mismatches
}

fn python(folder: &Path) -> Vec<Mismatch> {
    // As deep as `lib/python3.12/site-packages/NAME-VERSION.dist-info`.
    const DEPTH: usize = 4;
    let requirements = ["pyproject.toml", "requirements.txt"]
        .map(|file| read(&folder.join(file)))
        .join("\n")
        .to_lowercase()
        .replace('-', "_");
    let entries = package_folders(folder).flat_map(|packages| {
        ignore::WalkBuilder::new(packages)
            .standard_filters(false)
            .max_depth(Some(DEPTH))
            .build()
    });
    entries
        .flatten()
        .filter_map(|entry| python_mismatch(entry.file_name().to_str()?, &requirements))
        .collect()
}

/// The environments, and the folders that hold packages with no interpreter, as `pip --target` makes.
fn package_folders(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let bare = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.join("site-packages").is_dir());
    python_environments(folder).into_iter().chain(bare)
}

fn python_mismatch(folder_name: &str, requirements: &str) -> Option<Mismatch> {
    let (package, installed) = folder_name.strip_suffix(".dist-info")?.split_once('-')?;
    let package = package.to_lowercase();
    let wanted = requirements
        .split(['"', '\'', '\n'])
        .find_map(|requirement| lower_bound(requirement, &package))?;
    (major(wanted) > major(installed)).then(|| Mismatch {
        package,
        wanted: wanted.to_owned(),
        installed: installed.to_owned(),
    })
}

/// `2.1`, of `package>=2.1,<3`.
fn lower_bound<'a>(requirement: &'a str, package: &str) -> Option<&'a str> {
    let specifier = requirement.trim().strip_prefix(package)?.trim_start();
    let version = ["==", ">=", "~="]
        .iter()
        .find_map(|sign| specifier.strip_prefix(sign))?;
    version.split([',', ';', ' ']).find(|part| !part.is_empty())
}
