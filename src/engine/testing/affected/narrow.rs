//! Turns what the edits reach into what a suite runs, and in which order.

use std::collections::BTreeSet;

use super::reach::{Comparison, Reach, Unexplained, text_of};
use super::record::{Edits, Record};
use crate::analysis::file_roles::is_test_file;
use crate::base::types::{Progress, Result, RunnerId};
use crate::engine::runners::{Executables, Granularity, Selection, Suite};
use crate::engine::testing::environment::Surroundings;
use crate::engine::testing::selection::SuiteSelection;
use crate::engine::testing::{Reuse, TestRun, history};

/// A run that leaves some of a suite's cases out.
pub struct Narrowed {
    pub record: Record,
    /// The cases whose earlier results stand.
    pub reused: BTreeSet<RunnerId>,
    /// No runner need start.
    pub is_idle: bool,
}

impl TestRun<'_> {
    /// For `affected` and `fail_fast`. Returns a note where `affected` cannot leave anything out.
    pub(in crate::engine::testing) fn narrow_and_order<'s>(
        &self,
        selected: &mut SuiteSelection,
        surroundings: impl FnOnce() -> &'s Surroundings<'s>,
    ) -> Result<Option<String>> {
        let suite = selected.suite.clone();
        let narrows = self.request.reuse == Reuse::UnaffectedCases;
        let fails_fast = self.request.switches.fail_fast;
        let still_red = history::still_red(&self.job.store, &suite.name)?;
        let mut red: BTreeSet<_> = still_red.iter().map(|id| id.runner_id()).collect();
        let record =
            Record::load(self.workspace, &suite.name).filter(|_| suite.config.allows_reuse());
        let Some(record) = record else {
            if fails_fast {
                put_first(selected, [Vec::from_iter(red)]);
            }
            let cause = match suite.config.allows_reuse() {
                true => "there is no record of an earlier run",
                false => "it has `reuse = false`",
            };
            return Ok(narrows.then(|| all_is_run(&suite, cause)));
        };
        red.extend(
            record
                .cases
                .iter()
                .filter(|(_, case)| case.is_red)
                .map(|(id, _)| id.clone()),
        );

        let edits = record.edits(&self.watch);
        let drift =
            narrows.then(|| surroundings().difference_of_inputs(&suite, &record.environment));
        let reach = match drift.flatten() {
            Some(part) => Err(format!("{part} has changed")),
            None => self.reach(&suite, &record, &edits, &self.build(&suite, &edits)?),
        };
        let edited = self.edited_test_files(&suite, &record, &edits);
        let reached = match &reach {
            Ok(reach) if !narrows => Vec::from_iter(reach.cases.iter().cloned()),
            _ => Vec::new(),
        };
        // Where everything runs to its end, another order saves no time, and could not close a change.
        if fails_fast || reach.is_ok() {
            put_first(selected, [Vec::from_iter(red.clone()), edited, reached]);
        }
        match reach {
            _ if !narrows => Ok(None),
            Ok(reach) => {
                narrow(selected, record, reach, &red);
                Ok(None)
            }
            Err(cause) => Ok(Some(all_is_run(&suite, &cause))),
        }
    }

    pub(super) fn reach(
        &self,
        suite: &Suite,
        record: &Record,
        edits: &Edits,
        executables: &Executables,
    ) -> Result<Reach, Unexplained> {
        let comparison = Comparison {
            workspace: self.workspace,
            tree: self.watch.current(),
            suite,
            record,
            extensions: &self.extensions,
            other_text: &|path| text_of(self.workspace, path),
            executables,
        };
        let reach = comparison.reach(edits);
        tracing::debug!(?edits.added, ?edits.modified, unexplained = reach.as_ref().err(), "compared with the record");
        reach
    }

    fn build(&self, suite: &Suite, edits: &Edits) -> Result<Executables> {
        if edits.is_empty() || suite.obstacle().is_some() {
            return Ok(Executables::new());
        }
        self.job.report(Progress::at(format!(
            "choosing the tests of {}",
            suite.name
        )))?;
        suite
            .runner
            .build(&self.invocation(suite, &Selection::default(), "build"))
    }

    fn edited_test_files(&self, suite: &Suite, record: &Record, edits: &Edits) -> Vec<RunnerId> {
        if !suite.runner.capabilities().ids_start_with_file {
            return Vec::new();
        }
        let folder = self.workspace.relative(&suite.folder).unwrap_or_default();
        let known = record.containers();
        let modified = edits.modified.iter().filter_map(|path| path.below(&folder));
        let added = edits
            .added
            .iter()
            .filter(|path| is_test_file(&path.name().into()));
        modified
            .filter(|file| known.contains(file))
            .chain(added.filter_map(|path| path.below(&folder)))
            .map(RunnerId::from)
            .collect()
    }
}

fn all_is_run(suite: &Suite, cause: &str) -> String {
    format!(
        "`affected` ran the whole suite `{}`, since {cause}.",
        suite.name
    )
}

fn put_first(selected: &mut SuiteSelection, groups: impl IntoIterator<Item = Vec<RunnerId>>) {
    selected.guidance.first = groups
        .into_iter()
        .filter(|group| !group.is_empty())
        .collect();
}

fn narrow(selected: &mut SuiteSelection, record: Record, reach: Reach, red: &BTreeSet<RunnerId>) {
    let granularity = selected.suite.runner.capabilities().granularity;
    // A file or a class that is red takes its members to be seen again.
    let is_due = |id: &RunnerId| {
        reach.cases.contains(id)
            || red.contains(id)
            || id.parents().any(|parent| red.contains(parent))
    };
    let due = record.cases.keys().filter(|id| is_due(id)).chain(red);
    let mut containers: BTreeSet<_> = due.map(RunnerId::container).collect();
    containers.extend(reach.containers.iter().map(String::as_str));
    let is_reused = |id: &&RunnerId| match granularity {
        _ if containers.is_empty() => true,
        Granularity::Case if id.name().is_some() => !is_due(id),
        Granularity::Suite => false,
        _ => !containers.contains(id.container()),
    };
    let reused: BTreeSet<_> = record.cases.keys().filter(is_reused).cloned().collect();
    if reused.is_empty() {
        return;
    }
    match granularity {
        Granularity::Case => {
            let shortest = |id: &RunnerId| match containers.contains(id.container()) {
                true => id.clone(),
                false => id.container().into(),
            };
            let passed_over: BTreeSet<_> = reused.iter().map(shortest).collect();
            selected.guidance.passed_over = Vec::from_iter(passed_over);
        }
        Granularity::TestFile => {
            selected.selection.paths = containers.iter().map(|file| (*file).to_owned()).collect()
        }
        _ => {
            selected.selection.ids = containers
                .iter()
                .map(|&container| container.into())
                .collect()
        }
    }
    selected.narrowed = Some(Narrowed {
        is_idle: containers.is_empty(),
        reused,
        record,
    });
}
