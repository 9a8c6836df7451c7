//! A language model: an HTTP endpoint, or a command.

mod endpoint;
pub mod http;
pub mod retry;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use crate::base::process::{self, Command, Stop};
use crate::base::types::{Problem, ProblemCode, Result, text};
use crate::base::workspace::config::ModelConfig;
pub use endpoint::{ANTHROPIC_VERSION, MAX_TOKENS, total_tokens};
use endpoint::{Endpoint, Prompt};

const DEFAULT_TIMEOUT_SECONDS: u64 = 120;

pub struct Model(Backend);

/// A model's answer, and what it cost where that is reported.
#[derive(Default)]
pub struct Completion {
    pub text: String,
    /// It reached the model's length limit.
    pub is_cut_off: bool,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

enum Backend {
    Endpoint(Box<Endpoint>),
    Command { command: Command, scratch: PathBuf },
}

impl Model {
    /// Checks the settings and the key. It makes no call.
    pub fn new(config: &ModelConfig, root: &Path, scratch: &Path) -> Result<Self> {
        let timeout =
            Duration::from_secs(config.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS));
        match (config.provider, &config.command, &config.name) {
            (None, Some(argv), _) if !argv.is_empty() => {
                process::require_program(argv, root)?;
                let mut command = Command::new(argv.clone(), root, timeout);
                command.pass_env.clone_from(&config.pass_env);
                Ok(Self(Backend::Command {
                    command,
                    scratch: scratch.to_owned(),
                }))
            }
            (Some(provider), None, Some(name)) => {
                let endpoint = Endpoint::new(config, provider, name, timeout)?;
                Ok(Self(Backend::Endpoint(Box::new(endpoint))))
            }
            _ => Err(Problem::new(
                ProblemCode::BadConfig,
                "`model` needs either `provider` and `name`, or `command`",
                "Give one of the two.",
            )),
        }
    }

    /// Whether the server has refused the key or the model.
    pub fn is_refused(&self) -> bool {
        matches!(&self.0, Backend::Endpoint(endpoint) if endpoint.is_refused())
    }

    pub fn tokens_used(&self) -> u64 {
        match &self.0 {
            Backend::Endpoint(endpoint) => endpoint.tokens_used(),
            Backend::Command { .. } => 0,
        }
    }

    /// The one JSON object of the answer that has the schema's first required key.
    pub fn ask(
        &self,
        instructions: &str,
        material: &Value,
        schema: Value,
        stop: &Stop,
    ) -> Result<Value, String> {
        let prompt = Prompt {
            system: &format!(
                "{instructions}\nAnswer with one JSON object and nothing else, of this schema: {schema}"
            ),
            user: &format!("{material:#}"),
            schema: Some(&schema),
        };
        let completion = self.complete(&prompt, stop)?;
        if completion.is_cut_off {
            return Err("the model's answer was cut off at its length limit".to_owned());
        }
        let answer = completion.text;
        let key = schema["required"][0].as_str().unwrap_or_default();
        object_in(&answer, key).ok_or_else(|| {
            format!(
                "the model's answer could not be read: {}",
                text::clip(answer.trim(), 160)
            )
        })
    }

    /// The answer to one message, in whatever form the model gives it. `system` may be empty.
    pub fn chat(&self, system: &str, user: &str, stop: &Stop) -> Result<Completion, String> {
        let prompt = Prompt {
            system,
            user,
            schema: None,
        };
        self.complete(&prompt, stop)
    }

    fn complete(&self, prompt: &Prompt, stop: &Stop) -> Result<Completion, String> {
        match &self.0 {
            Backend::Endpoint(endpoint) => endpoint.complete(prompt, stop),
            Backend::Command { command, scratch } => {
                let question = format!("{}\n\n{}\n", prompt.system, prompt.user);
                let answer = process::ask(command, question.trim_start().as_bytes(), scratch, stop)
                    .map_err(|problem| problem.message)?;
                match answer.fault() {
                    Some(fault) => Err(format!("the model's command {fault}")),
                    None => Ok(Completion {
                        text: answer.text(),
                        ..Completion::default()
                    }),
                }
            }
        }
    }
}

/// A model may put prose on one side of its JSON, or a fence around it. An object in the middle
/// of prose is a quotation, and one that has `key` twice contradicts itself.
fn object_in(answer: &str, key: &str) -> Option<Value> {
    let answer = answer
        .rsplit("</think>")
        .next()
        .filter(|rest| !rest.contains("<think>"))?;
    let (before, rest) = answer.split_at(answer.find('{')?);
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
    let object = values
        .next()?
        .ok()
        .filter(|object| object.get(key).is_some())?;
    let is_bare = |side: &str| {
        side.trim()
            .trim_matches('`')
            .trim_start_matches("json")
            .is_empty()
    };
    let is_once = rest
        .replace("\\\"", "")
        .matches(&format!("\"{key}\""))
        .count()
        == 1;
    (is_once && (is_bare(before) || is_bare(&rest[values.byte_offset()..]))).then_some(object)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_found_among_prose_unless_it_contradicts_itself() {
        let verdict = |answer| object_in(answer, "v").map(|it| it["v"].to_string());
        assert_eq!(
            verdict("Sure:\n```json\n{\"v\": 1}\n```").as_deref(),
            Some("1")
        );
        assert_eq!(
            verdict("<think>{\"v\": 1}</think>{\"v\": 2}").as_deref(),
            Some("2")
        );
        assert_eq!(verdict("{\"v\": 1} or {\"v\": 2}"), None);
        for unsound in [
            "It passes.",
            "It wrote {\"v\": 1}, so: FAIL",
            "<think>{\"v\": 1}",
            "{\"v\": 2, \"q\": {\"v\": 1}",
            "{\"v\": 2, \"v\": 1}",
        ] {
            assert_eq!(verdict(unsound), None, "{unsound}");
        }
    }
}
