//! Puts variables in the place of `{{ NAME }}`. A value is never read as a template, or as JSON.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::base::types::text;
use crate::engine::contracts::Contract;

pub type Variables = Map<String, Value>;

static PLACE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\{\{\s*([\w-]+)\s*\}\}"));

pub fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A name that is no variable stays as it is.
pub fn fill_text(template: &str, variables: &Variables) -> String {
    fill_with(template, variables, as_text)
}

fn fill_with(template: &str, variables: &Variables, write: impl Fn(&Value) -> String) -> String {
    let value = |place: &Captures| variables.get(&place[1]).map_or(place[0].to_owned(), &write);
    PLACE.replace_all(template, value).into_owned()
}

/// A text that is only a variable becomes its value, of whatever type. The error is a name that is
/// no variable.
pub fn fill_json(template: &Value, variables: &Variables) -> Result<Value, String> {
    let fill = |part| fill_json(part, variables);
    match template {
        Value::String(text) => {
            for place in PLACE.captures_iter(text) {
                let value = variables.get(&place[1]).ok_or(&place[1])?;
                if place[0] == *text {
                    return Ok(value.clone());
                }
            }
            Ok(fill_text(text, variables).into())
        }
        Value::Array(items) => items.iter().map(fill).collect(),
        Value::Object(fields) => {
            let filled = fields
                .iter()
                .map(|(key, part)| Ok((key.clone(), fill(part)?)));
            filled.collect()
        }
        other => Ok(other.clone()),
    }
}

pub fn fill_contract(contract: &Contract, variables: &Variables) -> Contract {
    let mut filled = contract.clone();
    let texts = [
        &mut filled.equals,
        &mut filled.contains,
        &mut filled.rubric,
        &mut filled.tool_used,
    ];
    for text in texts.into_iter().flatten().chain(&mut filled.tool_order) {
        *text = fill_text(text, variables);
    }
    if let Some(pattern) = &mut filled.regex {
        *pattern = fill_with(pattern, variables, |value| regex::escape(&as_text(value)));
    }
    if let Some(arguments) = &contract.arguments {
        filled.arguments = fill_json(arguments, variables).ok().or(filled.arguments);
    }
    filled
}

/// The first name in a contract that is no variable.
pub fn unfilled_in(contract: &Contract, variables: &Variables) -> Option<String> {
    let checked = Contract {
        description: None,
        script: Vec::new(),
        json_schema: None,
        ..contract.clone()
    };
    let written = serde_json::json!(checked).to_string();
    let mut names = PLACE
        .captures_iter(&written)
        .map(|place| place[1].to_owned());
    names.find(|name| !variables.contains_key(name))
}

/// With a stand-in for each variable, so that its syntax can be checked.
pub fn with_stand_ins(contract: &Contract) -> Contract {
    let pattern = contract.regex.as_ref();
    Contract {
        regex: pattern.map(|pattern| PLACE.replace_all(pattern, "x").into_owned()),
        ..contract.clone()
    }
}
