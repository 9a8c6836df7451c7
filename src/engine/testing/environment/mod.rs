//! What a suite's result depends on beside the project's own files.
//!
//! It is read when a run has ended, and again when that run is to be reused. What changed while the
//! tests ran cannot be compared with its earlier state. An ignored file is then taken to be their
//! own writing, and a package or a settings file makes the run unfit for reuse.

mod installed;
mod of_commands;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::analysis::file_roles::{is_source_file, is_temp_file};
use crate::base::process::passed_variables;
use crate::base::types::{ProjectPath, digest};
use crate::base::workspace::{Snapshot, Stamp, Workspace, all_entries};
use crate::engine::inputs::TreeWatch;
use crate::engine::runners::{Suite, SuiteSpec};
use installed::Stamps;
pub use of_commands::CommandEnvironment;

/// Those that a shell sets anew for each command, and the one that asks why a run is not reused.
const UNWATCHED_VARIABLES: &[&str] = &["OLDPWD", "PWD", "SHLVL", "TESTLOOP_LOG", "_"];
const SYSTEM_FOLDERS: &[&str] = &["/dev", "/proc", "/sys"];
/// Reading more would cost more than most reuse saves.
const MAX_IGNORED_FILES: usize = 100_000;
const WRITTEN_FILES: &str = "a file that the tests had written";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Environment {
    /// A hash of each part, by the words that name it in a reply.
    parts: BTreeMap<String, String>,
    /// What the runner reported using, outside the project or among its packages.
    outside: BTreeSet<PathBuf>,
    /// The ignored files that the run wrote.
    written: BTreeSet<ProjectPath>,
    /// The other files that it wrote.
    pub outputs: BTreeSet<ProjectPath>,
}

/// The project at one moment, with what its snapshot leaves out.
pub struct Surroundings<'a> {
    workspace: &'a Workspace,
    tree: &'a Snapshot,
    ignored: Vec<(ProjectPath, Option<Stamp>)>,
    links: Vec<ProjectPath>,
    empty_folders: BTreeSet<ProjectPath>,
}

impl<'a> Surroundings<'a> {
    pub fn read(workspace: &'a Workspace, watch: &'a TreeWatch) -> Self {
        let tree = watch.current();
        Self::read_with(workspace, tree, |path| {
            tree.stamp_of(path).is_none() && !watch.inputs().is_unwatched(path)
        })
    }

    /// `is_stamped` chooses the files that count by their stamp, and not by their content.
    fn read_with(
        workspace: &'a Workspace,
        tree: &'a Snapshot,
        is_stamped: impl Fn(&ProjectPath) -> bool,
    ) -> Self {
        let mut ignored = Vec::new();
        let mut links = Vec::new();
        let mut empty_folders = BTreeSet::new();
        let mut last_folder = None;
        for (path, kind) in all_entries(workspace.root()) {
            // A folder's entries come straight after it.
            let was_empty = |folder: &ProjectPath| path.below(folder).is_none();
            empty_folders.extend(last_folder.take().filter(was_empty));
            if kind.is_dir() {
                last_folder = Some(path).filter(|folder| folder.below(".testloop").is_none());
            } else if kind.is_symlink() {
                links.push(path);
            } else if kind.is_file() && is_stamped(&path) && !is_temp_file(&path) {
                let stamp = Stamp::of_path(&workspace.root().join(&path));
                ignored.push((path, stamp));
                if ignored.len() > MAX_IGNORED_FILES {
                    break;
                }
            }
        }
        empty_folders.extend(last_folder);
        Self {
            empty_folders,
            workspace,
            tree,
            ignored,
            links,
        }
    }

    /// After a run that `began` then. `earlier` is that of the run on which it stands, and `used`
    /// is what its runner reported. `None` when the run is unfit for reuse.
    pub fn capture(
        &self,
        suite: &Suite,
        began: Timestamp,
        earlier: Environment,
        used: &BTreeSet<PathBuf>,
    ) -> Option<Environment> {
        let root = self.workspace.root();
        let is_new =
            |stamp: &Option<Stamp>| stamp.is_some_and(|stamp| stamp.has_changed_since(began));
        let mut environment = earlier;
        for (path, _) in self.ignored.iter().filter(|(_, stamp)| is_new(stamp)) {
            if path.name().starts_with(".env") {
                return None;
            } else if !used.contains(&root.join(path)) {
                environment.written.insert(path.clone());
            }
        }
        let is_outside = |path: &&PathBuf| {
            let is_scratch = || {
                let stamp = Stamp::of_path(path);
                stamp.is_none() || is_new(&stamp)
            };
            let is_of_the_system = SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
            // Of the project's own files, only ignored logs are not watched otherwise.
            let is_watched = self
                .workspace
                .relative(path)
                .is_some_and(|own| !is_temp_file(&own));
            path.to_string_lossy().contains("-packages")
                || !(is_watched || is_of_the_system || is_scratch())
        };
        environment
            .outside
            .extend(used.iter().filter(is_outside).cloned());
        environment.parts = self.parts(suite, &environment, began)?;
        Some(environment)
    }

    /// What has changed since, in words.
    pub fn difference(&self, suite: &Suite, then: &Environment) -> Option<String> {
        self.differences(suite, then).into_iter().next()
    }

    /// The same for a selection, between which other runs may have written their files again.
    pub fn difference_of_inputs(&self, suite: &Suite, then: &Environment) -> Option<String> {
        let differences = self.differences(suite, then);
        differences.into_iter().find(|part| part != WRITTEN_FILES)
    }

    fn differences(&self, suite: &Suite, then: &Environment) -> Vec<String> {
        let now = self.parts(suite, then, Timestamp::MAX).unwrap_or_default();
        let names = now.keys().chain(then.parts.keys());
        let differences: Vec<_> = names
            .filter(|name| now.get(*name) != then.parts.get(*name))
            .cloned()
            .collect();
        tracing::debug!(suite = suite.name, ?differences, "compared the environment");
        differences
    }

    /// `None` when a package has changed since `began`, or there is too much to read.
    fn parts(
        &self,
        suite: &Suite,
        environment: &Environment,
        began: Timestamp,
    ) -> Option<BTreeMap<String, String>> {
        let root = self.workspace.root();
        let mut programs = Stamps::new(began);
        installed::programs(self.workspace, suite, &mut programs);
        let mut packages = Stamps::new(began);
        installed::packages(self.workspace, suite, self.tree, &mut packages);
        for path in &environment.outside {
            installed::used_by_python(path, root, &mut packages);
        }
        let mut targets = Stamps::new(began);
        for link in &self.links {
            targets.add_deep(&root.join(link), root);
        }
        let is_unsettled = [&programs, &packages, &targets]
            .iter()
            .any(|stamps| stamps.has_a_new_one);
        if is_unsettled || self.ignored.len() > MAX_IGNORED_FILES {
            return None;
        }
        let parts = [
            ("testloop itself", hash_of_own_build()),
            (
                "the suite's command or settings",
                digest([format!("{:?}", SuiteSpec::of(self.workspace, suite))]),
            ),
            ("an environment variable", hash_of_variables(suite)),
            ("an installed program", programs.hash()),
            ("a package or file outside the project", packages.hash()),
            (
                "an empty folder",
                digest(self.empty_folders.iter().map(ProjectPath::as_str)),
            ),
            ("the target of a link", targets.hash()),
        ];
        let named = parts
            .into_iter()
            .map(|(name, hash)| (name.to_owned(), hash));
        Some(named.chain(self.parts_of_files(environment)).collect())
    }

    /// One for each entry of the root that is or holds ignored files. Of those that the run wrote,
    /// only code is taken to be read again.
    fn parts_of_files(&self, environment: &Environment) -> impl Iterator<Item = (String, String)> {
        let mut groups = BTreeMap::new();
        let mut add = |name: String, path: &ProjectPath, stamp| {
            let group = groups
                .entry(name)
                .or_insert_with(|| Stamps::new(Timestamp::MAX));
            group.add(Path::new(path.as_str()), stamp);
        };
        for (path, stamp) in &self.ignored {
            if !environment.written.contains(path) {
                let name = match path.split_once('/') {
                    Some((folder, _)) => format!("an ignored file in {folder}/"),
                    None => path.to_string(),
                };
                add(name, path, *stamp);
            } else if is_source_file(path) {
                add(WRITTEN_FILES.to_owned(), path, *stamp);
            }
        }
        for path in environment
            .outputs
            .iter()
            .filter(|path| !is_temp_file(path))
        {
            add(WRITTEN_FILES.to_owned(), path, self.tree.stamp_of(path));
        }
        groups
            .into_iter()
            .map(|(name, stamps)| (name, stamps.hash()))
    }
}

pub fn hash_of_own_build() -> String {
    let binary = std::env::current_exe().ok();
    let stamp = binary.and_then(|path| Stamp::of_content(&path));
    digest([format!("{stamp:?}")])
}

/// One hash of all, from which no secret can be guessed.
fn hash_of_variables(suite: &Suite) -> String {
    let mut variables = passed_variables(&suite.config.pass_env);
    variables.retain(|name, _| UNWATCHED_VARIABLES.iter().all(|own| name != own));
    let texts = variables.iter().flat_map(|(name, value)| [name, value]);
    digest(texts.map(|text| text.as_encoded_bytes()))
}
