//! Edits a JSON file of servers, keeping its comments and layout.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::{FORMER_TIMEOUT_SECONDS, REMOTE_ENTRY, SERVER, is_testloop};
use crate::engine::tool::Object;

pub fn with_entry(text: &str, section: &str, entry: &Object) -> Result<String, String> {
    let root = parse(text)?;
    let present = top_object(&root)?
        .object_value_or_create(section)
        .and_then(|servers| servers.object_value_or_create(SERVER))
        .ok_or_else(|| format!("`{section}` or its `{SERVER}` is not an object"))?;
    require_local(&present)?;
    let former = (FORMER_TIMEOUT_SECONDS * 1000).to_string();
    let is_former = |limit: &CstObjectProp| {
        limit
            .value()
            .is_some_and(|value| value.to_string() == former)
    };
    if let Some(limit) = present.get("timeout").filter(is_former) {
        limit.remove();
    }
    add_missing(&present, entry);
    if let Some(command) = present.get("command") {
        renew_program(&command, &entry["command"]);
    }
    Ok(root.to_string())
}

fn add_missing(present: &CstObject, wanted: &Object) {
    for (key, value) in wanted {
        if present.get(key).is_none() {
            present.append(key, to_input(value));
        } else if let Some((inner, fields)) = present.object_value(key).zip(value.as_object()) {
            add_missing(&inner, fields);
        }
    }
}

/// The command is the program, or a list that starts with it.
fn renew_program(command: &CstObjectProp, wanted: &Value) {
    let first_word = command
        .array_value()
        .and_then(|words| words.elements().into_iter().next());
    let program = first_word
        .or(command.value())
        .and_then(|node| node.as_string_lit());
    if let Some(program) =
        program.filter(|own| own.decoded_value().is_ok_and(|name| is_testloop(&name)))
    {
        program.replace_with(to_input(wanted.get(0).unwrap_or(wanted)));
    }
}

pub fn without_entry(text: &str, section: &str) -> Result<String, String> {
    let root = parse(text)?;
    let top = top_object(&root)?;
    if let Some(servers) = top.object_value(section)
        && let Some(entry) = servers.get(SERVER)
    {
        if let Some(fields) = entry.object_value() {
            require_local(&fields)?;
        }
        entry.remove();
        if is_empty(&servers)
            && let Some(section) = top.get(section)
        {
            section.remove();
        }
    }
    Ok(root.to_string())
}

/// An object or a list that still holds a comment is not empty.
pub fn is_empty(json: &impl ToString) -> bool {
    ["{}", "[]"].contains(
        &json
            .to_string()
            .split_whitespace()
            .collect::<String>()
            .as_str(),
    )
}

pub fn parse(text: &str) -> Result<CstRootNode, String> {
    let text = if text.trim().is_empty() { "{}\n" } else { text };
    CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| error.to_string())
}

pub fn top_object(root: &CstRootNode) -> Result<CstObject, String> {
    root.object_value_or_create()
        .ok_or_else(|| "it is not a JSON object".to_owned())
}

fn require_local(entry: &CstObject) -> Result<(), String> {
    if entry.get("url").is_some() || entry.get("httpUrl").is_some() {
        return Err(REMOTE_ENTRY.to_owned());
    }
    Ok(())
}

pub fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields
                .iter()
                .map(|(key, value)| (key.clone(), to_input(value)))
                .collect(),
        ),
        Value::Bool(truth) => CstInputValue::Bool(*truth),
        Value::Null => CstInputValue::Null,
        Value::Number(number) => CstInputValue::Number(number.to_string()),
    }
}
