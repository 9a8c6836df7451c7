//! A model behind OpenAI's chat completions API or Anthropic's messages API.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::{Value, json};

use super::Completion;
use super::http::{self, JsonClient};
use super::retry::{DEFAULT_RETRIES, wait_before_retry};
use crate::base::process::Stop;
use crate::base::types::{Problem, ProblemCode, Result, Secrets, text};
use crate::base::workspace::config::{ModelConfig, Provider};

/// Anthropic's API requires a limit.
pub const MAX_TOKENS: u32 = 8192;
pub const ANTHROPIC_VERSION: &str = "2023-06-01";

pub struct Endpoint {
    provider: Provider,
    model: String,
    client: JsonClient,
    key: Option<String>,
    timeout: Duration,
    max_retries: u32,
    tokens: AtomicU64,
    /// A refusal that every further call would get too.
    refusal: OnceLock<String>,
    /// Not every compatible server knows `response_format`. The first to refuse it clears this.
    takes_schemas: AtomicBool,
}

pub struct Prompt<'a> {
    pub system: &'a str,
    pub user: &'a str,
    /// Of the answer.
    pub schema: Option<&'a Value>,
}

impl Endpoint {
    pub fn new(
        config: &ModelConfig,
        provider: Provider,
        model: &str,
        timeout: Duration,
    ) -> Result<Self> {
        let key = api_key(config, provider)?;
        let headers = headers(provider, key.as_deref().unwrap_or("none"))?;
        let client = JsonClient::new(&chat_url(config, provider), headers).map_err(|cause| {
            Problem::new(
                ProblemCode::BadConfig,
                format!("the model's `base_url`: {cause}"),
                "Correct it.",
            )
        })?;
        Ok(Self {
            provider,
            model: model.to_owned(),
            client,
            key,
            timeout,
            max_retries: config.max_retries.unwrap_or(DEFAULT_RETRIES),
            tokens: AtomicU64::new(0),
            refusal: OnceLock::new(),
            takes_schemas: AtomicBool::new(provider == Provider::OpenAi),
        })
    }

    pub fn is_refused(&self) -> bool {
        self.refusal.get().is_some()
    }

    pub fn tokens_used(&self) -> u64 {
        self.tokens.load(Ordering::Relaxed)
    }

    pub fn complete(&self, prompt: &Prompt, stop: &Stop) -> Result<Completion, String> {
        let answer = self
            .post_with_retries(prompt, stop)
            .and_then(|body| self.read_answer(&body));
        // A server may quote the key in its refusal.
        answer.map_err(|cause| match &self.key {
            Some(key) => text::clip(&cause.replace(key, Secrets::MASK), 400),
            None => text::clip(&cause, 400),
        })
    }

    fn post_with_retries(&self, prompt: &Prompt, stop: &Stop) -> Result<String, String> {
        let mut retries = 0;
        loop {
            if let Some(refusal) = self.refusal.get() {
                return Err(refusal.clone());
            }
            let takes_schemas = self.takes_schemas.load(Ordering::Relaxed);
            let schema = prompt.schema.filter(|_| takes_schemas);
            let mut request = self.request(prompt);
            if let Some(schema) = schema {
                request["response_format"] = response_format(schema);
            }
            let (cause, status, headers) =
                match self
                    .client
                    .post(request.to_string().into_bytes(), stop, self.timeout)
                {
                    Ok(response) => match response.success() {
                        Ok(_) => return Ok(response.body),
                        Err(cause) => (cause, Some(response.status.as_u16()), response.headers),
                    },
                    Err(cause) => (cause, None, HeaderMap::new()),
                };
            let cause = format!("the model {cause}");
            if schema.is_some() && matches!(status, Some(400 | 422)) {
                self.takes_schemas.store(false, Ordering::Relaxed);
                continue;
            }
            if matches!(status, Some(401..=404)) || cause.contains("insufficient_quota") {
                return Err(self.refusal.get_or_init(|| cause).clone());
            }
            match wait_before_retry(status, &headers, retries) {
                Some(wait) if retries < self.max_retries => {
                    http::sleep(wait, stop).map_err(|_| cause)?
                }
                _ => return Err(cause),
            }
            retries += 1;
        }
    }

    fn request(&self, prompt: &Prompt) -> Value {
        let user = json!({"role": "user", "content": prompt.user});
        let mut request = json!({"model": self.model, "messages": [&user], "stream": false});
        if self.provider == Provider::Anthropic {
            request["max_tokens"] = MAX_TOKENS.into();
        }
        match self.provider {
            _ if prompt.system.is_empty() => {}
            Provider::OpenAi => {
                request["messages"] = json!([{"role": "system", "content": prompt.system}, user]);
            }
            Provider::Anthropic => request["system"] = prompt.system.into(),
        }
        request
    }

    fn read_answer(&self, body: &str) -> Result<Completion, String> {
        let body: Value = serde_json::from_str(body)
            .map_err(|error| format!("the model's answer could not be read: {error}"))?;
        let tokens = total_tokens(&body["usage"]);
        self.tokens.fetch_add(tokens, Ordering::Relaxed);
        let choice = &body["choices"][0];
        let (content, stop_reason) = match self.provider {
            Provider::OpenAi => (&choice["message"]["content"], &choice["finish_reason"]),
            Provider::Anthropic => (&body["content"], &body["stop_reason"]),
        };
        let is_cut_off = stop_reason == "length" || stop_reason == "max_tokens";
        let text = match content {
            Value::String(text) => text.clone(),
            Value::Array(blocks) => blocks
                .iter()
                .filter_map(|block| block["text"].as_str())
                .collect(),
            _ if is_cut_off => String::new(),
            _ => return Err(format!("the model's answer has no text: {body}")),
        };
        Ok(Completion {
            text,
            is_cut_off,
            tokens: Some(tokens).filter(|tokens| *tokens > 0),
            // Routers such as OpenRouter report it.
            cost_usd: body["usage"]["cost"].as_f64(),
        })
    }
}

/// OpenAI's API gives the total, and Anthropic's its parts.
pub fn total_tokens(usage: &Value) -> u64 {
    const FIELDS: &[&str] = &[
        "total_tokens",
        "input_tokens",
        "output_tokens",
        "cache_creation_input_tokens",
        "cache_read_input_tokens",
    ];
    let mut counts = FIELDS.iter().map(|field| usage[field].as_u64());
    counts
        .next()
        .flatten()
        .unwrap_or_else(|| counts.flatten().sum())
}

fn response_format(schema: &Value) -> Value {
    let mut schema = schema.clone();
    forbid_other_properties(&mut schema);
    json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": schema}})
}

/// OpenAI's strict mode requires this of every object in a schema.
fn forbid_other_properties(schema: &mut Value) {
    let Value::Object(keywords) = schema else {
        return;
    };
    keywords.values_mut().for_each(forbid_other_properties);
    if keywords.get("type").is_some_and(|kind| kind == "object") {
        keywords.insert("additionalProperties".to_owned(), false.into());
    }
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?.trim().to_owned();
    (!value.is_empty()).then_some(value)
}

fn api_key(config: &ModelConfig, provider: Provider) -> Result<Option<String>> {
    // A provider's own key goes to an address from a project's file only if that file names it.
    let name = match (&config.api_key_env, &config.base_url, provider) {
        (Some(name), ..) => name,
        (None, Some(_), _) => return Ok(None),
        (None, None, Provider::OpenAi) => "OPENAI_API_KEY",
        (None, None, Provider::Anthropic) => "ANTHROPIC_API_KEY",
    };
    variable(name).map(Some).ok_or_else(|| {
        Problem::new(
            ProblemCode::MissingKey,
            format!("the model's key, {name}, is not set"),
            "Set it in the environment of the testloop server.",
        )
    })
}

fn chat_url(config: &ModelConfig, provider: Provider) -> String {
    let (variable_name, default_url) = match provider {
        Provider::OpenAi => ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
        Provider::Anthropic => ("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    };
    let base = config.base_url.clone().or_else(|| variable(variable_name));
    let base = base.as_deref().unwrap_or(default_url).trim_end_matches('/');
    // Anthropic's base URL leaves out the version, and OpenAI's holds it.
    match provider {
        Provider::OpenAi => format!("{base}/chat/completions"),
        Provider::Anthropic => format!("{}/v1/messages", base.trim_end_matches("/v1")),
    }
}

fn headers(provider: Provider, key: &str) -> Result<HeaderMap> {
    let (name, value) = match provider {
        Provider::OpenAi => ("authorization", format!("Bearer {key}")),
        Provider::Anthropic => ("x-api-key", key.to_owned()),
    };
    let value = HeaderValue::try_from(value).map_err(|_| {
        Problem::new(
            ProblemCode::MissingKey,
            "the model's key has a character that no header may hold",
            "Set it again, on one line.",
        )
    })?;
    let mut headers = HeaderMap::new();
    headers.insert(name, value);
    if provider == Provider::Anthropic {
        headers.insert(
            "anthropic-version",
            HeaderValue::from_static(ANTHROPIC_VERSION),
        );
    }
    Ok(headers)
}
