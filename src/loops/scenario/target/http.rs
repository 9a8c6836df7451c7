//! An agent behind a URL.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use reqwest::header::{CONNECTION, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::protocol::{self, Dialogue, Protocol};
use super::{Received, TargetConfig};
use crate::base::process::Stop;
use crate::base::types::{Problem, ProblemCode, Result, Secrets, text};
use crate::engine::llm::ANTHROPIC_VERSION;
use crate::engine::llm::http::{self, JsonClient};
use crate::engine::llm::retry::{DEFAULT_RETRIES, wait_before_retry};
use crate::loops::scenario::definition::Scenario;

/// A shorter value in a header is too likely to occur in a reply by chance, and is not masked.
const MIN_SECRET_BYTES: usize = 8;
/// JSON-RPC's "method not found", and A2A's "version not supported".
const OTHER_VERSION_ERRORS: [i64; 2] = [-32601, -32009];

pub struct HttpTarget {
    config: TargetConfig,
    client: JsonClient,
    /// For A2A: the same with the header of version 1.0.
    newer_client: Option<JsonClient>,
    /// The first to find that the server refuses version 0.3 sets this.
    wants_newer: AtomicBool,
    /// The values of the variables in its headers, which it may echo.
    secrets: Vec<String>,
    timeout: Duration,
}

impl HttpTarget {
    pub fn new(
        scenario: &Scenario,
        url: &str,
        config: TargetConfig,
        timeout: Duration,
    ) -> Result<Self> {
        let mut headers = HeaderMap::new();
        let mut secrets = Vec::new();
        for (name, template) in &config.headers {
            let value = expand_variables(template, &mut secrets)?;
            match (name.parse::<HeaderName>(), value.parse::<HeaderValue>()) {
                (Ok(name), Ok(value)) => headers.append(name, value),
                _ => {
                    let key = format!("target.headers.{name}");
                    return Err(scenario.bad_key(&key, "is not a valid header", "Correct it."));
                }
            };
        }
        // llama.cpp closes the connection after a stream, and does not say that it will.
        if config
            .body
            .as_ref()
            .is_some_and(|body| body["stream"] == true)
        {
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        let url = config
            .protocol
            .map_or(url.to_owned(), |protocol| protocol.endpoint(url));
        let connect = |version: Option<(&'static str, &'static str)>| {
            let mut headers = headers.clone();
            if let Some((name, value)) = version {
                headers
                    .entry(name)
                    .or_insert(HeaderValue::from_static(value));
            }
            JsonClient::new(&url, headers).map_err(|cause| {
                scenario.bad_key(
                    "target.url",
                    &format!("cannot be used: {cause}"),
                    "Correct it.",
                )
            })
        };
        let speaks = |protocol| config.protocol == Some(protocol);
        let newer_client = speaks(Protocol::A2a).then(|| connect(Some(("a2a-version", "1.0"))));
        Ok(Self {
            client: connect(
                speaks(Protocol::Anthropic).then_some(("anthropic-version", ANTHROPIC_VERSION)),
            )?,
            newer_client: newer_client.transpose()?,
            wants_newer: AtomicBool::new(false),
            config,
            secrets,
            timeout,
        })
    }

    pub(super) fn post(&self, dialogue: &Dialogue, stop: &Stop) -> Result<Received, String> {
        let newer = self
            .newer_client
            .as_ref()
            .filter(|_| self.wants_newer.load(Ordering::Relaxed));
        let body = protocol::request(&self.config, dialogue, newer.is_some())?;
        let received = self.post_with_retries(newer.unwrap_or(&self.client), &body, stop);
        let mut received = received.map_err(|cause| text::clip(&self.mask(cause), 400))?;
        if newer.is_none() && self.newer_client.is_some() && refuses_the_version(&received.text) {
            self.wants_newer.store(true, Ordering::Relaxed);
            return self.post(dialogue, stop);
        }
        received.text = self.mask(received.text);
        Ok(received)
    }

    /// A request with no answer is not sent again: the agent may have acted on it.
    fn post_with_retries(
        &self,
        client: &JsonClient,
        body: &Value,
        stop: &Stop,
    ) -> Result<Received, String> {
        let mut retries = 0;
        loop {
            let began = Instant::now();
            let response = client.post(body.to_string().into_bytes(), stop, self.timeout)?;
            let Err(cause) = response.success() else {
                return Ok(Received {
                    is_stream: true,
                    latency: began.elapsed(),
                    text: response.body,
                });
            };
            match wait_before_retry(Some(response.status.as_u16()), &response.headers, retries) {
                Some(wait) if retries < self.config.max_retries.unwrap_or(DEFAULT_RETRIES) => {
                    http::sleep(wait, stop)?;
                }
                _ => return Err(cause),
            }
            retries += 1;
        }
    }

    fn mask(&self, mut text: String) -> String {
        for secret in &self.secrets {
            text = text.replace(secret, Secrets::MASK);
        }
        text
    }
}

fn refuses_the_version(reply: &str) -> bool {
    let reply: Value = serde_json::from_str(reply).unwrap_or_default();
    OTHER_VERSION_ERRORS
        .iter()
        .any(|code| reply["error"]["code"] == *code)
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
