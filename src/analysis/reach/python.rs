//! The cases of a Python suite that some edits can reach, by what each was seen to use.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::ImportGraph;
use super::names::{Spread, is_registered, module_symbol};
use super::trace::{Trace, Use, Uses};
use crate::analysis::file_roles::Role;
use crate::analysis::languages::python::definitions::Definitions;
use crate::base::types::{ProjectPath, RunnerId};

pub struct PythonProject<'a> {
    pub trace: &'a Trace,
    /// The modules that were loaded, as they were then.
    pub modules: &'a BTreeMap<ProjectPath, Definitions>,
    /// Each case, with the file that holds it.
    pub cases: Vec<(&'a RunnerId, ProjectPath)>,
}

/// A file whose content differs from the one that was traced.
pub struct Edit<'a> {
    pub path: &'a ProjectPath,
    /// Its other version, if it is among the modules.
    pub definitions: Option<Definitions>,
    /// It is code in another language, or another suite's, which native code would not read.
    pub is_foreign: bool,
}

#[derive(Debug, Default)]
pub struct PythonReach {
    pub cases: BTreeSet<RunnerId>,
    /// Files that must be collected although no known case of theirs may be reached.
    pub files: BTreeSet<ProjectPath>,
}

impl PythonProject<'_> {
    /// The error says which edit may reach every test, and why.
    pub fn reach(&self, edits: &[Edit]) -> Result<PythonReach, String> {
        let test_files: BTreeSet<_> = self.cases.iter().map(|(_, file)| file.as_str()).collect();
        let conftests = self
            .modules
            .keys()
            .filter(|path| path.name() == "conftest.py");
        let collected = conftests
            .map(ProjectPath::as_str)
            .chain(test_files.iter().copied())
            .collect();
        let mut spread = Spread::new(self.modules, &collected);
        let mut edited_modules = Vec::new();
        for edit in edits {
            let path = edit.path;
            if let (Some(old), Some(new)) = (self.modules.get(path), &edit.definitions) {
                if spread.add_edit(path, old, new) {
                    edited_modules.push(path.as_str());
                    if self.needs_whole_module(path, old, &spread) {
                        spread.whole_modules.insert(path);
                    }
                }
            } else if test_files.contains(path.as_str()) {
                spread.whole_modules.insert(path);
            } else if !self.is_explained(edit) {
                return Err(format!("no test was seen to read {path}"));
            }
        }

        let was_read = self.trace.places(
            |used| matches!(used, Use::Read(path) if edits.iter().any(|edit| edit.path == path)),
        );
        let directly = &self.entries_of(&spread) | &was_read;
        spread.add_users_of_caches(&self.functions_used_with(&directly), !was_read.is_empty());
        let mut changed = &self.entries_of(&spread) | &was_read;
        changed.extend(self.trace.places(|used| match used {
            Use::Read(path) => self.trace.written.contains(path),
            used => *used == Use::Process,
        }));
        let generated = self
            .modules
            .keys()
            .filter(|path| self.trace.written.contains(*path));
        spread
            .whole_modules
            .extend(generated.map(ProjectPath::as_str));

        let graph = self.import_graph(&test_files);
        let changed_at_import = self
            .trace
            .of_modules
            .iter()
            .filter(|(_, uses)| !uses.is_disjoint(&changed));
        let whole = graph.with_importers(
            changed_at_import
                .map(|(module, _)| module.as_str())
                .chain(spread.whole_modules.iter().copied()),
        );
        changed.extend(self.trace.places(|used| match used {
            Use::Import(path) | Use::Function(path, _) => {
                whole.contains(path.as_str()) && !test_files.contains(path.as_str())
            }
            Use::Read(_) | Use::Process => false,
        }));
        if !self.trace.of_all.is_disjoint(&changed) {
            return Err("the edits reach code that runs before every test".to_owned());
        }

        let mut reach = PythonReach::default();
        for (id, file) in &self.cases {
            let is_a_doctest_file = file.extension() != "py";
            let uses = self.trace.of_cases.get(*id);
            if whole.contains(file.as_str())
                || uses.is_none_or(|uses| !uses.is_disjoint(&changed))
                || is_a_doctest_file && (spread.has_changed_a_name() || !whole.is_empty())
            {
                reach.cases.insert((*id).clone());
            }
        }
        for module in edited_modules {
            self.add_files_to_collect(module, &graph, &test_files, &mut reach);
        }
        Ok(reach)
    }

    fn is_explained(&self, edit: &Edit) -> bool {
        let was_read = self.trace.uses.contains(&Use::Read(edit.path.clone()));
        match Role::by_name(edit.path) {
            Role::Harness | Role::Manifest => false,
            Role::Prose | Role::CiConfig => true,
            Role::Product | Role::Test | Role::Data => was_read || edit.is_foreign,
        }
    }

    /// Whether the trace of functions cannot be trusted for an edited module.
    fn needs_whole_module(&self, path: &ProjectPath, old: &Definitions, spread: &Spread) -> bool {
        // A decorator may compile a function from its source, so that it is never entered.
        let may_be_compiled = |name: &str| {
            let entry = Use::Function(path.clone(), name.to_owned());
            is_registered(old, Some(name)) && !self.trace.uses.contains(&entry)
        };
        let was_loaded_untraced = !self.trace.of_modules.contains_key(path);
        let mut edited = spread
            .functions
            .iter()
            .filter(|(file, _)| *file == path.as_str());
        self.trace.lacks_functions
            || was_loaded_untraced
            || edited.any(|(_, name)| may_be_compiled(name))
    }

    fn entries_of(&self, spread: &Spread) -> Uses {
        self.trace.places(|used| {
            matches!(used, Use::Function(path, name) if spread.functions.contains(&(path, name)))
        })
    }

    /// The functions that were entered by whatever had one of some uses.
    fn functions_used_with(&self, some: &Uses) -> HashSet<(&str, &str)> {
        let users = self
            .trace
            .of_cases
            .values()
            .chain(self.trace.of_modules.values());
        let places: HashSet<_> = users
            .filter(|uses| !uses.is_disjoint(some))
            .flatten()
            .collect();
        let functions =
            places
                .into_iter()
                .filter_map(|place| match &self.trace.uses[*place as usize] {
                    Use::Function(path, name) => Some((path.as_str(), name.as_str())),
                    _ => None,
                });
        functions.collect()
    }

    /// Only a module's first import is seen, so the others are read from the source, by name.
    fn import_graph(&self, test_files: &BTreeSet<&str>) -> ImportGraph<'_> {
        let mut graph = ImportGraph::default();
        for module in self.modules.keys() {
            let name = module_symbol(module);
            let package = (module.stem() == "__init__").then(|| module.folder());
            let holds_tests = test_files.contains(module.as_str());
            for (importer, definitions) in self.modules {
                if definitions.imported.contains(&name)
                    || definitions.computes_imports && !holds_tests
                    || package
                        .as_ref()
                        .is_some_and(|package| importer.below(package).is_some())
                {
                    graph.add(importer, module);
                }
            }
        }
        for (importer, uses) in &self.trace.of_modules {
            for place in uses {
                if let Use::Import(module) = &self.trace.uses[*place as usize] {
                    graph.add(importer, module);
                }
            }
        }
        graph
    }

    /// An edited test file may have new cases, as may those that inherit from it. Any other module
    /// must at least be loaded, since it may no longer compile.
    fn add_files_to_collect<'a>(
        &'a self,
        module: &'a str,
        graph: &ImportGraph<'a>,
        test_files: &BTreeSet<&str>,
        reach: &mut PythonReach,
    ) {
        let importers = graph.with_importers([module]);
        let importers = test_files.iter().filter(|file| importers.contains(*file));
        if test_files.contains(module) {
            return reach
                .files
                .extend(importers.map(|file| ProjectPath::from(*file)));
        }
        let entries = self
            .trace
            .places(|used| matches!(used, Use::Function(path, _) if *path == module));
        let enters_it = |id: &RunnerId| {
            self.trace
                .of_cases
                .get(id)
                .is_some_and(|uses| !uses.is_disjoint(&entries))
        };
        let sets_up_with_it = |file: &ProjectPath| {
            self.trace
                .of_modules
                .get(file)
                .is_some_and(|uses| !uses.is_disjoint(&entries))
        };
        let mut reached = self
            .cases
            .iter()
            .filter(|(id, _)| reach.cases.contains(*id));
        if reached.any(|(id, file)| enters_it(id) || sets_up_with_it(file)) {
            return;
        }
        match self.cases.iter().find(|(id, _)| enters_it(id)) {
            Some((id, _)) => _ = reach.cases.insert((*id).clone()),
            None => reach
                .files
                .extend(importers.map(|file| ProjectPath::from(*file))),
        }
    }
}
