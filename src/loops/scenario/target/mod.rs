//! The agent under test: a command, a URL or a Python callable.

mod http;
mod protocol;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use http::HttpTarget;
pub use protocol::{Dialogue, Protocol, Step};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::definition::Scenario;
use super::reply::{Pointers, Reply, read_reply};
use crate::base::process::{self, Command, Stop, Worker};
use crate::base::types::{Problem, Result, text};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::MAX_SECONDS;
use crate::engine::runners;

const ADAPTER: &str = include_str!("testloop_agent.py");
const DEFAULT_TIMEOUT_SECONDS: u64 = 60;

/// Exactly one of `command`, `url` and `python`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TargetConfig {
    /// Started in the project root for each turn, with the turn on stdin.
    pub command: Option<Vec<String>>,
    /// Each turn is posted to it.
    pub url: Option<String>,
    /// For `url`: the API that it speaks. Default: testloop's own turn, or `body`.
    pub protocol: Option<Protocol>,
    /// For a model's protocol.
    pub model: Option<String>,
    /// For a model's protocol: the system prompt. `{{ NAME }}` in it is a variable.
    pub system: Option<String>,
    /// For a model's protocol: the tools on offer, each with `name`, `description` and `parameters`.
    pub tools: Vec<Value>,
    /// For `url`: the JSON to post, or with a `protocol` further fields of it. `{{ NAME }}` in a text is a variable.
    pub body: Option<Value>,
    /// A JSON pointer to the answer in the reply, such as /result/answer.
    pub output: Option<String>,
    /// A JSON pointer to the list of tool calls in the reply.
    pub tool_calls: Option<String>,
    /// For `url`: further tries after a 429 or 5xx. Default 3.
    pub max_retries: Option<u32>,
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

pub struct Target {
    kind: Kind,
    pointers: Pointers,
}

enum Kind {
    Command(Command),
    Python(Command),
    Http(Box<HttpTarget>),
}

/// What the agent sent.
struct Received {
    text: String,
    /// Its lines are the parts of one answer.
    is_stream: bool,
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
        check_keys(scenario, &config)?;
        let pointers = Pointers {
            output: config.output.clone(),
            tool_calls: config.tool_calls.clone(),
        };
        let kind = match (
            config.command.clone(),
            config.python.clone(),
            config.url.clone(),
        ) {
            (Some(argv), None, None) if !argv.is_empty() => {
                command(workspace, argv, config.pass_env, timeout).map(Kind::Command)
            }
            (None, Some(callable), None) if callable.contains(':') => {
                let mut argv = config
                    .interpreter
                    .unwrap_or_else(|| runners::python_of(workspace));
                argv.extend(["-c".to_owned(), ADAPTER.to_owned(), callable]);
                let mut command = command(workspace, argv, config.pass_env, timeout)?;
                // Bytecode that is cached within a second of an edit can outlive the next one.
                command.set_env("PYTHONDONTWRITEBYTECODE", "1");
                Ok(Kind::Python(command))
            }
            (None, None, Some(url)) => HttpTarget::new(scenario, &url, config, timeout)
                .map(|target| Kind::Http(Box::new(target))),
            _ => Err(scenario.bad_key(
                "target",
                "does not name one agent",
                "Give one of `command: [PROGRAM, ARGUMENT]`, `url` and `python: MODULE:FUNCTION`.",
            )),
        }?;
        Ok(Self { kind, pointers })
    }

    /// The agent's reply and how long it took, or what it did in place of one. `worker` belongs to
    /// the calling thread.
    pub fn ask(
        &self,
        worker: &mut Option<Worker>,
        temp_dir: &Path,
        stop: &Stop,
        dialogue: &Dialogue,
    ) -> Result<(Reply, Duration), String> {
        let received = match &self.kind {
            Kind::Http(target) => target.post(dialogue, stop)?,
            Kind::Command(command) | Kind::Python(command) => {
                let question = format!("{}\n", dialogue.turn());
                self.ask_process(command, worker, temp_dir, stop, question.as_bytes())?
            }
        };
        let reply = read_reply(&received.text, &self.pointers, received.is_stream)?;
        Ok((reply, received.latency))
    }

    fn ask_process(
        &self,
        command: &Command,
        slot: &mut Option<Worker>,
        temp_dir: &Path,
        stop: &Stop,
        question: &[u8],
    ) -> Result<Received, String> {
        // A worker that fails is not put back, so the next turn starts a new one.
        let mut worker = match slot.take() {
            Some(worker) => worker,
            None => Worker::start(command, temp_dir).map_err(|problem| problem.message)?,
        };
        let began = Instant::now();
        let answer = match self.kind {
            Kind::Python(_) => worker.ask_resident(command, question, stop),
            _ => worker.ask(command, question, stop),
        };
        let answer = answer.map_err(|problem| problem.message)?;
        *slot = Some(worker);
        match answer.fault() {
            Some(fault) => Err(fault),
            None => Ok(Received {
                is_stream: false,
                text: text::decode(&answer.output).into_owned(),
                latency: began.elapsed(),
            }),
        }
    }

    /// Ends a Python target's process, so that no state passes to the next conversation.
    pub fn end_conversation(&self, slot: &mut Option<Worker>, stop: &Stop) {
        if let Kind::Python(command) = &self.kind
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

/// Refuses a key that would be ignored, or could not work.
fn check_keys(scenario: &Scenario, config: &TargetConfig) -> Result<()> {
    let refuse = |key: &str, cause: &str, remedy: &str| {
        Err(scenario.bad_key(&format!("target.{key}"), cause, remedy))
    };
    let is_a_model = config
        .protocol
        .is_some_and(|protocol| protocol != Protocol::A2a);
    let has_url = config.url.is_some();
    for (key, is_given, is_read, needs) in [
        ("protocol", config.protocol.is_some(), has_url, "`url`"),
        ("body", config.body.is_some(), has_url, "`url`"),
        (
            "model",
            config.model.is_some(),
            is_a_model,
            "a model's `protocol`",
        ),
        (
            "system",
            config.system.is_some(),
            is_a_model,
            "a model's `protocol`",
        ),
        (
            "tools",
            !config.tools.is_empty(),
            is_a_model,
            "a model's `protocol`",
        ),
    ] {
        if is_given && !is_read {
            return refuse(key, &format!("needs {needs}"), "Add that, or leave it out.");
        }
    }
    for (key, pointer) in [
        ("output", &config.output),
        ("tool_calls", &config.tool_calls),
    ] {
        if pointer
            .as_ref()
            .is_some_and(|pointer| !pointer.is_empty() && !pointer.starts_with('/'))
        {
            return refuse(key, "is not a JSON pointer", "Write it as /result/answer.");
        }
    }
    if config.protocol.is_some() && config.body.as_ref().is_some_and(|body| !body.is_object()) {
        return refuse(
            "body",
            "is not an object",
            "Give the further fields of the request.",
        );
    }
    Ok(())
}

/// What to do about a target that gave no answer, by what it did.
pub fn remedy_for(fault: &str) -> &'static str {
    const REMEDIES: &[(&[&str], &str)] = &[
        (
            &["answered 401", "answered 403"],
            "Give its key in `target.headers`, as `Authorization: Bearer ${NAME}`.",
        ),
        (
            &["answered 404", "answered 405", "answered 3"],
            "Check `target.url`, `protocol` and `model`.",
        ),
        (
            &["answered 429"],
            "Lower `concurrency`, or raise `target.max_retries`.",
        ),
        (
            &["answered 4"],
            "It refused the request. Check `target.protocol`, `model` and `body`.",
        ),
        (&["answered 5", "broke off"], "Look in the server's log."),
        (
            &["could not be reached"],
            "Start the server, or correct `target.url`.",
        ),
        (
            &["did not answer within", "deadline"],
            "Raise `target.timeout_seconds`, or find what it waits for.",
        ),
        (
            &["unknown form"],
            "Set `target.output` to a JSON pointer to the text in each event.",
        ),
        (&["nothing at"], "Correct that pointer."),
        (
            &["no variable"],
            "Add it to each input's `vars`, or correct its name.",
        ),
        (
            &["ModuleNotFoundError"],
            "Correct `target.python`, or name the right Python in `interpreter`.",
        ),
        (
            &["API_KEY", "api_key", "API key"],
            "A key of its own needs `target.pass_env`.",
        ),
        (
            &["returned nothing"],
            "Make it answer: a command prints on stdout, and a function returns.",
        ),
    ];
    let fits = |(signs, _): &&(&[&str], &str)| signs.iter().any(|sign| fault.contains(sign));
    REMEDIES
        .iter()
        .find(fits)
        .map_or("Mend that, and run again.", |(_, remedy)| remedy)
}
