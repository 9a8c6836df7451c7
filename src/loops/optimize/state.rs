//! What the store keeps about an optimization, and the rules that read only that.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::acceptance::Action;
use super::config::{Config, GateRule};
use super::edits::EditLimits;
use super::scores::Metric;
use super::splits::Splits;
use crate::base::store::Document;
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result, digest, text, word_enum};
use crate::base::workspace::FileSetHashes;

/// The bytes by which even a small skill may grow, unless the config sets a cap.
const SKILL_HEADROOM: u32 = 8000;

word_enum!(StopReason {
    Saturated = "saturated",
    Plateau = "plateau",
    MaxSteps = "max_steps",
    Budget = "budget",
});

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Optimization {
    pub name: String,
    /// The prefix of its pool keys. The name would not do, since it can be used again after
    /// `clear`.
    pub id: String,
    pub config: ProjectPath,
    /// Its working folder. This and the other paths are from the project root where they are inside
    /// it, so that the project can move.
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
    /// The skill that the loop began with: the one found at init, until the baseline replaces it.
    pub seed: FileSetHashes,
    /// A new one starts whenever the pack or the rollout config changes.
    pub segments: Vec<Segment>,
    pub steps: Vec<Step>,
    /// Every decision so far, so that none is paid for twice.
    pub measurements: Vec<Measurement>,
    /// The index of the measurement that waits for log_step.
    pub pending: Option<usize>,
    /// A rejected skill that may still be on disk.
    pub to_revert: Option<FileSetHashes>,
    /// How many have finished. Each has a pool of its own.
    pub train_rollouts: u32,
    pub stop: Option<StopReason>,
    pub is_off: bool,
    /// The run that finalized it.
    pub final_run: Option<String>,
    /// The text of the final report, from which a deleted file is restored.
    pub report: Option<String>,
    /// The latest score on selection with no skill.
    pub score_without_skill: Option<f64>,
    /// A model's edit, from before it is written until its step is logged.
    pub proposal: Option<Proposal>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Proposal {
    pub summary: String,
    pub skill: FileSetHashes,
}

impl Document for Optimization {
    const KIND: &'static str = "optimization";
}

/// A pack that was copied into the working folder, with the hashes of both as they were then.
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
    pub min_gain: Option<f64>,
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
            min_gain: config.min_gain,
        }
    }
}

/// A stretch of the loop in which the pack and the rollout config stayed the same.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Segment {
    pub timestamp: i64,
    /// A hash of the pack and the rollout config. Trials under another are never compared.
    #[serde(rename = "setting")]
    pub config_hash: String,
}

/// The gate's decision on one skill.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Measurement {
    pub run_id: String,
    pub skill: FileSetHashes,
    /// The step that made the incumbent it faced. 0 for the baseline.
    pub against: usize,
    #[serde(rename = "setting")]
    pub config_hash: String,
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
    /// The edits allowed in the step after it.
    pub edit_budget: u32,
    /// From the incumbent before this step to its skill.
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

    pub fn incumbent(&self) -> &FileSetHashes {
        self.incumbent_measurement()
            .map_or(&self.seed, |measurement| &measurement.skill)
    }

    /// The measurement that made the incumbent. `None` before the baseline.
    pub fn incumbent_measurement(&self) -> Option<&Measurement> {
        let step = self.steps.iter().rfind(|step| step.action.keeps())?;
        Some(&self.measurements[step.measurement])
    }

    pub fn best_score(&self) -> Option<f64> {
        self.steps.last().map(|step| step.best_score)
    }

    pub fn edit_budget(&self) -> u32 {
        self.limits
            .edits
            .budget(self.steps.len(), self.limits.max_steps)
    }

    pub fn config_hash(&self) -> &str {
        self.segments
            .last()
            .map_or("", |segment| &segment.config_hash)
    }

    /// The index of the decision already made on this skill, against this incumbent and config.
    pub fn measurement_of(&self, skill: &FileSetHashes) -> Option<usize> {
        self.measurements.iter().rposition(|measurement| {
            measurement.skill == *skill
                && measurement.against == self.incumbent_step()
                && measurement.config_hash == self.config_hash()
        })
    }

    /// Names a pool of trials: those of one skill in one role, under the current config.
    pub fn pool_key(&self, role: &str, skill: &FileSetHashes) -> String {
        format!(
            "{}/{role}/{}",
            self.id,
            digest([self.config_hash(), &skill.hash()])
        )
    }

    /// Adds a step for the pending measurement, and stops the loop if that ends it.
    pub fn add_step(&mut self, index: usize, action: Action, edit: String, diff: String) {
        let measurement = &self.measurements[index];
        // An abandoned winner never became the incumbent, so its score is not the best.
        let is_applied = action == measurement.action || !measurement.action.keeps();
        let best_score = match self.best_score() {
            Some(previous) if !is_applied => previous,
            _ => measurement.best_score,
        };
        let saturated = is_applied && measurement.saturates;
        if action == Action::Baseline {
            self.seed = measurement.skill.clone();
        }
        self.pending = None;
        self.proposal = None;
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
        self.stop = self.stop.or(self.reason_to_stop(saturated));
    }

    fn reason_to_stop(&self, saturated: bool) -> Option<StopReason> {
        if saturated {
            Some(StopReason::Saturated)
        } else if self.steps_without_gain() >= self.limits.patience as usize {
            Some(StopReason::Plateau)
        } else if self.steps.len() >= self.limits.max_steps as usize {
            Some(StopReason::MaxSteps)
        } else {
            None
        }
    }

    /// Stops the loop for lack of budget. Without a baseline it could never be finalized, so then
    /// the call is refused instead.
    pub fn stop_for_budget(&mut self) -> Result<()> {
        if self.steps.is_empty() && self.pending.is_none() {
            return Err(Problem::new(
                ProblemCode::BudgetTooSmall,
                "`maxTrials` or `maxCostUsd` has no room for the baseline",
                "Raise it, and call init_optimization again.",
            ));
        }
        self.stop.get_or_insert(StopReason::Budget);
        Ok(())
    }

    fn steps_without_gain(&self) -> usize {
        self.steps.len() - self.incumbent_step()
    }

    pub fn stop_in_words(&self) -> Option<String> {
        Some(match self.stop? {
            StopReason::Saturated => "saturated: the incumbent is perfect on selection".to_owned(),
            StopReason::Plateau => format!(
                "plateau: no edit was kept in the last {}",
                text::counted(self.steps_without_gain(), "step")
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
                ProblemCode::OptimizationFinalized,
                format!("`{}` is finalized, and its test split is spent", self.name),
                "Read skillopt.report.md. To go on, a person runs `testloop optimize clear` and \
                adds fresh test tasks.",
            )),
        }
    }

    /// Refuses a train or selection rollout once the loop has ended, with the true reason.
    pub fn refuse_unless_looping(&self) -> Result<()> {
        self.refuse_if_finalized()?;
        if let Some(reason) = self.stop_in_words() {
            let remedy = format!("Call {}.", self.next_step());
            Err(Problem::new(
                ProblemCode::OptimizationStopped,
                format!("the loop has stopped ({reason})"),
                remedy,
            ))
        } else if self.is_off {
            Err(Problem::new(
                ProblemCode::OptimizationOff,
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
