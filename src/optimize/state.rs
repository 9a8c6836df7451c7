//! What the store keeps about an optimization, and the rules that read only that.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::{Config, GateRule};
use super::edits::EditLimits;
use super::gate::Action;
use super::scores::Metric;
use super::splits::Splits;
use crate::model::{Problem, Result, digest, word_enum};
use crate::store::Document;
use crate::workspace::Manifest;

const SKILL_HEADROOM: u32 = 8000;

word_enum!(StopReason { Saturated = "saturated", Plateau = "plateau", MaxSteps = "max_steps", Budget = "budget" });

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Optimization {
    pub name: String,
    /// Leads the subject of each of its trials. A name can be used again after `clear`.
    pub id: String,
    /// Paths are from the project root where they are inside it, so that the project can move.
    pub config: String,
    pub folder: String,
    pub skill_folder: String,
    pub skill_file: String,
    pub pack: String,
    /// The hash that a skill had when it was copied here.
    pub staged_skill: Option<String>,
    pub staged_pack: Option<StagedPack>,
    pub splits: Splits,
    pub metric: Metric,
    pub gate: GateRule,
    pub limits: Limits,
    /// The skill at init, and from the baseline on, the one measured then.
    pub seed: Manifest,
    /// A new one starts whenever the pack or the rollout config changes.
    pub segments: Vec<Segment>,
    pub steps: Vec<Step>,
    /// Every decision so far, so that none is paid for twice.
    pub measurements: Vec<Measurement>,
    /// The index of the measurement that waits for log_step.
    pub pending: Option<usize>,
    /// A rejected skill that may still be on disk.
    pub to_revert: Option<Manifest>,
    pub train_rollouts: u32,
    pub stop: Option<StopReason>,
    pub is_off: bool,
    /// The run that finalized it.
    pub final_run: Option<String>,
    pub report: Option<String>,
}

impl Document for Optimization {
    const KIND: &'static str = "optimization";
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StagedPack {
    pub source: String,
    pub source_hash: String,
    pub copy_hash: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub edits: EditLimits,
    pub max_steps: u32,
    pub patience: u32,
    pub max_trials: Option<u32>,
    pub max_cost_usd: Option<f64>,
    pub selection_samples: usize,
    pub test_samples: usize,
}

impl Limits {
    pub fn new(config: &Config, seed_bytes: usize) -> Self {
        let first_budget = config.edit_budget.unwrap_or(4);
        let seed_bytes = seed_bytes as u32;
        Self {
            edits: EditLimits {
                first_budget,
                last_budget: config.min_edit_budget.unwrap_or((first_budget / 2).max(1)),
                schedule: config.lr_schedule,
                lines_per_edit: config.max_edit_lines.unwrap_or(20),
                skill_bytes: config
                    .max_skill_bytes
                    .unwrap_or(seed_bytes + SKILL_HEADROOM.max(seed_bytes / 2)),
            },
            max_steps: config.max_steps.unwrap_or(40),
            patience: config.patience.unwrap_or(10),
            max_trials: config.max_trials,
            max_cost_usd: config.max_cost_usd,
            selection_samples: config.selection_samples.unwrap_or(3) as usize,
            test_samples: config.test_samples.unwrap_or(3) as usize,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Segment {
    pub timestamp: i64,
    /// A hash of the pack and the rollout config. Trials under another are never compared.
    pub setting: String,
}

/// The gate's decision on one skill.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Measurement {
    pub run_id: String,
    pub skill: Manifest,
    /// The step that made the incumbent it faced. 0 for the baseline.
    pub against: usize,
    pub setting: String,
    pub action: Action,
    pub scores: Scores,
    pub confidence: Option<f64>,
    /// The score of whichever skill is the incumbent after this decision.
    pub best_score: f64,
    /// Whether that incumbent is perfect.
    pub saturates: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Scores {
    pub hard: Option<f64>,
    pub soft: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub timestamp: i64,
    pub segment: usize,
    pub edit: String,
    pub action: Action,
    /// The index of its measurement.
    pub measurement: usize,
    pub best_score: f64,
    /// For the step after it.
    pub edit_budget: u32,
    /// Against the incumbent before it.
    pub diff: String,
}

impl Optimization {
    /// The number of the step that made the incumbent. 0 before the baseline.
    pub fn incumbent_step(&self) -> usize {
        self.steps
            .iter()
            .rposition(|step| step.action.keeps())
            .map_or(0, |index| index + 1)
    }

    pub fn incumbent(&self) -> &Manifest {
        match self.incumbent_step() {
            0 => &self.seed,
            step => &self.measurements[self.steps[step - 1].measurement].skill,
        }
    }

    pub fn best_score(&self) -> Option<f64> {
        self.steps.last().map(|step| step.best_score)
    }

    pub fn edit_budget(&self) -> u32 {
        self.limits
            .edits
            .budget(self.steps.len(), self.limits.max_steps)
    }

    pub fn setting(&self) -> &str {
        self.segments.last().map_or("", |segment| &segment.setting)
    }

    /// The index of the decision already made on this skill, against this incumbent, in this setting.
    pub fn measurement_of(&self, skill: &Manifest) -> Option<usize> {
        self.measurements.iter().rposition(|made| {
            made.skill == *skill
                && made.against == self.incumbent_step()
                && made.setting == self.setting()
        })
    }

    /// Names a pool of trials: those of one skill in one role and setting.
    pub fn subject(&self, role: &str, skill: &Manifest) -> String {
        format!(
            "{}/{role}/{}",
            self.id,
            digest([self.setting(), &skill.hash()])
        )
    }

    /// Adds a step for the pending measurement, and stops the loop if that ends it.
    pub fn log(&mut self, index: usize, action: Action, edit: String, diff: String) {
        let measurement = &self.measurements[index];
        // An abandoned winner never became the incumbent, so its score is not the best.
        let is_applied = action == measurement.action || !measurement.action.keeps();
        let best_score = self
            .best_score()
            .filter(|_| !is_applied)
            .unwrap_or(measurement.best_score);
        let saturated = is_applied && measurement.saturates;
        if action == Action::Baseline {
            self.seed = measurement.skill.clone();
        }
        self.pending = None;
        self.steps.push(Step {
            timestamp: jiff::Timestamp::now().as_millisecond(),
            segment: self.segments.len() - 1,
            edit_budget: self
                .limits
                .edits
                .budget(self.steps.len() + 1, self.limits.max_steps),
            measurement: index,
            edit,
            action,
            best_score,
            diff,
        });
        let reasons = [
            (saturated, StopReason::Saturated),
            (
                self.steps_without_gain() >= self.limits.patience as usize,
                StopReason::Plateau,
            ),
            (
                self.steps.len() >= self.limits.max_steps as usize,
                StopReason::MaxSteps,
            ),
        ];
        self.stop = self.stop.or(reasons
            .into_iter()
            .find_map(|(applies, reason)| applies.then_some(reason)));
    }

    fn steps_without_gain(&self) -> usize {
        self.steps.len() - self.incumbent_step()
    }

    pub fn stop_in_words(&self) -> Option<String> {
        Some(match self.stop? {
            StopReason::Saturated => "saturated: the incumbent is perfect on selection".to_owned(),
            StopReason::Plateau => format!(
                "plateau: no edit was kept in the last {}",
                crate::model::text::counted(self.steps_without_gain(), "step")
            ),
            StopReason::MaxSteps => format!("max_steps: {} steps are logged", self.steps.len()),
            StopReason::Budget => {
                "budget: `maxTrials` or `maxCostUsd` has no room for another rollout".to_owned()
            }
        })
    }

    pub fn refuse_if_finalized(&self) -> Result<()> {
        match self.final_run {
            None => Ok(()),
            Some(_) => Err(Problem::new(
                "optimization-finalized",
                format!("`{}` is finalized, and its test split is spent", self.name),
                "Read skillopt.report.md. To go on, a person runs `testloop optimize clear` and adds fresh test tasks.",
            )),
        }
    }

    /// Refuses a train or selection rollout once the loop has ended, with the true reason.
    pub fn refuse_unless_looping(&self) -> Result<()> {
        self.refuse_if_finalized()?;
        if let Some(reason) = self.stop_in_words() {
            let remedy = format!("Call {}.", self.next_step());
            Err(Problem::new(
                "optimization-stopped",
                format!("the loop has stopped ({reason})"),
                remedy,
            ))
        } else if self.is_off {
            Err(Problem::new(
                "optimization-off",
                "a person switched this optimization off",
                "When they ask for it, init_optimization resumes it.",
            ))
        } else {
            Ok(())
        }
    }

    pub fn next_step(&self) -> &'static str {
        if self.final_run.is_some() {
            "nothing: skillopt.report.md has the result"
        } else if self.pending.is_some() {
            "log_step, to apply the measured decision"
        } else if self.stop.is_some() {
            "finalize_optimization"
        } else if self.is_off {
            "nothing while it is off; init_optimization resumes it"
        } else if self.steps.is_empty() {
            "run_rollout on selection, then log_step, for the baseline"
        } else {
            "run_rollout on train, edit the skill, then run_rollout on selection"
        }
    }
}
