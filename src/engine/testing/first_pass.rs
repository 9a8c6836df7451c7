//! Runs each suite once, storing results as they arrive.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::proof::{self, SuiteResults};
use super::record::SuiteRecord;
use super::selection::SuiteSelection;
use super::{TestRun, fingerprint, history};
use crate::base::process::Ending;
use crate::base::types::{
    CaseId, Counts, FailureKind, ProblemCode, Progress, Purpose, Result, RunnerId, RunnerTrial,
    Trial,
};
use crate::engine::inputs::Pass;
use crate::engine::jobs::Job;
use crate::engine::runners::Sink;

/// Results wait at most this long before they are stored, or until there are `STORE_BATCH`.
const STORE_INTERVAL: Duration = Duration::from_millis(40);
const STORE_BATCH: usize = 500;

/// A suite's first pass, as the reruns need it.
pub struct FirstPassResult {
    pub selected: SuiteSelection,
    /// The cases in the order in which they finished.
    pub order: Vec<RunnerId>,
    pub red: Vec<(RunnerId, FailureKind)>,
    pub duration: Duration,
    pub timed_out: bool,
}

impl TestRun<'_> {
    pub(super) fn first_pass(
        &mut self,
        selections: Vec<SuiteSelection>,
    ) -> Result<Vec<FirstPassResult>> {
        self.record.suites = selections
            .iter()
            .map(|selected| SuiteRecord::new(&selected.suite, &selected.selection))
            .collect();
        self.save()?;
        let mut results = Vec::new();
        let last = selections.len().saturating_sub(1);
        for (index, selected) in selections.into_iter().enumerate() {
            // With no runner at all the call is refused. With some, their results still count.
            let another_may_run = index < last || !results.is_empty();
            match self.run_suite(index, selected) {
                Ok(result) => results.push(result),
                Err(problem) if problem.code == ProblemCode::RunnerMissing && another_may_run => {
                    self.record.problems.push(problem);
                }
                Err(problem) => return Err(problem),
            }
        }
        if !self.job.is_stopped() {
            self.close_first_pass()?;
        }
        Ok(results)
    }

    fn run_suite(&mut self, index: usize, selected: SuiteSelection) -> Result<FirstPassResult> {
        let suite = &selected.suite;
        let began = Instant::now();
        let mut sink = StoreSink::new(self.job, &suite.name);
        sink.store()?;
        let invocation = self.invocation(suite, &selected.selection, "first");
        let outcome = suite.runner.run(&invocation, &mut sink)?;
        sink.store()?;
        let changed = self
            .watch
            .changed_inputs(self.workspace.root(), &outcome.wrote, Pass::First);
        self.record.watch.changed_inputs.extend(changed);

        let results = SuiteResults {
            suite: &suite.name,
            counts: sink.counts,
            has_culprit: sink.red.iter().any(|(_, kind)| kind.ends_the_process()),
            missing: &missing_ids(&selected, &sink.order),
        };
        let mut problems = proof::problems(&outcome, &results);
        let record = &mut self.record.suites[index];
        record.exit_code = outcome.finished.ending.exit_code();
        record.counts = sink.counts;
        record.complete =
            problems.is_empty() && record.exit_code.is_some() && outcome.not_run.is_empty();
        // A detected suite may be empty beside another. A configured one was meant to have tests.
        if record.complete && suite.is_configured() && selected.selection.is_everything() {
            problems.extend(proof::nothing_ran(&suite.name, &sink.counts));
        }
        self.record.problems.extend(problems);
        self.record.full &= outcome.not_run.is_empty();
        self.record.not_run.extend(outcome.not_run);
        self.record.notes.extend(outcome.notes);
        Ok(FirstPassResult {
            order: sink.order,
            red: sink.red,
            duration: began.elapsed(),
            timed_out: matches!(outcome.finished.ending, Ending::TimedOut(_)),
            selected,
        })
    }

    fn close_first_pass(&mut self) -> Result<()> {
        let Job { store, run, .. } = self.job;
        if self.record.problems.is_empty() {
            let place = if self.record.full {
                "the project"
            } else {
                "the selection"
            };
            self.record
                .problems
                .extend(proof::nothing_ran(place, &store.counts(run)?));
        }
        if self.record.is_stale() {
            store.mark_trials_stale(run)?;
            self.record
                .problems
                .push(proof::stale(&self.record.watch.changed_inputs));
            for suite in &mut self.record.suites {
                suite.complete = false;
            }
        } else {
            self.compare_with_earlier_runs()?;
        }
        self.record.first_pass_done = true;
        self.record.fingerprint = fingerprint::capture(self.workspace, &self.watch);
        self.save()
    }

    fn compare_with_earlier_runs(&mut self) -> Result<()> {
        let Job { store, run, .. } = self.job;
        for now in &self.record.suites {
            if let Some((earlier_run, earlier)) = history::comparable_run(store, run, now)? {
                self.record.changes.add(
                    &earlier_run.id,
                    &history::outcomes_of(store, &earlier_run, &now.name)?,
                    &history::outcomes_of(store, run, &now.name)?,
                    now.complete && now.selection == earlier.selection,
                );
            }
        }
        Ok(())
    }
}

/// Selected ids that neither reported, nor have members or a file that did.
fn missing_ids(selected: &SuiteSelection, reported: &[RunnerId]) -> Vec<CaseId> {
    let exact: HashSet<_> = reported.iter().collect();
    selected
        .selection
        .ids
        .iter()
        .filter(|id| !exact.contains(id))
        .filter(|id| {
            !reported
                .iter()
                .any(|other| other.is_within(id) || id.is_within(other))
        })
        .map(|id| CaseId::new(&selected.suite.name, id))
        .collect()
}

/// Stores trials in batches, so that they outlive this process.
struct StoreSink<'a> {
    job: &'a Job,
    suite: &'a str,
    waiting: Vec<Trial>,
    stored_at: Instant,
    planned: Option<usize>,
    counts: Counts,
    order: Vec<RunnerId>,
    red: Vec<(RunnerId, FailureKind)>,
}

impl<'a> StoreSink<'a> {
    fn new(job: &'a Job, suite: &'a str) -> Self {
        Self {
            job,
            suite,
            waiting: Vec::new(),
            stored_at: Instant::now(),
            planned: None,
            counts: Counts::default(),
            order: Vec::new(),
            red: Vec::new(),
        }
    }

    fn store(&mut self) -> Result<()> {
        self.job.store.atomically(|| {
            self.job.store.add_trials(&self.job.run, &self.waiting)?;
            self.job.report(Progress {
                step: format!("running {}", self.suite),
                done: self.counts.total,
                total: self.planned.map(|planned| planned.max(self.counts.total)),
            })
        })?;
        self.waiting.clear();
        self.stored_at = Instant::now();
        Ok(())
    }
}

impl Sink for StoreSink<'_> {
    fn planned(&mut self, cases: usize) {
        self.planned = (cases > 0).then_some(cases);
    }

    fn trial(&mut self, trial: RunnerTrial) {
        // The others are retries that the runner made of its own accord.
        if trial.purpose == Purpose::First {
            self.counts.add(trial.outcome, 1);
            self.order.push(trial.case.clone());
            if trial.outcome.is_red() {
                let kind = trial.failure.as_ref().map(|failure| failure.kind);
                self.red
                    .push((trial.case.clone(), kind.unwrap_or_default()));
            }
        }
        self.waiting.push(trial.in_suite(self.suite));
    }

    fn flush(&mut self) -> Result<()> {
        let is_due =
            self.stored_at.elapsed() >= STORE_INTERVAL || self.waiting.len() >= STORE_BATCH;
        if is_due && !self.waiting.is_empty() {
            self.store()
        } else {
            Ok(())
        }
    }
}
