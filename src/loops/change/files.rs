//! Reads and parses the versions of files that a cycle has kept.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;

use globset::GlobSet;
use tracing::debug;

use super::state::Baseline;
use crate::analysis::file_roles::{Role, is_source_file, is_test_file};
use crate::analysis::guard::{Cases, FileChange, SuiteLayout, Version, roles};
use crate::base::store::Store;
use crate::base::types::{ProjectPath, Result};
use crate::base::workspace::{Snapshot, StoredTree, Workspace};
use crate::engine::runners::SuiteSpec;

/// A snapshot, and the ignored files beside the tests that a runner would load all the same.
pub fn current_tree(workspace: &Workspace, snapshot: &Snapshot) -> StoredTree {
    let mut tree = StoredTree::of(snapshot);
    let mut folders = BTreeSet::from([workspace.root().to_owned()]);
    for test in tree
        .paths()
        .filter(|path| is_source_file(path) && is_test_file(path))
    {
        let above = Path::new(test.as_str()).ancestors().skip(1);
        folders.extend(above.map(|folder| workspace.root().join(folder)));
    }
    let entries = folders
        .iter()
        .filter_map(|folder| folder.read_dir().ok())
        .flatten()
        .flatten();
    for path in entries.filter_map(|entry| workspace.relative(&entry.path())) {
        if !tree.has(&path) && is_source_file(&path) && Role::by_name(&path).is_for_tests() {
            tree.add(workspace.root(), path);
        }
    }
    tree
}

/// The same, with its content stored. That of `stored` is there already.
pub fn store_current_tree(
    workspace: &Workspace,
    store: &Store,
    snapshot: &Snapshot,
    stored: &StoredTree,
) -> Result<StoredTree> {
    let tree = current_tree(workspace, snapshot);
    tree.keep(store, workspace.root(), stored.differences(&tree))?;
    Ok(tree)
}

pub fn layout_of(suite: &SuiteSpec) -> Result<SuiteLayout> {
    Ok(SuiteLayout {
        name: suite.name.clone(),
        runner: suite.runner.clone(),
        id_scheme: suite.id_scheme()?,
        folder: suite.folder.clone(),
        nested: suite.nested.clone(),
        command: suite.command.clone(),
        env: suite.config.env.clone(),
        report: suite.config.report.clone(),
    })
}

pub fn layouts_of(suites: &[SuiteSpec]) -> Result<Vec<SuiteLayout>> {
    suites.iter().map(layout_of).collect()
}

/// Reads stored trees, and remembers each file's role and each version's outline.
pub struct Files<'a> {
    store: &'a Store,
    baseline: &'a Baseline,
    pub baseline_suites: Vec<SuiteLayout>,
    /// A difference in one of these two is no change, unless it is code or an expectation.
    pub written_by_tests: BTreeSet<ProjectPath>,
    pub declared_outputs: GlobSet,
    roles: RefCell<HashMap<ProjectPath, Role>>,
    /// By path and hash.
    versions: RefCell<HashMap<(ProjectPath, String), Rc<Version>>>,
}

impl<'a> Files<'a> {
    pub fn new(store: &'a Store, baseline: &'a Baseline) -> Result<Self> {
        Ok(Self {
            store,
            baseline,
            baseline_suites: layouts_of(&baseline.suites)?,
            written_by_tests: BTreeSet::new(),
            declared_outputs: GlobSet::empty(),
            roles: RefCell::default(),
            versions: RefCell::default(),
        })
    }

    /// A file's role is settled by the baseline, so that no edit can change its side.
    pub fn role(&self, path: &ProjectPath) -> Result<Role> {
        if let Some(role) = self.roles.borrow().get(path) {
            return Ok(*role);
        }
        let tree = &self.baseline.tree;
        let role = match roles::given_by_suites(path, &self.baseline_suites, &self.baseline.cases) {
            Some(role) => role,
            None if !tree.has(path) => Role::by_name(path),
            None => {
                let text = tree.text(self.store, path)?.unwrap_or_default();
                Role::by_use(path, &text, |name| {
                    roles::mentions(path, tree.paths(), |other| self.holds(tree, other, name))
                })
            }
        };
        self.roles.borrow_mut().insert(path.clone(), role);
        Ok(role)
    }

    /// Whether a file's text contains `word`.
    pub fn holds(&self, tree: &StoredTree, path: &ProjectPath, word: &str) -> bool {
        matches!(tree.text(self.store, path), Ok(Some(text)) if text.contains(word))
    }

    pub fn version(&self, tree: &StoredTree, path: &ProjectPath) -> Result<Option<Rc<Version>>> {
        let Some(hash) = tree.0.get(path) else {
            return Ok(None);
        };
        let key = (path.clone(), hash.clone());
        if let Some(version) = self.versions.borrow().get(&key) {
            return Ok(Some(version.clone()));
        }
        let version = Version::parse(path, self.role(path)?, tree.text(self.store, path)?);
        self.versions.borrow_mut().insert(key, version.clone());
        Ok(Some(version))
    }

    pub fn changes(&self, before: &StoredTree, after: &StoredTree) -> Result<Vec<FileChange>> {
        let mut changes = Vec::new();
        for path in before.differences(after) {
            let role = self.role(path)?;
            let is_an_expectation = role == Role::Test && self.baseline.tree.has(path);
            let is_output =
                self.written_by_tests.contains(path) || self.declared_outputs.is_match(path);
            if is_output && !is_an_expectation && !is_source_file(path) {
                debug!(%path, "a changed file is left out as an output of the tests");
                continue;
            }
            debug!(%path, ?role, by_name = ?Role::by_name(path), "the role of a changed file");
            changes.push(FileChange {
                path: path.clone(),
                role,
                before: self.version(before, path)?,
                after: self.version(after, path)?,
            });
        }
        Ok(changes)
    }

    /// The tests that some files declare and a run did not report, as cases that did not run.
    pub fn unreported_cases<'p>(
        &self,
        tree: &StoredTree,
        suite: &SuiteLayout,
        paths: impl IntoIterator<Item = &'p ProjectPath>,
        reported: &Cases,
    ) -> Result<Cases> {
        let mut cases = Cases::new();
        for path in paths.into_iter().filter(|path| suite.collects(path)) {
            if let Some(version) = self.version(tree, path)?
                && let Some(outline) = &version.outline
            {
                let read = |other: &str| tree.text(self.store, other);
                cases.extend(suite.unreported_cases(path, outline, reported, read)?);
            }
        }
        Ok(cases)
    }
}
