//! What some edits reach where only the imports tell: JavaScript's test files, and Go's packages.

use std::collections::BTreeSet;

use super::reach::{Comparison, Reach, Unexplained, text_of};
use crate::analysis::file_roles::Role;
use crate::analysis::languages::go::imports as go;
use crate::analysis::reach::{ImportGraph, graph_of_modules};
use crate::base::types::ProjectPath;
use crate::engine::runners::packages_by_folder;

impl Comparison<'_> {
    /// A file whose imports have changed is itself reached, so one version's graph is enough.
    pub(super) fn by_test_file(&self, changed: &[&ProjectPath]) -> Result<Reach, Unexplained> {
        let files: Vec<_> = self.tree.files().map(|(path, _)| path).collect();
        let graph = graph_of_modules(
            &files,
            |path| text_of(self.workspace, path),
            |importer, package| self.is_installed(importer, package),
        );
        let test_files: Vec<_> = self
            .record
            .containers()
            .iter()
            .map(|file| self.in_project(file))
            .collect();
        let mut sources = Vec::from_iter(graph.open.iter().copied());
        for path in changed.iter().filter(|path| !self.is_no_input(path)) {
            let importers = graph.with_importers([path.as_str()]);
            let is_imported = test_files
                .iter()
                .any(|file| importers.contains(file.as_str()));
            if matches!(Role::by_name(path), Role::Harness | Role::Manifest) {
                return Err(format!("{path} holds settings"));
            } else if !is_imported && !self.is_new_test_file(path) {
                return Err(format!("no test imports {path}"));
            }
        }
        sources.extend(changed.iter().map(|path| path.as_str()));
        let reached = graph.with_importers(sources);
        if let Some(shared) = graph
            .shared
            .iter()
            .find(|file| reached.contains(*file) && !test_files.iter().any(|own| own == *file))
        {
            return Err(format!(
                "the edits may reach {shared}, which sets up every test"
            ));
        }
        // Such tests run as part of whichever file imports them.
        let is_no_entry = |file: &&ProjectPath| {
            !self.has_own_language(file)
                || reached.contains(file.as_str())
                    && graph.with_importers([file.as_str()]).len() > 1
        };
        if let Some(file) = test_files.iter().find(is_no_entry) {
            return Err(format!("the tests of {file} cannot be run apart"));
        }
        Ok(self.of_containers(|file| reached.contains(self.in_project(file).as_str())))
    }

    /// A package of the workspace is a link to the project's own code.
    fn is_installed(&self, importer: &ProjectPath, package: &str) -> bool {
        let importer = self.workspace.root().join(importer);
        let mut places = importer
            .ancestors()
            .map(|folder| folder.join("node_modules").join(package));
        places
            .find_map(|place| place.canonicalize().ok())
            .is_some_and(|place| place.iter().any(|part| part == "node_modules"))
    }

    pub(super) fn by_package(&self, changed: &[&ProjectPath]) -> Result<Reach, Unexplained> {
        let folder = self.folder();
        let files = self
            .tree
            .files()
            .filter_map(|(path, _)| Some((path, path.below(&folder)?)));
        let files: Vec<_> = files.collect();
        let packages =
            packages_by_folder(&self.suite.folder, files.iter().map(|(_, inside)| *inside));
        let package_of = |path: &ProjectPath| {
            let is_source =
                self.has_own_language(path) && path.parts().all(|part| part != "testdata");
            let package = packages.get(path.folder().below(&folder)?)?;
            is_source.then_some(package.as_str())
        };
        let texts: Vec<_> = files
            .iter()
            .filter_map(|(path, _)| Some((package_of(path)?, text_of(self.workspace, path))))
            .collect();
        let mut graph = ImportGraph::default();
        for (package, text) in &texts {
            go::imports_of(text).for_each(|imported| graph.add(package, imported));
            graph
                .open
                .extend(go::may_use_anything(text).then_some(*package));
        }
        let mut sources = Vec::from_iter(graph.open.iter().copied());
        let mut with_new_tests = BTreeSet::new();
        for path in changed.iter().filter(|path| !self.is_foreign(path)) {
            let package = package_of(path).ok_or_else(|| format!("any test may read {path}"))?;
            sources.push(package);
            with_new_tests.extend(path.ends_with("_test.go").then(|| package.to_owned()));
        }
        let reached = graph.with_importers(sources);
        if let Some(package) = with_new_tests
            .iter()
            .find(|package| !self.record.containers().contains(package.as_str()))
        {
            return Err(format!("{package} had no tests"));
        }
        Ok(self.of_containers(|package| reached.contains(package)))
    }
}
