//! log_step: applies the decision that the server measured.

use schemars::JsonSchema;
use serde::Serialize;

use super::Open;
use super::edits::Diff;
use super::gate::Action;
use super::state::{Scores, StopReason};
use crate::model::{Problem, Result, text};

const LONGEST_DIFF: usize = 64 * 1024;
const LONGEST_DESCRIPTION: usize = 4000;
/// A caller's own score may be rounded.
const CROSS_CHECK_TOLERANCE: f64 = 0.011;

#[derive(Serialize, JsonSchema)]
pub struct Logged {
    pub name: String,
    pub step: usize,
    pub action: Action,
    pub sel_hard: Option<f64>,
    pub sel_soft: Option<f64>,
    /// The incumbent's latest estimate, under the gate's metric.
    pub best_score: f64,
    /// The edits allowed in the next step.
    pub edit_budget: u32,
    /// How many standard errors the candidate was ahead. Null with no comparison.
    pub confidence: Option<f64>,
    pub stop: Option<StopReason>,
    /// The reason for `stop`, in words.
    pub stopped_because: Option<String>,
    pub warnings: Vec<String>,
    pub next_step: &'static str,
}

impl Open<'_> {
    /// `claimed` is what the caller believes it scored. It decides nothing.
    pub fn log_step(
        mut self,
        edit: &str,
        claimed_hard: Option<f64>,
        claimed_soft: Option<f64>,
    ) -> Result<Logged> {
        self.state.refuse_if_finalized()?;
        if edit.len() > LONGEST_DESCRIPTION {
            return Err(Problem::bad_argument(
                "edit",
                format!("is over {LONGEST_DESCRIPTION} bytes"),
                "Describe the edit in a sentence or two.",
            ));
        }
        self.refuse_if_busy(None)?;
        let had_pending = self.state.pending.is_some();
        self.prepare()?;
        let index = self.pending_for_skill_on_disk()?.ok_or_else(|| {
            let cause = match (had_pending, self.state.pending) {
                (false, _) => "no selection rollout is waiting to be logged",
                (true, None) => "the pack or the rollout config has changed since the skill was measured",
                (true, Some(_)) => "the skill has changed since it was measured",
            };
            let remedy = match self.state.stop {
                None => "Call run_rollout on selection for the skill as it is now. Only the server's own trials count.",
                Some(_) => "The loop has stopped. Call finalize_optimization.",
            };
            Problem::new("not-measured", cause, remedy)
        })?;
        let measurement = self.state.measurements[index].clone();
        if measurement.action == Action::Reject {
            self.state.to_revert = Some(measurement.skill.clone());
        }
        self.log(index, measurement.action, edit)?;
        self.save()?;
        let Scores { hard, soft } = measurement.scores;
        let checks = [
            ("sel_hard", claimed_hard, hard),
            ("sel_soft", claimed_soft, soft),
        ];
        let warnings = checks.into_iter().filter_map(|(name, claimed, measured)| {
            let (claimed, measured) = claimed
                .zip(measured)
                .filter(|(a, b)| (a - b).abs() > CROSS_CHECK_TOLERANCE)?;
            Some(format!(
                "`{name}` was given as {claimed}. The server measured {measured:.3}, and used that."
            ))
        });
        Ok(Logged {
            step: self.state.steps.len(),
            action: measurement.action,
            sel_hard: hard,
            sel_soft: soft,
            best_score: measurement.best_score,
            edit_budget: self.state.edit_budget(),
            confidence: measurement.confidence,
            stop: self.state.stop,
            stopped_because: self.state.stop_in_words(),
            warnings: warnings.collect(),
            next_step: self.state.next_step(),
            name: self.state.name,
        })
    }

    pub(super) fn pending_for_skill_on_disk(&self) -> Result<Option<usize>> {
        let on_disk = self.read_skill_folder()?.manifest();
        Ok(self
            .state
            .pending
            .filter(|index| self.state.measurements[*index].skill == on_disk))
    }

    /// A measured candidate that is dropped still counts as a step, or trying many would be free.
    pub(super) fn abandon_pending(&mut self) -> Result<()> {
        match self.state.pending.take() {
            Some(index) if !self.state.steps.is_empty() => {
                self.log(index, Action::Abandoned, "measured, and never logged")
            }
            _ => Ok(()),
        }
    }

    fn log(&mut self, index: usize, action: Action, edit: &str) -> Result<()> {
        let [before, after] = [
            self.state.incumbent(),
            &self.state.measurements[index].skill,
        ]
        .map(|skill| skill.load(&self.store));
        let diff = text::clip(&Diff::between(&before?, &after?).unified, LONGEST_DIFF);
        if action == Action::Baseline {
            // The seed is replaced, so its copy would read as someone else's file.
            let _ = std::fs::remove_file(self.folder().join(super::files::BEST_SKILL));
        }
        self.state.log(index, action, edit.to_owned(), diff);
        Ok(())
    }
}
