//! The agent under test: a command, a URL or a Python callable. Each turn has one shape for all.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use reqwest::header::HeaderMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::conversation::{ToolCall, Turn};
use super::definition::Scenario;
use crate::model::{Problem, Result, text};
use crate::process::{self, Command, Stop, Worker};
use crate::workspace::Workspace;
use crate::workspace::config::MAX_SECONDS;
use crate::{network, runners};

const ADAPTER: &str = include_str!("testloop_agent.py");
const DEFAULT_TIMEOUT_SECONDS: u64 = 60;

/// Exactly one of `command`, `url` and `python`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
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
    Http {
        client: reqwest::Client,
        url: String,
        headers: HeaderMap,
        secrets: Vec<String>,
        timeout: Duration,
    },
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
        let command = |argv: Vec<String>| {
            let remedy = "Install it, or correct `target` in scenario.yaml.".to_owned();
            process::require_program(&argv, workspace.root())
                .map_err(|it| Problem { remedy, ..it })?;
            Ok(Command {
                pass_env: config.pass_env.clone(),
                ..Command::new(argv, workspace.root(), timeout)
            })
        };
        match (&config.command, &config.python, &config.url) {
            (Some(argv), None, None) if !argv.is_empty() => {
                command(argv.clone()).map(Self::Command)
            }
            (None, Some(callable), None) if callable.contains(':') => {
                let python = config
                    .interpreter
                    .clone()
                    .unwrap_or_else(|| runners::python_of(workspace));
                let mut command = command(
                    [python, ["-c", ADAPTER, callable].map(str::to_owned).into()].concat(),
                )?;
                // Bytecode that is cached within a second of an edit can outlive the next one.
                command.set_env("PYTHONDONTWRITEBYTECODE", "1");
                Ok(Self::Python(command))
            }
            (None, None, Some(url)) => {
                let client = network::client(url).map_err(|cause| {
                    scenario.bad_key(
                        "target.url",
                        &format!("cannot be used: {cause}"),
                        "Correct it.",
                    )
                })?;
                let header = |(name, value): (&String, &String)| {
                    let refuse = |cause: &str| {
                        scenario.bad_key(&format!("target.headers.{name}"), cause, "Correct it.")
                    };
                    let unset = |name| {
                        Problem::new(
                            "missing-key",
                            format!("a header of the target needs {name}, which is not set"),
                            "Set it in the environment of the testloop server.",
                        )
                    };
                    let value = with_variables(value).map_err(unset)?;
                    name.parse()
                        .ok()
                        .zip(value.parse().ok())
                        .ok_or_else(|| refuse("is not a valid header"))
                };
                let names = config
                    .headers
                    .values()
                    .flat_map(|it| it.split("${").skip(1))
                    .filter_map(|it| it.split('}').next());
                let secrets = names
                    .filter_map(|name| std::env::var(name).ok())
                    .filter(|it| it.len() >= 8)
                    .collect();
                Ok(Self::Http {
                    client,
                    secrets,
                    url: url.clone(),
                    headers: config.headers.iter().map(header).collect::<Result<_>>()?,
                    timeout,
                })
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
        (dir, stop): (&Path, &Stop),
        request: &Value,
    ) -> Result<Turn, String> {
        let question = format!("{request}\n").into_bytes();
        let (began, reply) = match self {
            Self::Http {
                client,
                url,
                headers,
                secrets,
                timeout,
            } => {
                let hidden = |text: String| {
                    secrets.iter().fold(text, |text, secret| {
                        text.replace(secret, crate::model::Secrets::MASK)
                    })
                };
                let (began, answer) = (
                    Instant::now(),
                    network::post(client, (url, headers), question, (stop, *timeout)),
                );
                (
                    began,
                    answer
                        .map(hidden)
                        .map_err(|cause| text::clip(&hidden(cause), 400))?,
                )
            }
            Self::Command(command) | Self::Python(command) => {
                let mut own = worker
                    .take()
                    .map_or_else(|| Worker::start(command, dir), Ok)
                    .map_err(|it| it.message)?;
                let ask = if matches!(self, Self::Python(_)) {
                    Worker::ask_resident
                } else {
                    Worker::ask
                };
                let (began, answer) = (
                    Instant::now(),
                    ask(&mut own, command, &question, stop).map_err(|it| it.message)?,
                );
                *worker = Some(own);
                (
                    began,
                    answer.fault().map_or_else(|| Ok(answer.text()), Err)?,
                )
            }
        };
        let turn = read_reply(reply.trim_start_matches('\u{feff}').trim())?;
        let input = request["input"].as_str().unwrap_or_default().to_owned();
        Ok(Turn {
            input,
            latency_ms: began.elapsed().as_millis() as u64,
            ..turn
        })
    }

    pub fn end_conversation(&self, worker: &mut Option<Worker>, stop: &Stop) {
        if let (Self::Python(command), Some(own)) = (self, &mut *worker)
            && own.dismiss(command, stop).is_err()
        {
            *worker = None;
        }
    }
}

/// The name of a variable that is not set, as the error.
fn with_variables(text: &str) -> Result<String, String> {
    let mut pieces = text.split("${");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.try_fold(first, |done, piece| {
        let (name, rest) = piece.split_once('}').unwrap_or((piece, ""));
        Ok(done + &std::env::var(name).map_err(|_| name)? + rest)
    })
}

fn reports_an_error((key, value): (&String, &Value)) -> bool {
    let is_blank = ["null", "false", "0", "\"\"", "[]", "{}"].contains(&value.to_string().as_str());
    ["error", "errors"].contains(&key.as_str()) && !is_blank
}

/// Plain text, or JSON with `output` and `tool_calls`, which may come among lines of a log. Any
/// other JSON is the text of the reply, unless it reports an error.
fn read_reply(reply: &str) -> Result<Turn, String> {
    let parsed = |text: &str| serde_json::from_str::<Value>(text).ok();
    let is_a_reply = |it: &Value| {
        ["output", "tool_calls", "toolCalls"]
            .iter()
            .any(|key| it.get(key).is_some())
    };
    let whole = parsed(reply);
    let in_a_log = || {
        reply
            .lines()
            .rev()
            .filter(|line| line.starts_with('{'))
            .filter_map(parsed)
            .find(is_a_reply)
    };
    let fields = match whole.map_or_else(in_a_log, Some) {
        Some(fields) if is_a_reply(&fields) => fields,
        Some(Value::Object(fields))
            if fields.keys().all(|key| key == "error") || fields.iter().any(reports_an_error) =>
        {
            return Err(format!("returned no answer: {}", text::clip(reply, 300)));
        }
        _ if reply.is_empty() => return Err("returned nothing".to_owned()),
        _ => {
            return Ok(Turn {
                output: reply.to_owned(),
                ..Turn::default()
            });
        }
    };
    let call = |call: &Value| {
        let call = call.get("function").unwrap_or(call);
        let arguments = ["arguments", "args", "input"]
            .iter()
            .find_map(|key| call.get(key))
            .cloned()
            .unwrap_or_default();
        let parsed = arguments
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok());
        Some(ToolCall {
            name: call.as_str().or(call["name"].as_str())?.to_owned(),
            arguments: parsed.unwrap_or(arguments),
        })
    };
    let tool_calls = match fields.get("toolCalls").unwrap_or(&fields["tool_calls"]) {
        Value::Null => Some(Vec::new()),
        calls => calls
            .as_array()
            .and_then(|calls| calls.iter().map(call).collect()),
    };
    let tool_calls =
        tool_calls.ok_or("returned `tool_calls` that are not a list of objects with a `name`")?;
    let output = match &fields["output"] {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    if output.is_empty() && tool_calls.is_empty() {
        return Err("returned nothing".to_owned());
    }
    Ok(Turn {
        output,
        tool_calls,
        cost_usd: fields["cost_usd"].as_f64(),
        ..Turn::default()
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_error_body_is_no_answer_whatever_else_it_holds() {
        for (reply, is_an_answer) in [
            (r#"{"error": "busy", "status": 500}"#, false),
            (
                r#"{"type": "error", "error": {"message": "Overloaded"}}"#,
                false,
            ),
            (r#"{"data": null, "errors": [{"message": "busy"}]}"#, false),
            (r#"{"answer": "yes", "error": null, "errors": []}"#, true),
            (r#"{"output": {"error": "the form lacks a name"}}"#, true),
        ] {
            assert_eq!(super::read_reply(reply).is_ok(), is_an_answer, "{reply}");
        }
    }
}
