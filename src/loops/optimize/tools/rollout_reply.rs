//! The text reply of run_rollout, on train and on selection.

use serde_json::json;

use super::write_unfinished;
use crate::base::types::RunStatus;
use crate::base::types::text::{self, percent};
use crate::engine::jobs::JobResult;
use crate::engine::tool::{Exit, LIST_BYTES, Page, Reply};
use crate::loops::optimize::acceptance::Action;
use crate::loops::optimize::rollout::{FailingTrial, RejectedEdit};
use crate::loops::optimize::{Rollout, Split};

const REJECTED_EDITS_BYTES: usize = 1500;

impl Reply for JobResult<Rollout> {
    fn write(&self, page: &mut Page) {
        if self.status != RunStatus::Finished {
            write_unfinished(self, page);
            return;
        }
        let rollout = &self.result;
        page.line(format!("{}. {}", headline(rollout), self.run_id));
        if let Some(decision) = &rollout.decision
            && let Some(z) = decision.confidence
        {
            page.line(format!(
                "Against the incumbent's {}: {} better, {} worse; z = {z:.2} after {}.",
                percent(decision.incumbent_score),
                text::counted(decision.tasks_better, "task"),
                decision.tasks_worse,
                text::counted(decision.rounds, "round"),
            ));
        }
        if rollout.best_score.is_some() {
            let best = percent(rollout.best_score);
            page.line(format!("With the best skill so far: {best}."));
        }
        page.problems(&rollout.problems);
        page.warnings(&rollout.warnings);
        if rollout.split == Split::Train {
            write_train(rollout, &self.run_id, page);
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
            None if self.result.without_skill && self.result.scores.hard.is_some() => Exit::Success,
            None if self.result.split == Split::Selection || self.result.scores.hard.is_none() => {
                Exit::Undecided
            }
            _ => Exit::Success,
        }
    }
}

/// `selection: accept, hard 80%, soft 90% (12 trials)`.
fn headline(rollout: &Rollout) -> String {
    let scores = match rollout.scores.hard {
        Some(_) => format!(
            "hard {}, soft {}",
            percent(rollout.scores.hard),
            percent(rollout.scores.soft)
        ),
        None => "no score".to_owned(),
    };
    let mut details = vec![text::counted(rollout.trials, "trial")];
    if rollout.errored > 0 {
        details.push(format!("{} errored", rollout.errored));
    }
    details.extend(rollout.usage.in_words());
    if !rollout.isolated {
        details.push("not isolated".to_owned());
    }
    let action = match &rollout.decision {
        Some(decision) => format!("{}, ", decision.action),
        None if rollout.without_skill => "no skill, ".to_owned(),
        None => String::new(),
    };
    format!(
        "{}: {action}{scores} ({})",
        rollout.split,
        details.join(", ")
    )
}

fn write_train(rollout: &Rollout, run_id: &str, page: &mut Page) {
    write_rejected_edits(&rollout.rejected_edits, page);
    // Two to four failures share the list, each with a heading and up to three excerpts.
    let excerpt_bytes = (LIST_BYTES / rollout.failures.len().clamp(2, 4) / 4).max(200);
    let next = page.list(&rollout.failures, |page, index, failure| {
        write_failure(index + 1, failure, excerpt_bytes, page)
    });
    if let Some(next) = next {
        let call = page.call("get_run", json!({"run_id": run_id, "offset": next}));
        let left_out = text::counted(rollout.failures.len() - next, "sampled failure");
        page.line(format!("{left_out} left out: {call}"));
    }
    if rollout.scores.hard.is_none() || rollout.without_skill {
        return;
    }
    if rollout.failed == Some(0) {
        page.line(
            "Next: no train task fails, so there is nothing to learn from. Finalize, or add \
            harder tasks.",
        );
    } else {
        page.line(format!(
            "Next: {} failed. Fix what they have in common, in up to {}, then {}.",
            text::counted(rollout.failed.unwrap_or_default(), "task"),
            text::counted(rollout.edit_budget as usize, "edit"),
            page.call("run_rollout", json!({"split": "selection"}))
        ));
    }
}

fn write_rejected_edits(edits: &[RejectedEdit], page: &mut Page) {
    let limit = page.bytes() + REJECTED_EDITS_BYTES;
    for (index, rejected) in edits.iter().enumerate() {
        if page.bytes() > limit {
            page.line(format!(
                "{} more are in skillopt.snapshots/.",
                edits.len() - index
            ));
            break;
        }
        let changed: Vec<_> = rejected
            .diff
            .lines()
            .filter(|line| is_changed_line(line))
            .collect();
        let summary = format!(
            "{}\n{}",
            text::clip(&rejected.edit.replace('\n', " "), 160),
            text::clip(&changed.join("\n"), 400)
        );
        page.block(
            &format!("Rejected at step {}, do not try again: ", rejected.step),
            &summary,
        );
    }
}

/// Whether a line of a unified diff is an added or removed one.
fn is_changed_line(line: &str) -> bool {
    let is_header = line.starts_with("+++ b/") || line.starts_with("--- a/");
    line.starts_with(['+', '-']) && !is_header
}

fn write_failure(number: usize, failure: &FailingTrial, excerpt_bytes: usize, page: &mut Page) {
    let rewards: Vec<_> = failure
        .rewards
        .iter()
        .map(|(name, reward)| format!("{name} {reward}"))
        .collect();
    page.line(format!(
        "{number}. {}{} ({}), logs in {}",
        // An eval's id is often a bare number.
        if failure.task.parse::<u64>().is_ok() {
            "eval "
        } else {
            ""
        },
        failure.task,
        text::some_of(&rewards, 5),
        failure.trajectory.folder
    ));
    let excerpts = [
        ("task", &failure.instruction),
        ("agent", &failure.trajectory.agent),
        ("verifier", &failure.trajectory.verifier),
    ];
    for (label, content) in excerpts {
        if !content.is_empty() {
            page.block(
                &format!("   {label}: "),
                &text::both_ends(content, excerpt_bytes),
            );
        }
    }
}
