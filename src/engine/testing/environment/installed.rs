//! The programs, packages and other code that a suite uses, and that the project does not hold.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use crate::base::types::{ProjectPath, text};
use crate::base::workspace::{Snapshot, Stamp, Workspace, python_environments};
use crate::engine::checkout::PACKAGE_CACHES;
use crate::engine::runners::Suite;

const NODE_MODULES: &str = "node_modules";
/// Of a package's files, those that no program loads.
const UNLOADED_ENDINGS: &[&str] = &[".d.cts", ".d.mts", ".d.ts", ".map", ".md"];
const NOT_CODE: &[&str] = &[".git", ".pytest_cache", ".testloop", "__pycache__"];
/// In the home folder, what chooses a version behind the shims that PATH leads to.
const TOOLCHAIN_SETTINGS: &[&str] = &[
    ".cargo/config.toml",
    ".config/go/env",
    ".pyenv/version",
    ".rbenv/version",
    ".rustup/settings.toml",
    ".rustup/update-hashes",
    ".tool-versions",
];

static PATH_UPWARDS: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(?-u)\.\./[\w./@-]+"));

/// A hash of many files' stamps, in any order.
pub struct Stamps {
    sum: u64,
    since: Timestamp,
    /// Whether one was changed after `since`.
    pub has_a_new_one: bool,
    followed: BTreeSet<PathBuf>,
}

impl Stamps {
    pub fn new(since: Timestamp) -> Self {
        Self {
            sum: 0,
            since,
            has_a_new_one: false,
            followed: BTreeSet::new(),
        }
    }

    pub fn hash(&self) -> String {
        format!("{:016x}", self.sum)
    }

    pub fn add(&mut self, path: &Path, stamp: Option<Stamp>) {
        self.has_a_new_one |= stamp.is_some_and(|stamp| stamp.has_changed_since(self.since));
        self.add_value((path.as_os_str(), stamp));
    }

    fn add_value(&mut self, value: impl Hash) {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        self.sum = self.sum.wrapping_add(hasher.finish());
    }

    /// A file's stamp, or the names in a folder. Python adds to a folder of packages as it runs.
    pub fn add_shallow(&mut self, path: &Path) {
        let Ok(entries) = path.read_dir() else {
            return self.add(path, Stamp::of_path(path));
        };
        for entry in entries
            .flatten()
            .filter(|entry| entry.file_name() != "__pycache__")
        {
            self.add_value(entry.path());
        }
    }

    /// All at and below a path, behind any links. The snapshot has what is inside `root`, apart from
    /// its packages.
    pub fn add_deep(&mut self, path: &Path, root: &Path) {
        let Ok(target) = path.canonicalize() else {
            return self.add(path, None);
        };
        self.add_value((path, &target));
        let is_a_package = target.iter().any(|part| part == NODE_MODULES);
        let is_known = target.starts_with(root) && !is_a_package || root.starts_with(&target);
        if is_known
            || target
                .ancestors()
                .any(|above| self.followed.contains(above))
        {
            return;
        }
        self.followed.insert(target.clone());
        if target.is_dir() {
            self.add_folder(&target, root);
        } else {
            self.add(&target, Stamp::of_path(&target));
        }
    }

    fn add_folder(&mut self, folder: &Path, root: &Path) {
        let is_built = ["CACHEDIR.TAG", "pyvenv.cfg"].map(std::ffi::OsStr::new);
        let entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().collect();
        if entries
            .iter()
            .any(|entry| is_built.contains(&&*entry.file_name()))
        {
            return;
        }
        for entry in entries {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            let is_left_out = NOT_CODE.contains(&&*name)
                || PACKAGE_CACHES.contains(&&*name)
                || UNLOADED_ENDINGS.iter().any(|ending| name.ends_with(ending));
            match entry.file_type() {
                _ if is_left_out => {}
                Ok(kind) if kind.is_dir() => self.add_folder(&entry.path(), root),
                Ok(kind) if kind.is_symlink() => self.add_deep(&entry.path(), root),
                _ => self.add(&entry.path(), entry.metadata().ok().as_ref().map(Stamp::of)),
            }
        }
    }
}

/// A program that is installed or replaced changes its folder's stamp.
pub fn programs(workspace: &Workspace, suite: &Suite, stamps: &mut Stamps) {
    let search_path = suite.variable("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    let program = suite
        .command
        .first()
        .and_then(|program| which::which_in(program, Some(&search_path), &suite.folder).ok());
    let scripts = suite.command.iter().map(|word| suite.folder.join(word));
    let scripts = scripts.filter(|path| path.is_file() && workspace.relative(path).is_none());
    for path in folders.chain(program).chain(scripts) {
        stamps.add(&path, Stamp::of_content(&path));
    }
    for home in std::env::home_dir().iter() {
        for settings in TOOLCHAIN_SETTINGS {
            stamps.add_deep(&home.join(settings), workspace.root());
        }
    }
}

pub fn packages(workspace: &Workspace, suite: &Suite, tree: &Snapshot, stamps: &mut Stamps) {
    let root = workspace.root();
    let language = suite.runner.capabilities().language;
    let is_a_manifest = |path: &&ProjectPath| {
        let manifests = suite.runner.manifests();
        manifests.contains(&path.name()) || ["go.work", "package.json"].contains(&path.name())
    };
    let manifests: Vec<_> = tree
        .files()
        .map(|(path, _)| path)
        .filter(is_a_manifest)
        .collect();
    if matches!(language, None | Some("javascript")) {
        let members = manifests
            .iter()
            .map(|manifest| root.join(manifest.folder()));
        for folder in suite.folder.ancestors().map(Path::to_owned).chain(members) {
            stamps.add_deep(&folder.join(NODE_MODULES), root);
        }
    }
    // Python's own runners report each module that they load.
    if language.is_none() {
        let environments = suite
            .folder
            .ancestors()
            .take_while(|folder| folder.starts_with(root));
        for environment in environments.flat_map(python_environments) {
            python_packages(&environment, stamps);
        }
    }
    for manifest in manifests {
        let content = std::fs::read(root.join(manifest)).unwrap_or_default();
        for found in PATH_UPWARDS.find_iter(&text::decode(&content)) {
            stamps.add_deep(&root.join(manifest.folder()).join(found.as_str()), root);
        }
    }
}

/// Those of the Python that is installed under `prefix`.
pub fn python_packages(prefix: &Path, stamps: &mut Stamps) {
    let versions = prefix
        .join("lib")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let is_python = |name: &std::ffi::OsStr| name.to_string_lossy().starts_with("py");
    for version in versions.filter(|version| is_python(&version.file_name())) {
        stamps.add_shallow(&version.path().join("site-packages"));
    }
}

/// A file that Python used, or a folder from which it imports. A test's child process may load more
/// of a folder that is someone's work, as a package that is installed as editable is.
pub fn used_by_python(path: &Path, root: &Path, stamps: &mut Stamps) {
    let is_of_the_installation = path.to_string_lossy().contains("/lib/python");
    if !is_of_the_installation && path.is_dir() {
        return stamps.add_deep(path, root);
    }
    stamps.add_shallow(path);
    for entry in path.read_dir().into_iter().flatten().flatten() {
        if let Some(folder) = editable_source(&entry.path()) {
            stamps.add_deep(&folder, root);
        }
    }
}

fn editable_source(metadata: &Path) -> Option<PathBuf> {
    metadata
        .extension()
        .filter(|extension| *extension == "dist-info")?;
    let origin = std::fs::read(metadata.join("direct_url.json")).ok()?;
    let origin: serde_json::Value = serde_json::from_slice(&origin).ok()?;
    let url = origin["url"]
        .as_str()
        .filter(|_| origin["dir_info"]["editable"] == true)?;
    reqwest::Url::parse(url).ok()?.to_file_path().ok()
}
