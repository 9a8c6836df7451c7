//! Stores a first pass's trials in batches, so that they outlive this process.

use std::time::{Duration, Instant};

use crate::base::types::{
    Counts, FailureKind, Outcome, Progress, Purpose, Result, RunnerId, RunnerTrial, Trial,
};
use crate::engine::jobs::Job;
use crate::engine::runners::{Sink, Switches};

/// Results wait at most this long before they are stored, or until there are `STORE_BATCH`.
const STORE_INTERVAL: Duration = Duration::from_millis(40);
const STORE_BATCH: usize = 500;

pub struct StoreSink<'a> {
    job: &'a Job,
    suite: &'a str,
    switches: Switches,
    waiting: Vec<Trial>,
    stored_at: Instant,
    pub planned: Option<usize>,
    pub counts: Counts,
    /// The cases in the order in which they finished.
    pub order: Vec<RunnerId>,
    /// Of each in that order, where its runner tells.
    pub durations_ms: Vec<u64>,
    pub red: Vec<(RunnerId, FailureKind)>,
}

impl<'a> StoreSink<'a> {
    pub fn new(job: &'a Job, suite: &'a str, switches: Switches) -> Self {
        Self {
            job,
            suite,
            switches,
            waiting: Vec::new(),
            stored_at: Instant::now(),
            planned: None,
            counts: Counts::default(),
            order: Vec::new(),
            durations_ms: Vec::new(),
            red: Vec::new(),
        }
    }

    pub fn store(&mut self) -> Result<()> {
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

    /// Whether the runner was told to stop at a red case, and has had one.
    pub fn has_failed_fast(&self) -> bool {
        self.switches.fail_fast && !self.red.is_empty()
    }

    /// Whether a case was running when the process ended.
    pub fn has_culprit(&self) -> bool {
        self.red.iter().any(|(_, kind)| kind.ends_the_process())
    }
}

impl Sink for StoreSink<'_> {
    fn planned(&mut self, cases: usize) {
        self.planned = (cases > 0).then_some(cases);
    }

    fn trial(&mut self, mut trial: RunnerTrial) {
        // Some runners report the cases that they did not reach as skipped.
        if self.has_failed_fast() && trial.outcome == Outcome::Skip {
            return;
        }
        // A case that rewrites what it is compared with proves nothing.
        trial.stale |= self.switches.update_snapshots;
        // The others are retries that the runner made of its own accord.
        if trial.purpose == Purpose::First {
            self.counts.add(trial.outcome, 1);
            self.order.push(trial.case.clone());
            self.durations_ms.push(trial.duration_ms.unwrap_or(0));
            if trial.outcome.is_red() {
                self.red.push((trial.case.clone(), trial.failure_kind()));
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
