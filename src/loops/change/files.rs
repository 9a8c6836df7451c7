//! Reads and parses the versions of files that a judgement compares.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use globset::GlobSet;
use tracing::debug;

use super::baseline::Baseline;
use crate::analysis::file_roles::{Role, is_source_file};
use crate::analysis::guard::{Cases, FileChange, SuiteLayout, Version, renames, roles};
use crate::base::store::Store;
use crate::base::types::{ProjectPath, Result};
use crate::engine::runners::SuiteSpec;
use crate::engine::versions::Tree;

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

/// Reads trees, and remembers each file's role and each version's outline.
pub struct Files<'a> {
    store: &'a Store,
    baseline_tree: Tree,
    baseline_cases: Cases,
    pub baseline_suites: Vec<SuiteLayout>,
    /// A difference in one of these two is no change, unless it is code or an expectation.
    pub written_by_tests: BTreeSet<ProjectPath>,
    pub declared_outputs: GlobSet,
    roles: RefCell<HashMap<ProjectPath, Role>>,
    /// By path and hash.
    versions: RefCell<HashMap<(ProjectPath, String), Rc<Version>>>,
}

impl<'a> Files<'a> {
    pub fn new(store: &'a Store, baseline: &Baseline) -> Result<Self> {
        Ok(Self {
            store,
            baseline_tree: baseline.tree.clone(),
            baseline_cases: baseline.cases.clone(),
            baseline_suites: layouts_of(&baseline.suites)?,
            written_by_tests: BTreeSet::new(),
            declared_outputs: GlobSet::empty(),
            roles: RefCell::default(),
            versions: RefCell::default(),
        })
    }

    /// A file's role is settled by the baseline, so that no edit can change its side.
    pub fn role(&self, path: &ProjectPath) -> Result<Role> {
        self.learn_roles([path])?;
        Ok(self.roles.borrow()[path])
    }

    /// Many at once, since it may take a reading of the whole project.
    pub fn learn_roles<'p>(&self, paths: impl IntoIterator<Item = &'p ProjectPath>) -> Result<()> {
        let tree = &self.baseline_tree;
        let mut known = self.roles.borrow_mut();
        let mut by_use = Vec::new();
        for path in paths {
            if known.contains_key(path) {
                continue;
            }
            let given = roles::given_by_suites(path, &self.baseline_suites, &self.baseline_cases);
            let role = given.unwrap_or_else(|| Role::by_name(path));
            if given.is_none() && tree.has(path) && matches!(role, Role::Product | Role::Data) {
                let text = if role == Role::Product {
                    tree.text(self.store, path)?
                } else {
                    None
                };
                by_use.push((path.clone(), text.unwrap_or_default()));
            }
            known.insert(path.clone(), role);
        }
        let read = |path: &ProjectPath| tree.text(self.store, path).ok().flatten();
        let roles = roles::by_use(&by_use, || tree.paths().collect(), read);
        known.extend(by_use.into_iter().map(|(path, _)| path).zip(roles));
        Ok(())
    }

    /// Whether a difference in a file may be the tests' own writing.
    pub fn may_be_output(&self, path: &ProjectPath) -> bool {
        let is_written =
            self.written_by_tests.contains(path) || self.declared_outputs.is_match(path);
        is_written && !is_source_file(path)
    }

    /// Whether a file's text contains `word`.
    pub fn holds(&self, tree: &Tree, path: &ProjectPath, word: &str) -> bool {
        matches!(tree.text(self.store, path), Ok(Some(text)) if text.contains(word))
    }

    pub fn version(&self, tree: &Tree, path: &ProjectPath) -> Result<Option<Rc<Version>>> {
        let Some(hash) = tree.hash_of(path) else {
            return Ok(None);
        };
        let key = (path.clone(), hash);
        if let Some(version) = self.versions.borrow().get(&key) {
            return Ok(Some(version.clone()));
        }
        let version = Version::parse(path, self.role(path)?, tree.text(self.store, path)?);
        self.versions.borrow_mut().insert(key, version.clone());
        Ok(Some(version))
    }

    pub fn changes(&self, before: &Tree, after: &Tree) -> Result<Vec<FileChange>> {
        let mut changes = Vec::new();
        let paths = before.differences(after);
        self.learn_roles(paths.iter().copied())?;
        for path in paths {
            let role = self.role(path)?;
            let is_an_expectation = role == Role::Test && self.baseline_tree.has(path);
            if self.may_be_output(path) && !is_an_expectation {
                debug!(%path, "a changed file is left out as an output of the tests");
                continue;
            }
            debug!(%path, ?role, by_name = ?Role::by_name(path), "the role of a changed file");
            changes.push(FileChange {
                path: path.clone(),
                role,
                before: self.version(before, path)?,
                after: self.version(after, path)?,
                renames: None,
            });
        }
        renames::follow(&mut changes);
        Ok(changes)
    }

    /// `known`, and the tests that the changed files declare in `tree` and that it lacks.
    pub fn with_predicted_cases(
        &self,
        tree: &Tree,
        suites: &[SuiteLayout],
        changes: &[FileChange],
        known: &Cases,
    ) -> Result<Cases> {
        let mut cases = known.clone();
        for suite in suites {
            let paths = changes.iter().map(|change| &change.path);
            cases.extend(self.unreported_cases(tree, suite, paths, known)?);
        }
        Ok(cases)
    }

    /// The tests that some files declare and a run did not report, as cases that did not run.
    pub fn unreported_cases<'p>(
        &self,
        tree: &Tree,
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
