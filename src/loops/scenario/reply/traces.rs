//! Signs that a reply holds tool calls which were not read.
//!
//! Frameworks keep adding fields, so a reply whose text is understood may still hold a call that is
//! not. A name that is found here and not among the calls shows that.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::is_blank;
use crate::base::types::text;

const NAME_KEYS: [&str; 4] = ["name", "tool", "toolName", "tool_name"];
/// What a tool is given or gives back may have any keys.
const DATA_KEYS: [&str; 9] = [
    "args",
    "arguments",
    "input",
    "tool_input",
    "content",
    "output",
    "result",
    "response",
    "artifact",
];

static KEY_OF_CALLS: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?i)(tool|function)s?_?(call|use|invocation)|(executed|called|used)_?tools|intermediate_?steps|^actions$",
    )
});
static KIND_OF_A_CALL: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?i)tool|function_?call"));
/// The AI SDK puts the name into a part's type.
static NAMED_KIND: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"^tool-(\w+)$"));

pub fn tools_named_in(reply: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    if let Ok(json) = serde_json::from_str(reply) {
        collect(&json, false, &mut names);
        return names;
    }
    let mut is_a_tools_event = false;
    for line in reply.lines() {
        if let Some(event) = line.strip_prefix("event:") {
            is_a_tools_event = KIND_OF_A_CALL.is_match(event);
        }
        is_a_tools_event &= !line.is_empty();
        let json = line
            .find(['{', '['])
            .and_then(|start| serde_json::from_str(&line[start..]).ok());
        collect(&json.unwrap_or_default(), is_a_tools_event, &mut names);
    }
    names
}

fn collect(json: &Value, is_of_a_call: bool, names: &mut BTreeSet<String>) {
    if let Some(items) = json.as_array() {
        return items
            .iter()
            .for_each(|item| collect(item, is_of_a_call, names));
    }
    let kind = ["type", "event", "role"]
        .iter()
        .find_map(|key| json[key].as_str());
    let is_of_a_call = is_of_a_call
        || kind.is_some_and(|kind| KIND_OF_A_CALL.is_match(kind))
        || json.get("toolName").is_some();
    let named = NAME_KEYS.iter().find_map(|key| json[key].as_str());
    let in_its_kind = || {
        let name = NAMED_KIND.captures(kind?)?.get(1)?.as_str();
        (!["call", "result", "invocation", "error"].contains(&name)).then_some(name)
    };
    let name = named
        .or_else(in_its_kind)
        .filter(|name| is_of_a_call && !name.is_empty());
    names.extend(name.map(str::to_owned));
    for (key, value) in json.as_object().into_iter().flatten() {
        if is_of_a_call && DATA_KEYS.contains(&key.as_str()) {
            continue;
        }
        let lists_calls = KEY_OF_CALLS.is_match(key);
        let bare_names = value
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        names.extend(
            bare_names
                .filter(|_| lists_calls && key != "actions")
                .map(str::to_owned),
        );
        collect(value, is_of_a_call || lists_calls, names);
    }
}

/// For JSON of no known shape: whether some key or type in it has to do with calling a tool.
pub fn mentions_tools(json: &Value) -> bool {
    let is_telling = |word: &str| {
        let word = word.to_lowercase();
        ["tool", "function", "step", "action"]
            .iter()
            .any(|part| word.contains(part))
    };
    match json {
        Value::Array(items) => items.iter().any(mentions_tools),
        Value::Object(fields) => fields.iter().any(|(key, value)| {
            let is_a_kind = ["type", "event", "kind"].contains(&key.as_str());
            is_telling(key) && !is_blank(value)
                || is_a_kind && value.as_str().is_some_and(is_telling)
                || mentions_tools(value)
        }),
        _ => false,
    }
}
