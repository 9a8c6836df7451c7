//! Runs the tests of one version against the code of another, in a checkout.

use std::collections::BTreeSet;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::checkout_results::KeptResult;
use super::observe::CurrentState;
use crate::analysis::file_roles::Role;
use crate::analysis::guard::{CaseResult, Cases, FileChange, When, splice};
use crate::base::types::{
    CaseId, Outcome, Problem, ProblemCode, Progress, ProjectPath, Result, RunnerId, Trial,
};
use crate::engine::checkout::Checkout;
use crate::engine::jobs::Job;
use crate::engine::runners::{Selection, Suite, SuiteSpec, Switches};
use crate::engine::testing::{CheckoutRequest, run_in_checkout};
use crate::engine::versions::{FileBlob, Tree};

/// The code of one version of the project, with the tests and harness of another.
pub struct MixedTree<'a> {
    pub code: &'a Tree,
    pub tests: &'a Tree,
    /// The differences between the two.
    pub changes: &'a [FileChange],
    /// Which side of those changes `tests` is.
    pub tests_from: When,
    /// Production files whose inline tests stay with their code.
    pub unspliced: BTreeSet<&'a ProjectPath>,
}

impl MixedTree<'_> {
    pub fn build(&self) -> Tree {
        let mut tree = self.code.clone();
        for change in self.changes.iter().filter(|change| change.touches_tests()) {
            let path = &change.path;
            if !change.role.is_for_tests() {
                if let Some(text) = self.spliced(change) {
                    tree.set_content(path, FileBlob::plain(&text));
                }
            } else if change.renames.is_some() && self.tests_from == When::Before {
                tree.set_content(path, FileBlob::plain(change.text(When::Before)));
            } else {
                tree.take_file(path, self.tests);
            }
        }
        tree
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

#[derive(Default, Serialize, Deserialize)]
pub struct Replayed {
    pub cases: Cases,
    pub red_trials: Vec<Trial>,
    pub problems: Vec<Problem>,
    /// Why the code that ran may not be the checkout's.
    pub isolation_warnings: Vec<String>,
}

impl Replayed {
    pub fn has_passed(&self, id: &CaseId) -> bool {
        self.cases
            .get(id)
            .is_some_and(|result| result.outcome == Outcome::Pass)
    }

    pub fn did_not_build(&self) -> bool {
        self.problems
            .iter()
            .any(|problem| problem.code == ProblemCode::BuildFailed)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Limits {
    /// In place of the suites' own time-outs.
    pub deadline: Option<Instant>,
    pub switches: Switches,
}

/// Makes the runs of one judgement. They share a checkout, so that each finds the last one's build.
pub struct Replayer<'a> {
    pub job: &'a Job,
    pub current: &'a CurrentState,
    /// Made when it is first needed.
    checkout: Option<Checkout>,
}

impl<'a> Replayer<'a> {
    pub fn new(job: &'a Job, current: &'a CurrentState) -> Self {
        Self {
            job,
            current,
            checkout: None,
        }
    }

    pub fn has_run(&self) -> bool {
        self.checkout.is_some()
    }

    /// The checkout, holding a tree and the project's ignored files.
    pub fn checkout_of(&mut self, tree: &Tree) -> Result<&Checkout> {
        let checkout = match &mut self.checkout {
            Some(checkout) => checkout,
            none => none.insert(Checkout::empty(self.current.workspace())?),
        };
        checkout.fill(&self.job.store, tree)?;
        checkout.copy_ignored_files(|path| tree.has(path) || self.current.tree.has(path));
        Ok(checkout)
    }

    /// With `only`, just those cases are asked for. `step` is shown as progress, and names the logs.
    pub fn run(
        &mut self,
        tree: &Tree,
        suites: &[SuiteSpec],
        only: Option<&[&CaseId]>,
        step: &str,
    ) -> Result<Replayed> {
        let kept = KeptResult::of(self.job, self.current, tree, (suites, only))?;
        if let Some(replayed) = kept.get() {
            return Ok(replayed);
        }
        let replayed = self.run_anew(tree, suites, only, step, Limits::default())?;
        // Any other problem may pass.
        if replayed
            .problems
            .iter()
            .all(|problem| problem.code == ProblemCode::BuildFailed)
        {
            kept.set(&replayed)?;
        }
        Ok(replayed)
    }

    /// The same, with no result kept or reused.
    pub fn run_anew(
        &mut self,
        tree: &Tree,
        suites: &[SuiteSpec],
        only: Option<&[&CaseId]>,
        step: &str,
        limits: Limits,
    ) -> Result<Replayed> {
        let (job, current) = (self.job, self.current);
        job.report(Progress::at(step))?;
        let checkout = self.checkout_of(tree)?;
        let log_name = step.replace(|c: char| !c.is_alphanumeric(), "-");
        let mut replayed = Replayed::default();
        for spec in suites {
            let suite = spec.in_project(&checkout.project)?;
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
            let selection = match limits.deadline {
                _ if !suite.can_select() => Selection::default(),
                Some(_) => shortest_selection(&suite, ids, current.cases()),
                None => Selection::of_ids(ids),
            };
            let request = CheckoutRequest {
                suite: &suite,
                selection: &selection,
                timeout: limits
                    .deadline
                    .map(|end| end.saturating_duration_since(Instant::now())),
                switches: limits.switches,
                step: &log_name,
            };
            let run = run_in_checkout(checkout, job, &request)?;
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
        let copy = self.plain_copy(Some(cases))?;
        let failing = cases.iter().copied().filter(|id| !copy.has_passed(id));
        Ok(failing.cloned().collect())
    }

    pub fn plain_copy(&mut self, only: Option<&[&CaseId]>) -> Result<Replayed> {
        let current = self.current;
        self.run(&current.tree, &current.suites, only, "checking the copy")
    }
}

/// Names a file, or nothing at all, in place of all the cases that run in it.
fn shortest_selection(suite: &Suite, mut ids: Vec<RunnerId>, present: &Cases) -> Selection {
    let wanted: BTreeSet<_> = ids.iter().collect();
    let mut others: Vec<_> = present
        .iter()
        .filter(|(id, now)| id.suite() == suite.name && now.outcome != Outcome::Skip)
        .map(|(id, _)| id.runner_id())
        .collect();
    others.retain(|id| !wanted.contains(id));
    if others.is_empty() {
        return Selection::default();
    }
    let shared: BTreeSet<_> = others.iter().map(RunnerId::container).collect();
    let is_in_a_whole_file = |id: &mut RunnerId| {
        suite.runner.capabilities().ids_start_with_file
            && !shared.contains(id.container())
            && suite.folder.join(id.container()).is_file()
    };
    let whole = ids.extract_if(.., is_in_a_whole_file);
    let files: BTreeSet<_> = whole.map(|id| id.container().to_owned()).collect();
    Selection {
        paths: Vec::from_iter(files),
        ..Selection::of_ids(ids)
    }
}
