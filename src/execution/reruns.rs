//! Further trials of a suite's red cases, in batches and within a time budget.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::Execution;
use super::first_pass::Pass;
use super::staleness::Stage;
use crate::model::{FailureKind, Outcome, Progress, Purpose, Result, Trial, case_id, text};
use crate::runners::{Focus, Sink, Start};

const LEAST_BUDGET: Duration = Duration::from_secs(60);

/// One suite's reruns.
struct Reruns<'a> {
    pass: &'a Pass,
    timeout: Duration,
    budget: Duration,
    began: Instant,
    starts: usize,
}

impl Execution<'_> {
    pub(super) fn rerun_red_cases(&mut self, pass: &Pass) -> Result<()> {
        let suite = &pass.part.suite;
        let timeout = self.request.timeout.unwrap_or_else(|| suite.timeout());
        let default_budget = match pass.timed_out {
            true => LEAST_BUDGET.min(timeout),
            false => LEAST_BUDGET.max(pass.took * (self.request.reruns + 2)),
        };
        let mut reruns = Reruns {
            pass,
            timeout,
            budget: suite
                .config
                .rerun_budget_seconds
                .map_or(default_budget, Duration::from_secs),
            began: Instant::now(),
            starts: 0,
        };
        let mut flipped = HashSet::new();
        for batch in batches(pass) {
            for round in 1..=self.request.reruns {
                let step = format!(
                    "rerun {round} of {}: {}",
                    self.request.reruns,
                    text::counted(batch.ids.len(), "red case")
                );
                let trials = self.try_again(&mut reruns, &batch, Purpose::Rerun, step)?;
                flipped.extend(
                    trials
                        .into_iter()
                        .filter(|trial| trial.outcome == Outcome::Pass)
                        .map(|trial| trial.case),
                );
            }
        }
        if !flipped.is_empty() {
            let batch = Batch {
                ids: flipped.into_iter().collect(),
                hung: false,
            };
            let step = "checking a flip in the original order".to_owned();
            self.try_again(&mut reruns, &batch, Purpose::OriginalOrder, step)?;
        }
        Ok(())
    }

    /// Starts the runner once, stores the batch's trials, and returns those that are evidence.
    fn try_again(
        &mut self,
        reruns: &mut Reruns,
        batch: &Batch,
        purpose: Purpose,
        step: String,
    ) -> Result<Vec<Trial>> {
        let part = &reruns.pass.part;
        let time_left = reruns.budget.saturating_sub(reruns.began.elapsed());
        let out_of_time = format!(
            "the {} s `rerun_budget_seconds` ran out",
            reruns.budget.as_secs()
        );
        let obstacle = if self.is_stopped() {
            Some("the run was stopped".to_owned())
        } else if self.record.edited_during_reruns {
            return Ok(Vec::new());
        } else if !self.record.changed_inputs.is_empty() {
            Some("the first results are stale".to_owned())
        } else if batch.hung && time_left < reruns.timeout {
            Some("a case that hung needs a whole time-out, which `rerun_budget_seconds` has no room for".to_owned())
        } else {
            time_left.is_zero().then(|| out_of_time.clone())
        };
        if let Some(obstacle) = obstacle {
            self.record.note_about_reruns(obstacle);
            return Ok(Vec::new());
        }

        reruns.starts += 1;
        self.job.report(Progress::at(step))?;
        let start = Start {
            focus: match purpose {
                Purpose::OriginalOrder => Focus::InOrder(&reruns.pass.order),
                _ => Focus::Only(&batch.ids),
            },
            timeout: reruns.timeout.min(time_left),
            ..self.start(
                &part.suite,
                &part.selection,
                &format!("rerun{}", reruns.starts),
            )
        };
        let mut sink = Awaited {
            ids: batch.ids.iter().map(String::as_str).collect(),
            trials: Vec::new(),
        };
        let closing = part.suite.runner.run(&start, &mut sink)?;
        let mut trials = sink.trials;
        // The budget's deadline is not the case's doing.
        let cut_by_budget = time_left < reruns.timeout && reruns.began.elapsed() >= reruns.budget;
        let timed_out = |trial: &Trial| {
            trial
                .failure
                .as_ref()
                .is_some_and(|failure| failure.kind == FailureKind::Timeout)
        };
        trials.retain(|trial| !(cut_by_budget && timed_out(trial)));

        let changed =
            self.watch
                .changed_inputs(self.workspace.root(), &closing.wrote, Stage::Reruns);
        if !changed.is_empty() {
            let note = format!(
                "{} changed meanwhile, which made them stale",
                text::some_of(&changed, 3)
            );
            self.record.note_about_reruns(note);
            self.record.edited_during_reruns = true;
        } else if trials.len() < batch.ids.len() && !self.is_stopped() {
            let silent = "the runner gave no result for the exact id".to_owned();
            self.record
                .note_about_reruns(if cut_by_budget { out_of_time } else { silent });
        }
        let stored = trials.iter().map(|trial| Trial {
            case: case_id(&part.suite.name, &trial.case),
            purpose,
            stale: !changed.is_empty(),
            ..trial.clone()
        });
        self.job
            .store
            .add_trials(&self.job.run, &stored.collect::<Vec<_>>())?;
        Ok(if changed.is_empty() {
            trials
        } else {
            Vec::new()
        })
    }
}

struct Batch {
    ids: Vec<String>,
    hung: bool,
}

/// One batch, except that a case which ends the process would take the others with it.
fn batches(pass: &Pass) -> Vec<Batch> {
    let mut together = Batch {
        ids: Vec::new(),
        hung: pass.timed_out && !pass.part.suite.can_select(),
    };
    let mut apart = Vec::new();
    for (id, kind) in &pass.red {
        match kind {
            FailureKind::Crash | FailureKind::Timeout => apart.push(Batch {
                ids: vec![id.clone()],
                hung: *kind == FailureKind::Timeout,
            }),
            _ => together.ids.push(id.clone()),
        }
    }
    apart.sort_by_key(|batch| batch.hung);
    std::iter::once(together)
        .chain(apart)
        .filter(|batch| !batch.ids.is_empty())
        .collect()
}

/// Takes one trial for each awaited id. A skip shows nothing about a red case, and is no trial.
struct Awaited<'a> {
    ids: HashSet<&'a str>,
    trials: Vec<Trial>,
}

impl Sink for Awaited<'_> {
    fn trial(&mut self, trial: Trial) {
        if self.ids.remove(trial.case.as_str()) && trial.outcome != Outcome::Skip {
            self.trials.push(trial);
        }
    }
}
