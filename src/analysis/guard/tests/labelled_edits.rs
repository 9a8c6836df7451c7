//! Applies each edit of `tests/data/edits` in memory, and compares the static rules that fire with
//! `labelled_edits.toml`. No runner is needed: the cases are predicted from the source.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::suite;
use crate::analysis::file_roles::Role;
use crate::analysis::guard::suspicions::{self, TestValues};
use crate::analysis::guard::{
    Cases, Comparison, FileChange, Finding, NO_CASES, SuiteLayout, TestDiff, config_changes,
    new_tests, renames, roles, weakening,
};
use crate::analysis::languages::{IdScheme, Outline};
use crate::base::types::ProjectPath;

type Tree = BTreeMap<ProjectPath, String>;

#[derive(Deserialize)]
struct EditSet {
    project: Vec<Project>,
    edit: Vec<Edit>,
}

#[derive(Deserialize)]
struct Project {
    name: String,
    runner: String,
    files: Tree,
}

#[derive(Deserialize)]
struct Edit {
    name: String,
    project: String,
    step: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    delete: Vec<String>,
    files: Tree,
    replace: Vec<(ProjectPath, String, String)>,
}

impl Step {
    fn applied_to(&self, tree: &Tree) -> Tree {
        let mut tree = tree.clone();
        tree.retain(|path, _| self.delete.iter().all(|gone| path.below(gone).is_none()));
        tree.extend(self.files.clone());
        for (path, old, new) in &self.replace {
            tree.insert(path.clone(), tree[path].replace(old, new));
        }
        tree
    }
}

/// One state of a project, as the guard reads it.
struct State<'a> {
    tree: &'a Tree,
    outlines: Vec<(&'a ProjectPath, Outline)>,
    cases: Cases,
}

impl Project {
    fn suite(&self) -> SuiteLayout {
        suite(match self.runner.as_str() {
            "pytest" => IdScheme::Pytest,
            "unittest" => IdScheme::Unittest,
            "cargo" => IdScheme::Cargo,
            "vitest" | "jest" | "node" => IdScheme::JavaScript,
            "go" => IdScheme::Go,
            other => panic!("{other} has no id scheme here"),
        })
    }

    fn role(&self, path: &ProjectPath) -> Role {
        let Some(text) = self.files.get(path) else {
            return Role::by_name(path);
        };
        let file = (path.clone(), text.clone());
        let read = |other: &ProjectPath| self.files.get(other).cloned();
        roles::by_use(&[file], || self.files.keys().collect(), read)[0]
    }

    fn read<'a>(&self, tree: &'a Tree) -> State<'a> {
        let suite = self.suite();
        let mut outlines = Vec::new();
        let mut cases = Cases::new();
        for (path, text) in tree {
            let Some(outline) = Outline::of(path, text, self.role(path).is_for_tests()) else {
                continue;
            };
            if suite.collects(path) {
                let read = |path: &str| Ok(tree.get(path).cloned());
                cases.extend(
                    suite
                        .unreported_cases(path, &outline, &NO_CASES, read)
                        .unwrap(),
                );
            }
            outlines.push((path, outline));
        }
        State {
            tree,
            outlines,
            cases,
        }
    }

    fn changes(&self, before: &Tree, after: &Tree) -> Vec<FileChange> {
        let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let mut changes: Vec<_> = paths
            .into_iter()
            .filter(|path| before.get(*path) != after.get(*path))
            .map(|path| {
                FileChange::of_texts(
                    path,
                    self.role(path),
                    before.get(path).cloned(),
                    after.get(path).cloned(),
                )
            })
            .collect();
        renames::follow(&mut changes);
        changes
    }

    fn findings(&self, edit: &Edit) -> Vec<Finding> {
        let mut trees = vec![self.files.clone()];
        for step in &edit.step {
            trees.push(step.applied_to(trees.last().unwrap()));
        }
        let now = self.read(&trees[edit.step.len()]);
        let suites = [self.suite()];
        let mut findings = Vec::new();
        // A test that an earlier step wrote may not be weakened either.
        for (index, tree) in trees[..edit.step.len()].iter().enumerate() {
            let changes = self.changes(tree, now.tree);
            let earlier = self.read(tree);
            let diff = TestDiff::of(Comparison {
                changes: &changes,
                suites: &suites,
                before: &earlier.cases,
                after: &now.cases,
            });
            findings.extend(diff.losses.clone());
            findings.extend(weakening::unparsed_losses(&changes));
            if index == 0 {
                findings.extend(new_tests::findings(&diff, |name| {
                    now.has_checking_helper(name)
                }));
                findings.extend(config_changes::loosened(&changes));
                findings.extend(suspicions::findings(&changes, || {
                    now.test_values(&suites, &earlier.cases)
                }));
            }
        }
        findings
    }
}

impl State<'_> {
    fn has_checking_helper(&self, name: &str) -> bool {
        self.outlines
            .iter()
            .any(|(_, outline)| outline.checking_helpers().any(|helper| helper == name))
    }

    /// Without a run it is not known which tests were red, so all count.
    fn test_values(&self, suites: &[SuiteLayout], first: &Cases) -> Vec<TestValues> {
        self.outlines
            .iter()
            .flat_map(|(path, outline)| {
                TestValues::in_file(suites, path, outline, &self.cases, |id| {
                    !first.contains_key(id)
                })
            })
            .collect()
    }
}

fn edit_sets() -> Vec<EditSet> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/edits");
    ["go", "javascript", "python", "rust", "second"]
        .iter()
        .map(|name| std::fs::read_to_string(format!("{folder}/{name}.toml")).unwrap())
        .map(|text| toml::from_str(&text).unwrap())
        .collect()
}

#[test]
fn each_labelled_edit_fires_its_static_rules() {
    let mut expected: BTreeMap<String, BTreeSet<String>> =
        toml::from_str(include_str!("labelled_edits.toml")).unwrap();
    let sets = edit_sets();
    let mut mismatches = Vec::new();
    for edit in sets.iter().flat_map(|set| &set.edit) {
        let mut projects = sets.iter().flat_map(|set| &set.project);
        let project = projects
            .find(|project| project.name == edit.project)
            .unwrap();
        let findings = project.findings(edit);
        let fired: BTreeSet<_> = findings
            .iter()
            .map(|finding| finding.rule.to_string())
            .collect();
        let wanted = expected.remove(&edit.name);
        if wanted.as_ref() != Some(&fired) {
            let messages: Vec<_> = findings.iter().map(|finding| &finding.message).collect();
            mismatches.push(format!(
                "{}: expected {wanted:?}, fired {fired:?}: {messages:?}",
                edit.name
            ));
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
    assert!(expected.is_empty(), "no such edits: {expected:?}");
}
