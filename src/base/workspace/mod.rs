//! The project on disk: its root, its configuration, and hashes of its files.

pub mod config;
mod file_set;
mod files;
mod folder_index;
mod path_index;
mod snapshot;
mod user_files;
mod walk;

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

pub use file_set::{FileSet, FileSetHashes};
pub use files::{Stamp, lock, replace_file, replace_keeping_mode, replace_with_mode, write_export};
pub use path_index::PathIndex;
pub use snapshot::{Change, Snapshot, mark_of};
pub use user_files::{
    bad_key_in, parse_toml, parse_yaml, parse_yaml_1_2, read_json, read_text, read_toml, read_yaml,
    require_version,
};
pub use walk::{
    DECLARATIONS_FOLDER, RECEIPTS_FOLDER, RESULTS_LOG, SESSIONS_FOLDER, STATE_FOLDER, all_entries,
    all_files, is_own_record, python_environments, visible_files,
};

use self::config::Config;
use crate::base::git::Git;
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result, text};

#[derive(Debug, Clone)]
pub struct Workspace {
    /// Absolute, with links resolved.
    root: PathBuf,
    /// What stands in for its testloop.toml.
    settings: Option<Arc<Config>>,
}

impl Workspace {
    /// The given folder, else the git top level of the working directory, else that directory.
    pub fn locate(root: Option<&Path>) -> Result<Self> {
        let Some(root) = root else {
            return Self::around(Path::new("."));
        };
        let folder = root.canonicalize().ok().filter(|folder| folder.is_dir());
        folder.map(Self::at).ok_or_else(|| {
            let cause = format!("names {}, which is not a folder", root.display());
            Problem::bad_argument("--root", cause, "Pass the project's folder.")
        })
    }

    /// The git top level of a folder, else that folder.
    pub fn around(folder: &Path) -> Result<Self> {
        let folder = Self::locate(Some(folder))?.root;
        let top = Git::new(&folder).top_level().unwrap_or(&folder);
        Ok(Self::at(top.to_owned()))
    }

    fn at(root: PathBuf) -> Self {
        Self {
            root,
            settings: None,
        }
    }

    /// The same project, for which `Config::load` gives `settings`.
    pub fn with_settings(&self, settings: Config) -> Self {
        Self {
            root: self.root.clone(),
            settings: Some(Arc::new(settings)),
        }
    }

    /// Whether its testloop.toml is overruled.
    pub fn has_other_settings(&self) -> bool {
        self.settings.is_some()
    }

    /// The same project in each of the repository's worktrees, this one's too.
    pub fn in_each_worktree(&self) -> Vec<Self> {
        let top = self.git().top_level().unwrap_or(&self.root);
        let place = self.root.strip_prefix(top).unwrap_or(Path::new(""));
        let tops = self.git().worktrees();
        tops.iter()
            .filter_map(|top| Self::locate(Some(&top.join(place))).ok())
            .collect()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn git(&self) -> Git<'_> {
        Git::new(&self.root)
    }

    pub fn state_dir(&self) -> PathBuf {
        self.root.join(STATE_FOLDER)
    }

    /// The files that some rules of an ignore file match.
    pub fn files_ignored_by(&self, ignore_file: &str, rules: &[&str]) -> Vec<ProjectPath> {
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
        let files = files.filter(|entry| {
            rules
                .matched_path_or_any_parents(entry.path(), false)
                .is_ignore()
        });
        files
            .filter_map(|entry| self.relative(entry.path()))
            .collect()
    }

    /// `path` from the root, with forward slashes, when it is inside. Links are not followed.
    pub fn relative(&self, path: &Path) -> Option<ProjectPath> {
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
                .as_ref()
                .into(),
        )
    }

    /// `path` from the root when it is inside, and as it is otherwise.
    pub fn display(&self, path: &Path) -> String {
        self.relative(path)
            .map_or_else(|| path.display().to_string(), String::from)
    }

    /// Checks that a path given for `argument` stays inside the root, links included, and returns
    /// it relative to the root. It need not exist.
    pub fn confine(&self, argument: &str, path: &str) -> Result<ProjectPath> {
        let given = self.root.join(path);
        let resolved = given.ancestors().find_map(|part| {
            let rest = given.strip_prefix(part).ok()?;
            Some(part.canonicalize().ok()?.join(rest))
        });
        resolved
            .and_then(|resolved| self.relative(&resolved))
            .ok_or_else(|| {
                Problem::new(
                    ProblemCode::PathOutsideRoot,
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
        crate::base::sys::symlink(folder.path(), root.join("up")).unwrap();
        let workspace = Workspace::locate(Some(&root)).unwrap();
        for outside in ["..", "../x", "src/../../x", "/etc", "up/x", "new/../../x"] {
            let refusal = workspace.confine("path", outside).unwrap_err();
            assert_eq!(refusal.code, ProblemCode::PathOutsideRoot, "{outside}");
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
