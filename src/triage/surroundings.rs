//! What a run stood on, apart from the code: so that a red run can be told what has changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const DEPENDENCY_FILES: &[&str] = &[
    "Cargo.lock",
    "Gemfile.lock",
    "Pipfile.lock",
    "bun.lock",
    "composer.lock",
    "go.mod",
    "go.sum",
    "package-lock.json",
    "packages.lock.json",
    "pdm.lock",
    "pnpm-lock.yaml",
    "poetry.lock",
    "uv.lock",
    "yarn.lock",
];
const DEPENDENCY_FOLDERS: &[&str] = &["node_modules", "site-packages", "third_party", "vendor"];
/// These hold dependencies among other things.
const MANIFESTS: &[&str] = &["Cargo.toml", "package.json", "pyproject.toml"];
const CONFIG_EXTENSIONS: &[&str] = &[
    "cfg",
    "conf",
    "env",
    "ini",
    "json",
    "properties",
    "toml",
    "yaml",
    "yml",
];
const CONFIG_WORDS: &[&str] = &["conf", "settings", "secret", "credential", "application"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Dependency,
    Manifest,
    Config,
    /// Anything else, data and tests included.
    Code,
}

pub fn role_of(path: &str) -> Role {
    let name = path.rsplit('/').next().unwrap_or(path);
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_requirements = name.starts_with("requirements") && extension == "txt";
    let is_named_as_config = CONFIG_WORDS
        .iter()
        .any(|word| path.to_lowercase().contains(word))
        && !name.starts_with("tsconfig");
    if DEPENDENCY_FILES.contains(&name)
        || is_requirements
        || path
            .split('/')
            .any(|part| DEPENDENCY_FOLDERS.contains(&part))
    {
        Role::Dependency
    } else if MANIFESTS.contains(&name) {
        Role::Manifest
    } else if name.starts_with(".env")
        || ["env", "ini", "conf", "properties"].contains(&extension)
        || CONFIG_EXTENSIONS.contains(&extension) && is_named_as_config
    {
        Role::Config
    } else {
        Role::Code
    }
}

/// Hashes only. Those of variables are too short to give a value away.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Surroundings {
    pub code: String,
    /// Lock files, manifests and config files, and each folder of vendored code as a whole.
    pub files: BTreeMap<String, String>,
    pub variables: BTreeMap<String, String>,
}

/// What differs from a run in which a case passed.
#[derive(Debug, Clone, Default)]
pub struct Drift {
    pub since_run: String,
    pub code_changed: bool,
    pub dependencies: Vec<String>,
    pub config: Vec<String>,
    pub variables: Vec<String>,
}

impl Surroundings {
    /// The name under which a file is hashed, unless it is code.
    pub fn key_of(path: &str) -> Option<&str> {
        let vendored = path
            .match_indices('/')
            .map(|(at, _)| &path[..=at])
            .find(|folder| role_of(folder) == Role::Dependency);
        vendored.or((role_of(path) != Role::Code).then_some(path))
    }

    pub fn drift_since(&self, run_id: &str, earlier: &Self) -> Drift {
        let differing =
            |now: &BTreeMap<String, String>, then: &BTreeMap<String, String>| -> Vec<_> {
                let gone = then.keys().filter(|key| !now.contains_key(*key));
                now.keys()
                    .filter(|key| now.get(*key) != then.get(*key))
                    .chain(gone)
                    .cloned()
                    .collect()
            };
        let (config, dependencies): (Vec<_>, Vec<_>) = differing(&self.files, &earlier.files)
            .into_iter()
            .partition(|path| role_of(path) == Role::Config);
        // A manifest that changed alone may have changed anything. With its lock file, it is a dependency.
        let only_manifests = !dependencies.is_empty()
            && dependencies
                .iter()
                .all(|path| role_of(path) == Role::Manifest);
        Drift {
            since_run: run_id.to_owned(),
            code_changed: self.code != earlier.code || only_manifests,
            variables: differing(&self.variables, &earlier.variables),
            dependencies,
            config,
        }
    }
}
