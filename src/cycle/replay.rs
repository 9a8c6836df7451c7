//! Runs the tests of one version against the code of another, in a scratch copy.

use std::collections::BTreeSet;

use super::guard::roles::Role;
use super::guard::{Cases, FileChange, Seen, When, splice};
use crate::execution::{Visit, visit};
use crate::jobs::Job;
use crate::model::{IoContext, Problem, Progress, Result, split_case_id};
use crate::runners::{Selection, SuiteSpec};
use crate::workspace::{Frozen, Kept, Scratch, Workspace};

/// Two versions of the project, and which of them gives the tests and the code.
#[derive(Clone, Copy)]
pub struct Blend<'a> {
    pub before: &'a Frozen,
    pub after: &'a Frozen,
    pub changes: &'a [FileChange],
    pub tests: When,
    pub code: When,
    /// Production files whose inline tests stay with their code.
    pub unspliced: &'a BTreeSet<&'a str>,
}

#[derive(Default)]
pub struct Replayed {
    pub cases: Cases,
    /// The red ones, with their failures.
    pub trials: Vec<crate::model::Trial>,
    pub problems: Vec<Problem>,
    pub doubts: Vec<String>,
}

impl<'a> Blend<'a> {
    fn tree(&self, when: When) -> &'a Frozen {
        if when == When::Before {
            self.before
        } else {
            self.after
        }
    }

    /// With `only`, just those cases are asked for.
    pub fn run(
        &self,
        (workspace, job): (&Workspace, &Job),
        suites: &[&SuiteSpec],
        only: Option<&[&str]>,
        step: &str,
    ) -> Result<Replayed> {
        job.report(Progress::at(step))?;
        let scratch = workspace.scratch(&job.stop)?;
        self.write(workspace, job, &scratch)?;
        let mut replayed = Replayed::default();
        for spec in suites {
            let suite = spec.in_project(workspace)?;
            let ids = only.into_iter().flatten().map(|id| split_case_id(id));
            let ids = ids
                .filter(|(name, _)| *name == spec.name)
                .map(|(_, id)| id.to_owned());
            let mut selection = Selection {
                paths: Vec::new(),
                ids: ids.collect(),
            };
            if only.is_some() && selection.is_everything() {
                continue;
            }
            if !suite.can_select() {
                selection = Selection::default();
            }
            let log = step.replace(|c: char| !c.is_alphanumeric(), "-");
            let Visit {
                trials,
                problems,
                doubts,
            } = visit((workspace, &scratch), job, (&suite, &selection), None, &log)?;
            replayed.cases.extend(
                trials
                    .iter()
                    .map(|trial| (trial.case.clone(), Seen::of(trial))),
            );
            replayed
                .trials
                .extend(trials.into_iter().filter(|trial| trial.outcome.is_red()));
            replayed.problems.extend(problems);
            replayed.doubts.extend(doubts);
        }
        Ok(replayed)
    }

    fn write(&self, workspace: &Workspace, job: &Job, scratch: &Scratch) -> Result<()> {
        let (code, tests) = (self.tree(self.code), self.tree(self.tests));
        let is_mixed = |change: &&FileChange| self.code != self.tests && change.touches_tests();
        let mixed = self
            .changes
            .iter()
            .filter(is_mixed)
            .map(|it| (it.path.as_str(), it));
        let mixed: std::collections::HashMap<_, _> = mixed.collect();
        for path in code
            .paths()
            .chain(mixed.keys().copied())
            .collect::<BTreeSet<_>>()
        {
            let (tree, spliced) = match mixed.get(path) {
                Some(change) if change.role.is_for_tests() => (tests, None),
                Some(change) if change.role == Role::Manifest => {
                    (code, splice::manifest(change, self.tests))
                }
                Some(change) if !self.unspliced.contains(path) => {
                    (code, Some(splice::source(change, self.tests)))
                }
                _ => (code, None),
            };
            let copy = scratch.workspace.root().join(path);
            if !tree.has(path) || !scratch.holds(&copy) {
                continue;
            }
            match spliced.map_or_else(
                || tree.content(&job.store, path),
                |it| Ok(Some(Kept::plain(&it))),
            )? {
                Some(kept) => kept.write(&copy)?,
                // It was too large to keep.
                None if tree.0.get(path) == self.after.0.get(path) => {
                    Kept::plain("").write(&copy)?;
                    std::fs::copy(workspace.root().join(path), &copy).doing("copy to", &copy)?;
                }
                None => {}
            }
        }
        scratch.copy_ignored_files(workspace, |path| code.has(path) || tests.has(path));
        Ok(())
    }
}
