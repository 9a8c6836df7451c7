//! What the POMs of a build say, as far as their text shows it. A parent from a repository is not read.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::MANIFEST;
use crate::base::types::text::pattern;
use crate::engine::runners::folder::read_if_text;

static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?-->"));
static MODULE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"<(?:module|subproject)>\s*([^<]+?)\s*</"));
static SUREFIRE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)>maven-surefire-plugin<.*?</plugin>"));

/// The folders of the build in `top`: its own, and those of the modules of any profile, at any depth.
pub fn modules(top: &Path) -> BTreeSet<PathBuf> {
    let manifests = manifests(top).into_iter();
    manifests
        .filter_map(|pom| Some(pom.parent()?.to_owned()))
        .collect()
}

/// The text of all of the build's settings for Surefire.
pub fn surefire_settings(top: &Path) -> String {
    let mut settings = String::new();
    for pom in manifests(top) {
        settings.extend(SUREFIRE.find_iter(&read(&pom)).map(|found| found.as_str()));
    }
    settings
}

fn manifests(top: &Path) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    let mut pending = vec![top.join(MANIFEST)];
    while let Some(pom) = pending.pop() {
        if !pom.is_file() || !found.insert(pom.clone()) {
            continue;
        }
        for module in MODULE.captures_iter(&read(&pom)) {
            // A module is named by its folder, or by its POM.
            let path = without_dots(&pom.with_file_name(&module[1]));
            pending.push(if path.is_dir() {
                path.join(MANIFEST)
            } else {
                path
            });
        }
    }
    found
}

fn read(pom: &Path) -> String {
    let text = read_if_text(pom).unwrap_or_default();
    COMMENT.replace_all(&text, "").into_owned()
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}
