//! Checks a call's arguments against the tool's input schema, so that each fault is named.

use serde_json::Value;

use super::Object;
use crate::model::{Problem, Result, Secrets, text};

const LONGEST_TEXT: usize = 64 * 1024;
const MOST_ITEMS: usize = 10_000;

/// Returns the arguments with their declared types. Clients send numbers, booleans and lists as
/// strings at times, and null for what they leave out.
pub fn check(tool: &str, schema: &Object, arguments: Object) -> Result<Object> {
    let properties = schema["properties"]
        .as_object()
        .expect("input schemas have properties");
    let mut checked = Object::new();
    for (name, value) in arguments {
        let Some(property) = properties.get(&name) else {
            let names: Vec<_> = properties.keys().map(String::as_str).collect();
            let name = text::clip(&name, 80);
            let remedy = format!(
                "{}It takes: {}.",
                text::did_you_mean(&name, names.clone()),
                names.join(", ")
            );
            return Err(Problem::bad_argument(
                &name,
                format!("is not an argument of {tool}"),
                remedy,
            ));
        };
        // A bundle is named by a number or a tag.
        let mut value = if name == "bundle" && value.is_number() {
            value.to_string().into()
        } else {
            value
        };
        // These go into receipts and ledgers. A testing session refuses a secret instead.
        if ["edit", "goal", "reason"].contains(&name.as_str()) && tool != "testing_session" {
            Secrets::own().mask_json(&mut value);
        }
        if !value.is_null() {
            let typed = conform(property, value).ok_or_else(|| not_as_declared(&name, property))?;
            require_size(&name, &typed)?;
            checked.insert(name, typed);
        }
    }
    let required = schema
        .get("required")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    match required
        .filter_map(Value::as_str)
        .find(|name| !checked.contains_key(*name))
    {
        Some(name) => Err(Problem::bad_argument(
            name,
            "is missing",
            format!(
                "Pass it: {}",
                properties[name].get("enum").map_or_else(
                    || properties[name]["description"]
                        .as_str()
                        .unwrap_or_default()
                        .to_owned(),
                    |_| in_words(&properties[name])
                )
            ),
        )),
        None => Ok(checked),
    }
}

fn require_size(name: &str, value: &Value) -> Result<()> {
    let cause = match value {
        Value::String(text) if text.len() > LONGEST_TEXT => {
            format!("has over {LONGEST_TEXT} bytes")
        }
        Value::Array(items) if items.len() > MOST_ITEMS => format!("has over {MOST_ITEMS} items"),
        Value::Array(items) => return items.iter().try_for_each(|it| require_size(name, it)),
        _ => return Ok(()),
    };
    Err(Problem::bad_argument(name, cause, "Pass less."))
}

fn conform(property: &Value, value: Value) -> Option<Value> {
    let kind = property["type"].as_str()?;
    let value = match value {
        Value::String(text) if kind == "array" && !text.starts_with('[') => vec![text].into(),
        Value::String(text) if kind != "string" => serde_json::from_str(&text).ok()?,
        other => other,
    };
    let in_range = |number: &f64| {
        property["minimum"]
            .as_f64()
            .is_none_or(|least| *number >= least)
            && property["maximum"]
                .as_f64()
                .is_none_or(|most| *number <= most)
    };
    match (kind, value) {
        ("array", Value::Array(items)) => items
            .into_iter()
            .map(|item| conform(&property["items"], item))
            .collect(),
        ("integer", Value::Number(number)) => {
            let number = number
                .as_f64()
                .filter(in_range)
                .filter(|number| number.fract() == 0.0)?;
            Some((number as i64).into())
        }
        ("number", Value::Number(number)) => number.as_f64().filter(in_range).map(Value::from),
        ("boolean", value @ Value::Bool(_)) => Some(value),
        ("string", Value::String(text)) if !text.contains('\0') => {
            let value = Value::from(text);
            property["enum"]
                .as_array()
                .is_none_or(|words| words.contains(&value))
                .then_some(value)
        }
        _ => None,
    }
}

fn not_as_declared(name: &str, property: &Value) -> Problem {
    Problem::bad_argument(
        name,
        format!("must be {}", in_words(property)),
        "Correct it, and call again.",
    )
}

fn in_words(property: &Value) -> String {
    if let Some(words) = property["enum"].as_array() {
        let words: Vec<_> = words.iter().filter_map(Value::as_str).collect();
        return format!("one of {}", words.join(", "));
    }
    let range = match (property.get("minimum"), property.get("maximum")) {
        (Some(least), Some(most)) => format!(" from {least} to {most}"),
        (Some(least), None) => format!(" from {least} up"),
        _ => String::new(),
    };
    match property["type"].as_str() {
        Some("integer") => format!("a whole number{range}"),
        Some("number") => format!("a number{range}"),
        Some("boolean") => "true or false".to_owned(),
        Some("array") => "a list of strings".to_owned(),
        _ => "a string, with no NUL character".to_owned(),
    }
}
