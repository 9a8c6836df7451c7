//! The agent under test: a command, a URL or a Python callable. Each turn has one shape for all.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::definition::Scenario;
use super::target_reply::read_reply;
use crate::base::process::{self, Command, Stop, Worker};
use crate::base::types::{Problem, ProblemCode, Result, Secrets, text};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::MAX_SECONDS;
use crate::engine::contracts::Turn;
use crate::engine::llm::http::JsonClient;
use crate::engine::runners;

const ADAPTER: &str = include_str!("testloop_agent.py");
const DEFAULT_TIMEOUT_SECONDS: u64 = 60;
/// A shorter value in a header is too likely to occur in a reply by chance, and is not masked.
const MIN_SECRET_BYTES: usize = 8;

/// Exactly one of `command`, `url` and `python`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TargetConfig {
    /// Started in the project root for each turn, with the turn on stdin.
    pub command: Option<Vec<String>>,
    /// Each turn is posted to it.
    pub url: Option<String>,
    /// `module:function`, `module:Class.method` or `module:variable.method`. One process serves a conversation.
    pub python: Option<String>,
    /// For `python`: the command that starts Python. Default: the project's own.
    pub interpreter: Option<Vec<String>>,
    /// For `url`. `${NAME}` in a value is that environment variable.
    pub headers: BTreeMap<String, String>,
    /// Variables to pass on that are otherwise withheld, such as the agent's model key.
    pub pass_env: Vec<String>,
    /// For one turn. Default 60.
    pub timeout_seconds: Option<u64>,
}

pub enum Target {
    Command(Command),
    Python(Command),
    Http(HttpTarget),
}

pub struct HttpTarget {
    client: JsonClient,
    /// The values of the variables in its headers, which it may echo.
    secrets: Vec<String>,
    timeout: Duration,
}

struct TimedReply {
    text: String,
    latency: Duration,
}

impl Target {
    /// Checks what can be checked without starting it.
    pub fn of(workspace: &Workspace, scenario: &Scenario) -> Result<Self> {
        let config = scenario.file.target.clone().unwrap_or_default();
        let seconds = config.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        if !(1..=MAX_SECONDS).contains(&seconds) {
            return Err(scenario.bad_key(
                "target.timeout_seconds",
                "is out of range",
                &format!("Give 1 to {MAX_SECONDS}."),
            ));
        }
        let timeout = Duration::from_secs(seconds);
        match (config.command, config.python, config.url) {
            (Some(argv), None, None) if !argv.is_empty() => {
                command(workspace, argv, config.pass_env, timeout).map(Self::Command)
            }
            (None, Some(callable), None) if callable.contains(':') => {
                let mut argv = config
                    .interpreter
                    .unwrap_or_else(|| runners::python_of(workspace));
                argv.extend(["-c".to_owned(), ADAPTER.to_owned(), callable]);
                let mut command = command(workspace, argv, config.pass_env, timeout)?;
                // Bytecode that is cached within a second of an edit can outlive the next one.
                command.set_env("PYTHONDONTWRITEBYTECODE", "1");
                Ok(Self::Python(command))
            }
            (None, None, Some(url)) => {
                HttpTarget::new(scenario, &url, &config.headers, timeout).map(Self::Http)
            }
            _ => Err(scenario.bad_key(
                "target",
                "does not name one agent",
                "Give one of `command: [PROGRAM, ARGUMENT]`, `url` and `python: MODULE:FUNCTION`.",
            )),
        }
    }

    /// The agent's reply, or what it did in place of one. `worker` belongs to the calling thread.
    pub fn ask(
        &self,
        worker: &mut Option<Worker>,
        temp_dir: &Path,
        stop: &Stop,
        request: &Value,
    ) -> Result<Turn, String> {
        let question = format!("{request}\n").into_bytes();
        let reply = match self {
            Self::Http(target) => target.post(question, stop)?,
            Self::Command(command) | Self::Python(command) => {
                self.ask_process(command, worker, temp_dir, stop, &question)?
            }
        };
        Ok(Turn {
            input: request["input"].as_str().unwrap_or_default().to_owned(),
            latency_ms: reply.latency.as_millis() as u64,
            ..read_reply(reply.text.trim())?
        })
    }

    fn ask_process(
        &self,
        command: &Command,
        slot: &mut Option<Worker>,
        temp_dir: &Path,
        stop: &Stop,
        question: &[u8],
    ) -> Result<TimedReply, String> {
        // A worker that fails is not put back, so the next turn starts a new one.
        let mut worker = match slot.take() {
            Some(worker) => worker,
            None => Worker::start(command, temp_dir).map_err(|problem| problem.message)?,
        };
        let began = Instant::now();
        let answer = match self {
            Self::Python(_) => worker.ask_resident(command, question, stop),
            _ => worker.ask(command, question, stop),
        };
        let answer = answer.map_err(|problem| problem.message)?;
        *slot = Some(worker);
        match answer.fault() {
            Some(fault) => Err(fault),
            None => Ok(TimedReply {
                text: text::decode(&answer.output).into_owned(),
                latency: began.elapsed(),
            }),
        }
    }

    /// Ends a Python target's process, so that no state passes to the next conversation.
    pub fn end_conversation(&self, slot: &mut Option<Worker>, stop: &Stop) {
        if let Self::Python(command) = self
            && let Some(worker) = slot
            && worker.dismiss(command, stop).is_err()
        {
            *slot = None;
        }
    }
}

fn command(
    workspace: &Workspace,
    argv: Vec<String>,
    pass_env: Vec<String>,
    timeout: Duration,
) -> Result<Command> {
    process::require_program(&argv, workspace.root()).map_err(|problem| Problem {
        remedy: "Install it, or correct `target` in scenario.yaml.".to_owned(),
        ..problem
    })?;
    Ok(Command {
        pass_env,
        ..Command::new(argv, workspace.root(), timeout)
    })
}

impl HttpTarget {
    fn new(
        scenario: &Scenario,
        url: &str,
        header_templates: &BTreeMap<String, String>,
        timeout: Duration,
    ) -> Result<Self> {
        let mut headers = HeaderMap::new();
        let mut secrets = Vec::new();
        for (name, template) in header_templates {
            let value = expand_variables(template, &mut secrets)?;
            match (name.parse::<HeaderName>(), value.parse::<HeaderValue>()) {
                (Ok(name), Ok(value)) => headers.append(name, value),
                _ => {
                    let key = format!("target.headers.{name}");
                    return Err(scenario.bad_key(&key, "is not a valid header", "Correct it."));
                }
            };
        }
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        let client = JsonClient::new(url, headers).map_err(|cause| {
            let cause = format!("cannot be used: {cause}");
            scenario.bad_key("target.url", &cause, "Correct it.")
        })?;
        Ok(Self {
            client,
            secrets,
            timeout,
        })
    }

    fn post(&self, body: Vec<u8>, stop: &Stop) -> Result<TimedReply, String> {
        let began = Instant::now();
        let text = self
            .client
            .post(body, stop, self.timeout)
            .and_then(|response| response.success().map(str::to_owned))
            .map_err(|cause| text::clip(&self.mask(cause), 400))?;
        Ok(TimedReply {
            latency: began.elapsed(),
            text: self.mask(text),
        })
    }

    fn mask(&self, mut text: String) -> String {
        for secret in &self.secrets {
            text = text.replace(secret, Secrets::MASK);
        }
        text
    }
}

/// Replaces each `${NAME}` with that environment variable, and adds its value to `values`.
fn expand_variables(template: &str, values: &mut Vec<String>) -> Result<String> {
    let mut pieces = template.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}').unwrap_or((piece, ""));
        let value = std::env::var(name).map_err(|_| {
            Problem::new(
                ProblemCode::MissingKey,
                format!("a header of the target needs {name}, which is not set"),
                "Set it in the environment of the testloop server.",
            )
        })?;
        expanded += &value;
        expanded += rest;
        values.push(value);
    }
    Ok(expanded)
}
