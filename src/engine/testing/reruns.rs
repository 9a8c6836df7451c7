//! Further trials of a suite's red cases, within a time budget.
//!
//! The red cases are run again together, apart from those that passed. A case that then passes has
//! flipped, and is run once more among all the cases in their first order. That tells a flake from a
//! case that another test pollutes. Cases whose exact id gives no result form a further batch, which
//! runs their parents and takes the results of their successors.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use super::first_pass::FirstPassResult;
use super::{TestRun, changing_ids, history};
use crate::base::types::{
    FailureKind, Outcome, Progress, Purpose, Result, RunnerId, RunnerTrial, Trial, text,
};
use crate::engine::inputs::Pass;
use crate::engine::runners::{Guidance, Invocation, InvocationOutcome, RunMode};

const MIN_BUDGET: Duration = Duration::from_secs(60);
const NO_RESULT: &str = "the runner gave no result for the exact id";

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
    /// The ids select nothing, so their parents are run.
    is_widened: bool,
}

impl Batch {
    fn of(ids: Vec<RunnerId>, purpose: Purpose) -> Self {
        Self {
            ids,
            purpose,
            hung: false,
            is_widened: false,
        }
    }
}

/// What one start of the runner showed.
#[derive(Default)]
struct Round {
    flipped: Vec<RunnerId>,
    /// The cases that gave no result, although the runner was not cut short.
    missing: Vec<RunnerId>,
}

impl TestRun<'_> {
    pub(super) fn rerun_red_cases(&mut self, first: &FirstPassResult) -> Result<()> {
        let mut budget = self.budget_for(first);
        let mut flipped = HashSet::new();
        let mut batches = batches(first);
        while let Some(batch) = batches.pop_front() {
            let unselectable = self.rerun_batch(first, &mut budget, batch, &mut flipped)?;
            if !unselectable.is_empty() {
                batches.push_front(Batch {
                    is_widened: true,
                    ..Batch::of(unselectable, Purpose::Rerun)
                });
            }
        }
        if !flipped.is_empty() {
            let batch = Batch::of(Vec::from_iter(flipped), Purpose::OriginalOrder);
            let step = "checking a flip in the original order".to_owned();
            let round = self.rerun(first, &mut budget, &batch, step)?;
            self.note_missing(&round.missing);
        }
        Ok(())
    }

    /// Makes all of a batch's rounds. Returns the cases that left it, to be sought in a wider run.
    fn rerun_batch(
        &mut self,
        first: &FirstPassResult,
        budget: &mut Budget,
        mut batch: Batch,
        flipped: &mut HashSet<RunnerId>,
    ) -> Result<Vec<RunnerId>> {
        let suite = &first.selected.suite;
        let mut unselectable = HashSet::new();
        for number in 1..=self.request.reruns {
            let step = format!(
                "rerun {number} of {}: {}",
                self.request.reruns,
                text::counted(batch.ids.len(), "red case")
            );
            let mut round = self.rerun(first, budget, &batch, step)?;
            flipped.extend(round.flipped);
            if number == 1 && !batch.is_widened && !batch.hung {
                let can_widen = |id: &mut RunnerId| changing_ids::can_widen(suite, id);
                unselectable.extend(round.missing.extract_if(.., can_widen));
                batch.ids.retain(|id| !unselectable.contains(id));
            }
            self.note_missing(&round.missing);
            let is_in_vain = batch.is_widened && round.missing.len() == batch.ids.len();
            if batch.ids.is_empty() || is_in_vain {
                break;
            }
        }
        Ok(Vec::from_iter(unselectable))
    }

    fn note_missing(&mut self, missing: &[RunnerId]) {
        if !missing.is_empty() {
            self.record.note_about_reruns(NO_RESULT.to_owned());
        }
    }

    fn budget_for(&self, first: &FirstPassResult) -> Budget {
        let suite = &first.selected.suite;
        let timeout = self.timeout_of(suite);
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

    /// Starts the runner once, and stores the batch's trials.
    fn rerun(
        &mut self,
        first: &FirstPassResult,
        budget: &mut Budget,
        batch: &Batch,
        step: String,
    ) -> Result<Round> {
        if self.record.edited_during_reruns {
            return Ok(Round::default());
        }
        if let Some(obstacle) = self.obstacle(budget, batch) {
            self.record.note_about_reruns(obstacle);
            return Ok(Round::default());
        }
        budget.starts += 1;
        self.job.report(Progress::at(step))?;
        let timeout = budget.timeout.min(budget.time_left());
        let mut reported = Vec::new();
        let outcome = match self.start_again(first, batch, timeout, budget.starts, &mut reported) {
            Ok(outcome) => outcome,
            Err(problem) => {
                let note = format!("the runner did not start again ({})", problem.gist());
                self.record.note_about_reruns(note);
                return Ok(Round::default());
            }
        };
        let was_cut_short = outcome.finished.ending.exit_code().is_none()
            || reported
                .iter()
                .any(|trial| trial.failure_kind().ends_the_process());
        let (mut trials, missing) = self.trials_of_batch(first, batch, &reported)?;
        // The budget's deadline is not the case's doing.
        let cut_by_budget = timeout < budget.timeout && budget.time_left().is_zero();
        trials.retain(|trial| !(cut_by_budget && trial.failure_kind() == FailureKind::Timeout));

        let changed =
            self.watch
                .changed_inputs(self.workspace.root(), &outcome.wrote, Pass::Repeat);
        let stale = !changed.is_empty();
        let mut round = Round::default();
        if stale {
            self.record.note_about_reruns(format!(
                "{} changed meanwhile, which made them stale",
                text::some_of(&changed, 3)
            ));
            self.record.edited_during_reruns = true;
        } else if trials.len() < batch.ids.len() && !self.job.is_stopped() {
            if cut_by_budget {
                self.record.note_about_reruns(budget.exhausted_note());
            } else if was_cut_short || trials.len() + missing.len() < batch.ids.len() {
                self.record.note_about_reruns(NO_RESULT.to_owned());
            }
            if !was_cut_short {
                round.missing = missing;
            }
        }
        round.flipped = trials
            .iter()
            .filter(|trial| trial.outcome == Outcome::Pass && !stale)
            .map(|trial| trial.case.clone())
            .collect();
        let stored: Vec<_> = trials
            .into_iter()
            .map(|trial| Trial {
                purpose: batch.purpose,
                stale,
                ..trial.in_suite(&first.selected.suite.name)
            })
            .collect();
        self.job.store.add_trials(&self.job.run, &stored)?;
        Ok(round)
    }

    fn start_again(
        &self,
        first: &FirstPassResult,
        batch: &Batch,
        timeout: Duration,
        number: usize,
        reported: &mut Vec<RunnerTrial>,
    ) -> Result<InvocationOutcome> {
        let suite = &first.selected.suite;
        let wider = changing_ids::wider_selection(suite, &batch.ids);
        let (selection, mode) = match batch.purpose {
            Purpose::OriginalOrder => (&first.selected.selection, RunMode::InOrder(&first.order)),
            _ if batch.is_widened => (&wider, RunMode::Whole),
            _ => (&first.selected.selection, RunMode::Only(&batch.ids)),
        };
        let as_at_first = Guidance {
            passed_over: first.selected.guidance.passed_over.clone(),
            ..Guidance::default()
        };
        let invocation = Invocation {
            guidance: &as_at_first,
            mode,
            timeout,
            ..self.invocation(suite, selection, &format!("rerun{number}"))
        };
        suite.runner.run(&invocation, reported)
    }

    /// One trial for each of the batch's cases that has one, and the cases that did not report. A skip
    /// shows nothing about a red case, and is no trial.
    fn trials_of_batch(
        &self,
        first: &FirstPassResult,
        batch: &Batch,
        reported: &[RunnerTrial],
    ) -> Result<(Vec<RunnerTrial>, Vec<RunnerId>)> {
        let suite = &first.selected.suite;
        let mut awaited: HashSet<_> = batch.ids.iter().collect();
        let mut trials: Vec<_> = reported
            .iter()
            .filter(|trial| awaited.remove(&trial.case) && trial.outcome != Outcome::Skip)
            .cloned()
            .collect();
        let has_run_the_parents =
            batch.is_widened || batch.purpose == Purpose::OriginalOrder || !suite.can_select();
        if has_run_the_parents && !awaited.is_empty() {
            let known = history::known_runner_ids(&self.job.store, &suite.name)?;
            for trial in changing_ids::stand_ins(&awaited, &first.order, reported, &known) {
                awaited.remove(&trial.case);
                trials.push(trial);
            }
        }
        Ok((trials, awaited.into_iter().cloned().collect()))
    }
}

/// One batch, except that a case which ends the process would take the others with it.
fn batches(first: &FirstPassResult) -> VecDeque<Batch> {
    let mut together = Batch {
        hung: first.timed_out && !first.selected.suite.can_select(),
        ..Batch::of(Vec::new(), Purpose::Rerun)
    };
    let mut apart = Vec::new();
    for (id, kind) in &first.red {
        if kind.ends_the_process() {
            apart.push(Batch {
                hung: *kind == FailureKind::Timeout,
                ..Batch::of(vec![id.clone()], Purpose::Rerun)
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
