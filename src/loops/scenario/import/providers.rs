//! promptfoo's providers as targets.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::base::types::text;

/// Those of a model's settings that are fields of its request.
const REQUEST_FIELDS: [&str; 6] = [
    "temperature",
    "max_tokens",
    "top_p",
    "seed",
    "tool_choice",
    "response_format",
];

pub fn id_of(provider: &Value) -> &str {
    provider
        .as_str()
        .or(provider["id"].as_str())
        .unwrap_or("with no id")
}

/// The target, and the settings that it lacks. `None` for a kind that has no counterpart.
pub fn target_of(provider: &Value) -> Option<(Value, Vec<String>)> {
    let id = id_of(provider);
    let mut config = provider["config"].as_object().cloned().unwrap_or_default();
    let mut take = |key: &str| config.remove(key).unwrap_or_default();
    let mut target = if id.starts_with("http") {
        let url = take("url");
        let method = take("method");
        if method
            .as_str()
            .is_some_and(|method| !method.eq_ignore_ascii_case("post"))
        {
            return None;
        }
        let output = match take("transformResponse") {
            Value::Null => None,
            script => Some(pointer_of(script.as_str()?)?),
        };
        let body = match take("body") {
            Value::String(text) => serde_json::from_str(&text).ok()?,
            body => body,
        };
        json!({"url": url.as_str().unwrap_or(id), "body": in_our_words(&body), "headers": in_our_words(&take("headers")), "output": output})
    } else {
        let mut target = model_of(id, take("apiBaseUrl").as_str())?;
        let given = REQUEST_FIELDS
            .iter()
            .map(|key| (key.to_string(), take(key)));
        let body = serde_json::Map::from_iter(given.filter(|(_, value)| !value.is_null()));
        target["body"] = json!(Some(body).filter(|body| !body.is_empty()));
        if let Some(tools) = config
            .get("tools")
            .filter(|tools| tools.is_array())
            .cloned()
        {
            target["tools"] = tools;
            config.remove("tools");
        }
        target
    };
    let fields = target.as_object_mut()?;
    if let Some(headers) = fields.get_mut("headers").and_then(Value::as_object_mut) {
        headers.retain(|name, _| !name.eq_ignore_ascii_case("content-type"));
    }
    fields.retain(|_, value| !value.is_null());
    let transform = provider.get("transform").map(|_| "transform".to_owned());
    Some((target, config.keys().cloned().chain(transform).collect()))
}

/// A provider's key is named only for the provider's own address.
fn model_of(id: &str, base_url: Option<&str>) -> Option<Value> {
    let openai = (
        "https://api.openai.com/v1",
        json!({"Authorization": "Bearer ${OPENAI_API_KEY}"}),
    );
    let anthropic = (
        "https://api.anthropic.com",
        json!({"x-api-key": "${ANTHROPIC_API_KEY}"}),
    );
    let (protocol, model, (url, headers)) = match id.splitn(3, ':').collect::<Vec<_>>()[..] {
        ["openai", "chat", model] | ["openai", model] => ("openai", model, openai),
        ["openai", "responses", model] => ("openai-responses", model, openai),
        ["anthropic", "messages", model] | ["anthropic", model] => ("anthropic", model, anthropic),
        _ => return None,
    };
    let headers = base_url.is_none().then_some(headers);
    Some(
        json!({"url": base_url.unwrap_or(url), "protocol": protocol, "model": model, "headers": headers}),
    )
}

/// `json.a[0].b` is `/a/0/b`. Any other script has none.
fn pointer_of(script: &str) -> Option<String> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"^json(\.\w+|\[\d+\])+$"));
    let script = script.trim();
    PATH.is_match(script).then(|| {
        script["json".len()..]
            .replace(['.', '['], "/")
            .replace(']', "")
    })
}

fn in_our_words(template: &Value) -> Value {
    static PROMPT: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\{\{\s*prompt\s*\}\}"));
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\{\{\s*env\.(\w+)\s*\}\}"));
    let written = template.to_string();
    let written = PROMPT.replace_all(&written, "{{ input }}");
    serde_json::from_str(&VARIABLE.replace_all(&written, "$${$1}")).unwrap_or_default()
}
