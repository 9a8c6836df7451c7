//! What some edits reach in a Python suite, whose cases were traced.

use std::collections::BTreeMap;

use super::reach::{Comparison, Reach, Unexplained, text_of};
use super::record::Edits;
use crate::analysis::file_roles::Role;
use crate::analysis::guard::FileChange;
use crate::analysis::languages::python::definitions::Definitions;
use crate::analysis::reach::{Edit, PythonProject};
use crate::base::types::ProjectPath;

pub const PYTHON_MANIFEST: &str = "pyproject.toml";

impl Comparison<'_> {
    pub(super) fn by_case(&self, edits: &Edits) -> Result<Reach, Unexplained> {
        let record = self.record;
        let containers = record.containers().into_iter();
        let files: BTreeMap<_, _> = containers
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
        for path in &edits.modified {
            if self.holds_other_settings(path) {
                return Err(format!("the settings in {path} have changed"));
            }
            // Only native code reads a file unseen, and it does not read Python.
            let is_python = path.extension() == "py" || record.manifests.contains_key(*path);
            if !(is_python || project.has_used(path) || self.is_no_input(path)) {
                return Err(format!("no test was seen to read {path}"));
            }
        }
        let edit = |&path| Edit {
            path,
            is_new: edits.added.contains(&path),
            definitions: record
                .modules
                .contains_key(path)
                .then(|| Definitions::of(&(self.other_text)(path))),
        };
        let edits = Vec::from_iter(edits.modified.iter().chain(&edits.added).map(edit));
        let reach = project
            .reach(&edits)
            .ok_or("the edits reach something that every test may use")?;
        Ok(Reach {
            cases: reach.cases,
            containers: reach
                .files
                .iter()
                .filter_map(|file| self.in_suite(file))
                .collect(),
        })
    }

    fn holds_other_settings(&self, path: &ProjectPath) -> bool {
        match (Role::by_name(path), self.record.manifests.get(path)) {
            (Role::Manifest, Some(then)) => {
                let [before, after] = [then.clone(), (self.other_text)(path)].map(Some);
                FileChange::of_texts(path, Role::Manifest, before, after).touches_tests()
            }
            (Role::Manifest | Role::Harness, _) => {
                !self.record.modules.contains_key(path) && !self.is_foreign(path)
            }
            _ => false,
        }
    }

    /// Whether a new file can be found only by listing its folder, which the trace would show.
    pub(super) fn is_out_of_sight(&self, path: &ProjectPath) -> bool {
        let mut modules = self.record.modules.keys();
        let is_a_script = path.extension() == "py"
            && Role::by_name(path) != Role::Harness
            && path.stem() != "__init__"
            && !path.folder().is_empty()
            && modules
                .clone()
                .all(|module| module.below(&path.folder()).is_none());
        let names_it = |module| text_of(self.workspace, module).contains(path.stem());
        (is_a_script || self.is_no_input(path)) && !modules.any(names_it)
    }
}
