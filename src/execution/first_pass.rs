//! Runs each suite once, storing results as they arrive.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::proof::{self, Observed};
use super::record::SuiteRecord;
use super::selection::Part;
use super::staleness::Stage;
use super::{Execution, history};
use crate::jobs::Job;
use crate::model::{Counts, FailureKind, Progress, Purpose, Result, Trial, case_id, is_within};
use crate::process::Ending;
use crate::runners::Sink;

/// Results wait at most this long, or until there are this many, before they are stored.
const STORE_EVERY: (Duration, usize) = (Duration::from_millis(40), 500);

/// A suite's first pass, as the reruns need it. Ids are the runner's own.
pub struct Pass {
    pub part: Part,
    pub order: Vec<String>,
    pub red: Vec<(String, FailureKind)>,
    pub took: Duration,
    pub timed_out: bool,
}

impl Execution<'_> {
    pub(super) fn first_pass(&mut self, parts: Vec<Part>) -> Result<Vec<Pass>> {
        self.record.suites = parts
            .iter()
            .map(|part| SuiteRecord::new(&part.suite, &part.selection))
            .collect();
        self.save()?;
        let mut passes = Vec::new();
        let last = parts.len().saturating_sub(1);
        for (index, part) in parts.into_iter().enumerate() {
            match self.run_suite(index, part) {
                Ok(pass) => passes.push(pass),
                // With no runner at all the call is refused. With some, their results still count.
                Err(problem)
                    if problem.code == "runner-missing" && (index < last || !passes.is_empty()) =>
                {
                    self.record.problems.push(problem);
                }
                Err(problem) => return Err(problem),
            }
        }
        if self.is_stopped() {
            return Ok(passes);
        }
        let (store, run) = (&self.job.store, &self.job.run);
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
        if !self.record.changed_inputs.is_empty() {
            store.mark_trials_stale(run)?;
            self.record
                .problems
                .push(proof::stale(&self.record.changed_inputs));
            self.record
                .suites
                .iter_mut()
                .for_each(|suite| suite.complete = false);
        }
        self.compare_with_earlier_runs()?;
        self.record.first_pass_done = true;
        self.record.surroundings = self.watch.surroundings(self.workspace);
        self.save()?;
        Ok(passes)
    }

    fn run_suite(&mut self, index: usize, part: Part) -> Result<Pass> {
        let (suite, began) = (&part.suite, Instant::now());
        let mut sink = Storing::new(self.job, &suite.name);
        sink.store()?;
        let closing = suite
            .runner
            .run(&self.start(suite, &part.selection, "first"), &mut sink)?;
        sink.store()?;
        let changed =
            self.watch
                .changed_inputs(self.workspace.root(), &closing.wrote, Stage::FirstPass);
        self.record.changed_inputs.extend(changed);

        let observed = Observed {
            suite: &suite.name,
            counts: sink.counts,
            has_culprit: sink
                .red
                .iter()
                .any(|(_, kind)| matches!(kind, FailureKind::Crash | FailureKind::Timeout)),
            missing: &missing_ids(&part, &sink.order),
        };
        let mut problems = proof::problems(&closing, &observed);
        let record = &mut self.record.suites[index];
        record.exit_code = closing.finished.ending.exit_code();
        record.counts = sink.counts;
        record.complete = problems.is_empty() && record.exit_code.is_some();
        // A detected suite may be empty beside another. A configured one was meant to have tests.
        if record.complete && suite.is_configured() && part.selection.is_everything() {
            problems.extend(proof::nothing_ran(&suite.name, &sink.counts));
        }
        self.record.problems.extend(problems);
        Ok(Pass {
            order: sink.order,
            red: sink.red,
            took: began.elapsed(),
            timed_out: matches!(closing.finished.ending, Ending::TimedOut(_)),
            part,
        })
    }

    fn compare_with_earlier_runs(&mut self) -> Result<()> {
        let (store, run) = (&self.job.store, &self.job.run);
        for now in self
            .record
            .suites
            .iter()
            .filter(|_| self.record.changed_inputs.is_empty())
        {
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
fn missing_ids(part: &Part, reported: &[String]) -> Vec<String> {
    let exact: HashSet<_> = reported.iter().collect();
    let related = |id: &str| {
        reported
            .iter()
            .any(|other| is_within(other, id) || is_within(id, other))
    };
    let missing = part
        .selection
        .ids
        .iter()
        .filter(|id| !exact.contains(id) && !related(id));
    missing.map(|id| case_id(&part.suite.name, id)).collect()
}

/// Stores first trials in batches, so that they outlive this process.
struct Storing<'a> {
    job: &'a Job,
    suite: &'a str,
    waiting: Vec<Trial>,
    stored_at: Instant,
    planned: Option<usize>,
    counts: Counts,
    order: Vec<String>,
    red: Vec<(String, FailureKind)>,
}

impl<'a> Storing<'a> {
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

impl Sink for Storing<'_> {
    fn planned(&mut self, cases: usize) {
        self.planned = Some(cases).filter(|cases| *cases > 0);
    }

    fn trial(&mut self, mut trial: Trial) {
        if trial.purpose != Purpose::First {
            trial.case = case_id(self.suite, &trial.case);
            return self.waiting.push(trial);
        }
        self.counts.add(trial.outcome, 1);
        if trial.outcome.is_red() {
            let kind = trial.failure.as_ref().map(|failure| failure.kind);
            self.red
                .push((trial.case.clone(), kind.unwrap_or_default()));
        }
        let id = case_id(self.suite, &trial.case);
        self.order.push(std::mem::replace(&mut trial.case, id));
        self.waiting.push(trial);
    }

    fn flush(&mut self) -> Result<()> {
        let is_due =
            self.stored_at.elapsed() >= STORE_EVERY.0 || self.waiting.len() >= STORE_EVERY.1;
        if is_due && !self.waiting.is_empty() {
            self.store()
        } else {
            Ok(())
        }
    }
}
