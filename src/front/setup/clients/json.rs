//! Edits a JSON file of servers, keeping its comments and layout.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

use super::{REMOTE_ENTRY, SERVER, is_testloop};
use crate::engine::tool::Object;

pub fn with_entry(text: &str, section: &str, entry: &Object) -> Result<String, String> {
    let root = parse(text)?;
    let present = top_object(&root)?
        .object_value_or_create(section)
        .and_then(|servers| servers.object_value_or_create(SERVER))
        .ok_or_else(|| format!("`{section}` or its `{SERVER}` is not an object"))?;
    require_local(&present)?;
    for (key, value) in entry {
        let Some(property) = present.get(key) else {
            present.append(key, to_input(value));
            continue;
        };
        let names_testloop = property
            .value()
            .is_some_and(|program| is_testloop(program.to_string().trim_matches('"')));
        if key == "command" && names_testloop {
            property.set_value(to_input(value));
        }
    }
    Ok(root.to_string())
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
        if is_empty_object(&servers.to_string())
            && let Some(section) = top.get(section)
        {
            section.remove();
        }
    }
    Ok(root.to_string())
}

/// An object that still holds a comment is not empty.
pub fn is_empty_object(text: &str) -> bool {
    text.split_whitespace().collect::<String>() == "{}"
}

fn parse(text: &str) -> Result<CstRootNode, String> {
    let text = if text.trim().is_empty() { "{}\n" } else { text };
    CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| error.to_string())
}

fn top_object(root: &CstRootNode) -> Result<CstObject, String> {
    root.object_value_or_create()
        .ok_or_else(|| "it is not a JSON object".to_owned())
}

fn require_local(entry: &CstObject) -> Result<(), String> {
    if entry.get("url").is_some() || entry.get("httpUrl").is_some() {
        return Err(REMOTE_ENTRY.to_owned());
    }
    Ok(())
}

/// An entry holds only strings, lists and numbers.
fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_input).collect()),
        number => CstInputValue::Number(number.to_string()),
    }
}
