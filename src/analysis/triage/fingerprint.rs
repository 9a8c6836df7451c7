//! A run's environment apart from its code, so that a red run can be told what has drifted.
//!
//! A fingerprint has one hash for all the code, and one for each dependency file, manifest, config
//! file and variable. When a case fails on the code on which it passed, whichever of the others
//! differs is the likely cause.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::analysis::file_roles::{is_lock_file, is_manifest};
use crate::base::types::ProjectPath;
use crate::base::types::text::pattern;

const VENDOR_FOLDERS: &[&str] = &["node_modules", "site-packages", "third_party", "vendor"];
const SETTINGS_EXTENSIONS: &[&str] = &["conf", "env", "ini", "properties"];
/// These formats hold test data too, so they count as settings only under one of `SETTINGS_WORDS`.
const DATA_EXTENSIONS: &[&str] = &["cfg", "json", "toml", "yaml", "yml"];
const SETTINGS_WORDS: &[&str] = &["conf", "settings", "secret", "credential", "application"];

/// Hashes only. Those of variables are too short to give a value away.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EnvironmentFingerprint {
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
    pub dependencies: Vec<ProjectPath>,
    pub config: Vec<ProjectPath>,
    pub variables: Vec<String>,
}

impl EnvironmentFingerprint {
    /// The name under which a file is hashed, unless it is code.
    pub fn key_of(path: &ProjectPath) -> Option<&str> {
        if let Some(folder) = vendor_folder(path) {
            return Some(folder);
        }
        let is_hashed_apart =
            pins_dependencies(path) || lists_dependencies(path) || is_settings(path);
        is_hashed_apart.then_some(path.as_str())
    }

    pub fn drift_since(&self, run_id: &str, earlier: &Self) -> Drift {
        let (config, dependencies): (Vec<_>, Vec<_>) = differing_keys(&self.files, &earlier.files)
            .into_iter()
            .map(ProjectPath::from)
            .partition(|path| {
                is_settings(path) && !pins_dependencies(path) && !lists_dependencies(path)
            });
        // A manifest that changed alone may have changed anything. With its lock file, it is a dependency.
        let only_manifests = !dependencies.is_empty()
            && dependencies
                .iter()
                .all(|path| lists_dependencies(path) && !pins_dependencies(path));
        Drift {
            since_run: run_id.to_owned(),
            code_changed: self.code != earlier.code || only_manifests,
            variables: differing_keys(&self.variables, &earlier.variables),
            dependencies,
            config,
        }
    }
}

/// Those that were added or changed, and then those that are gone.
fn differing_keys(now: &BTreeMap<String, String>, then: &BTreeMap<String, String>) -> Vec<String> {
    let changed = now.keys().filter(|key| now.get(*key) != then.get(*key));
    let gone = then.keys().filter(|key| !now.contains_key(*key));
    changed.chain(gone).cloned().collect()
}

/// The outermost folder of vendored code that holds the path, with its closing slash.
fn vendor_folder(path: &ProjectPath) -> Option<&str> {
    static VENDORED: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!("(^|/)({})/", VENDOR_FOLDERS.join("|"))));
    Some(&path[..VENDORED.find(path)?.end()])
}

/// Whether a change of it can only be a change of dependencies.
fn pins_dependencies(path: &ProjectPath) -> bool {
    let is_requirements = path.name().starts_with("requirements") && path.extension() == "txt";
    // Unlike other manifests, go.mod holds exact versions and no settings.
    is_lock_file(path)
        || path.name() == "go.mod"
        || is_requirements
        || vendor_folder(path).is_some()
}

/// A manifest, which holds dependencies among other things. setup.py, setup.cfg and the files of
/// Maven and Gradle are hashed with the code, as stored fingerprints have them.
fn lists_dependencies(path: &ProjectPath) -> bool {
    let is_of_a_jvm_build = matches!(path.extension(), "gradle" | "kts" | "xml");
    is_manifest(path) && path.stem() != "setup" && !is_of_a_jvm_build
}

/// Settings that the program reads when it runs.
fn is_settings(path: &ProjectPath) -> bool {
    if path.name().starts_with(".env") || SETTINGS_EXTENSIONS.contains(&path.extension()) {
        return true;
    }
    if !DATA_EXTENSIONS.contains(&path.extension()) || path.name().starts_with("tsconfig") {
        return false;
    }
    let lowercase = path.to_lowercase();
    SETTINGS_WORDS.iter().any(|word| lowercase.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored fingerprints are compared by these keys.
    #[test]
    fn only_dependencies_manifests_and_settings_have_keys() {
        for (path, key) in [
            ("api/vendor/x/vendor/y.go", Some("api/vendor/")),
            ("go.mod", Some("go.mod")),
            ("requirements-dev.txt", Some("requirements-dev.txt")),
            ("uv.lock", Some("uv.lock")),
            ("web/package.json", Some("web/package.json")),
            ("config/app.yaml", Some("config/app.yaml")),
            (".env.test", Some(".env.test")),
            ("tsconfig.json", None),
            ("prices.json", None),
            ("setup.py", None),
            ("settings.py", None),
        ] {
            assert_eq!(EnvironmentFingerprint::key_of(&path.into()), key, "{path}");
        }
    }
}
