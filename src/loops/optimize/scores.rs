//! From attempts to scores.
//!
//! A verifier gives an attempt one or more named rewards, which a `Metric` turns into a score from
//! 0 to 1. A task's score is the mean over its attempts, and a skill's is the mean over its tasks.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::GateMetric;
use super::state::Scores;
use crate::analysis::stats::mean;
use crate::analysis::stats::paired::Pair;
use crate::base::types::text;

pub type Rewards = BTreeMap<String, f64>;

/// One trial of a task.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub task: String,
    pub grade: Grade,
    pub usage: Usage,
    /// Kept for train only.
    pub trajectory: Option<Trajectory>,
    /// How the agent ended, if that was badly: with an error, at its deadline, or cut off.
    pub mishap: Option<String>,
    /// Its last output, if it failed before doing any work. That may be of a held-out task.
    #[serde(skip)]
    pub crash: Option<String>,
}

impl Attempt {
    pub fn new(task: &str, grade: Grade) -> Self {
        Self {
            task: task.to_owned(),
            grade,
            usage: Usage::default(),
            trajectory: None,
            mishap: None,
            crash: None,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Rewards(Rewards),
    /// The agent ran, and its work got no usable reward. The agent is not run again: a skill could
    /// otherwise gain a second chance by crashing the verifier.
    VerifierFault(String),
    /// The agent did not get its chance.
    Infrastructure {
        cause: String,
        /// Whether trying again may help.
        #[serde(rename = "may_pass")]
        is_transient: bool,
    },
}

/// Where it is known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
}

impl Usage {
    pub fn in_words(&self) -> Option<String> {
        let cost = self.cost_usd.map(|cost| format!("${cost:.2}"));
        let parts: Vec<_> = cost
            .into_iter()
            .chain(self.tokens.map(|tokens| format!("{tokens} tokens")))
            .collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), |sum, more| Self {
            cost_usd: sum
                .cost_usd
                .into_iter()
                .chain(more.cost_usd)
                .reduce(|a, b| a + b),
            tokens: sum
                .tokens
                .into_iter()
                .chain(more.tokens)
                .reduce(u64::saturating_add),
        })
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Trajectory {
    /// What the agent said and did, with both ends kept.
    pub agent: String,
    pub verifier: String,
    /// Holds the full logs.
    pub folder: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub kind: GateMetric,
    pub soft_share: f64,
}

impl Metric {
    pub const HARD: Self = Self {
        kind: GateMetric::Hard,
        soft_share: 0.0,
    };
    pub const SOFT: Self = Self {
        kind: GateMetric::Soft,
        soft_share: 1.0,
    };

    pub fn new(kind: GateMetric, mixed_weight: Option<f64>) -> Self {
        match kind {
            GateMetric::Hard => Self::HARD,
            GateMetric::Soft => Self::SOFT,
            GateMetric::Mixed => Self {
                kind,
                soft_share: mixed_weight.unwrap_or(0.5).clamp(0.0, 1.0),
            },
        }
    }

    /// Hard is 1 when every reward is at least 1. Soft is their mean, held between 0 and 1.
    pub fn score(self, rewards: &Rewards) -> f64 {
        let hard = f64::from(rewards.values().all(|reward| *reward >= 1.0));
        let soft = mean(rewards.values().copied())
            .unwrap_or(0.0)
            .clamp(0.0, 1.0);
        self.mix(hard, soft)
    }

    pub fn mix(self, hard: f64, soft: f64) -> f64 {
        hard + self.soft_share * (soft - hard)
    }
}

/// One skill's attempts, by task. A `None` is an attempt that could not be graded.
#[derive(Debug, Clone, Default)]
pub struct Results(pub BTreeMap<String, Vec<Option<Rewards>>>);

impl Results {
    pub fn trials(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    pub fn errored(&self) -> usize {
        self.0
            .values()
            .flatten()
            .filter(|rewards| rewards.is_none())
            .count()
    }

    /// With only the first `attempts` at each task. A resumed job replays its rounds from the stored
    /// trials, and must not see later ones early.
    pub fn first(mut self, attempts: usize) -> Self {
        for made in self.0.values_mut() {
            made.truncate(attempts);
        }
        self
    }

    pub fn scores(&self) -> Scores {
        Scores {
            hard: self.score(Metric::HARD),
            soft: self.score(Metric::SOFT),
        }
    }

    /// The mean over tasks, with errors left out.
    pub fn score(&self, metric: Metric) -> Option<f64> {
        mean(
            self.0
                .keys()
                .filter_map(|task| self.task_score(task, metric)),
        )
    }

    pub fn task_score(&self, task: &str, metric: Metric) -> Option<f64> {
        mean(self.graded(task, metric))
    }

    fn graded(&self, task: &str, metric: Metric) -> Vec<f64> {
        self.0
            .get(task)
            .into_iter()
            .flatten()
            .flatten()
            .map(|rewards| metric.score(rewards))
            .collect()
    }

    /// Whether each task has at least this many graded attempts, and all of them are perfect.
    pub fn is_perfect(&self, metric: Metric, attempts: usize) -> bool {
        self.errored() == 0
            && self
                .0
                .keys()
                .map(|task| self.graded(task, metric))
                .all(|scores| scores.len() >= attempts && scores.iter().all(|score| *score >= 1.0))
    }

    /// Pairs these results with a baseline's. An error counts as 0 on this side and is left out on
    /// the other, so that no candidate gains by making hard tasks error.
    pub fn against(&self, baseline: &Self, metric: Metric) -> Vec<Pair> {
        let pairs = self.0.iter().map(|(task, attempts)| Pair {
            candidate: attempts
                .iter()
                .map(|rewards| {
                    rewards
                        .as_ref()
                        .map_or(0.0, |rewards| metric.score(rewards))
                })
                .collect(),
            baseline: baseline.graded(task, metric),
        });
        pairs.collect()
    }
}

/// Rewards from a JSON value: a flat object of finite numbers, in which `true` is 1.
pub fn rewards_from(value: &serde_json::Value) -> Result<Rewards, String> {
    let object = value
        .as_object()
        .filter(|object| !object.is_empty())
        .ok_or("is not an object of one or more numbers")?;
    let mut rewards = Rewards::new();
    for (key, value) in object {
        let Some(number) = value.as_f64().or(value.as_bool().map(f64::from)) else {
            let key = text::clip(key, 60);
            return Err(format!("has the key `{key}`, whose value is not a number"));
        };
        rewards.insert(key.clone(), number);
    }
    Ok(rewards)
}
