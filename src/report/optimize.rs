//! The replies of skill optimization.

use serde_json::json;

use super::{Exit, LIST_BYTES, Page, Reply};
use crate::jobs::JobResult;
use crate::model::RunStatus;
use crate::model::text::{self, percent};
use crate::ops::optimize::RolloutView;
use crate::optimize::{
    Action, Cleared, Finalized, Initialized, Logged, OptimizationStatus, PackCheck, Recommendation,
    Rollout, Split,
};

const RECALL_BYTES: usize = 1500;

impl Reply for Initialized {
    fn write(&self, page: &mut Page) {
        let (status, splits) = (&self.status, &self.splits);
        let verb = if self.resumed { "resumed" } else { "started" };
        page.line(format!("{verb} {}", status.in_words()));
        page.line(format!(
            "Tasks: {} train, {} selection, {} test.",
            splits.train.len(),
            splits.selection.len(),
            splits.test.len()
        ));
        if status.is_active() {
            page.line(format!(
                "Edit {}: up to {} a step, of {} lines each.",
                status.skill,
                text::counted(status.edit_budget as usize, "edit"),
                status.max_edit_lines
            ));
        }
        page.warnings(&self.warnings);
        page.line(format!("Next: {}.", status.next_step));
    }
}

impl OptimizationStatus {
    pub(super) fn in_words(&self) -> String {
        let phase = self.stop.map_or(self.phase.to_string(), |stop| {
            format!("{}, {stop}", self.phase)
        });
        let best = self
            .best_score
            .map(|score| format!(", best {}", percent(Some(score))))
            .unwrap_or_default();
        let usage = self
            .usage
            .in_words()
            .map(|usage| format!(", {usage}"))
            .unwrap_or_default();
        format!(
            "`{}` ({phase}): step {}{best}, {}{usage}.",
            text::clip(&self.name, 100),
            self.step,
            text::counted(self.trials, "trial")
        )
    }
}

impl Reply for OptimizationStatus {
    fn write(&self, page: &mut Page) {
        page.line(self.in_words());
        page.line(format!("Next: {}.", self.next_step));
    }
}

impl Reply for Cleared {
    fn write(&self, page: &mut Page) {
        page.line(format!(
            "cleared `{}`. Its files were moved to {}.",
            self.name, self.moved_to
        ));
    }
}

impl<T> JobResult<T> {
    /// Writes the reply for a job that has not finished. Returns whether it has.
    fn write_if_unfinished(&self, page: &mut Page) -> bool {
        let trials = text::counted(self.trials_run.unwrap_or(0), "trial");
        match &self.progress {
            _ if self.status == RunStatus::Finished => return false,
            Some(progress) => {
                page.line(format!(
                    "running: {progress}; {trials} so far. {}",
                    self.run_id
                ));
                page.line(format!(
                    "Next: {} waits for it.",
                    page.call("get_run", json!({"run_id": self.run_id}))
                ));
            }
            None => {
                page.line(format!(
                    "{}: no score, after {trials}. {}",
                    self.status, self.run_id
                ));
                page.line(
                    "Next: repeat the call. Finished trials are kept, and are not paid for again.",
                );
            }
        }
        true
    }
}

impl Reply for JobResult<Rollout> {
    fn write(&self, page: &mut Page) {
        if self.write_if_unfinished(page) {
            return;
        }
        let rollout = &self.result;
        let scores = match rollout.scores.hard {
            Some(_) => format!(
                "hard {}, soft {}",
                percent(rollout.scores.hard),
                percent(rollout.scores.soft)
            ),
            None => "no score".to_owned(),
        };
        let mut details = vec![text::counted(rollout.trials, "trial")];
        details.extend((rollout.errored > 0).then(|| format!("{} errored", rollout.errored)));
        details.extend(rollout.usage.in_words());
        details.extend((!rollout.isolated).then(|| "not isolated".to_owned()));
        let decided = rollout
            .decision
            .as_ref()
            .map(|decision| format!("{}, ", decision.action))
            .unwrap_or_default();
        page.line(format!(
            "{}: {decided}{scores} ({}). {}",
            rollout.split,
            details.join(", "),
            self.run_id
        ));
        if let Some((decision, z)) = rollout
            .decision
            .as_ref()
            .and_then(|decision| Some((decision, decision.confidence?)))
        {
            page.line(format!(
                "Against the incumbent's {}: {} better, {} worse; z = {z:.2} after {}.",
                percent(decision.incumbent_score),
                text::counted(decision.tasks_better, "task"),
                decision.tasks_worse,
                text::counted(decision.rounds, "round"),
            ));
        }
        page.problems(&rollout.problems);
        page.warnings(&rollout.warnings);
        if rollout.split == Split::Train {
            self.write_train(page);
        } else if rollout.decision.is_some() {
            page.line(format!(
                "Next: {} applies this.",
                page.call("log_step", json!({"edit": "WHAT CHANGED"}))
            ));
        }
    }

    fn exit(&self) -> Exit {
        match &self.result.decision {
            Some(decision) if decision.action == Action::Reject => Exit::Failed,
            None if self.result.split == Split::Selection || self.result.scores.hard.is_none() => {
                Exit::Undecided
            }
            _ => Exit::Success,
        }
    }
}

impl JobResult<Rollout> {
    fn write_train(&self, page: &mut Page) {
        let rollout = &self.result;
        let recall_ends = page.text.len() + RECALL_BYTES;
        for (index, rejected) in rollout.rejected_edits.iter().enumerate() {
            if page.text.len() > recall_ends {
                page.line(format!(
                    "{} more are in skillopt.snapshots/.",
                    rollout.rejected_edits.len() - index
                ));
                break;
            }
            let changed = rejected.diff.lines().filter(|line| {
                line.starts_with(['+', '-'])
                    && !["+++ b/", "--- a/"]
                        .iter()
                        .any(|header| line.starts_with(header))
            });
            let recall = format!(
                "{}\n{}",
                text::clip(&rejected.edit.replace('\n', " "), 160),
                text::clip(&changed.collect::<Vec<_>>().join("\n"), 400)
            );
            page.block(
                &format!("Rejected at step {}, do not try again: ", rejected.step),
                &recall,
            );
        }
        let room = (LIST_BYTES / rollout.failures.len().clamp(2, 4) / 4).max(200);
        let next = page.list(&rollout.failures, |page, index, failure| {
            let rewards: Vec<_> = failure
                .rewards
                .iter()
                .map(|(name, reward)| format!("{name} {reward}"))
                .collect();
            page.line(format!(
                "{}. {} ({}), logs in {}",
                index + 1,
                failure.task,
                text::some_of(&rewards, 5),
                failure.trajectory.folder
            ));
            let parts = [
                ("task", &failure.instruction),
                ("agent", &failure.trajectory.agent),
                ("verifier", &failure.trajectory.verifier),
            ];
            for (label, content) in parts.into_iter().filter(|(_, content)| !content.is_empty()) {
                page.block(&format!("   {label}: "), &text::both_ends(content, room));
            }
        });
        if let Some(next) = next {
            let call = page.call("get_run", json!({"run_id": self.run_id, "offset": next}));
            page.line(format!(
                "{} left out: {call}",
                text::counted(rollout.failures.len() - next, "sampled failure")
            ));
        }
        let selection = page.call("run_rollout", json!({"split": "selection"}));
        match rollout.failed {
            _ if rollout.scores.hard.is_none() => {}
            Some(0) => page.line("Next: no train task fails, so there is nothing to learn from. Finalize, or add harder tasks."),
            failed => page.line(format!(
                "Next: {} failed. Fix what they have in common, in up to {}, then {selection}.",
                text::counted(failed.unwrap_or_default(), "task"),
                text::counted(rollout.edit_budget as usize, "edit"),
            )),
        }
    }
}

impl Reply for Logged {
    fn write(&self, page: &mut Page) {
        let effect = match self.action {
            Action::Baseline => "",
            Action::AcceptNewBest => " The edit is kept.",
            Action::Accept => " The edit is kept, provisionally.",
            Action::Reject | Action::Abandoned => " The incumbent is restored.",
        };
        page.line(format!(
            "{}: step {}, best {}.{effect}",
            self.action,
            self.step,
            percent(Some(self.best_score))
        ));
        page.warnings(&self.warnings);
        match &self.stopped_because {
            Some(reason) => page.line(format!("The loop has stopped ({reason}).")),
            None => page.line(format!("Edit budget: {}.", self.edit_budget)),
        }
        page.line(format!("Next: {}.", self.next_step));
    }
}

impl Reply for JobResult<Finalized> {
    fn write(&self, page: &mut Page) {
        if self.write_if_unfinished(page) {
            return;
        }
        let result = &self.result;
        let difference = result
            .difference
            .map(|difference| format!(", {}", difference.in_points()))
            .unwrap_or_default();
        page.line(match result.recommendation {
            Some(recommendation) => format!(
                "{recommendation}: on test, seed {}, best {}{difference}. {}",
                percent(result.seed_score),
                percent(result.best_score),
                self.run_id
            ),
            None => format!("not finalized: no score. {}", self.run_id),
        });
        page.problems(&result.problems);
        result
            .caveats
            .iter()
            .for_each(|caveat| page.line(format!("- {caveat}")));
        if let Some(report) = &result.report {
            page.line(format!("The loop has ended. Report: {report}"));
        }
    }

    fn exit(&self) -> Exit {
        match self.result.recommendation {
            Some(Recommendation::Ship) => Exit::Success,
            Some(Recommendation::Discard) => Exit::Failed,
            Some(Recommendation::Iterate) | None => Exit::Undecided,
        }
    }
}

impl Reply for JobResult<PackCheck> {
    fn write(&self, page: &mut Page) {
        if self.write_if_unfinished(page) {
            return;
        }
        let tasks = text::counted(self.result.tasks, "task");
        page.line(match self.result.problems.len() {
            0 => format!("sound: in {tasks}, the oracle passes each and nop fails each."),
            count => format!("unsound: {} in {tasks}.", text::counted(count, "problem")),
        });
        page.problems(&self.result.problems);
        page.warnings(&self.result.warnings);
    }

    fn exit(&self) -> Exit {
        self.result.sound.map_or(Exit::Undecided, |sound| {
            if sound { Exit::Success } else { Exit::Failed }
        })
    }
}

super::reply_by_variant!(RolloutView: Loop, Final);
