//! Which of the base's tests a verdict can depend on. The others are taken to be as they are now.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use super::observe::CurrentState;
use super::proof::may_hide_a_fault;
use super::replay_scope::stays_in_its_file;
use crate::analysis::file_roles::{Role, is_lock_file, is_manifest};
use crate::analysis::guard::{FileChange, When, suspicions};
use crate::base::store::Store;
use crate::base::types::{Outcome, ProjectPath, Result, RunnerId};
use crate::engine::runners::{Selection, Suite};
use crate::engine::testing::{Reach, reach_of_versions};

#[derive(Debug)]
pub enum BaseScope {
    /// Its own suites, found anew and run whole.
    Everything,
    /// What to run of the present suites, by name. One that is not named is not run.
    Some(BTreeMap<String, Selection>),
}

/// Whether a rule asks which tests were red on the base.
pub fn asks_for_red_tests(changes: &[FileChange]) -> bool {
    let has_asked = Cell::new(false);
    suspicions::findings(changes, || {
        has_asked.set(true);
        Vec::new()
    });
    has_asked.get() || may_hide_a_fault(changes)
}

impl BaseScope {
    /// The edited test files and the cases that do not pass. With `finds_mended_tests`, also those
    /// that reach the edited code.
    pub fn of(
        store: &Store,
        current: &CurrentState,
        changes: &[FileChange],
        finds_mended_tests: bool,
    ) -> Result<Self> {
        let (of_tests, of_code): (Vec<_>, Vec<_>) = changes
            .iter()
            .partition(|change| may_change_the_cases(change));
        let is_a_plain_test_file = |change: &&FileChange| {
            change.role == Role::Test
                && !change.items(When::After).is_empty()
                && stays_in_its_file(change)
        };
        if !current.is_complete() || !of_tests.iter().all(is_a_plain_test_file) {
            return Ok(Self::Everything);
        }
        let test_files: Vec<_> = of_tests.iter().map(|change| &change.path).collect();
        let mut selections = BTreeMap::new();
        for spec in &current.suites {
            let suite = spec.in_project(current.workspace())?;
            let scope = SuiteScope {
                current,
                suite: &suite,
                folder: &spec.folder,
            };
            let reach = match finds_mended_tests {
                true => scope.reach(&of_code),
                false => Some(Reach::default()),
            };
            let selection = match reach {
                Some(reach) => scope.selection(store, &test_files, reach)?,
                None => Some(Selection::default()),
            };
            selections.extend(selection.map(|selection| (spec.name.clone(), selection)));
        }
        Ok(Self::Some(selections))
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Some(selections) if selections.is_empty())
    }
}

struct SuiteScope<'a> {
    current: &'a CurrentState,
    suite: &'a Suite,
    folder: &'a ProjectPath,
}

impl SuiteScope<'_> {
    /// `None` when the edits may reach any of its cases.
    fn reach(&self, changes: &[&FileChange]) -> Option<Reach> {
        let edited = changes.iter().filter(|change| change.touches_product());
        let versions: BTreeMap<_, _> = edited
            .map(|change| (&change.path, change.text_as_written()))
            .collect();
        if versions.is_empty() {
            return Some(Reach::default());
        }
        let run_id = self.current.run.as_ref()?.origin_of(&self.suite.name);
        let working = &self.current.working;
        reach_of_versions(
            &working.workspace,
            &working.snapshot,
            self.suite,
            run_id,
            &versions,
        )
    }

    /// `None` when nothing of it need run.
    fn selection(
        &self,
        store: &Store,
        test_files: &[&ProjectPath],
        reach: Reach,
    ) -> Result<Option<Selection>> {
        let own_cases = self
            .current
            .cases()
            .iter()
            .filter(|(id, _)| id.suite() == self.suite.name);
        let cases: BTreeMap<_, _> = own_cases
            .map(|(id, now)| (id.runner_id(), now.outcome))
            .collect();
        let is_wanted = |id: &RunnerId| cases[id] != Outcome::Pass || reach.cases.contains(id);
        let extensions = self.suite.runner.test_extensions();
        let is_its_own =
            |path: &&&ProjectPath| extensions.is_empty() || extensions.contains(&path.extension());
        let edited: Vec<_> = test_files.iter().filter(is_its_own).collect();
        if edited.is_empty() && !cases.keys().any(is_wanted) {
            return Ok(None);
        }
        let files: BTreeSet<_> = cases.keys().map(RunnerId::container).collect();
        let mut paths = BTreeSet::new();
        for path in edited {
            match path.below(self.folder).filter(|file| files.contains(file)) {
                Some(file) if !self.is_named_by_another(store, path, &files)? => paths.insert(file),
                _ => return Ok(Some(Selection::default())),
            };
        }
        if !self.suite.runner.capabilities().ids_start_with_file {
            return Ok(Some(Selection::default()));
        }
        // Where all of a file is wanted, the base may have cases in it that are gone now.
        let partly: BTreeSet<_> = cases
            .keys()
            .filter(|id| !is_wanted(id))
            .map(RunnerId::container)
            .collect();
        paths.extend(files.difference(&partly));
        if paths.len() == files.len() {
            return Ok(Some(Selection::default()));
        }
        let ids = cases
            .keys()
            .filter(|id| is_wanted(id) && !paths.contains(id.container()));
        Ok(Some(Selection {
            ids: ids.cloned().collect(),
            paths: paths.into_iter().map(str::to_owned).collect(),
            keyword: None,
        }))
    }

    /// Another file may inherit its tests.
    fn is_named_by_another(
        &self,
        store: &Store,
        path: &ProjectPath,
        files: &BTreeSet<&str>,
    ) -> Result<bool> {
        let workspace = self.current.workspace();
        let others = files
            .iter()
            .filter_map(|file| workspace.relative(&self.suite.folder.join(file)));
        for other in others.filter(|other| other != path) {
            let text = self.current.tree.text(store, &other)?.unwrap_or_default();
            let is_an_import = |line: &str| line.contains("import") || line.contains("require");
            if text
                .lines()
                .any(|line| line.contains(path.stem()) && is_an_import(line))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn may_change_the_cases(change: &FileChange) -> bool {
    let path = &change.path;
    match change.role {
        Role::Prose => change.text(When::Before).contains(">>>"),
        _ if change.after.is_none() || is_manifest(path) || is_lock_file(path) => true,
        Role::Data => false,
        Role::Product => !change.is_parsed() || change.touches_tests(),
        Role::Test | Role::Harness | Role::Manifest | Role::CiConfig => true,
    }
}
