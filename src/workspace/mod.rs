//! The project on disk: its root, its configuration, and hashes of its files.

pub mod config;
mod file_kinds;
mod file_set;
mod files;
mod frozen;
mod git;
mod installed;
mod lending;
mod path_index;
mod scratch;
mod tree;
mod user_files;
mod walk;

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

pub use file_kinds::{is_scratch_file, is_source_file, is_test_file};
pub use file_set::{FileSet, Manifest};
pub use files::{Stamp, lock, replace_file, replace_keeping_mode};
pub use frozen::{Frozen, Kept};
pub use installed::Mismatch;
pub use path_index::PathIndex;
pub use scratch::Scratch;
pub use tree::{Change, Snapshot};
pub use user_files::{
    bad_key_in, parse_toml, parse_yaml, read_json, read_text, read_toml, read_yaml, require_version,
};
pub use walk::{RECEIPTS_FOLDER, RESULTS_LOG, SESSIONS_FOLDER, visible_files};

use crate::model::{Problem, Result, text};

#[derive(Debug, Clone)]
pub struct Workspace {
    /// Absolute, with links resolved.
    root: PathBuf,
}

impl Workspace {
    /// The given folder, else the git top level of the working directory, else that directory.
    pub fn locate(root: Option<&Path>) -> Result<Self> {
        let Some(root) = root else {
            return Self::around(Path::new("."));
        };
        let folder = root.canonicalize().ok().filter(|folder| folder.is_dir());
        folder.map(|root| Self { root }).ok_or_else(|| {
            let cause = format!("names {}, which is not a folder", root.display());
            Problem::bad_argument("--root", cause, "Pass the project's folder.")
        })
    }

    /// The git top level of a folder, else that folder.
    pub fn around(folder: &Path) -> Result<Self> {
        let folder = Self::locate(Some(folder))?.root;
        Ok(Self {
            root: git::top_level(&folder).unwrap_or(&folder).to_owned(),
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn state_dir(&self) -> PathBuf {
        self.root.join(".testloop/state")
    }

    /// The names of the project's folders and source files, those deleted since the last commit too.
    pub fn module_names(&self) -> HashSet<String> {
        let paths = visible_files(&self.root, 20).chain(git::tracked(&self.root));
        let sources = paths.filter(|path| {
            is_source_file(path)
                && !path
                    .split('/')
                    .any(|part| ["vendor", "node_modules", "site-packages"].contains(&part))
        });
        let names =
            |path: String| -> Vec<_> { path.split(['/', '.']).map(str::to_owned).collect() };
        sources.flat_map(names).collect()
    }

    /// The files that some rules of an ignore file match.
    pub fn files_ignored_by(&self, ignore_file: &str, rules: &[&str]) -> Vec<String> {
        let folder = self.root.join(ignore_file).with_file_name("");
        let mut builder = ignore::gitignore::GitignoreBuilder::new(&folder);
        rules
            .iter()
            .for_each(|rule| _ = builder.add_line(None, rule));
        let Some(rules) = builder.build().ok().filter(|rules| !rules.is_empty()) else {
            return Vec::new();
        };
        let files = walk::walker(&folder)
            .standard_filters(false)
            .build()
            .flatten()
            .skip(1);
        let files = files.filter(|it| {
            rules
                .matched_path_or_any_parents(it.path(), false)
                .is_ignore()
        });
        files
            .filter_map(|entry| self.relative(entry.path()))
            .collect()
    }

    /// `path` from the root, with forward slashes, when it is inside. Links are not followed.
    pub fn relative(&self, path: &Path) -> Option<String> {
        let mut clean = PathBuf::new();
        for component in self.root.join(path).components() {
            match component {
                Component::ParentDir => drop(clean.pop()),
                other => clean.push(other),
            }
        }
        Some(
            clean
                .strip_prefix(&self.root)
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
    }

    /// `path` from the root when it is inside, and as it is otherwise.
    pub fn display(&self, path: &Path) -> String {
        self.relative(path)
            .unwrap_or_else(|| path.display().to_string())
    }

    /// Checks that a path given for `argument` stays inside the root, links included, and returns
    /// it relative to the root. It need not exist.
    pub fn confine(&self, argument: &str, path: &str) -> Result<String> {
        let given = self.root.join(path);
        let resolved = given.ancestors().find_map(|part| {
            let rest = given.strip_prefix(part).ok()?;
            Some(part.canonicalize().ok()?.join(rest))
        });
        resolved
            .and_then(|resolved| self.relative(&resolved))
            .ok_or_else(|| {
                Problem::new(
                    "path-outside-root",
                    format!(
                        "`{argument}` names {}, which is outside the project",
                        text::clip(path, 200)
                    ),
                    "Give a path inside the project, relative to its root.",
                )
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_cannot_leave_the_root_by_dots_or_links() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("project");
        std::fs::create_dir_all(root.join("src")).unwrap();
        crate::platform::symlink(folder.path(), root.join("up")).unwrap();
        let workspace = Workspace::locate(Some(&root)).unwrap();
        for outside in ["..", "../x", "src/../../x", "/etc", "up/x", "new/../../x"] {
            let refusal = workspace.confine("path", outside).unwrap_err();
            assert_eq!(refusal.code, "path-outside-root", "{outside}");
        }
        let absolute = root.join("src/new.rs");
        for inside in [
            "src/new.rs",
            "./src/../src/new.rs",
            absolute.to_str().unwrap(),
        ] {
            assert_eq!(workspace.confine("path", inside).unwrap(), "src/new.rs");
        }
    }
}
