//! A model that answers in JSON: an OpenAI-compatible or Anthropic endpoint, or a command.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use genai::adapter::AdapterKind;
use genai::chat::{ChatMessage, ChatOptions, ChatRequest, JsonSpec, ReasoningEffort};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::model::{Problem, Result, text};
use crate::process::{self, Command, Stop};
use crate::workspace::config::{ModelConfig, Provider};

const DEFAULT_RETRIES: u32 = 3;
const DEFAULT_TIMEOUT_SECONDS: u64 = 120;
/// A server that asks for a longer wait is given up on.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const MOST_TOKENS: u32 = 8192;

pub struct Model {
    way: Way,
    timeout: Duration,
    retries: u32,
    tokens: AtomicU64,
    /// A refusal that every further call would get too.
    refusal: OnceLock<String>,
    takes_schemas: AtomicBool,
}

enum Way {
    Endpoint {
        client: genai::Client,
        target: ServiceTarget,
        key: Option<String>,
    },
    Command {
        command: Command,
        scratch: PathBuf,
    },
}

impl Model {
    /// Checks the settings and the key. It makes no call.
    pub fn new(config: &ModelConfig, root: &Path, scratch: &Path) -> Result<Self> {
        let timeout =
            Duration::from_secs(config.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS));
        let way = match (config.provider, &config.command, &config.name) {
            (None, Some(argv), _) if !argv.is_empty() => {
                process::require_program(argv, root)?;
                let command = Command {
                    pass_env: config.pass_env.clone(),
                    ..Command::new(argv.clone(), root, timeout)
                };
                Way::Command {
                    command,
                    scratch: scratch.to_owned(),
                }
            }
            (Some(provider), None, Some(name)) => endpoint(config, provider, name)?,
            _ => {
                let cause = "`model` needs either `provider` and `name`, or `command`";
                return Err(Problem::new("bad-config", cause, "Give one of the two."));
            }
        };
        Ok(Self {
            way,
            timeout,
            retries: config.max_retries.unwrap_or(DEFAULT_RETRIES),
            tokens: AtomicU64::new(0),
            refusal: OnceLock::new(),
            takes_schemas: AtomicBool::new(config.provider == Some(Provider::OpenAi)),
        })
    }

    /// Whether the server has refused the key or the model.
    pub fn is_refused(&self) -> bool {
        self.refusal.get().is_some()
    }

    pub fn tokens_used(&self) -> u64 {
        self.tokens.load(Ordering::Relaxed)
    }

    /// The one JSON object of the answer that has the schema's first required key.
    pub fn ask(
        &self,
        instructions: &str,
        material: &Value,
        schema: Value,
        stop: &Stop,
    ) -> Result<Value, String> {
        let key = schema["required"][0]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let instructions = format!(
            "{instructions}\nAnswer with one JSON object and nothing else, of this schema: {schema}"
        );
        let answer = match &self.way {
            Way::Command { command, scratch } => {
                let question = format!("{instructions}\n\n{material:#}\n");
                let answer = process::ask(command, question.as_bytes(), scratch, stop)
                    .map_err(|it| it.message)?;
                answer.fault().map_or(Ok(answer.text()), |fault| {
                    Err(format!("the model's command {fault}"))
                })?
            }
            Way::Endpoint {
                client,
                target,
                key,
            } => {
                let request = ChatRequest::new(vec![ChatMessage::user(format!("{material:#}"))])
                    .with_system(instructions);
                let hidden = |cause: String| {
                    key.iter().fold(cause, |cause, key| {
                        cause.replace(key, crate::model::Secrets::MASK)
                    })
                };
                self.call((client, target), &request, &schema, stop)
                    .map_err(|cause| text::clip(&hidden(cause), 400))?
            }
        };
        object_in(&answer, &key).ok_or_else(|| {
            format!(
                "the model's answer could not be read: {}",
                text::clip(answer.trim(), 160)
            )
        })
    }

    fn call(
        &self,
        (client, target): (&genai::Client, &ServiceTarget),
        request: &ChatRequest,
        schema: &Value,
        stop: &Stop,
    ) -> Result<String, String> {
        let mut retries = 0;
        loop {
            self.refusal.get().cloned().map_or(Ok(()), Err)?;
            let (mut options, has_schema) = (
                ChatOptions::default(),
                self.takes_schemas.load(Ordering::Relaxed),
            );
            if target.model.adapter_kind == AdapterKind::OpenAI {
                // This sends nothing, and keeps `-medium` or `-max` from being cut off the name.
                options = options.with_reasoning_effort(ReasoningEffort::Budget(0));
            }
            if has_schema {
                options = options.with_response_format(JsonSpec::new("answer", schema.clone()));
            } else if target.model.adapter_kind == AdapterKind::Anthropic {
                options = options.with_max_tokens(MOST_TOKENS);
            }
            let call = client.exec_chat(target.clone(), request.clone(), Some(&options));
            let (cause, wait) = match super::finish(stop, self.timeout, call) {
                Ok(Ok(response)) => {
                    self.tokens.fetch_add(
                        response
                            .usage
                            .total_tokens
                            .unwrap_or(0)
                            .unsigned_abs()
                            .into(),
                        Ordering::Relaxed,
                    );
                    if response
                        .stop_reason
                        .as_ref()
                        .is_some_and(|it| it.is_max_tokens())
                    {
                        return Err("the model's answer was cut off at its length limit".to_owned());
                    }
                    return Ok(response.into_texts().concat());
                }
                Ok(Err(error)) => {
                    let (status, cause) = (error.status().map(|it| it.as_u16()), in_words(&error));
                    // Not every compatible server knows `response_format`.
                    if has_schema && matches!(status, Some(400 | 422)) {
                        self.takes_schemas.store(false, Ordering::Relaxed);
                        continue;
                    }
                    if matches!(status, Some(401..=404)) || cause.contains("insufficient_quota") {
                        return Err(self.refusal.get_or_init(|| cause).clone());
                    }
                    (
                        cause,
                        wait_before_retry(
                            status,
                            error.headers().unwrap_or(&HeaderMap::new()),
                            retries,
                        ),
                    )
                }
                Err(cause) => (
                    format!("the model {cause}"),
                    wait_before_retry(None, &HeaderMap::new(), retries),
                ),
            };
            let wait = wait
                .filter(|_| retries < self.retries)
                .ok_or_else(|| cause.clone())?;
            super::finish(stop, LONGEST_WAIT * 2, async {
                tokio::time::sleep(wait).await
            })
            .map_err(|_| cause)?;
            retries += 1;
        }
    }
}

fn endpoint(config: &ModelConfig, provider: Provider, name: &str) -> Result<Way> {
    let variable = |name: &str| {
        std::env::var(name)
            .ok()
            .filter(|value| !value.trim().is_empty())
    };
    let (kind, prefix, default_url) = match provider {
        Provider::OpenAi => (AdapterKind::OpenAI, "OPENAI", "https://api.openai.com/v1"),
        Provider::Anthropic => (
            AdapterKind::Anthropic,
            "ANTHROPIC",
            "https://api.anthropic.com",
        ),
    };
    // A provider's own key goes to an address from a project's file only if that file names it.
    let key_name = config.api_key_env.clone().or(config
        .base_url
        .is_none()
        .then(|| format!("{prefix}_API_KEY")));
    let key = key_name.map(|name| {
        let remedy = "Set it in the environment of the testloop server.";
        variable(&name).ok_or_else(|| {
            Problem::new(
                "missing-key",
                format!("the model's key, {name}, is not set"),
                remedy,
            )
        })
    });
    let key = key.transpose()?.map(|key| key.trim().to_owned());
    let base = config
        .base_url
        .clone()
        .or(variable(&format!("{prefix}_BASE_URL")))
        .unwrap_or(default_url.to_owned());
    let base = base.trim_end_matches('/');
    // Anthropic's base URL leaves out the version, and OpenAI's holds it.
    let version = if provider == Provider::Anthropic && !base.ends_with("/v1") {
        "/v1"
    } else {
        ""
    };
    let client = super::client(base).and_then(|http| {
        genai::Client::builder()
            .with_reqwest(http)
            .build()
            .map_err(|it| it.to_string())
    });
    let client = client.map_err(|cause| {
        Problem::new(
            "bad-config",
            format!("the model's `base_url`: {cause}"),
            "Correct it.",
        )
    })?;
    let target = ServiceTarget {
        endpoint: Endpoint::from_owned(format!("{base}{version}/")),
        auth: AuthData::from_single(key.as_deref().unwrap_or("none")),
        model: ModelIden::new(kind, name.to_owned()),
    };
    Ok(Way::Endpoint {
        client,
        target,
        key,
    })
}

fn in_words(error: &genai::Error) -> String {
    match error {
        genai::Error::WebModelCall { webc_error, .. } => match webc_error {
            genai::webc::Error::ResponseFailedStatus { status, body, .. } => {
                format!("the model answered {status}: {}", body.trim())
            }
            genai::webc::Error::Reqwest(error) => {
                format!("the model could not be reached: {}", super::causes(error))
            }
            other => format!("the model's answer could not be read: {other}"),
        },
        other => format!("the model call failed: {other}"),
    }
}

/// `None` when another try is of no use. With no status, there was no answer.
fn wait_before_retry(status: Option<u16>, headers: &HeaderMap, retries: u32) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let is_passing = status.is_none_or(|status| matches!(status, 408 | 409 | 429 | 500..));
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let until = |date| {
        let at = jiff::fmt::rfc2822::parse(date).ok()?.timestamp();
        Some(
            at.duration_since(jiff::Timestamp::now())
                .try_into()
                .unwrap_or_default(),
        )
    };
    let asked = header("retry-after-ms")
        .and_then(seconds)
        .map(|wait| wait / 1000);
    let asked = asked.or(header("retry-after").and_then(|text| seconds(text).or(until(text))));
    // Calls that failed together should not come back together.
    let jitter = 1.0 - f64::from(getrandom::u32().unwrap_or(0) % 250) / 1000.0;
    let backoff = Duration::from_millis(500 << retries.min(4)).mul_f64(jitter);
    let may_retry = header("x-should-retry").map_or(is_passing, |word| word == "true");
    Some(asked.unwrap_or(backoff)).filter(|wait| may_retry && *wait <= LONGEST_WAIT)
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
    fn a_retry_waits_as_the_server_asks() {
        let wait = |status, name: &'static str, value: &str| {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            wait_before_retry(Some(status), &headers, 0).map(|wait| wait.as_millis())
        };
        assert_eq!(wait(429, "retry-after", "2"), Some(2000));
        assert_eq!(wait(529, "retry-after-ms", "30"), Some(30));
        assert_eq!(
            wait(503, "retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"),
            Some(0)
        );
        assert_eq!(wait(429, "retry-after", "3600"), None);
        assert_eq!(wait(400, "retry-after", "1"), None);
        assert_eq!(wait(500, "x-should-retry", "false"), None);
        assert!((375..=500).contains(&wait(500, "retry-after", "soon").unwrap()));
    }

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
