//! Further trials of a suite's red cases, within a time budget.
//!
//! The red cases are run again together, apart from those that passed. A case that then passes has
//! flipped, and is run once more among all the cases in their first order. That tells a flake from a
//! case that another test pollutes.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::TestRun;
use super::first_pass::FirstPassResult;
use crate::base::types::{
    FailureKind, Outcome, Progress, Purpose, Result, RunnerId, RunnerTrial, Trial, text,
};
use crate::engine::inputs::Pass;
use crate::engine::runners::{Invocation, RunMode, Sink};

const MIN_BUDGET: Duration = Duration::from_secs(60);

/// The time that one suite's reruns have.
struct Budget {
    /// For one start of the runner.
    timeout: Duration,
    total: Duration,
    began: Instant,
    starts: usize,
}

impl Budget {
    fn time_left(&self) -> Duration {
        self.total.saturating_sub(self.began.elapsed())
    }

    fn exhausted_note(&self) -> String {
        format!(
            "the {} s `rerun_budget_seconds` ran out",
            self.total.as_secs()
        )
    }
}

/// Cases that are run in one start of the runner.
struct Batch {
    ids: Vec<RunnerId>,
    purpose: Purpose,
    hung: bool,
}

impl TestRun<'_> {
    pub(super) fn rerun_red_cases(&mut self, first: &FirstPassResult) -> Result<()> {
        let mut budget = self.budget_for(first);
        let mut flipped = HashSet::new();
        for batch in batches(first) {
            for round in 1..=self.request.reruns {
                let step = format!(
                    "rerun {round} of {}: {}",
                    self.request.reruns,
                    text::counted(batch.ids.len(), "red case")
                );
                flipped.extend(self.rerun(first, &mut budget, &batch, step)?);
            }
        }
        if !flipped.is_empty() {
            let batch = Batch {
                ids: flipped.into_iter().collect(),
                purpose: Purpose::OriginalOrder,
                hung: false,
            };
            let step = "checking a flip in the original order".to_owned();
            self.rerun(first, &mut budget, &batch, step)?;
        }
        Ok(())
    }

    fn budget_for(&self, first: &FirstPassResult) -> Budget {
        let suite = &first.selected.suite;
        let timeout = self.request.timeout.unwrap_or_else(|| suite.timeout());
        let total = match suite.config.rerun_budget_seconds {
            Some(seconds) => Duration::from_secs(seconds),
            None if first.timed_out => MIN_BUDGET.min(timeout),
            None => MIN_BUDGET.max(first.duration * (self.request.reruns + 2)),
        };
        Budget {
            timeout,
            total,
            began: Instant::now(),
            starts: 0,
        }
    }

    /// Why a batch cannot be run now.
    fn obstacle(&self, budget: &Budget, batch: &Batch) -> Option<String> {
        let obstacle = if self.job.is_stopped() {
            "the run was stopped"
        } else if self.record.is_stale() {
            "the first results are stale"
        } else if batch.hung && budget.time_left() < budget.timeout {
            "a case that hung needs a whole time-out, which `rerun_budget_seconds` has no room for"
        } else {
            return budget
                .time_left()
                .is_zero()
                .then(|| budget.exhausted_note());
        };
        Some(obstacle.to_owned())
    }

    /// Starts the runner once, stores the batch's trials, and returns the cases that flipped.
    fn rerun(
        &mut self,
        first: &FirstPassResult,
        budget: &mut Budget,
        batch: &Batch,
        step: String,
    ) -> Result<Vec<RunnerId>> {
        if self.record.edited_during_reruns {
            return Ok(Vec::new());
        }
        if let Some(obstacle) = self.obstacle(budget, batch) {
            self.record.note_about_reruns(obstacle);
            return Ok(Vec::new());
        }
        budget.starts += 1;
        self.job.report(Progress::at(step))?;
        let suite = &first.selected.suite;
        let timeout = budget.timeout.min(budget.time_left());
        let invocation = Invocation {
            mode: match batch.purpose {
                Purpose::OriginalOrder => RunMode::InOrder(&first.order),
                _ => RunMode::Only(&batch.ids),
            },
            timeout,
            ..self.invocation(
                suite,
                &first.selected.selection,
                &format!("rerun{}", budget.starts),
            )
        };
        let mut sink = BatchSink {
            awaited: batch.ids.iter().collect(),
            trials: Vec::new(),
        };
        let outcome = suite.runner.run(&invocation, &mut sink)?;
        let mut trials = sink.trials;
        // The budget's deadline is not the case's doing.
        let cut_by_budget = timeout < budget.timeout && budget.time_left().is_zero();
        trials.retain(|trial| !(cut_by_budget && timed_out(trial)));

        let changed =
            self.watch
                .changed_inputs(self.workspace.root(), &outcome.wrote, Pass::Repeat);
        let stale = !changed.is_empty();
        if stale {
            self.record.note_about_reruns(format!(
                "{} changed meanwhile, which made them stale",
                text::some_of(&changed, 3)
            ));
            self.record.edited_during_reruns = true;
        } else if trials.len() < batch.ids.len() && !self.job.is_stopped() {
            self.record.note_about_reruns(if cut_by_budget {
                budget.exhausted_note()
            } else {
                "the runner gave no result for the exact id".to_owned()
            });
        }
        let flipped = trials
            .iter()
            .filter(|trial| trial.outcome == Outcome::Pass && !stale)
            .map(|trial| trial.case.clone())
            .collect();
        let stored: Vec<_> = trials
            .into_iter()
            .map(|trial| Trial {
                purpose: batch.purpose,
                stale,
                ..trial.in_suite(&suite.name)
            })
            .collect();
        self.job.store.add_trials(&self.job.run, &stored)?;
        Ok(flipped)
    }
}

fn timed_out(trial: &RunnerTrial) -> bool {
    trial
        .failure
        .as_ref()
        .is_some_and(|failure| failure.kind == FailureKind::Timeout)
}

/// One batch, except that a case which ends the process would take the others with it.
fn batches(first: &FirstPassResult) -> Vec<Batch> {
    let mut together = Batch {
        ids: Vec::new(),
        purpose: Purpose::Rerun,
        hung: first.timed_out && !first.selected.suite.can_select(),
    };
    let mut apart = Vec::new();
    for (id, kind) in &first.red {
        if kind.ends_the_process() {
            apart.push(Batch {
                ids: vec![id.clone()],
                purpose: Purpose::Rerun,
                hung: *kind == FailureKind::Timeout,
            });
        } else {
            together.ids.push(id.clone());
        }
    }
    // Those that hung go last, since each may use up the budget.
    apart.sort_by_key(|batch| batch.hung);
    std::iter::once(together)
        .chain(apart)
        .filter(|batch| !batch.ids.is_empty())
        .collect()
}

/// Takes one trial for each awaited id. A skip shows nothing about a red case, and is no trial.
struct BatchSink<'a> {
    awaited: HashSet<&'a RunnerId>,
    trials: Vec<RunnerTrial>,
}

impl Sink for BatchSink<'_> {
    fn trial(&mut self, trial: RunnerTrial) {
        if self.awaited.remove(&trial.case) && trial.outcome != Outcome::Skip {
            self.trials.push(trial);
        }
    }
}
