//! Holds a first pass against the suite's record, and brings that up to date.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Narrowed;
use super::by_case::PYTHON_MANIFEST;
use super::reach::text_of;
use super::record::{Files, KnownCase, Record};
use crate::analysis::languages::python::definitions::Definitions;
use crate::base::types::{CaseId, ProjectPath, Result, RunnerId, text};
use crate::base::workspace::Stamp;
use crate::engine::jobs::{self, in_parallel};
use crate::engine::runners::{Granularity, Suite};
use crate::engine::testing::TestRun;
use crate::engine::testing::environment::Environment;
use crate::engine::testing::first_pass::FirstPassResult;

/// What a run's red cases say of the record that it began with.
#[derive(Default)]
pub struct Surprises {
    /// They passed then, and use nothing that has been edited since.
    pub unreached: Vec<CaseId>,
    /// For the reply, when a selection had left one of them out.
    pub contradiction: Option<String>,
}

impl TestRun<'_> {
    pub(in crate::engine::testing) fn surprises(
        &self,
        result: &FirstPassResult,
        record: &Record,
    ) -> Surprises {
        let suite = &result.selected.suite;
        let passed_then = result
            .red
            .iter()
            .filter_map(|(id, _)| record.cases.get_key_value(id));
        let mut new_reds: Vec<_> = passed_then.filter(|(_, then)| !then.is_red).collect();
        if new_reds.is_empty() {
            return Surprises::default();
        }
        let edits = record.edits(&self.watch);
        let Ok(reach) = self.reach(suite, record, &edits, &result.executables) else {
            return Surprises::default();
        };
        new_reds.retain(|(id, _)| !reach.cases.contains(*id));
        let in_suite = |id: &str| CaseId::new(&suite.name, id);
        let left_out = new_reds.iter().filter(|(_, then)| then.was_reused);
        let left_out: Vec<_> = left_out.map(|(id, _)| in_suite(id)).collect();
        let contradiction = (!left_out.is_empty()).then(|| {
            format!(
                "This contradicts an `affected` run, which had reused {}. The record is dropped, so the next one runs all of {}.",
                text::clip(&text::some_of(&left_out, 1), 150),
                suite.name
            )
        });
        // With no edit, that it ran none of the changed code says nothing.
        new_reds.retain(|(_, then)| !edits.is_empty() || then.was_reused);
        Surprises {
            unreached: new_reds.iter().map(|(id, _)| in_suite(id)).collect(),
            contradiction,
        }
    }

    pub(in crate::engine::testing) fn drop_record(&self, suite: &str) {
        Record::delete(self.workspace, suite);
    }

    /// For a run that went wrong beyond its cases. The edits since the record will be reached again,
    /// but with none a selection would call the suite green.
    pub(in crate::engine::testing) fn distrust_record(&self, suite: &str, record: &Record) {
        if record.edits(&self.watch).is_empty() {
            self.drop_record(suite);
        }
    }

    /// For a selection with nothing to run, on the files of the record.
    pub(in crate::engine::testing) fn has_nothing_to_record(&self, narrowed: &Narrowed) -> bool {
        let record = &narrowed.record;
        narrowed.is_idle
            && record.cases.values().all(|case| case.was_reused)
            && record.edits(&self.watch).is_empty()
    }

    /// Of the `earlier` record, only what is known of the `reused` cases is kept.
    pub(in crate::engine::testing) fn save_record(
        &self,
        result: &mut FirstPassResult,
        mut earlier: Record,
        reused: &BTreeSet<RunnerId>,
        environment: Environment,
    ) -> Result<()> {
        let edits = earlier.edits(&self.watch);
        for path in edits.added.iter().chain(&edits.modified) {
            earlier.modules.remove(*path);
        }
        let mut record = Record {
            run_id: self.job.run.id.clone(),
            files: Files::of(&self.watch),
            environment,
            ..Record::default()
        };
        if !reused.is_empty() {
            record.cases = earlier.cases;
            record.cases.retain(|id, _| reused.contains(id));
            record
                .cases
                .values_mut()
                .for_each(|case| case.was_reused = true);
            record.trace = earlier.trace;
            record.trace.of_cases.retain(|id, _| reused.contains(id));
            record.executables = earlier.executables;
        }
        record.trace.merge(std::mem::take(&mut result.trace));
        record.trace.outside.clear();
        record.executables.append(&mut result.executables);
        let red: HashSet<_> = result.red.iter().map(|(id, _)| id).collect();
        for (id, &duration_ms) in result.order.iter().zip(&result.durations_ms) {
            let case = KnownCase {
                is_red: red.contains(id),
                was_reused: false,
                duration_ms,
            };
            record.cases.insert(id.clone(), case);
        }
        let suite = &result.selected.suite.name;
        let Some(modules) = self.definitions(record.trace.modules(), earlier.modules)? else {
            return Ok(());
        };
        record.trace.tie_lines_to_statements(&modules);
        record.modules = modules;
        record.manifests = self.manifests(&result.selected.suite);
        record.save(self.workspace, suite)
    }

    fn manifests(&self, suite: &Suite) -> BTreeMap<ProjectPath, String> {
        let files = self.watch.current().files().map(|(path, _)| path);
        let is_python = suite.runner.capabilities().granularity == Granularity::Case;
        files
            .filter(|path| is_python && path.name() == PYTHON_MANIFEST)
            .map(|path| (path.clone(), text_of(self.workspace, path)))
            .collect()
    }

    /// `known` has some that are still true. `None` when a module has been edited since the run.
    fn definitions(
        &self,
        modules: BTreeSet<&ProjectPath>,
        mut known: BTreeMap<ProjectPath, Definitions>,
    ) -> Result<Option<BTreeMap<ProjectPath, Definitions>>> {
        let (workspace, tree) = (self.workspace, self.watch.current());
        // An ignored module may have been edited unseen.
        known.retain(|path, _| tree.stamp_of(path).is_some());
        let mut all: BTreeMap<_, _> = modules
            .iter()
            .filter_map(|path| known.remove_entry(*path))
            .collect();
        let unread: Vec<_> = modules
            .into_iter()
            .filter(|path| !all.contains_key(*path))
            .collect();
        let read = |(): &mut (), &path: &&ProjectPath| {
            let text = text_of(workspace, path);
            let stamp = Stamp::of_path(&workspace.root().join(path));
            let is_as_tested = tree
                .stamp_of(path)
                .is_none_or(|tested| Some(tested) == stamp);
            Some(is_as_tested.then(|| (path.clone(), Definitions::of(&text))))
        };
        let mut are_as_tested = true;
        in_parallel(&unread, jobs::cores(), read, |some| {
            are_as_tested &= some.iter().all(Option::is_some);
            all.extend(some.into_iter().flatten());
            Ok(())
        })?;
        Ok(are_as_tested.then_some(all))
    }
}
