//! Gives a checkout what the project has beside its own files: packages, and ignored files.

use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::Checkout;
use crate::base::sys::symlink;
use crate::base::types::ProjectPath;
use crate::base::workspace::{all_files, python_environments};

const NODE_MODULES: &str = "node_modules";
const COMPOSER_PACKAGES: &str = "vendor";
/// Runners write to these, so each checkout gets its own.
pub const PACKAGE_CACHES: &[&str] = &[".cache", ".vite", ".vite-temp", ".vitest"];
/// Beyond these, ignored files are build output or data, and are left behind.
const MAX_IGNORED_FILES: usize = 5000;
const MAX_IGNORED_BYTES: u64 = 256 << 20;

impl Checkout {
    /// Links the packages that are installed in a folder of the project, and in those above it.
    pub fn link_dependencies(&self, folder: &Path) {
        let project = self.project.root();
        for original in folder
            .ancestors()
            .take_while(|folder| folder.starts_with(project))
        {
            for environment in python_environments(original) {
                // It is there already if that revision tracks it.
                let _ = symlink(&environment, self.copy_of(&environment));
            }
            let packages = original.join(NODE_MODULES);
            self.link_packages(&packages, &self.copy_of(&packages));
            if original
                .join(COMPOSER_PACKAGES)
                .join("autoload.php")
                .is_file()
            {
                self.copy_packages(&self.copy_of(original), COMPOSER_PACKAGES);
            }
        }
        // Node also finds packages above the project.
        let mut outside = project
            .ancestors()
            .skip(1)
            .map(|folder| folder.join(NODE_MODULES));
        if let Some(packages) = outside.find(|packages| packages.is_dir())
            && let Some(parent) = self.root().parent()
        {
            self.link_packages(&packages, &parent.join(NODE_MODULES));
        }
    }

    /// For a project in a subfolder of its repository, links what lies around it there.
    pub(super) fn link_surroundings(&self) {
        let top = super::top_of(&self.project);
        let folders = self.project.root().ancestors().zip(self.root().ancestors());
        for (original, copy) in folders
            .skip(1)
            .take_while(|(folder, _)| folder.starts_with(top))
        {
            for entry in std::fs::read_dir(original).into_iter().flatten().flatten() {
                // Packages are linked one by one, and git is kept from the real repository.
                if entry.file_name() != ".git" && entry.file_name() != NODE_MODULES {
                    let _ = symlink(entry.path(), copy.join(entry.file_name()));
                }
            }
        }
    }

    /// Links each package on its own, so that a workspace's own packages can lead into the checkout.
    fn link_packages(&self, packages: &Path, copy: &Path) {
        let Ok(entries) = std::fs::read_dir(packages) else {
            return;
        };
        if std::fs::create_dir(copy).is_err() {
            return;
        }
        for entry in entries.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let package = entry.path();
            if name.starts_with('@') {
                self.link_packages(&package, &copy.join(name));
            } else if !PACKAGE_CACHES.contains(&name.as_str()) {
                let target = self.workspace_package(&package).unwrap_or(package);
                let _ = symlink(target, copy.join(name));
            }
        }
    }

    /// The checkout's copy of a package that is a link to the project's own code.
    fn workspace_package(&self, package: &Path) -> Option<PathBuf> {
        let target = self.project.relative(&package.canonicalize().ok()?)?;
        let is_installed = target.parts().any(|part| part == NODE_MODULES);
        (!is_installed).then(|| self.root().join(target))
    }

    /// Copies the project's folders of this name, at and above a folder of the checkout. It is for
    /// packages that find the project from their own real path, which a link would lead back to it.
    pub fn copy_packages(&self, folder: &Path, name: &str) {
        for above in folder.ancestors() {
            let Some(place) = self.workspace.relative(above) else {
                return;
            };
            let packages = self.project.root().join(place).join(name);
            let walker = WalkBuilder::new(&packages).standard_filters(false).build();
            for entry in walker.flatten() {
                self.copy_if_missing(entry.path());
            }
        }
    }

    /// A file that cannot be copied shows as a test that cannot run in the checkout.
    fn copy_if_missing(&self, original: &Path) {
        let copy = self.copy_of(original);
        if copy.symlink_metadata().is_ok() || !self.holds(&copy) {
            return;
        }
        if original.is_symlink() && original.is_dir() {
            // A package that is a link to the project's own code leads to the checkout's.
            let target = self.workspace_package(original);
            let _ = symlink(target.as_deref().unwrap_or(original), copy);
        } else if original.is_dir() {
            let _ = std::fs::create_dir_all(copy);
        } else if let Ok(target) = original.read_link() {
            let _ = symlink(target, copy);
        } else {
            let _ = std::fs::copy(original, copy);
        }
    }

    /// Copies the files that git ignores and tests may need, such as generated code and `.env`.
    /// `is_versioned` names the files that belong to some version of the project instead.
    pub fn copy_ignored_files(&self, is_versioned: impl Fn(&ProjectPath) -> bool) {
        let ignored = all_files(self.project.root()).filter(|path| !is_versioned(path));
        let mut room = MAX_IGNORED_BYTES;
        for path in ignored.take(MAX_IGNORED_FILES) {
            let original = self.project.root().join(&path);
            let copy = self.root().join(&path);
            let bytes = original.metadata().map_or(0, |metadata| metadata.len());
            if bytes <= room && self.holds(&copy) && copy.symlink_metadata().is_err() {
                room -= bytes;
                // A file that cannot be copied shows as a test that cannot run there.
                let _ = std::fs::create_dir_all(self.root().join(path.folder()));
                let _ = std::fs::copy(original, copy);
            }
        }
    }
}
