//! What some edits reach in a suite, as finely as its runner allows.

use std::collections::{BTreeMap, BTreeSet};

use super::record::{Edits, Record};
use crate::analysis::file_roles::{Role, is_about_the_project, is_test_file};
use crate::base::types::{ProjectPath, RunnerId, text};
use crate::base::workspace::{Snapshot, Workspace};
use crate::engine::runners::{Executables, Granularity, Suite};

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
        let granularity = self.suite.runner.capabilities().granularity;
        // Code may find a new file by a pattern, or take it for one of the same name.
        let is_explained = |path: &ProjectPath| match granularity {
            _ if self.is_new_test_file(path) || self.is_foreign(path) => true,
            Granularity::Case => self.is_out_of_sight(path),
            Granularity::TestFile => self.is_no_input(path),
            _ => false,
        };
        if let Some(path) = edits.added.iter().find(|path| !is_explained(path)) {
            return Err(format!("{path} is new"));
        }
        let changed: Vec<_> = edits.added.iter().chain(&edits.modified).copied().collect();
        let mut reach = match granularity {
            Granularity::Case => self.by_case(edits)?,
            Granularity::TestFile => self.by_test_file(&changed)?,
            Granularity::Package => return self.by_package(&changed),
            Granularity::Executable => return self.by_executable(&changed),
            Granularity::Suite => return self.by_suite(&changed),
        };
        let new_files = edits
            .added
            .iter()
            .filter(|path| self.is_new_test_file(path));
        reach
            .containers
            .extend(new_files.filter_map(|path| self.in_suite(path)));
        Ok(reach)
    }

    pub fn folder(&self) -> ProjectPath {
        self.workspace
            .relative(&self.suite.folder)
            .unwrap_or_default()
    }

    pub fn in_suite(&self, path: &ProjectPath) -> Option<String> {
        path.below(&self.folder()).map(str::to_owned)
    }

    pub fn in_project(&self, container: &str) -> ProjectPath {
        let path = self.suite.folder.join(container);
        self.workspace.relative(&path).unwrap_or_default()
    }

    pub fn has_own_language(&self, path: &ProjectPath) -> bool {
        self.suite
            .runner
            .test_extensions()
            .contains(&path.extension())
    }

    /// Whether it is code that only a suite in another language tests.
    pub fn is_foreign(&self, path: &ProjectPath) -> bool {
        self.suite.runner.capabilities().language.is_some()
            && self.extensions.contains(&path.extension())
            && !self.has_own_language(path)
    }

    /// Whether it matters only to tests that are seen to read files or start processes.
    pub fn is_no_input(&self, path: &ProjectPath) -> bool {
        self.is_foreign(path) || is_about_the_project(path)
    }

    pub fn is_new_test_file(&self, path: &ProjectPath) -> bool {
        // Named as a path, a file may run that the project's command would leave out.
        let is_run_by_name = self.suite.runner.capabilities().granularity == Granularity::TestFile;
        let is_beside_others = || {
            let containers = self.record.containers();
            containers
                .iter()
                .any(|file| self.in_project(file).folder() == path.folder())
        };
        self.has_own_language(path)
            && is_test_file(&path.name().into())
            && Role::by_name(path) == Role::Test
            && (!is_run_by_name || is_beside_others())
    }

    pub fn of_containers(&self, is_reached: impl Fn(&str) -> bool) -> Reach {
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
