//! Reads what a target sent back.
//!
//! A reply is plain text, one JSON value, or a `stream` of them. A value is read by the target's
//! pointers, or as one of the common `envelopes`, or as testloop's own `output` and `tool_calls`, which
//! may come among the lines of a log. Any other JSON is the text of the reply, unless it reports an
//! error. It may hold tool calls in any form, so nothing is known of those.

mod a2a;
mod envelopes;
mod stream;
#[cfg(test)]
mod tests;
mod traces;

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::variables::as_text;
use crate::base::types::text;
use crate::engine::contracts::ToolCall;
use traces::mentions_tools;

/// Under this key the adapter for Python lists what a generator gave.
const PYTHON_EVENTS: &str = "testloop_events";

#[derive(Debug, Default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    /// Tools may have been called that `calls` lacks.
    pub hides_tools: bool,
    /// Tools that it speaks of as called, and that `calls` lacks. A history has those of earlier turns.
    pub other_tools: BTreeSet<String>,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// What A2A wants with the next message: the context, and a task that waits for input.
    pub context_id: Option<String>,
    pub task_id: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Call {
    pub id: Option<String>,
    pub tool: ToolCall,
    /// The agent has run it itself, and needs no result.
    pub is_answered: bool,
}

/// Where a target's own JSON has the answer and the tool calls.
#[derive(Debug, Clone, Default)]
pub struct Pointers {
    pub output: Option<String>,
    pub tool_calls: Option<String>,
}

/// The error says what the target did in place of answering. With `is_stream`, lines of JSON are the
/// parts of one answer. Otherwise they may be a log, of which the last answer counts.
pub fn read_reply(reply: &str, pointers: &Pointers, is_stream: bool) -> Result<Reply, String> {
    let reply = reply.trim();
    let mut read = match serde_json::from_str(reply) {
        Ok::<Value, _>(json) => match json[PYTHON_EVENTS].as_array() {
            Some(events) => read_stream(events, reply, pointers)?,
            None => read_events(&[json], reply, pointers)?,
        },
        Err(_) => read_lines(reply, pointers, is_stream)?,
    };
    if pointers.tool_calls.is_none() {
        read.other_tools = traces::tools_named_in(reply);
        for call in &read.calls {
            read.other_tools.remove(&call.tool.name);
        }
    }
    read.text = read.text.trim().to_owned();
    if read.text.is_empty() && read.calls.is_empty() {
        return Err("returned nothing".to_owned());
    }
    Ok(read)
}

fn read_lines(reply: &str, pointers: &Pointers, is_stream: bool) -> Result<Reply, String> {
    if let Some(events) = stream::server_sent_events(reply) {
        return read_stream(&events, reply, pointers);
    }
    let objects = stream::objects_in(reply);
    let is_only_json = reply
        .lines()
        .all(|line| line.is_empty() || line.starts_with('{'));
    let answers: Vec<_> = objects.iter().filter(|json| is_own_shape(json)).collect();
    if let Some(last) = answers
        .last()
        .filter(|_| !is_stream && pointers.output.is_none())
    {
        let mut read = read_structured(last)?;
        for earlier in answers[..answers.len() - 1].iter().rev() {
            read.calls.splice(..0, read_structured(earlier)?.calls);
        }
        return Ok(read);
    }
    let has_an_envelope = objects.iter().any(envelopes::is_known);
    if !objects.is_empty() && (is_only_json || has_an_envelope || pointers.output.is_some()) {
        return read_events(&objects, reply, pointers);
    }
    match &pointers.output {
        Some(pointer) => Err(missing(pointer, "output", reply)),
        // JSON among other text may be a log of the calls.
        None => Ok(Reply {
            hides_tools: objects.iter().any(mentions_tools),
            ..Reply::of_text(reply)
        }),
    }
}

/// Its raw events are no agent's answer, as a whole reply of an unknown shape may be.
fn read_stream(events: &[Value], source: &str, pointers: &Pointers) -> Result<Reply, String> {
    let read = read_events(events, source, pointers)?;
    match read.text == source {
        true => Err(format!(
            "sent a stream of an unknown form: {}",
            text::clip(source, 200)
        )),
        false => Ok(read),
    }
}

/// A whole reply is a stream of one event. `source` is its text.
fn read_events(events: &[Value], source: &str, pointers: &Pointers) -> Result<Reply, String> {
    let mut read = match &pointers.output {
        Some(pointer) => read_at(pointer, events, source)?,
        None => read_by_shape(events, source)?,
    };
    if let Some(pointer) = &pointers.tool_calls {
        let lists: Vec<_> = events
            .iter()
            .filter_map(|json| json.pointer(pointer))
            .collect();
        // A pointer that finds nothing may be misspelt.
        read.hides_tools = lists.is_empty();
        read.calls.clear();
        for list in lists {
            read.calls.extend(read_calls(list)?);
        }
    }
    Ok(read)
}

fn read_at(pointer: &str, events: &[Value], source: &str) -> Result<Reply, String> {
    let parts: Vec<_> = events
        .iter()
        .filter_map(|json| json.pointer(pointer))
        .collect();
    let has_failed = |json: &Value| json.pointer(pointer).is_none_or(is_blank) && is_error(json);
    if events.iter().any(has_failed) {
        return Err(no_answer(source));
    } else if parts.is_empty() {
        return Err(missing(pointer, "output", source));
    }
    let known = read_by_shape(events, source).unwrap_or_else(|_| Reply::unknown(source));
    Ok(Reply {
        text: parts.into_iter().map(as_text).collect(),
        // An object with `output` says that no tool was called only if that is its answer.
        hides_tools: known.hides_tools || pointer != "/output" && events.iter().any(is_own_shape),
        ..known
    })
}

fn read_by_shape(events: &[Value], source: &str) -> Result<Reply, String> {
    if let Some(read) = a2a::read(events) {
        return read;
    }
    let assembled = stream::assemble(events)?;
    let events = assembled.as_ref().map_or(events, std::slice::from_ref);
    let mut whole: Option<Reply> = None;
    let mut hides_tools = false;
    for json in events {
        let part = match envelopes::read(json) {
            Some(part) => part?,
            None if is_structured(json) => read_structured(json)?,
            None if is_error(json) && (events.len() == 1 || *json != Value::Object(Map::new())) => {
                return Err(no_answer(&json.to_string()));
            }
            None if json.is_string() && events.len() > 1 => Reply::of_text(&as_text(json)),
            None => {
                hides_tools |= mentions_tools(json);
                continue;
            }
        };
        whole.get_or_insert_default().append(part);
    }
    let is_plain = |json: &Value| !json.is_object() && !json.to_string().contains('{');
    Ok(match whole {
        Some(mut whole) => {
            whole.hides_tools |= hides_tools;
            whole
        }
        None if events.len() == 1 && is_plain(&events[0]) && !source.contains("data:") => {
            Reply::of_text(source)
        }
        None if events.iter().all(is_plain) => {
            Reply::of_text(&String::from_iter(events.iter().map(as_text)))
        }
        None => Reply::unknown(source),
    })
}

impl Reply {
    fn of_text(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            ..Self::default()
        }
    }

    fn unknown(source: &str) -> Self {
        Self {
            hides_tools: true,
            ..Self::of_text(source)
        }
    }

    fn append(&mut self, part: Self) {
        self.text += &part.text;
        self.calls.extend(part.calls);
        self.hides_tools |= part.hides_tools;
        self.tokens = part.tokens.or(self.tokens);
        self.cost_usd = part.cost_usd.or(self.cost_usd);
    }
}

fn no_answer(reply: &str) -> String {
    format!("returned no answer: {}", text::clip(reply, 300))
}

fn missing(pointer: &str, key: &str, reply: &str) -> String {
    format!(
        "returned nothing at {pointer}, which `target.{key}` names: {}",
        text::clip(reply, 200)
    )
}

fn is_structured(json: &Value) -> bool {
    ["output", "tool_calls", "toolCalls"]
        .iter()
        .any(|key| json.get(key).is_some())
}

fn is_own_shape(json: &Value) -> bool {
    is_structured(json) && !envelopes::is_known(json)
}

fn is_error(json: &Value) -> bool {
    json.as_object().is_some_and(is_error_body)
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

fn read_structured(json: &Value) -> Result<Reply, String> {
    let listed = json.get("toolCalls").or(json.get("tool_calls"));
    // A wrapper may pass on a model's message, or a graph's state, as its output.
    let mut read = match envelopes::read(&json["output"]) {
        Some(inner) => inner?,
        None => Reply::of_text(&as_text(&json["output"])),
    };
    if let Some(calls) = listed.filter(|calls| !calls.is_null()) {
        read.calls = read_calls(calls)?;
    }
    // LangChain's AgentExecutor lists its calls so.
    read.hides_tools |= !is_blank(&json["intermediate_steps"]) && listed.is_none();
    read.cost_usd = json["cost_usd"].as_f64().or(read.cost_usd);
    read.tokens = json["tokens"].as_u64().or(read.tokens);
    Ok(read)
}

fn read_calls(list: &Value) -> Result<Vec<Call>, String> {
    let calls = match list {
        Value::Null => Some(Vec::new()),
        Value::Array(calls) => calls.iter().map(read_call).collect(),
        call => read_call(call)
            .filter(|_| call.is_object())
            .map(|call| vec![call]),
    };
    calls.ok_or("returned `tool_calls` that are not a list of objects with a `name`".to_owned())
}

/// A bare name, or a call in the shape of one of the common APIs.
fn read_call(outer: &Value) -> Option<Call> {
    let call = ["function", "custom"]
        .iter()
        .find_map(|key| outer.get(key))
        .unwrap_or(outer);
    let first = |json: &'_ Value, keys: &[&str]| keys.iter().find_map(|key| json.get(key)).cloned();
    let arguments = first(call, &["arguments", "args", "input", "tool_input"]).unwrap_or_default();
    // OpenAI sends the arguments as JSON inside a string.
    let parsed = arguments
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok());
    let name = first(call, &["name", "tool", "toolName"]).unwrap_or_else(|| call.clone());
    Some(Call {
        id: first(outer, &["call_id", "id"]).and_then(|id| Some(id.as_str()?.to_owned())),
        tool: ToolCall {
            name: name.as_str()?.to_owned(),
            arguments: parsed.unwrap_or(arguments),
        },
        is_answered: false,
    })
}
