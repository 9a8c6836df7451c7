//! The cases of a Python suite that some edits can reach, by what each was seen to use.

use std::collections::{BTreeSet, HashSet};

use super::ImportGraph;
use super::caches::users_of_caches;
use super::names::{Function, Modules, Spread, is_registered, module_symbol};
use super::trace::{Trace, Use, Uses};
use crate::analysis::languages::python::definitions::Definitions;
use crate::base::types::{ProjectPath, RunnerId};

pub struct PythonProject<'a> {
    pub trace: &'a Trace,
    /// The modules that were loaded, as they were then.
    pub modules: &'a Modules,
    /// Each case, with the file that holds it.
    pub cases: Vec<(&'a RunnerId, ProjectPath)>,
}

/// A file that is new, or whose content differs from the one that was traced.
pub struct Edit<'a> {
    pub path: &'a ProjectPath,
    pub is_new: bool,
    /// Its other version, if it is among the modules.
    pub definitions: Option<Definitions>,
}

#[derive(Debug, Default)]
pub struct PythonReach {
    pub cases: BTreeSet<RunnerId>,
    /// Files that must be collected although no known case of theirs may be reached.
    pub files: BTreeSet<ProjectPath>,
}

impl<'a> PythonProject<'a> {
    /// Whether Python's own use of a file is on record, so that an edit of it can be followed.
    pub fn has_used(&self, path: &ProjectPath) -> bool {
        self.modules.contains_key(path)
            || self.cases.iter().any(|(_, file)| file == path)
            || self.trace.uses.contains(&Use::Read(path.clone()))
    }

    /// `None` when the edits reach code that runs for every test.
    pub fn reach(&self, edits: &[Edit]) -> Option<PythonReach> {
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
        for Edit {
            path, definitions, ..
        } in edits
        {
            if let (Some(old), Some(new)) = (self.modules.get(*path), definitions) {
                if spread.add_edit(path, old, new) {
                    edited_modules.push(path.as_str());
                    self.widen_if_untraced(path, old, &mut spread);
                }
            } else if test_files.contains(path.as_str()) {
                spread.add_whole_module(path, "it holds tests, and is no module");
            }
        }
        let mut changed = self.changed_uses(edits, &mut spread);

        let graph = self.import_graph(&test_files);
        let whole = graph.with_importers(spread.whole_modules.iter().copied());
        changed.extend(self.trace.places(|used| match used {
            Use::Import(path) | Use::Function(path, _) => {
                whole.contains(path.as_str()) && !test_files.contains(path.as_str())
            }
            Use::Read(_) | Use::List(_) | Use::Process => false,
        }));
        if !self.trace.of_all.is_disjoint(&changed) {
            return None;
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
            let importers = graph.with_importers([module]);
            let importers = test_files
                .intersection(&importers)
                .map(|file| ProjectPath::from(*file));
            // An edited test file may have new cases, as may those that inherit from it.
            if test_files.contains(module) || !self.make_a_case_load(module, &mut reach) {
                reach.files.extend(importers);
            }
        }
        Some(reach)
    }

    fn widen_if_untraced<'s>(
        &self,
        path: &'s ProjectPath,
        old: &Definitions,
        spread: &mut Spread<'s>,
    ) {
        // A decorator may compile a function from its source, so that it is never entered.
        let may_be_compiled = |name: &str| {
            let entry = Use::Function(path.clone(), name.to_owned());
            is_registered(old, Some(name)) && !self.trace.uses.contains(&entry)
        };
        let was_loaded_untraced = !self.trace.of_modules.contains_key(path);
        let edited = |(file, name): &Function| *file == path.as_str() && may_be_compiled(name);
        if self.trace.lacks_functions
            || was_loaded_untraced
            || spread.edited_bodies.iter().any(edited)
        {
            spread.add_whole_module(path, "its functions were not traced");
        }
    }

    /// The functions and files that now give something else. What used one at import is changed in turn.
    fn changed_uses<'s>(&self, edits: &[Edit], spread: &mut Spread<'s>) -> Uses
    where
        'a: 's,
    {
        let trace = self.trace;
        let files = trace.places(|used| match used {
            Use::Read(path) => edits.iter().any(|edit| edit.path == path),
            Use::List(folder) => edits
                .iter()
                .any(|edit| edit.is_new && edit.path.below(folder).is_some()),
            _ => false,
        });
        let unknown = trace.places(|used| match used {
            Use::Read(path) => trace.written.contains(path),
            used => *used == Use::Process,
        });
        // A module is read as text for a warning or a traceback, which nothing keeps.
        let sources =
            trace.places(|used| matches!(used, Use::Read(path) if self.modules.contains_key(path)));
        let data = &files - &sources;
        let readers = self.functions_used_with(&data);
        let entered = self.functions_used_with(&(&self.entries_of(spread) | &data));
        let is_changed =
            |function: &Function| spread.functions.contains(function) || readers.contains(function);
        let users = users_of_caches(self.modules, &entered, is_changed);
        spread.functions.extend(users);
        for path in self
            .modules
            .keys()
            .filter(|path| trace.written.contains(*path))
        {
            spread.add_whole_module(path, "a test writes it");
        }

        let mut statements = Vec::from_iter(&trace.of_statements);
        loop {
            let changed = &(&self.entries_of(spread) | &files) | &unknown;
            let reached: Vec<_> = statements
                .extract_if(.., |(_, uses)| !uses.is_disjoint(&changed))
                .collect();
            for ((path, hash), _) in &reached {
                let parts = self
                    .modules
                    .get(path)
                    .into_iter()
                    .flat_map(|module| &module.parts);
                for part in parts.filter(|part| part.hash == *hash) {
                    spread.add_reached_statement(path, part);
                }
            }
            if reached.is_empty() {
                for (path, _) in trace
                    .of_modules
                    .iter()
                    .filter(|(_, uses)| !uses.is_disjoint(&changed))
                {
                    spread.add_whole_module(path, "it uses changed code as it is loaded or set up");
                }
                return changed;
            }
        }
    }

    fn entries_of(&self, spread: &Spread) -> Uses {
        self.trace.places(|used| matches!(used, Use::Function(path, name) if spread.functions.contains(&(path, name))))
    }

    /// The functions that were entered by whatever had one of some uses.
    fn functions_used_with(&self, some: &Uses) -> HashSet<Function<'a>> {
        let trace = self.trace;
        let users = trace
            .of_cases
            .values()
            .chain(trace.of_modules.values())
            .chain(trace.of_statements.values());
        let places: HashSet<_> = users
            .filter(|uses| !uses.is_disjoint(some))
            .flatten()
            .collect();
        let functions = places
            .into_iter()
            .filter_map(|place| match &trace.uses[*place as usize] {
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
        let statements = self
            .trace
            .of_statements
            .iter()
            .map(|((path, _), uses)| (path, uses));
        for (importer, uses) in self.trace.of_modules.iter().chain(statements) {
            for place in uses {
                if let Use::Import(module) = &self.trace.uses[*place as usize] {
                    graph.add(importer, module);
                }
            }
        }
        graph
    }

    /// An edited module may no longer compile, so some case must load it. False when none is known to.
    fn make_a_case_load(&self, module: &str, reach: &mut PythonReach) -> bool {
        let entries = self
            .trace
            .places(|used| matches!(used, Use::Function(path, _) if *path == module));
        let enters_it = |uses: Option<&Uses>| uses.is_some_and(|uses| !uses.is_disjoint(&entries));
        let users = self.cases.iter().filter(|(id, file)| {
            enters_it(self.trace.of_cases.get(*id)) || enters_it(self.trace.of_modules.get(file))
        });
        let users: Vec<_> = users.map(|(id, _)| *id).collect();
        if !users.iter().any(|id| reach.cases.contains(*id)) {
            reach.cases.extend(users.first().copied().cloned());
        }
        !users.is_empty()
    }
}
