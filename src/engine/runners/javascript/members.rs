//! The packages inside a package that belong to its suite.
//!
//! Whether the outer command really runs a member's tests shows only when it runs. So a member that
//! it did not reach is run afterwards, or named: see `run.rs`.

use std::path::Path;

use super::MANIFEST;
use super::package::Package;
use crate::analysis::tasks::members;
use crate::base::types::ProjectPath;
use crate::engine::runners::Suite;
use crate::engine::runners::folder::{project_folders, read_if_text};

/// These search all folders below them for tests, other packages included.
const SWEEPING_RUNNERS: &[&str] = &["jest", "vitest"];

pub fn is_covered(outer: &Suite, inner: &Suite) -> bool {
    let runner = outer.runner.name();
    let is_swept = SWEEPING_RUNNERS.contains(&runner)
        && runner == inner.runner.name()
        && !Package::at(&inner.folder).has_lockfile();
    let package = Package::at(&outer.folder);
    // A suite that cannot select would take that from a member which the script never runs.
    let may_take_members = outer.can_select() || package.script.runs_other_packages();
    is_swept || may_take_members && is_named_by(&package, &inner.folder)
}

/// The packages below a folder, without samples and fixtures. `files` are given from that folder.
pub fn packages_in<'a>(folder: &Path, files: impl Iterator<Item = &'a str>) -> Vec<Package> {
    let manifests: Vec<_> = files
        .filter(|file| file.ends_with(MANIFEST))
        .map(ProjectPath::from)
        .collect();
    project_folders(&[MANIFEST], &manifests)
        .into_iter()
        .filter(|place| !place.is_empty())
        .map(|place| Package::at(&folder.join(place)))
        .collect()
}

/// Whether a package has this folder among its workspaces, or its script goes there.
pub fn is_named_by(package: &Package, folder: &Path) -> bool {
    let Ok(place) = folder.strip_prefix(&package.folder) else {
        return false;
    };
    let read = |file: &str| read_if_text(&package.folder.join(file));
    members::is_listed(&members::of_package(&read), place)
        || package.script.names_folder(&place.to_string_lossy())
}
