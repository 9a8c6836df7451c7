//! Another version of the project, in a temporary folder.
//!
//! A checkout holds a commit, or any tree with whichever files were replaced in it. One checkout can
//! be filled again and again: only the files that differ are written, so its path and its build
//! cache stay warm. The project's files and git state are only read, so nothing is left half done
//! if this process is killed.

mod dependencies;
mod slot;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::base::git::Git;
use crate::base::process::Command;
use crate::base::store::Store;
use crate::base::types::{IoContext, ProjectPath, Result};
use crate::base::workspace::{Stamp, Workspace};
use crate::engine::versions::Tree;
pub use dependencies::PACKAGE_CACHES;
use slot::Slot;

pub struct Checkout {
    /// The copy, as a project of its own.
    pub workspace: Workspace,
    /// The project that it is a copy of.
    pub project: Workspace,
    /// Why what runs in it may not be that version's code.
    pub warnings: Vec<String>,
    /// The files that `fill` wrote.
    written: HashMap<ProjectPath, WrittenFile>,
    slot: Slot,
}

struct WrittenFile {
    hash: String,
    stamp: Stamp,
}

impl Checkout {
    /// An empty one. It has the project's name, and its place in its repository.
    pub fn empty(project: &Workspace) -> Result<Self> {
        let slot = Slot::take(&project.state_dir())?;
        let top = top_of(project);
        let root =
            copy_of_top(top, &slot).join(project.root().strip_prefix(top).unwrap_or(Path::new("")));
        std::fs::create_dir_all(&root).doing("create", &root)?;
        Ok(Self {
            workspace: Workspace::locate(Some(&root))?,
            project: project.clone(),
            warnings: Vec::new(),
            written: HashMap::new(),
            slot,
        })
    }

    pub fn of_commit(project: &Workspace, commit: &str) -> Result<Self> {
        let mut checkout = Self::empty(project)?;
        let top = top_of(project);
        let copy = copy_of_top(top, &checkout.slot);
        Git::new(top).export(commit, &copy, &checkout.slot.folder().join("index"))?;
        if copy.join(".gitmodules").exists() {
            checkout
                .warnings
                .push("submodules are not checked out".to_owned());
        }
        Ok(checkout)
    }

    /// Makes it hold exactly `tree`. What earlier runs left in it is removed.
    pub fn fill(&mut self, store: &Store, tree: &Tree) -> Result<()> {
        let root = self.root().to_owned();
        self.written.retain(|path, file| {
            tree.hash_of(path).as_ref() == Some(&file.hash)
                && stamp_of(&root.join(path)) == Some(file.stamp)
        });
        self.remove_other_files(&root)?;
        for path in tree.paths() {
            let copy = root.join(path);
            if self.written.contains_key(path) || !self.holds(&copy) {
                continue;
            }
            tree.write_file(store, path, &copy)?;
            if let (Some(hash), Some(stamp)) = (tree.hash_of(path), stamp_of(&copy)) {
                self.written
                    .insert(path.clone(), WrittenFile { hash, stamp });
            }
        }
        self.link_surroundings();
        Ok(())
    }

    /// Removes all below `folder` that is not in `written`. Links are removed, and never followed.
    fn remove_other_files(&self, folder: &Path) -> Result<()> {
        for entry in std::fs::read_dir(folder).doing("read", folder)?.flatten() {
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.remove_other_files(&path)?;
                // This fails, as it should, while the folder holds a wanted file.
                let _ = std::fs::remove_dir(&path);
            } else if !self
                .workspace
                .relative(&path)
                .is_some_and(|file| self.keeps(&file))
            {
                std::fs::remove_file(&path).doing("remove", &path)?;
            }
        }
        Ok(())
    }

    /// Python's bytecode stays for as long as its source does, since compiling is much of a short run.
    fn keeps(&self, file: &ProjectPath) -> bool {
        let module = file.name().split('.').next().unwrap_or_default();
        let source = file.folder().sibling(&format!("{module}.py"));
        self.written.contains_key(file)
            || file.folder().name() == "__pycache__" && self.written.contains_key(&source)
    }

    pub fn root(&self) -> &Path {
        self.workspace.root()
    }

    /// The place in the checkout of a file or folder of the project.
    pub fn copy_of(&self, original: &Path) -> PathBuf {
        let inside = self.project.relative(original).unwrap_or_default();
        self.root().join(inside).components().collect()
    }

    /// Keeps a command that runs here from changing the project's builds and packages.
    pub fn isolate(&self, command: &mut Command) {
        command.set_env("CARGO_TARGET_DIR", self.slot.build_cache());
        command.set_env("UV_NO_SYNC", "1");
    }

    /// Whether a write to `path` stays in the checkout. A link in it may lead to the real project.
    fn holds(&self, path: &Path) -> bool {
        let existing = path
            .ancestors()
            .skip(1)
            .find_map(|folder| folder.canonicalize().ok());
        existing.is_some_and(|folder| folder.starts_with(self.root()))
    }
}

fn top_of(project: &Workspace) -> &Path {
    project.git().top_level().unwrap_or(project.root())
}

fn copy_of_top(top: &Path, slot: &Slot) -> PathBuf {
    slot.folder()
        .join(top.file_name().unwrap_or("project".as_ref()))
}

fn stamp_of(path: &Path) -> Option<Stamp> {
    path.symlink_metadata().ok().as_ref().map(Stamp::of)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::workspace::all_files;
    use crate::engine::versions::{FileBlob, WorkingTree};

    fn project(files: &[(&str, &str)]) -> (tempfile::TempDir, Workspace, Store, Tree) {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in files {
            std::fs::write(folder.path().join(name), content).unwrap();
        }
        let workspace = Workspace::locate(Some(folder.path())).unwrap();
        let store = Store::open(&workspace.state_dir()).unwrap();
        let tree = WorkingTree::read(&workspace).unwrap().tree();
        (folder, workspace, store, tree)
    }

    fn content(checkout: &Checkout) -> Vec<String> {
        let mut files: Vec<_> = all_files(checkout.root())
            .map(|path| {
                format!(
                    "{path}={}",
                    std::fs::read_to_string(checkout.root().join(&path)).unwrap()
                )
            })
            .collect();
        files.sort();
        files
    }

    #[test]
    fn filling_again_undoes_an_overlay_and_what_a_run_left() {
        let (_folder, workspace, store, tree) =
            project(&[("a", "1"), ("b", "1"), ("c", "1"), ("d", "1")]);
        let mut checkout = Checkout::empty(&workspace).unwrap();
        let mut overlaid = tree.clone();
        overlaid.set_content(&"a".into(), FileBlob::plain("2"));
        overlaid.set_content(&"new/e".into(), FileBlob::plain("2"));
        checkout.fill(&store, &overlaid).unwrap();
        assert_eq!(content(&checkout), ["a=2", "b=1", "c=1", "d=1", "new/e=2"]);

        let untouched = stamp_of(&checkout.root().join("d"));
        std::fs::write(checkout.root().join("c"), "edited").unwrap();
        std::fs::write(checkout.root().join("litter"), "").unwrap();
        checkout.fill(&store, &tree).unwrap();
        assert_eq!(content(&checkout), ["a=1", "b=1", "c=1", "d=1"]);
        assert_eq!(stamp_of(&checkout.root().join("d")), untouched);
    }

    #[test]
    fn two_workers_each_hold_their_own_files_and_build_cache() {
        let (_folder, workspace, ..) = project(&[]);
        let first = Checkout::empty(&workspace).unwrap();
        let second = Checkout::empty(&workspace).unwrap();
        assert_ne!(first.root(), second.root());
        assert_ne!(first.slot.build_cache(), second.slot.build_cache());
        assert!(first.root().is_dir());
    }
}
