//! Runs the planned checks, layer by layer.
//!
//! Neighbouring smokes run side by side, and every other check runs alone. A failure stops nothing
//! but the costly steps: model checks and the comparison with the base. Each result is stored as
//! it arrives. After each check a `TreeWatch` looks at the project: an edit of an input makes the
//! run incomplete, and a file that the check seems to have written gets a warning.
//!
//! The guard comes straight after the last suite, so that it can reuse the suites' runs before a later
//! check writes anything.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::Guard;
use super::budget::{self, Baselines};
use super::check::{CheckOutcome, CheckRunner};
use super::expand::{Check, name_in_config};
use super::release::Release;
use super::result::{CheckResult, GateRun, Stage, Status};
use super::reuse::Passes;
use crate::base::types::{
    CaseId, Outcome, Problem, ProblemCode, Progress, ProjectPath, Result, Trial, text,
};
use crate::base::workspace::config::{Config, Layer};
use crate::base::workspace::{Change, Workspace};
use crate::engine::inputs::{Pass, TreeWatch, Writes};
use crate::engine::jobs::{Job, cores, in_parallel};

/// What stays fixed during a run.
pub struct PlannedRun {
    pub workspace: Workspace,
    pub config: Config,
    pub base_config: Config,
    pub guard: Guard,
    /// In the order of the record's `checks`.
    pub checks: Vec<Check>,
    /// `None` when the run measures them anew.
    pub baselines: Option<Baselines>,
}

struct FinishedCheck {
    /// Its place in the plan.
    index: usize,
    outcome: CheckOutcome,
    duration_ms: u64,
    changes: TreeChanges,
}

impl FinishedCheck {
    /// For one that did not run.
    fn at_once(index: usize, outcome: CheckOutcome) -> Self {
        Self {
            index,
            outcome,
            duration_ms: 0,
            changes: TreeChanges::default(),
        }
    }
}

#[derive(Default)]
struct TreeChanges {
    edited_inputs: Vec<ProjectPath>,
    /// Files that count as the run's own writing, and that `outputs` does not declare.
    litter: Vec<ProjectPath>,
}

/// The watch, for checks on several threads.
struct SharedWatch<'a> {
    workspace: &'a Workspace,
    watch: Mutex<TreeWatch>,
}

struct Execution<'a> {
    job: &'a Job,
    planned: &'a PlannedRun,
    runner: CheckRunner<'a>,
    watch: &'a SharedWatch<'a>,
    record: GateRun,
    passes: &'a Passes<'a>,
    /// The output size of each budget check that passed.
    sizes: BTreeMap<String, usize>,
}

pub fn run(job: &Job, planned: &PlannedRun, record: GateRun, mut watch: TreeWatch) -> Result<()> {
    let passes = Passes::load(job, planned, record.stage, &mut watch)?;
    let watch = SharedWatch {
        workspace: &planned.workspace,
        watch: Mutex::new(watch),
    };
    let mut execution = Execution {
        job,
        planned,
        runner: CheckRunner {
            workspace: &planned.workspace,
            checkout: None,
            dir: &job.dir,
            stop: &job.stop,
            baselines: planned.baselines.as_ref(),
        },
        watch: &watch,
        record,
        passes: &passes,
        sizes: BTreeMap::new(),
    };
    let numbered: Vec<_> = planned.checks.iter().enumerate().collect();
    let last_suite = planned
        .checks
        .iter()
        .rposition(|check| check.config.suite.is_some());
    let (before_guard, after_guard) = numbered.split_at(last_suite.map_or(0, |index| index + 1));
    execution.run_all(before_guard)?;
    execution.run_guard();
    execution.run_all(after_guard)?;
    if execution.record.stage == Stage::Release {
        execution.compare_with_base()?;
    }
    if job.is_stopped() {
        return Ok(());
    }
    if planned.baselines.is_none() && !execution.sizes.is_empty() {
        execution.save_baselines()?;
    }
    passes.save(&execution.record, &watch.lock())?;
    execution.record.decide();
    job.finish_with(&execution.record)
}

fn runs_beside(check: &Check) -> bool {
    check.is_smoke() && !check.is_serial()
}

impl Execution<'_> {
    fn run_all(&mut self, checks: &[(usize, &Check)]) -> Result<()> {
        checks
            .chunk_by(|(_, one), (_, next)| runs_beside(one) && runs_beside(next))
            .try_for_each(|batch| self.run_batch(batch))
    }

    /// With no base, the uncommitted work is judged. The release stage runs the base's tests instead.
    fn run_guard(&mut self) {
        let workspace = &self.planned.workspace;
        let base = self.record.base.clone().or_else(|| workspace.git().head());
        let is_wanted = self.record.stage != Stage::Release && !self.job.is_stopped();
        let Some(commit) = base.filter(|_| is_wanted) else {
            return;
        };
        let results = self.planned.checks.iter().zip(&self.record.checks);
        let green_suites: Vec<_> = results
            .filter(|(_, result)| result.status == Status::Passed)
            .filter_map(|(check, _)| check.config.suite.clone())
            .collect();
        match (self.planned.guard)(self.job, workspace, &commit, &green_suites) {
            Ok(review) => self.record.add_review(review),
            Err(problem) => self.record.problems.push(problem),
        }
    }

    /// A batch is one check, or several smokes, each with its place in the plan.
    fn run_batch(&mut self, batch: &[(usize, &Check)]) -> Result<()> {
        let (index, first) = batch[0];
        self.job.report(Progress {
            done: index,
            total: Some(self.record.checks.len()),
            ..Progress::at(format!("checking {}", first.id))
        })?;
        if first.config.layer == Layer::Model && self.record.has_failed() {
            return self.skip(index);
        }
        let runner = self.runner;
        let watch = self.watch;
        if let Some(suite) = &first.config.suite {
            let finished = watch.during(index, || runner.run_suite(self.job, first, suite));
            return self.save(vec![finished]);
        }
        let mut reused = Vec::new();
        let mut to_run = Vec::new();
        for &(index, check) in batch {
            match self.passes.reusable(check) {
                Some(outcome) => reused.push(FinishedCheck::at_once(index, outcome)),
                None => to_run.push((index, check)),
            }
        }
        if !reused.is_empty() {
            self.save(reused)?;
        }
        in_parallel(
            &to_run,
            self.planned.config.gates.jobs.unwrap_or_else(cores),
            |(): &mut (), &(index, check)| Some(watch.during(index, || runner.run(check))),
            |finished| self.save(finished),
        )
    }

    fn compare_with_base(&mut self) -> Result<()> {
        let Some(commit) = self.record.base.clone() else {
            return Ok(());
        };
        // The comparison is listed after the checks.
        let index = self.planned.checks.len();
        if self.record.has_failed() {
            return self.skip(index);
        }
        let tree = self.watch.lock().at_start().clone();
        let release = Release {
            runner: self.runner,
            job: self.job,
            config: &self.planned.config,
            base_config: &self.planned.base_config,
            tree: &tree,
        };
        let finished = self.watch.during(index, || {
            match release.compare(&commit, &self.planned.checks) {
                Ok(result) => {
                    self.record.release = result.comparison;
                    self.record.reviews.extend(result.lost_cases);
                    result.outcome
                }
                Err(problem) => CheckOutcome::of_problem(&problem),
            }
        });
        self.save(vec![finished])
    }

    fn skip(&mut self, index: usize) -> Result<()> {
        let outcome = CheckOutcome::new(Status::NotRun, "another check has failed");
        self.save(vec![FinishedCheck::at_once(index, outcome)])
    }

    /// Stores some results. The tree hash leaves out what the record lists as written, so the two
    /// are stored in one step.
    fn save(&mut self, finished: Vec<FinishedCheck>) -> Result<()> {
        let trials: Vec<_> = finished
            .into_iter()
            .map(|check| self.add_to_record(check))
            .collect();
        let watch = self.watch.lock();
        let tree_hash = watch.tree_hash();
        self.record.watch = watch.record();
        drop(watch);
        self.record.tree_hash = Some(tree_hash.clone());

        let Job { store, run, .. } = self.job;
        store.atomically(|| {
            store.add_trials(run, &trials)?;
            store.save_tree_hash(run, &tree_hash)?;
            store.save_record(run, &self.record)
        })
    }

    fn add_to_record(&mut self, finished: FinishedCheck) -> Trial {
        let outcome = finished.outcome;
        let result = &mut self.record.checks[finished.index];
        result.status = outcome.status;
        result.detail = outcome.detail;
        result.tests_run_id = outcome.tests_run_id;
        result.reused_from = outcome.reused_from;
        result.duration_ms = Some(finished.duration_ms);
        if let Some(bytes) = outcome.output_bytes
            && outcome.status == Status::Passed
        {
            self.sizes.insert(result.id.clone(), bytes);
        }

        let changes = finished.changes;
        let has_edits = !changes.edited_inputs.is_empty();
        result.changed_paths = [changes.edited_inputs, changes.litter].concat();
        if has_edits {
            self.record.problems.push(Problem::new(
                ProblemCode::TreeChanged,
                changes_in_words(result),
                "Run again. If a check is meant to write there, add the path to `outputs`.",
            ));
        } else if !result.changed_paths.is_empty() {
            let warning = format!("{}.", changes_in_words(result));
            self.record.warnings.push(warning);
        }
        as_trial(result)
    }

    fn save_baselines(&mut self) -> Result<()> {
        let PlannedRun {
            workspace, config, ..
        } = self.planned;
        let measured = text::some_of(&Vec::from_iter(self.sizes.keys()), 5);
        let mut baselines = Baselines::load(workspace)?;
        baselines
            .bytes
            .retain(|id, _| config.checks.contains_key(name_in_config(id)));
        baselines.bytes.append(&mut self.sizes);
        baselines.save(workspace)?;
        self.record.warnings.push(format!(
            "{} now holds the sizes of {measured}. Commit it.",
            budget::FILE
        ));
        Ok(())
    }
}

impl SharedWatch<'_> {
    fn lock(&self) -> MutexGuard<'_, TreeWatch> {
        self.watch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs a check, and charges it with all that changed since a check last ended.
    fn during(&self, index: usize, check: impl FnOnce() -> CheckOutcome) -> FinishedCheck {
        let began = Instant::now();
        let outcome = check();
        let duration_ms = began.elapsed().as_millis() as u64;
        let changes = self.look(&Writes {
            paths: outcome.written.clone(),
            ..Writes::default()
        });
        FinishedCheck {
            index,
            outcome,
            duration_ms,
            changes,
        }
    }

    fn look(&self, writes: &Writes) -> TreeChanges {
        let mut watch = self.lock();
        let known_outputs = watch.outputs().clone();
        let edited_inputs = watch.changed_inputs(self.workspace.root(), writes, Pass::First);
        let litter = watch
            .current()
            .changes_since(watch.at_start())
            .into_iter()
            // An output that came out the same as last time is not worth a warning.
            .filter(|(_, change)| *change != Change::Rewritten)
            .map(|(path, _)| path)
            .filter(|path| watch.outputs().contains(*path) && !known_outputs.contains(*path))
            .cloned()
            .collect();
        TreeChanges {
            edited_inputs,
            litter,
        }
    }
}

fn changes_in_words(check: &CheckResult) -> String {
    let others = if check.layer == Layer::Smoke {
        " and any smokes beside it"
    } else {
        ""
    };
    let paths = text::some_of(&check.changed_paths, 3);
    format!("{paths} changed while {}{others} ran", check.id)
}

fn as_trial(check: &CheckResult) -> Trial {
    let outcome = match check.status {
        Status::Passed => Outcome::Pass,
        Status::Failed => Outcome::Fail,
        Status::Planned | Status::Error | Status::NotRun => Outcome::Skip,
    };
    Trial {
        duration_ms: check.duration_ms,
        output: check.detail.clone().unwrap_or_default(),
        ..Trial::new(CaseId::new("gates", &check.id), outcome)
    }
}
