//! What some edits reach in a suite, as finely as its runner allows.

use std::collections::{BTreeMap, BTreeSet};

use super::record::{Edits, Record};
use crate::analysis::file_roles::{Role, is_test_file};
use crate::analysis::languages::go::imports as go;
use crate::analysis::languages::python::definitions::Definitions;
use crate::analysis::reach::{Edit, ImportGraph, PythonProject, graph_of_modules};
use crate::base::types::{ProjectPath, RunnerId, text};
use crate::base::workspace::{Snapshot, Workspace};
use crate::engine::runners::{Executables, Granularity, Suite, packages_by_folder};

/// Why all of the suite may be reached.
pub(super) type Unexplained = String;

#[derive(Debug, Default)]
pub struct Reach {
    pub cases: BTreeSet<RunnerId>,
    /// Files and packages that may have cases which the record lacks.
    pub containers: BTreeSet<String>,
}

/// A suite's record beside another version of the project.
pub(super) struct Comparison<'a> {
    pub workspace: &'a Workspace,
    pub tree: &'a Snapshot,
    pub suite: &'a Suite,
    pub record: &'a Record,
    /// Of the code that the project's suites test.
    pub extensions: &'a [&'static str],
    /// A file's text in that other version.
    pub other_text: &'a dyn Fn(&ProjectPath) -> String,
    pub executables: &'a Executables,
}

/// What the differences from another version reach, by the record that `run_id` left of the present
/// one. `versions` has the other text of each file that differs. `None` when that may be anything.
pub fn reach_of_versions(
    workspace: &Workspace,
    tree: &Snapshot,
    suite: &Suite,
    run_id: &str,
    versions: &BTreeMap<&ProjectPath, &str>,
) -> Option<Reach> {
    let record = Record::load(workspace, &suite.name).filter(|record| record.run_id == run_id)?;
    let comparison = Comparison {
        workspace,
        tree,
        suite,
        record: &record,
        extensions: &[],
        other_text: &|path| versions.get(path).copied().unwrap_or_default().to_owned(),
        executables: &Executables::new(),
    };
    let edits = Edits {
        modified: versions.keys().copied().collect(),
        ..Edits::default()
    };
    comparison.reach(&edits).ok()
}

pub(super) fn text_of(workspace: &Workspace, path: &ProjectPath) -> String {
    text::decode_file(&std::fs::read(workspace.root().join(path)).unwrap_or_default())
}

impl Comparison<'_> {
    pub fn reach(&self, edits: &Edits) -> Result<Reach, Unexplained> {
        if edits.is_empty() {
            return Ok(Reach::default());
        } else if edits.has_deleted {
            return Err("a file was deleted or moved".to_owned());
        }
        // Code may find a new file by a pattern, or take it for one of the same name.
        if let Some(path) = edits
            .added
            .iter()
            .find(|path| !self.is_new_test_file(path) && !self.is_foreign(path))
        {
            return Err(format!("{path} is new"));
        }
        let changed: Vec<_> = edits.added.iter().chain(&edits.modified).copied().collect();
        let mut reach = match self.suite.runner.capabilities().granularity {
            Granularity::Case => self.by_case(&edits.modified)?,
            Granularity::TestFile => self.by_test_file(&changed)?,
            Granularity::Package => return self.by_package(&changed),
            Granularity::Executable => return self.by_executable(&changed),
            Granularity::Suite => return self.by_suite(&changed),
        };
        let new_files = edits.added.iter().filter(|path| !self.is_foreign(path));
        reach
            .containers
            .extend(new_files.filter_map(|path| self.in_suite(path)));
        Ok(reach)
    }

    fn folder(&self) -> ProjectPath {
        self.workspace
            .relative(&self.suite.folder)
            .unwrap_or_default()
    }

    pub fn in_suite(&self, path: &ProjectPath) -> Option<String> {
        path.below(&self.folder()).map(str::to_owned)
    }

    fn in_project(&self, container: &str) -> ProjectPath {
        let path = self.suite.folder.join(container);
        self.workspace.relative(&path).unwrap_or_default()
    }

    fn has_own_language(&self, path: &ProjectPath) -> bool {
        self.suite
            .runner
            .test_extensions()
            .contains(&path.extension())
    }

    /// Whether it is code that only a suite in another language tests.
    fn is_foreign(&self, path: &ProjectPath) -> bool {
        self.suite.runner.capabilities().language.is_some()
            && self.extensions.contains(&path.extension())
            && !self.has_own_language(path)
    }

    /// Whether it matters only to tests that read files or start processes.
    fn is_no_code_of_its_own(&self, path: &ProjectPath) -> bool {
        self.is_foreign(path) || Role::by_name(path) == Role::Prose
    }

    fn is_new_test_file(&self, path: &ProjectPath) -> bool {
        let is_beside_others = || {
            let containers = self.record.containers();
            containers
                .iter()
                .any(|file| self.in_project(file).folder() == path.folder())
        };
        self.has_own_language(path)
            && is_test_file(&path.name().into())
            && Role::by_name(path) == Role::Test
            && (!self.suite.runner.capabilities().ids_start_with_file || is_beside_others())
    }

    fn of_containers(&self, is_reached: impl Fn(&str) -> bool) -> Reach {
        let cases = self
            .record
            .cases
            .keys()
            .filter(|id| is_reached(id.container()));
        Reach {
            cases: cases.cloned().collect(),
            containers: BTreeSet::new(),
        }
    }

    fn by_case(&self, modified: &[&ProjectPath]) -> Result<Reach, Unexplained> {
        let record = self.record;
        let files: BTreeMap<_, _> = record
            .containers()
            .into_iter()
            .map(|file| (file, self.in_project(file)))
            .collect();
        let project = PythonProject {
            trace: &record.trace,
            modules: &record.modules,
            cases: record
                .cases
                .keys()
                .map(|id| (id, files[id.container()].clone()))
                .collect(),
        };
        let edit = |&path| Edit {
            path,
            definitions: record
                .modules
                .contains_key(path)
                .then(|| Definitions::of(&(self.other_text)(path))),
            is_foreign: self.is_foreign(path),
        };
        let reach = project.reach(&Vec::from_iter(modified.iter().map(edit)))?;
        Ok(Reach {
            cases: reach.cases,
            containers: reach
                .files
                .iter()
                .filter_map(|file| self.in_suite(file))
                .collect(),
        })
    }

    /// A file whose imports have changed is itself reached, so one version's graph is enough.
    fn by_test_file(&self, changed: &[&ProjectPath]) -> Result<Reach, Unexplained> {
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
        for path in changed
            .iter()
            .filter(|path| !self.is_no_code_of_its_own(path))
        {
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

    fn by_package(&self, changed: &[&ProjectPath]) -> Result<Reach, Unexplained> {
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

    fn by_executable(&self, changed: &[&ProjectPath]) -> Result<Reach, Unexplained> {
        let (now, then) = (self.executables, &self.record.executables);
        let own: Vec<_> = changed
            .iter()
            .filter(|path| !self.is_foreign(path))
            .collect();
        if let Some(path) = own.iter().find(|path| !self.has_own_language(path)) {
            return Err(format!("any test may read {path}"));
        } else if now.keys().ne(then.keys()) {
            return Err("the build fails, or makes other executables".to_owned());
        }
        let rebuilt: Vec<_> = now
            .keys()
            .filter(|name| now[*name] != then[*name])
            .collect();
        // A program goes by its absolute path.
        if rebuilt.iter().any(|name| name.starts_with('/')) {
            return Err("any test may start a program that was built anew".to_owned());
        } else if let (Some(path), []) = (own.first(), &rebuilt[..]) {
            return Err(format!("no executable is built from {path}"));
        }
        // Doctests have none.
        Ok(self.of_containers(|target| {
            !now.contains_key(target) || rebuilt.iter().any(|name| *name == target)
        }))
    }

    fn by_suite(&self, changed: &[&ProjectPath]) -> Result<Reach, Unexplained> {
        match changed.iter().find(|path| !self.is_foreign(path)) {
            Some(path) => Err(format!(
                "{path} changed, and this runner is selected only as a whole"
            )),
            None => Ok(Reach::default()),
        }
    }
}
