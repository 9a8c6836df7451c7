//! Gives a scratch copy what the project has beside its own files: packages, and ignored files.

use std::path::{Path, PathBuf};

use super::scratch::Scratch;
use super::{Workspace, walk};
use crate::platform::symlink;

/// Runners write to these, so each copy gets its own.
const PACKAGE_CACHES: &[&str] = &[".cache", ".vite", ".vite-temp", ".vitest"];
/// Beyond this, ignored files are build output or data, and are left behind.
const MOST_IGNORED: (usize, u64) = (5000, 256 << 20);

impl Scratch {
    /// Lends the project's installed packages to a folder of the copy and those above it.
    pub fn lend_packages(&self, project: &Workspace, folder: &Path) {
        let root = self.workspace.root();
        for above in folder
            .ancestors()
            .take_while(|above| above.starts_with(project.root()))
        {
            let copy = root.join(above.strip_prefix(project.root()).unwrap_or(above));
            for name in [".venv", "venv", "env"]
                .iter()
                .filter(|name| above.join(name).is_dir())
            {
                // It is there already if that revision tracks it.
                let _ = symlink(above.join(name), copy.join(name));
            }
            self.link_packages(
                project,
                &above.join("node_modules"),
                &copy.join("node_modules"),
            );
        }
        let outer = project
            .root()
            .ancestors()
            .skip(1)
            .map(|above| above.join("node_modules"));
        if let Some((outer, parent)) = outer.into_iter().find(|it| it.is_dir()).zip(root.parent()) {
            self.link_packages(project, &outer, &parent.join("node_modules"));
        }
    }

    /// Links each package on its own. One that is the project's own code leads into the copy.
    fn link_packages(&self, project: &Workspace, packages: &Path, copy: &Path) {
        let Ok(entries) = std::fs::read_dir(packages) else {
            return;
        };
        if std::fs::create_dir(copy).is_err() {
            return;
        }
        for entry in entries.flatten() {
            let (name, path) = (
                entry.file_name().to_string_lossy().into_owned(),
                entry.path(),
            );
            if name.starts_with('@') {
                self.link_packages(project, &path, &copy.join(name));
            } else if !PACKAGE_CACHES.contains(&name.as_str()) {
                let _ = symlink(
                    self.own_package(project, &path).unwrap_or(path),
                    copy.join(name),
                );
            }
        }
    }

    fn own_package(&self, project: &Workspace, link: &Path) -> Option<PathBuf> {
        let target = link.canonicalize().ok()?;
        let inside = target.strip_prefix(project.root()).ok()?;
        let is_installed = inside.iter().any(|part| part == "node_modules");
        (!is_installed).then(|| self.workspace.root().join(inside))
    }

    /// Copies the files that git ignores and tests may need, such as generated code and `.env`.
    /// `is_known` names those that are not ignored, or not wanted.
    pub fn copy_ignored_files(&self, project: &Workspace, is_known: impl Fn(&str) -> bool) {
        let files = walk::walker(project.root())
            .standard_filters(false)
            .build()
            .flatten();
        let files = files.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
        let ignored = files.filter_map(|entry| {
            let path = project
                .relative(entry.path())
                .filter(|path| !is_known(path))?;
            Some((path, entry.metadata().ok()?.len()))
        });
        let mut room = MOST_IGNORED.1;
        for (path, bytes) in ignored.take(MOST_IGNORED.0) {
            let copy = self.workspace.root().join(&path);
            if bytes <= room && self.holds(&copy) && copy.symlink_metadata().is_err() {
                room -= bytes;
                // A file that cannot be copied shows as a test that cannot run there.
                let _ = std::fs::create_dir_all(copy.parent().unwrap_or(&copy));
                let _ = std::fs::copy(project.root().join(path), copy);
            }
        }
    }
}
