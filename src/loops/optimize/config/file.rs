//! Reads and checks a config, and finds what its keys name.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Config, EMBEDDED};
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result, text};
use crate::base::workspace::config::{self, MAX_SECONDS, ModelConfig};
use crate::base::workspace::{Workspace, bad_key_in, read_json};

const EMBEDDED_AGENTS: &[&str] = &["oracle", "nop", "claude-code", "codex", "command", "chat"];
/// A smaller gain would take over 50,000 trials of each skill to find.
const LEAST_MIN_GAIN: f64 = 0.01;
/// Keys that guide the writing of tasks. Nothing here reads them.
const GUIDANCE_KEYS: &[&str] = &[
    "$schema",
    "rollout.image",
    "rollout.extra",
    "rollout.setup.apt",
    "rollout.setup.npm",
    "rollout.setup.pip",
    "rollout.setup.commands",
];

/// A config, and where it came from.
pub struct ConfigFile {
    pub config: Config,
    /// Its path, which is also what messages call it.
    pub name: ProjectPath,
    pub folder: PathBuf,
    pub warnings: Vec<String>,
}

impl ConfigFile {
    pub fn load(workspace: &Workspace, path: &str) -> Result<Self> {
        let name = workspace.confine("config", path)?;
        let path = workspace.root().join(&name);
        if !path.exists() {
            let remedy = "Pass `skill`, a skill's folder, to have it written. Or write it with \
                `name`, `skillUnderTest`, `evals` or `taskPack`, and `rollout`, or pass `config`.";
            return Err(Problem::new(
                ProblemCode::BadConfig,
                format!("{name} does not exist"),
                remedy,
            ));
        }
        let (mut config, unknown): (Config, _) = read_json(&path, &name)?;
        if config.rollout.backend == "local" {
            config.rollout.backend = "docker".to_owned();
        }
        let unknown = unknown
            .iter()
            .filter(|key| !GUIDANCE_KEYS.contains(&key.as_str()));
        let file = Self {
            warnings: unknown.map(|key| unknown_key(&name, key)).collect(),
            folder: path.parent().unwrap_or(workspace.root()).to_owned(),
            config,
            name,
        };
        file.validate()?;
        Ok(file)
    }

    /// A config that is on no disk. `name` is what messages call it.
    pub fn of(name: &str, folder: &Path, config: &serde_json::Value) -> Result<Self> {
        let file = Self {
            config: Config::deserialize(config).map_err(Problem::internal)?,
            name: name.into(),
            folder: folder.to_owned(),
            warnings: Vec::new(),
        };
        file.validate()?;
        Ok(file)
    }

    /// Whether both have the same tasks, agent and model.
    pub fn has_the_set_up_of(&self, other: &Self) -> bool {
        let set_up = |file: &Self| {
            let model = serde_json::json!(file.config.model);
            (file.pack().ok(), file.config.rollout.hash(), model)
        };
        set_up(self) == set_up(other)
    }

    /// The key that names the tasks.
    pub fn pack_key(&self) -> &'static str {
        match self.config.evals {
            Some(_) => "evals",
            None => "taskPack",
        }
    }

    /// The folder of tasks, or the file of evals.
    pub fn pack(&self) -> Result<PathBuf> {
        let Some(evals) = &self.config.evals else {
            let folder = self.config.task_pack.as_deref().unwrap_or_default();
            return self.existing("taskPack", folder);
        };
        match self.existing("evals", evals)? {
            folder if folder.is_dir() => self.existing("evals", &format!("{evals}/evals.json")),
            file => Ok(file),
        }
    }

    /// The model that judges and proposes. `user` is what needs it.
    pub fn model(&self, workspace: &Workspace, user: &str) -> Result<ModelConfig> {
        if let Some(model) = &self.config.model {
            return Ok(model.clone());
        }
        let rollout = &self.config.rollout;
        let claude = || ModelConfig {
            command: Some(vec!["claude".to_owned(), "--print".to_owned()]),
            pass_env: rollout.setup.env.clone(),
            ..ModelConfig::default()
        };
        config::Config::load(workspace)?
            .model
            .or((rollout.agent == "claude-code").then(claude))
            .ok_or_else(|| {
                Problem::new(
                    ProblemCode::NoModel,
                    format!("{user} needs a model"),
                    "Add `model` to the config or `[model]` to testloop.toml, with `provider` and \
                    `name`, or `command`. At the command line, give --provider and --model.",
                )
            })
    }

    /// The model that the `chat` agent is.
    pub fn chat_model(&self, workspace: &Workspace) -> Result<ModelConfig> {
        let rollout = &self.config.rollout;
        let mut model = match &rollout.chat {
            Some(model) => model.clone(),
            None => self.model(workspace, "the `chat` agent")?,
        };
        model.name = rollout.model.clone().or(model.name);
        Ok(model)
    }

    pub fn bad_key(&self, key: &str, cause: &str, remedy: &str) -> Problem {
        // A misspelt key may be the cause, so the warnings about unknown keys join the remedy.
        let mut sentences = vec![remedy];
        sentences.extend(self.warnings.iter().map(String::as_str));
        bad_key_in(&self.name, key, cause, &sentences.join(" "))
    }

    /// What a key's path leads to: from the config's folder, or else from `workingDir`.
    pub fn existing(&self, key: &str, path: &str) -> Result<PathBuf> {
        let bases = [self.folder.clone(), self.working_dir()];
        bases
            .iter()
            .find_map(|base| resolve_existing(&base.join(path)))
            .ok_or_else(|| {
                self.bad_key(
                    key,
                    &format!("names {path}, which does not exist"),
                    "Give a path from the config's folder.",
                )
            })
    }

    pub fn working_dir(&self) -> PathBuf {
        let folder = self
            .folder
            .join(self.config.working_dir.as_deref().unwrap_or("."));
        folder
            .canonicalize()
            .unwrap_or_else(|_| Path::new(&folder).components().collect())
    }

    fn validate(&self) -> Result<()> {
        self.check_ranges()?;
        if self.config.name.trim().is_empty() {
            return Err(self.bad_key("name", "is empty", "Name the optimization."));
        }
        if self.config.max_cost_usd.is_some_and(|cost| cost <= 0.0) {
            return Err(self.bad_key("maxCostUsd", "is out of range", "Give an amount above 0."));
        }
        let gains = LEAST_MIN_GAIN..=1.0;
        if self
            .config
            .min_gain
            .is_some_and(|gain| !gains.contains(&gain))
        {
            let remedy = format!("Give a share from {LEAST_MIN_GAIN} to 1: 0.2 is 20 points.");
            return Err(self.bad_key("minGain", "is out of range", &remedy));
        }
        self.check_tasks()?;
        self.check_rollout()
    }

    fn check_tasks(&self) -> Result<()> {
        match (&self.config.task_pack, &self.config.evals) {
            (None, None) => Err(self.bad_key(
                "taskPack",
                "is missing, and so is `evals`",
                "Name a folder of tasks, or a file of evals.",
            )),
            (Some(_), Some(_)) => Err(self.bad_key(
                "evals",
                "is given beside `taskPack`",
                "Keep one of the two.",
            )),
            (None, Some(_)) if self.config.rollout.backend != EMBEDDED => Err(self.bad_key(
                "evals",
                "cannot run through Harbor",
                "Use the embedded backend, or a `taskPack`.",
            )),
            _ => Ok(()),
        }
    }

    fn check_ranges(&self) -> Result<()> {
        let config = &self.config;
        let rollout = &config.rollout;
        for (key, value, max) in [
            ("editBudget", config.edit_budget, 1000),
            (
                "minEditBudget",
                config.min_edit_budget,
                config.edit_budget.unwrap_or(4),
            ),
            ("maxEditLines", config.max_edit_lines, 100_000),
            ("maxSkillBytes", config.max_skill_bytes, u32::MAX),
            ("maxSteps", config.max_steps, 1000),
            ("patience", config.patience, 1000),
            ("maxTrials", config.max_trials, u32::MAX),
            ("selectionSamples", config.selection_samples, 100),
            ("testSamples", config.test_samples, 100),
            ("rollout.concurrency", Some(rollout.concurrency), 1000),
            (
                "rollout.agentTimeoutSeconds",
                rollout.agent_timeout_seconds,
                MAX_SECONDS as u32,
            ),
            (
                "rollout.verifierTimeoutSeconds",
                rollout.verifier_timeout_seconds,
                MAX_SECONDS as u32,
            ),
        ] {
            if value.is_some_and(|value| !(1..=max).contains(&value)) {
                return Err(self.bad_key(key, "is out of range", &format!("Give 1 to {max}.")));
            }
        }
        Ok(())
    }

    fn check_rollout(&self) -> Result<()> {
        let rollout = &self.config.rollout;
        let is_embedded = rollout.backend == EMBEDDED;
        if !rollout.setup.env.iter().all(|name| is_variable_name(name)) {
            Err(self.bad_key(
                "rollout.setup.env",
                "holds something that is not a variable's name",
                "List names, never values.",
            ))
        } else if is_embedded && !EMBEDDED_AGENTS.contains(&rollout.agent.as_str()) {
            let suggestion = text::did_you_mean(&rollout.agent, EMBEDDED_AGENTS.iter().copied());
            let remedy = format!(
                "{suggestion}Use one of {}, or a Harbor backend.",
                EMBEDDED_AGENTS.join(", ")
            );
            Err(self.bad_key(
                "rollout.agent",
                "names no agent of the embedded backend",
                &remedy,
            ))
        } else if ["command", "chat"].contains(&rollout.agent.as_str()) && !is_embedded {
            Err(self.bad_key(
                "rollout.agent",
                &format!("is `{}`, which Harbor does not have", rollout.agent),
                "Use the embedded backend.",
            ))
        } else if rollout.agent == "command" && rollout.command.first().is_none_or(String::is_empty)
        {
            Err(self.bad_key(
                "rollout.command",
                "names no program",
                "Give the agent's program and its arguments.",
            ))
        } else {
            Ok(())
        }
    }
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Resolves links, except a file's own: a skill is the folder in which its SKILL.md was named.
fn resolve_existing(path: &Path) -> Option<PathBuf> {
    if path.is_dir() {
        return path.canonicalize().ok();
    }
    let resolved = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
    resolved.exists().then_some(resolved)
}

/// The warning for a key, with the known key that is most like it.
fn unknown_key(file: &str, key: &str) -> String {
    let schema = schemars::schema_for!(Config).to_value();
    let sections = schema["$defs"]
        .as_object()
        .into_iter()
        .flat_map(|sections| sections.values())
        .chain([&schema]);
    let known = sections
        .filter_map(|section| section["properties"].as_object())
        .flat_map(|keys| keys.keys());
    let suggestion = text::did_you_mean(
        key.rsplit('.').next().unwrap_or(key),
        known.map(String::as_str),
    );
    format!("{file}: the key `{key}` is unknown, and ignored. {suggestion}")
        .trim_end()
        .to_owned()
}
