//! Runs the tests of one version against the code of another, in a checkout.

use std::collections::BTreeSet;

use super::observe::CurrentState;
use crate::analysis::file_roles::Role;
use crate::analysis::guard::{CaseResult, Cases, FileChange, When, splice};
use crate::base::store::Store;
use crate::base::types::{
    CaseId, Outcome, Problem, ProblemCode, Progress, ProjectPath, Result, Trial,
};
use crate::base::workspace::{FileBlob, StoredTree, Workspace};
use crate::engine::checkout::{Checkout, Overlay};
use crate::engine::jobs::Job;
use crate::engine::runners::{Selection, SuiteSpec};
use crate::engine::testing::{CheckoutRequest, run_in_checkout};

/// The code of one version of the project, with the tests and harness of another.
pub struct MixedTree<'a> {
    pub code: &'a StoredTree,
    pub tests: &'a StoredTree,
    /// The differences between the two.
    pub changes: &'a [FileChange],
    /// Which side of those changes `tests` is.
    pub tests_from: When,
    /// Production files whose inline tests stay with their code.
    pub unspliced: BTreeSet<&'a ProjectPath>,
}

impl MixedTree<'_> {
    fn write_to(&self, checkout: &mut Checkout, store: &Store) -> Result<()> {
        let mut tree = self.code.clone();
        let mut overlay = Overlay::new();
        for change in self.changes.iter().filter(|change| change.touches_tests()) {
            let path = &change.path;
            if change.role.is_for_tests() {
                match self.tests.0.get(path) {
                    Some(hash) => tree.0.insert(path.clone(), hash.clone()),
                    None => tree.0.remove(path),
                };
            } else if let Some(text) = self.spliced(change) {
                overlay.insert(path.clone(), Some(FileBlob::plain(&text)));
            }
        }
        checkout.fill(store, &tree, &overlay)?;
        checkout.copy_ignored_files(|path| self.code.has(path) || self.tests.has(path));
        Ok(())
    }

    /// The mixed text of a file that holds both code and tests.
    fn spliced(&self, change: &FileChange) -> Option<String> {
        if !self.code.has(&change.path) || self.unspliced.contains(&change.path) {
            None
        } else if change.role == Role::Manifest {
            splice::manifest(change, self.tests_from)
        } else {
            Some(splice::source(change, self.tests_from))
        }
    }
}

#[derive(Default)]
pub struct Replayed {
    pub cases: Cases,
    pub red_trials: Vec<Trial>,
    pub problems: Vec<Problem>,
    /// Why the code that ran may not be the checkout's.
    pub isolation_warnings: Vec<String>,
}

impl Replayed {
    pub fn did_not_build(&self) -> bool {
        self.problems
            .iter()
            .any(|problem| problem.code == ProblemCode::BuildFailed)
    }
}

/// Makes the runs of one judgement. They share a checkout, so that each finds the last one's build.
pub struct Replayer<'a> {
    workspace: &'a Workspace,
    pub job: &'a Job,
    pub current: &'a CurrentState,
    /// Made when it is first needed.
    checkout: Option<Checkout>,
}

impl<'a> Replayer<'a> {
    pub fn new(workspace: &'a Workspace, job: &'a Job, current: &'a CurrentState) -> Self {
        Self {
            workspace,
            job,
            current,
            checkout: None,
        }
    }

    /// With `only`, just those cases are asked for. `step` is shown as progress, and names the logs.
    pub fn run(
        &mut self,
        tree: &MixedTree,
        suites: &[SuiteSpec],
        only: Option<&[&CaseId]>,
        step: &str,
    ) -> Result<Replayed> {
        self.job.report(Progress::at(step))?;
        let checkout = match &mut self.checkout {
            Some(checkout) => checkout,
            none => none.insert(Checkout::empty(self.workspace)?),
        };
        tree.write_to(checkout, &self.job.store)?;
        let log_name = step.replace(|c: char| !c.is_alphanumeric(), "-");
        let mut replayed = Replayed::default();
        for spec in suites {
            let suite = spec.in_project(self.workspace)?;
            let mut ids = Vec::new();
            if let Some(only) = only {
                ids.extend(
                    only.iter()
                        .filter(|id| id.suite() == spec.name)
                        .map(|id| id.runner_id()),
                );
                if ids.is_empty() {
                    continue;
                }
            }
            let selection = if suite.can_select() {
                Selection::of_ids(ids)
            } else {
                Selection::default()
            };
            let request = CheckoutRequest {
                suite: &suite,
                selection: &selection,
                timeout: None,
                step: &log_name,
            };
            let run = run_in_checkout(checkout, self.job, &request)?;
            for trial in run.trials {
                replayed
                    .cases
                    .insert(trial.case.clone(), CaseResult::of(&trial));
                if trial.outcome.is_red() {
                    replayed.red_trials.push(trial);
                }
            }
            replayed.problems.extend(run.problems);
            replayed.isolation_warnings.extend(run.isolation_warnings);
        }
        Ok(replayed)
    }

    /// Those of some passing cases that fail merely by being in a copy of the project.
    pub fn fails_in_plain_copy(&mut self, cases: &[&CaseId]) -> Result<BTreeSet<CaseId>> {
        if cases.is_empty() {
            return Ok(BTreeSet::new());
        }
        let current = self.current;
        let unmixed = MixedTree {
            code: &current.tree,
            tests: &current.tree,
            changes: &[],
            tests_from: When::After,
            unspliced: BTreeSet::new(),
        };
        let copy = self.run(&unmixed, &current.suites, Some(cases), "checking the copy")?;
        Ok(cases
            .iter()
            .copied()
            .filter(|id| {
                copy.cases
                    .get(*id)
                    .is_none_or(|result| result.outcome != Outcome::Pass)
            })
            .cloned()
            .collect())
    }
}
