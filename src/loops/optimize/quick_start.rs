//! A config from a skill's folder and a few options, for someone who has written none.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::config::ConfigFile;
use super::skill::{self, EVALS_FOLDER, SKILL_FILE};
use super::staging::SkillSource;
use crate::base::types::{Problem, ProblemCode, Result, word_enum};
use crate::base::workspace::config::{Config, Provider};
use crate::base::workspace::{Workspace, replace_file};

/// A first budget, far below a written config's default.
const MAX_STEPS: u32 = 10;
const CLAUDE_VARIABLES: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "CLAUDE_CODE_OAUTH_TOKEN",
];
const CODEX_VARIABLES: &[&str] = &["CODEX_API_KEY", "OPENAI_BASE_URL"];

word_enum!(AgentName {
    Chat = "chat",
    ClaudeCode = "claude-code",
    Codex = "codex",
    Command = "command",
});

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The evals, or a list of trigger queries. Default: evals/evals.json in the skill's folder.
    evals: Option<String>,
    /// What does the tasks. Default: chat where a model is configured, else claude-code.
    agent: Option<AgentName>,
    /// The command line of an agent of your own. It reads the prompt on stdin, and prints its answer.
    command: Option<String>,
    /// The API of the model that chats, judges and proposes. Default: `[model]` in testloop.toml.
    provider: Option<Provider>,
    /// That model's name. With no --provider or --base-url, the agent's model.
    model: Option<String>,
    /// That model's address, as for a local server.
    base_url: Option<String>,
    /// The variable that holds that model's key.
    api_key_env: Option<String>,
    /// A variable to pass on to the agent.
    pass_env: Vec<String>,
    /// Trials at once. Default 4.
    concurrency: Option<u32>,
    /// Lets a coding client run where there is no bubblewrap, with all of your access.
    allow_unisolated: bool,
}

/// A path that was typed at the command line.
pub fn typed_path(workspace: &Workspace, path: &str) -> PathBuf {
    let from_here = std::path::absolute(path).ok().filter(|path| path.exists());
    from_here.unwrap_or_else(|| workspace.root().join(path))
}

/// `given` is the folder, or its SKILL.md.
pub fn skill_folder(given: &Path) -> Result<PathBuf> {
    let folder = match given.ends_with(SKILL_FILE) {
        true => given.parent().unwrap_or(given),
        false => given,
    };
    let found = folder.canonicalize().ok();
    found
        .filter(|folder| folder.join(SKILL_FILE).is_file())
        .ok_or_else(|| {
            Problem::new(
                ProblemCode::SkillMissing,
                format!("{} has no {SKILL_FILE}", folder.display()),
                "Give the skill's folder.",
            )
        })
}

/// Paths in it start at `home`, where they lie below that.
pub fn config(
    workspace: &Workspace,
    skill: &Path,
    options: &Options,
    home: &Path,
) -> Result<Value> {
    let from_home = |path: &Path| json!(path.strip_prefix(home).unwrap_or(path).to_string_lossy());
    let mut config = json!({
        "name": skill::names_of(skill).pop(),
        "skillUnderTest": from_home(&skill.join(SKILL_FILE)),
        "evals": from_home(&options.evals_file(workspace, skill)?),
        // The share of checks that hold, as skill-creator scores.
        "gateMetric": "soft",
        "maxSteps": MAX_STEPS,
        "model": options.model()?,
        "rollout": options.rollout(workspace)?,
    });
    drop_nulls(&mut config);
    Ok(config)
}

/// Returns the path of the file, unless one for this skill was there already.
pub fn write_config(
    workspace: &Workspace,
    skill: &Path,
    options: &Options,
    name: &str,
) -> Result<Option<PathBuf>> {
    let skill = skill_folder(skill)?;
    let path = workspace.root().join(workspace.confine("config", name)?);
    let home = path.parent().unwrap_or(workspace.root());
    if !path.exists() {
        let config = config(workspace, &skill, options, home)?;
        replace_file(&path, format!("{config:#}\n").as_bytes())?;
        return Ok(Some(path));
    }
    let present = ConfigFile::load(workspace, name)?;
    let cause = if SkillSource::folder_named_by(&present)? != skill {
        "is for another skill"
    } else if *options == Options::default()
        || ConfigFile::of(name, home, &config(workspace, &skill, options, home)?)?
            .has_the_set_up_of(&present)
    {
        return Ok(None);
    } else {
        "has other evals, another agent or another model"
    };
    Err(Problem::new(
        ProblemCode::OptimizationExists,
        format!("{name} exists, and {cause}"),
        "Edit that file, or pass `config` (--config) a new path, in a folder of its own.",
    ))
}

impl Options {
    fn evals_file(&self, workspace: &Workspace, skill: &Path) -> Result<PathBuf> {
        let path = match &self.evals {
            Some(path) => typed_path(workspace, path),
            None => skill.join(EVALS_FOLDER).join("evals.json"),
        };
        path.canonicalize().map_err(|_| {
            Problem::new(
                ProblemCode::BadPack,
                format!("{} does not exist", workspace.display(&path)),
                r#"Write it as {"evals": [{"id": 1, "prompt": "...", "expectations": ["..."]}]}."#,
            )
        })
    }

    fn names_an_api(&self) -> bool {
        self.provider.is_some() || self.base_url.is_some() || self.api_key_env.is_some()
    }

    fn model(&self) -> Result<Value> {
        if !self.names_an_api() {
            return Ok(Value::Null);
        }
        let name = self.model.as_ref().ok_or_else(|| {
            Problem::bad_argument("model", "is missing", "Give the model's name.")
        })?;
        Ok(json!({
            "provider": self.provider.unwrap_or(Provider::OpenAi),
            "name": name,
            "base_url": self.base_url,
            "api_key_env": self.api_key_env,
        }))
    }

    fn agent(&self, workspace: &Workspace) -> Result<AgentName> {
        Ok(match self.agent {
            Some(agent) => agent,
            None if self.command.is_some() => AgentName::Command,
            None if self.names_an_api() || Config::load(workspace)?.model.is_some() => {
                AgentName::Chat
            }
            None if which::which("claude").is_ok() => AgentName::ClaudeCode,
            None => {
                return Err(Problem::new(
                    ProblemCode::NoModel,
                    "no model is configured, and `claude` is not on the PATH",
                    "Add `[model]` to testloop.toml, with `provider` and `name`. At the command \
                    line, give --provider and --model, or --command.",
                ));
            }
        })
    }

    fn rollout(&self, workspace: &Workspace) -> Result<Value> {
        let agent = self.agent(workspace)?;
        let usual = match agent {
            AgentName::ClaudeCode => CLAUDE_VARIABLES,
            AgentName::Codex => CODEX_VARIABLES,
            AgentName::Chat | AgentName::Command => &[],
        };
        let usual = usual.iter().filter(|name| std::env::var_os(name).is_some());
        let env: Vec<_> = usual
            .copied()
            .chain(self.pass_env.iter().map(String::as_str))
            .collect();
        let split = |line: &String| {
            shlex::split(line)
                .ok_or_else(|| Problem::bad_argument("command", "has an open quote", "Close it."))
        };
        Ok(json!({
            "agent": agent,
            "command": self.command.as_ref().map(split).transpose()?,
            "model": self.model.as_ref().filter(|_| !self.names_an_api()),
            "setup": (!env.is_empty()).then(|| json!({"env": env})),
            "concurrency": self.concurrency,
            "allowUnisolated": self.allow_unisolated.then_some(true),
        }))
    }
}

fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}
