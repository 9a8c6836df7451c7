//! What cargo-mutants needs of a diff, and how it says that the diff holds no mutant.

use std::path::Path;

use crate::analysis::guard::FileChange;
use crate::base::process::Finished;

/// With one of these it exits with 0, and writes no report.
const NOTHING_TO_DO: &[&str] = &[
    "No mutants to filter",
    "Diff changes no Rust source files",
    "Diff file is empty",
];

pub fn is_started_by(command: &[String]) -> bool {
    let line = command.join(" ");
    line.contains("cargo") && line.contains("mutants")
}

pub fn found_none(finished: &Finished) -> bool {
    finished.ending.exit_code() == Some(0)
        && NOTHING_TO_DO
            .iter()
            .any(|words| finished.last_output.contains(words))
}

/// It names each file from its cargo workspace, and leaves out those of another than `folder`'s.
pub fn diff(root: &Path, folder: &Path, changes: &[FileChange]) -> String {
    let own = workspace_of(folder);
    let of_file = |change: &FileChange| {
        let file = root.join(&change.path);
        let workspace = workspace_of(&file).filter(|found| own.is_none_or(|own| own == *found))?;
        Some(change.unified_diff(file.strip_prefix(workspace).ok()?.to_str()?))
    };
    changes.iter().filter_map(of_file).collect()
}

/// The nearest folder with a `[workspace]`, else the nearest package.
fn workspace_of(path: &Path) -> Option<&Path> {
    let manifest = |folder: &Path| {
        let text = std::fs::read_to_string(folder.join("Cargo.toml")).ok()?;
        text.parse::<toml::Table>().ok()
    };
    let package = path.ancestors().find(|folder| manifest(folder).is_some())?;
    let declares_one = |folder: &&Path| {
        let Some(workspace) = manifest(folder).and_then(|mut table| table.remove("workspace"))
        else {
            return false;
        };
        let excluded = workspace.get("exclude").and_then(toml::Value::as_array);
        let mut folders = excluded
            .into_iter()
            .flatten()
            .filter_map(toml::Value::as_str);
        !folders.any(|other| package.starts_with(folder.join(other)))
    };
    package.ancestors().find(declares_one).or(Some(package))
}
