//! Checks a call's arguments against the tool's input schema, so that each fault is named.

use serde_json::Value;

use super::schema::{ACCEPTS_NUMBER, MASKED, required_names};
use crate::base::types::{Problem, Result, Secrets, text};
use crate::engine::tool::Object;

const MAX_TEXT_BYTES: usize = 64 * 1024;
const MAX_ITEMS: usize = 10_000;

/// Returns the arguments with their declared types. Clients send numbers, booleans and lists as
/// strings at times, and null for what they leave out.
pub fn check(tool: &str, schema: &Object, arguments: Object) -> Result<Object> {
    let properties = schema["properties"]
        .as_object()
        .expect("input schemas have properties");
    let mut checked = Object::new();
    for (name, mut value) in arguments {
        let Some(property) = properties.get(&name) else {
            return Err(unknown_argument(tool, &name, properties));
        };
        if value.is_null() {
            continue;
        }
        if property[MASKED] == true {
            Secrets::own().mask_json(&mut value);
        }
        let typed = conform(property, value).ok_or_else(|| not_as_declared(&name, property))?;
        require_size(&name, &typed)?;
        checked.insert(name, typed);
    }
    for name in required_names(schema) {
        if !checked.contains_key(name) {
            return Err(missing_argument(name, &properties[name]));
        }
    }
    Ok(checked)
}

fn require_size(name: &str, value: &Value) -> Result<()> {
    let cause = match value {
        Value::String(text) if text.len() > MAX_TEXT_BYTES => {
            format!("has over {MAX_TEXT_BYTES} bytes")
        }
        Value::Array(items) if items.len() > MAX_ITEMS => format!("has over {MAX_ITEMS} items"),
        Value::Array(items) => return items.iter().try_for_each(|item| require_size(name, item)),
        _ => return Ok(()),
    };
    Err(Problem::bad_argument(name, cause, "Pass less."))
}

/// The value in the property's type, if it has that type or can be read as such, and is allowed.
fn conform(property: &Value, value: Value) -> Option<Value> {
    let kind = property["type"].as_str()?;
    let value = match value {
        Value::String(text) if kind == "array" && !text.starts_with('[') => vec![text].into(),
        Value::String(text) if kind != "string" => serde_json::from_str(&text).ok()?,
        Value::Number(number) if property[ACCEPTS_NUMBER] == true => number.to_string().into(),
        other => other,
    };
    match value {
        Value::Array(items) if kind == "array" => items
            .into_iter()
            .map(|item| conform(&property["items"], item))
            .collect(),
        Value::Number(number) => {
            let number = number
                .as_f64()
                .filter(|number| is_in_range(property, *number))?;
            match kind {
                "integer" if number.fract() == 0.0 => Some((number as i64).into()),
                "number" => Some(number.into()),
                _ => None,
            }
        }
        Value::Bool(_) if kind == "boolean" => Some(value),
        Value::String(ref text) if kind == "string" && !text.contains('\0') => {
            let choices = property["enum"].as_array();
            let is_allowed = choices.is_none_or(|choices| choices.contains(&value));
            is_allowed.then_some(value)
        }
        _ => None,
    }
}

fn is_in_range(property: &Value, number: f64) -> bool {
    let minimum = property["minimum"].as_f64().unwrap_or(f64::MIN);
    let maximum = property["maximum"].as_f64().unwrap_or(f64::MAX);
    (minimum..=maximum).contains(&number)
}

fn unknown_argument(tool: &str, name: &str, properties: &Object) -> Problem {
    let known: Vec<_> = properties.keys().map(String::as_str).collect();
    let name = text::clip(name, 80);
    let suggestion = text::did_you_mean(&name, known.iter().copied());
    Problem::bad_argument(
        &name,
        format!("is not an argument of {tool}"),
        format!("{suggestion}It takes: {}.", known.join(", ")),
    )
}

fn missing_argument(name: &str, property: &Value) -> Problem {
    let hint = if property.get("enum").is_some() {
        in_words(property)
    } else {
        property["description"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    Problem::bad_argument(name, "is missing", format!("Pass it: {hint}"))
}

fn not_as_declared(name: &str, property: &Value) -> Problem {
    Problem::bad_argument(
        name,
        format!("must be {}", in_words(property)),
        "Correct it, and call again.",
    )
}

/// What a property allows.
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
