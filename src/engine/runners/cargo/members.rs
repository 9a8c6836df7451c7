//! The packages of a cargo workspace, as its manifests list them.

use std::path::{Path, PathBuf};

use super::{MANIFEST, Manifest};
use crate::base::types::name_of;
use crate::engine::runners::options::option_name;
use crate::engine::runners::{Folder, Invocation};

/// With one of these, `default-members` has no say.
const PACKAGE_OPTIONS: &[&str] = &["--workspace", "--all", "-p", "--package", "--manifest-path"];

pub struct Member {
    pub name: String,
    /// From the suite's folder.
    pub folder: PathBuf,
    pub manifest: Manifest,
    /// `default-members` keeps the suite's command from testing it.
    pub is_left_out: bool,
}

/// `command` for all packages of the workspace, unless the project has chosen its default ones.
pub fn for_the_workspace(mut command: Vec<String>, folder: &Folder) -> Vec<String> {
    let workspace = Manifest::in_folder(&folder.path).and_then(|manifest| manifest.workspace);
    if workspace.is_none_or(|workspace| workspace.default_members.is_none()) {
        command.push("--workspace".to_owned());
    }
    command
}

pub fn members(invocation: &Invocation) -> Vec<Member> {
    let suite = invocation.suite;
    let workspace = Manifest::in_folder(&suite.folder).and_then(|manifest| manifest.workspace);
    let workspace = workspace.unwrap_or_default();
    let mut options = suite.command.iter().map(|word| option_name(word));
    let chooses_packages = options.any(|option| PACKAGE_OPTIONS.contains(&option));
    let member = |manifest_path: &str| {
        let folder = Path::new(manifest_path).parent()?;
        if manifest_path != MANIFEST && !workspace.lists(folder) {
            return None;
        }
        let manifest = Manifest::in_folder(&suite.folder.join(folder))?;
        Some(Member {
            name: manifest.package.as_ref()?.name.clone()?,
            folder: folder.to_owned(),
            manifest,
            is_left_out: !chooses_packages && !workspace.is_default(folder),
        })
    };
    let manifests = invocation.files().filter(|file| name_of(file) == MANIFEST);
    manifests.filter_map(member).collect()
}
