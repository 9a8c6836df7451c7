//! Reads and parses the versions of files that a cycle has kept.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;

use super::guard::roles::{self, Mentions, Role};
use super::guard::{Cases, FileChange, Seen, Version, ids};
use super::state::Baseline;
use crate::model::{Outcome, Result, case_id};
use crate::runners::SuiteSpec;
use crate::store::Store;
use crate::syntax::{Language, Outline, UnitKind};
use crate::workspace::{Frozen, Snapshot, Workspace, is_source_file};

/// A snapshot, and the ignored files beside the tests that a runner would load all the same.
pub fn freeze(workspace: &Workspace, snapshot: &Snapshot) -> Frozen {
    let mut tree = Frozen::of(snapshot);
    let tests = tree
        .paths()
        .filter(|path| is_source_file(path) && crate::workspace::is_test_file(path));
    let folders = tests
        .flat_map(|path| Path::new(path).ancestors().skip(1))
        .chain([Path::new("")]);
    let folders: BTreeSet<_> = folders
        .map(|folder| workspace.root().join(folder))
        .collect();
    for entry in folders
        .iter()
        .filter_map(|folder| folder.read_dir().ok())
        .flatten()
        .flatten()
    {
        let path = workspace.display(&entry.path());
        if !tree.has(&path) && is_source_file(&path) && roles::by_name(&path).is_for_tests() {
            tree.add(workspace.root(), path);
        }
    }
    tree
}

pub struct Files<'a> {
    store: &'a Store,
    baseline: &'a Baseline,
    /// Files that the tests write, which are no change.
    pub outputs: Box<dyn Fn(&str) -> bool>,
    roles: RefCell<HashMap<String, Role>>,
    versions: RefCell<HashMap<(String, String), Rc<Version>>>,
}

impl<'a> Files<'a> {
    pub fn new(store: &'a Store, baseline: &'a Baseline) -> Self {
        let (roles, versions) = Default::default();
        Self {
            store,
            baseline,
            outputs: Box::new(|_| false),
            roles,
            versions,
        }
    }

    /// A file's role is settled by the baseline, so that no edit can change its side.
    pub fn role(&self, path: &str) -> Result<Role> {
        if let Some(role) = self.roles.borrow().get(path) {
            return Ok(*role);
        }
        let (tree, suites) = (&self.baseline.tree, &self.baseline.suites);
        let insides = || {
            suites
                .iter()
                .filter_map(|suite| Some((suite, ids::inside(suite, path)?)))
        };
        let is_started = insides().any(|(suite, file)| {
            let names_it =
                |word: &str| word.trim_start_matches("./").rsplit('=').next() == Some(file);
            suite
                .command
                .iter()
                .flat_map(|word| word.split(' '))
                .any(names_it)
        });
        let holds_cases = insides().any(|(suite, file)| {
            ids::starting_with(
                &self.baseline.cases,
                &case_id(&suite.name, &format!("{file}::")),
            )
            .count()
                > 0
        });
        let role = match roles::by_name(path) {
            Role::Product | Role::Gate | Role::Data if is_started => Role::Harness,
            Role::Prose | Role::Data if holds_cases => Role::Test,
            role @ (Role::Product | Role::Data) if !tree.has(path) => role,
            _ => {
                let text = tree.text(self.store, path)?.unwrap_or_default();
                roles::of(path, &text, |name| self.mentions(path, name))
            }
        };
        self.roles.borrow_mut().insert(path.to_owned(), role);
        Ok(role)
    }

    fn mentions(&self, own_path: &str, name: &str) -> Mentions {
        let mut mentions = Mentions::default();
        for path in self.holding(&self.baseline.tree, name, |path| {
            path != own_path && is_source_file(path)
        }) {
            let role = roles::by_name(path);
            mentions.by_tests |= role.is_for_tests();
            mentions.by_product |= role == Role::Product;
        }
        mentions
    }

    /// The files that `is_wanted` and that hold some text.
    pub fn holding<'t>(
        &self,
        tree: &'t Frozen,
        text: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Vec<&'t str> {
        let holds = |path: &&str| {
            tree.text(self.store, path)
                .is_ok_and(|it| it.is_some_and(|it| it.contains(text)))
        };
        tree.paths()
            .filter(|path| is_wanted(path))
            .filter(holds)
            .collect()
    }

    pub fn version(&self, tree: &Frozen, path: &str) -> Result<Option<Rc<Version>>> {
        let Some(hash) = tree.0.get(path) else {
            return Ok(None);
        };
        let key = (path.to_owned(), hash.clone());
        if let Some(version) = self.versions.borrow().get(&key) {
            return Ok(Some(version.clone()));
        }
        let (text, is_for_tests) = (
            tree.text(self.store, path)?,
            self.role(path)?.is_for_tests(),
        );
        let outline = text
            .as_ref()
            .and_then(|text| Outline::of(path, text, is_for_tests));
        let version = Rc::new(Version { text, outline });
        self.versions.borrow_mut().insert(key, version.clone());
        Ok(Some(version))
    }

    pub fn changes(&self, before: &Frozen, after: &Frozen) -> Result<Vec<FileChange>> {
        let mut changes = Vec::new();
        for path in before.differences(after) {
            let role = self.role(path)?;
            let is_an_expectation = role == Role::Test && self.baseline.tree.has(path);
            if is_an_expectation || is_source_file(path) || !(self.outputs)(path) {
                let (before, after) = (self.version(before, path)?, self.version(after, path)?);
                changes.push(FileChange {
                    path: path.to_owned(),
                    role,
                    before,
                    after,
                });
            }
        }
        Ok(changes)
    }

    /// The tests that some files declare, as cases that did not run.
    pub fn declared<'p>(
        &self,
        tree: &Frozen,
        suite: &SuiteSpec,
        paths: impl IntoIterator<Item = &'p str>,
        reported: &Cases,
    ) -> Result<Cases> {
        let mut cases = Cases::new();
        for path in paths.into_iter().filter(|path| may_hold_tests(suite, path)) {
            let version = self.version(tree, path)?;
            let units = version
                .iter()
                .filter_map(|it| it.outline.as_ref())
                .flat_map(|it| &it.units);
            let suites = std::slice::from_ref(suite);
            for unit in units.filter(|unit| unit.kind == UnitKind::Test) {
                if ids::of_unit(suites, path, unit, reported).is_empty() {
                    let (package, inside) = self.package_of(tree, path)?;
                    let outcome = if unit.is_conditional {
                        Outcome::Skip
                    } else {
                        Outcome::Error
                    };
                    let id = ids::predicted(suite, path, unit, (&package, inside));
                    cases.insert(
                        id,
                        Seen {
                            is_parsed: true,
                            ..Seen::new(outcome)
                        },
                    );
                }
            }
        }
        Ok(cases)
    }

    /// The name in the nearest Cargo.toml or go.mod, and the path from there.
    fn package_of<'p>(&self, tree: &Frozen, path: &'p str) -> Result<(String, &'p str)> {
        let (manifest, key) = if path.ends_with(".go") {
            ("go.mod", "module")
        } else {
            ("Cargo.toml", "name")
        };
        for at in path.rmatch_indices('/').map(|(at, _)| at + 1).chain([0]) {
            let text = tree
                .text(self.store, &format!("{}{manifest}", &path[..at]))?
                .unwrap_or_default();
            if let Some(name) = text.lines().find_map(|line| line.strip_prefix(key)) {
                return Ok((
                    name.trim_matches([' ', '=', '"', '\'']).to_owned(),
                    &path[at..],
                ));
            }
        }
        Ok((String::new(), path))
    }
}

fn may_hold_tests(suite: &SuiteSpec, path: &str) -> bool {
    let Some(inside) = ids::inside(suite, path).filter(|_| suite.runner != "command") else {
        return false;
    };
    let name = roles::file_name(path);
    let is_a_sample =
        |part| ["benches", "examples", "fixtures", "testdata", "vendor"].contains(&part);
    !inside.split('/').any(is_a_sample)
        && match Language::of(path) {
            Some(Language::Python) => name.starts_with("test") || name.ends_with("_test.py"),
            Some(Language::Go) => name.ends_with("_test.go"),
            Some(Language::JavaScript) => roles::by_name(path) == Role::Test,
            language => language.is_some(),
        }
}
