//! The keys of `skillopt.config.json`.

mod file;

pub use file::ConfigFile;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::splits::Splits;
use crate::base::types::{digest, word_enum};
use crate::base::workspace::config::ModelConfig;

pub const DEFAULT_FILE: &str = "skillopt.config.json";
pub const EMBEDDED: &str = "embedded";

word_enum!(#[derive(Default)] Schedule {
    Constant = "constant",
    Linear = "linear",
    #[default] Cosine = "cosine",
});
word_enum!(#[derive(Default)] GateMetric {
    #[default] Hard = "hard",
    Soft = "soft",
    Mixed = "mixed",
});
word_enum!(#[derive(Default)] GateRule { #[default] Paired = "paired", Strict = "strict" });

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    pub name: String,
    /// The skill's SKILL.md. Paths start at this file's folder.
    pub skill_under_test: String,
    /// A folder with a subfolder for each task.
    pub task_pack: Option<String>,
    /// In place of taskPack: skill-creator's evals.json, or its list of trigger queries.
    pub evals: Option<String>,
    /// Judges expectations and proposes edits. Default: `[model]` in testloop.toml.
    pub model: Option<ModelConfig>,
    /// The smallest gain worth finding, such as 0.2. It sizes the gate and the final test.
    pub min_gain: Option<f64>,
    /// Where the ledger and the other files go. Default: this file's folder.
    pub working_dir: Option<String>,
    /// Replaces the organisation in task names when an outside pack is copied in.
    pub task_namespace: Option<String>,
    #[serde(default)]
    pub rollout: RolloutConfig,
    /// Task ids. Derived when train and selection are empty.
    #[serde(default)]
    pub splits: Splits,
    /// Edits allowed in the first step. Default 4.
    pub edit_budget: Option<u32>,
    /// Edits allowed in the last step. Default: half of editBudget.
    pub min_edit_budget: Option<u32>,
    #[serde(default)]
    pub lr_schedule: Schedule,
    /// The most lines that one edit adds or removes. Default 20.
    pub max_edit_lines: Option<u32>,
    /// The size cap of the skill's folder. Default: 8,000 bytes or half more than at first, whichever is larger.
    pub max_skill_bytes: Option<u32>,
    /// Steps, the baseline included. Default 40.
    pub max_steps: Option<u32>,
    /// Steps in a row with no kept edit that end the loop. Default 10.
    pub patience: Option<u32>,
    /// A budget for the loop's trials. Default: none.
    pub max_trials: Option<u32>,
    /// A budget for the loop's reported cost. Default: none.
    pub max_cost_usd: Option<f64>,
    #[serde(default)]
    pub gate: GateRule,
    #[serde(default)]
    pub gate_metric: GateMetric,
    /// The soft score's share in the mixed metric. Default 0.5.
    pub mixed_weight: Option<f64>,
    /// Attempts at each selection task, for the baseline and the strict gate. Default 3.
    pub selection_samples: Option<u32>,
    /// Attempts at each test task. Default 3.
    pub test_samples: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(rename = "Rollout")]
pub struct RolloutConfig {
    /// `embedded`, or a Harbor environment: a type such as `docker`, or `module:Class`.
    pub backend: String,
    /// Embedded: oracle, nop, claude-code, codex, command or chat. Harbor: an agent's name, or `module:Class`.
    pub agent: String,
    /// Passed to the agent exactly as written.
    pub model: Option<String>,
    /// The program and arguments of the `command` agent.
    pub command: Vec<String>,
    /// The model of the `chat` agent. Default: the config's `model`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat: Option<ModelConfig>,
    pub setup: Setup,
    /// Trials at once.
    pub concurrency: u32,
    /// Overrides each task's own limit. Default: that limit, or 1800.
    pub agent_timeout_seconds: Option<u32>,
    /// Overrides each task's own limit. Default: that limit, or 600.
    pub verifier_timeout_seconds: Option<u32>,
    /// Lets a model agent run where there is no bubblewrap, with all of this user's access.
    pub allow_unisolated: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Setup {
    /// Names of the variables to pass on, never values.
    pub env: Vec<String>,
    /// Folders of companion skills.
    pub skills: Vec<String>,
}

impl Default for RolloutConfig {
    fn default() -> Self {
        Self {
            backend: EMBEDDED.to_owned(),
            agent: "claude-code".to_owned(),
            model: None,
            command: Vec::new(),
            chat: None,
            setup: Setup::default(),
            concurrency: 4,
            agent_timeout_seconds: None,
            verifier_timeout_seconds: None,
            allow_unisolated: false,
        }
    }
}

impl RolloutConfig {
    /// A hash of what can change a trial's result.
    pub fn hash(&self) -> String {
        let relevant = Self {
            concurrency: 0,
            allow_unisolated: false,
            ..self.clone()
        };
        digest([serde_json::json!(relevant).to_string()])
    }
}
