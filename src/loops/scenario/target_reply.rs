//! Reads what a target sent back for one turn.
//!
//! A reply is plain text, or JSON with `output` and `tool_calls`, which may come among the lines of
//! a log. Any other JSON is the text of the reply, unless it reports an error.

use serde_json::{Map, Value};

use crate::base::types::text;
use crate::engine::contracts::{ToolCall, Turn};

/// The error says what the target did in place of answering.
pub fn read_reply(reply: &str) -> Result<Turn, String> {
    let json = serde_json::from_str(reply)
        .ok()
        .or_else(|| structured_line(reply));
    let turn = match json {
        Some(json) if is_structured(&json) => read_structured(&json)?,
        Some(Value::Object(fields)) if is_error_body(&fields) => {
            return Err(format!("returned no answer: {}", text::clip(reply, 300)));
        }
        _ => Turn {
            output: reply.to_owned(),
            ..Turn::default()
        },
    };
    if turn.output.is_empty() && turn.tool_calls.is_empty() {
        return Err("returned nothing".to_owned());
    }
    Ok(turn)
}

fn is_structured(json: &Value) -> bool {
    ["output", "tool_calls", "toolCalls"]
        .iter()
        .any(|key| json.get(key).is_some())
}

/// The last line of a log that is a structured reply.
fn structured_line(log: &str) -> Option<Value> {
    log.lines()
        .rev()
        .filter(|line| line.starts_with('{'))
        .filter_map(|line| serde_json::from_str(line).ok())
        .find(is_structured)
}

fn is_error_body(fields: &Map<String, Value>) -> bool {
    let has_nothing_else = fields.keys().all(|key| key == "error");
    let mut errors = ["error", "errors"]
        .iter()
        .filter_map(|key| fields.get(*key));
    has_nothing_else || errors.any(|error| !is_blank(error))
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_u64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

fn read_structured(json: &Value) -> Result<Turn, String> {
    let tool_calls = match json.get("toolCalls").unwrap_or(&json["tool_calls"]) {
        Value::Null => Some(Vec::new()),
        Value::Array(calls) => calls.iter().map(read_tool_call).collect(),
        _ => None,
    };
    let tool_calls =
        tool_calls.ok_or("returned `tool_calls` that are not a list of objects with a `name`")?;
    let output = match &json["output"] {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    Ok(Turn {
        output,
        tool_calls,
        cost_usd: json["cost_usd"].as_f64(),
        ..Turn::default()
    })
}

/// A bare name, or a call in the shape of one of the common chat APIs.
fn read_tool_call(call: &Value) -> Option<ToolCall> {
    let call = call.get("function").unwrap_or(call);
    let arguments = ["arguments", "args", "input"]
        .iter()
        .find_map(|key| call.get(key))
        .cloned()
        .unwrap_or_default();
    // OpenAI sends the arguments as JSON inside a string.
    let parsed = arguments
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok());
    Some(ToolCall {
        name: call.as_str().or(call["name"].as_str())?.to_owned(),
        arguments: parsed.unwrap_or(arguments),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_error_body_is_no_answer_whatever_else_it_holds() {
        for (reply, is_an_answer) in [
            (r#"{"error": "busy", "status": 500}"#, false),
            (
                r#"{"type": "error", "error": {"message": "Overloaded"}}"#,
                false,
            ),
            (r#"{"data": null, "errors": [{"message": "busy"}]}"#, false),
            (r#"{"answer": "yes", "error": null, "errors": []}"#, true),
            (r#"{"output": {"error": "the form lacks a name"}}"#, true),
        ] {
            assert_eq!(super::read_reply(reply).is_ok(), is_an_answer, "{reply}");
        }
    }
}
