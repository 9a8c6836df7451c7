//! The members of a workspace, as its manifests list them.

use std::path::Path;

use serde_json::Value;

use super::Files;
use crate::base::workspace::config::glob_set;

const MANIFESTS: &[&str] = &["Cargo.toml", "go.mod", "package.json", "pyproject.toml"];

/// Reads a file of a folder.
type Read<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The folders of the members that the project's root lists, for npm, pnpm, cargo, uv or Go.
pub(super) fn folders(files: &Files) -> Vec<String> {
    let mut patterns = of_package(files.read);
    let toml = |file| toml::from_str::<Value>(&files.read_in("", file).unwrap_or_default());
    for (file, pointer) in [
        ("Cargo.toml", "/workspace/members"),
        ("pyproject.toml", "/tool/uv/workspace/members"),
    ] {
        let manifest = toml(file).unwrap_or_default();
        patterns.extend(manifest.pointer(pointer).into_iter().flat_map(texts));
    }
    let go_work = files.read_in("", "go.work").unwrap_or_default();
    let used = go_work
        .split_whitespace()
        .filter(|word| word.starts_with("./"));
    patterns.extend(used.map(str::to_owned));

    let manifests = files
        .paths
        .iter()
        .filter(|path| MANIFESTS.contains(&path.name()));
    let mut folders: Vec<_> = manifests.map(|path| path.folder().to_string()).collect();
    folders.sort();
    folders.dedup();
    folders.retain(|folder| !folder.is_empty() && is_listed(&patterns, Path::new(folder)));
    folders
}

/// The patterns by which a JavaScript package lists its members.
pub fn of_package(read: Read) -> Vec<String> {
    let json = |file| serde_json::from_str::<Value>(&read(file).unwrap_or_default());
    let pnpm = read("pnpm-workspace.yaml").unwrap_or_default();
    let pnpm: Value = serde_saphyr::from_str(&pnpm).unwrap_or_default();
    let lerna = json("lerna.json").unwrap_or_default();
    let manifest = json("package.json").unwrap_or_default();
    let workspaces = &manifest["workspaces"];
    let lists = [
        workspaces,
        &workspaces["packages"],
        &pnpm["packages"],
        &lerna["packages"],
    ];
    lists.into_iter().flat_map(texts).collect()
}

fn texts(list: &Value) -> impl Iterator<Item = String> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(|item| item.as_str().map(str::to_owned))
}

/// A pattern that starts with `!` takes folders out.
pub fn is_listed(patterns: &[String], folder: &Path) -> bool {
    let matches = |is_exclusion| {
        let plain: Vec<_> = patterns
            .iter()
            .filter(|pattern| pattern.starts_with('!') == is_exclusion)
            .map(|pattern| pattern.trim_start_matches('!').trim_start_matches("./"))
            .map(|pattern| pattern.trim_end_matches('/').to_owned())
            .collect();
        glob_set("workspaces", &plain).is_ok_and(|globs| globs.is_match(folder))
    };
    matches(false) && !matches(true)
}
