//! Splits a stream into its events, and puts those of the common APIs together as one whole reply.

use serde_json::{Value, json};

use super::envelopes::is_the_agents;
use super::{as_text, is_blank, no_answer};

const BROKE_OFF: &str = "broke off its stream before the end";

/// The data of each event, as JSON or else as text. `None` for text that is no such stream.
pub fn server_sent_events(source: &str) -> Option<Vec<Value>> {
    let mut events = Vec::new();
    let mut data: Vec<&str> = Vec::new();
    let mut is_an_error = false;
    for line in source.lines().chain([""]) {
        match line.split_once(':') {
            Some(("data", value)) => data.push(value.strip_prefix(' ').unwrap_or(value)),
            Some(("event", name)) => is_an_error = name.trim() == "error",
            Some(("" | "id" | "retry", _)) => {}
            None if line.is_empty() => {
                let text = std::mem::take(&mut data).join("\n");
                if std::mem::take(&mut is_an_error) {
                    events.push(json!({"error": text}));
                } else if !text.is_empty() && text != "[DONE]" {
                    events.push(serde_json::from_str(&text).unwrap_or(text.into()));
                }
            }
            _ => return None,
        }
    }
    // One line of prose may start with "data:" too.
    let is_a_stream = source.contains('\n') || events.iter().any(Value::is_object);
    (is_a_stream && !events.is_empty()).then_some(events)
}

/// The objects that start at the start of a line.
pub fn objects_in(source: &str) -> Vec<Value> {
    let starts = source.match_indices("\n{").map(|(at, _)| at + 1);
    let first = source.starts_with('{').then_some(0);
    let object_at = |start: usize| {
        let mut values = serde_json::Deserializer::from_str(&source[start..]).into_iter();
        values.next()?.ok()
    };
    first
        .into_iter()
        .chain(starts)
        .filter_map(object_at)
        .collect()
}

fn kind(event: &Value) -> &str {
    event["type"].as_str().unwrap_or_default()
}

fn is_a_chat_chunk(event: &Value) -> bool {
    event["choices"][0]["delta"].is_object()
}

pub fn is_known(event: &Value) -> bool {
    is_a_chat_chunk(event) || kind(event) == "message_start" || kind(event).starts_with("response.")
}

/// `None` where the events need no putting together.
pub fn assemble(events: &[Value]) -> Result<Option<Value>, String> {
    let Some(first) = events.iter().find(|event| is_known(event)) else {
        return Ok(graph_state(events));
    };
    let is_an_error = |event: &&Value| !is_blank(&event["error"]) || kind(event) == "error";
    if let Some(error) = events.iter().find(is_an_error) {
        return Err(no_answer(&error.to_string()));
    }
    let whole = if is_a_chat_chunk(first) {
        chat_completion(events)
    } else if kind(first) == "message_start" {
        anthropic_message(events)
    } else {
        response(events)
    };
    whole.map(Some).ok_or(BROKE_OFF.to_owned())
}

fn extend(text: &mut Value, more: &Value) {
    *text = (as_text(text) + &as_text(more)).into();
}

/// An agent that runs its own tools may stream several messages, each with its own end.
fn chat_completion(events: &[Value]) -> Option<Value> {
    let mut content = String::new();
    let mut calls: Vec<Value> = Vec::new();
    let mut usage = &Value::Null;
    let mut has_ended = false;
    for event in events {
        let choice = &event["choices"][0];
        content += &(as_text(&choice["delta"]["content"]) + &as_text(&choice["delta"]["refusal"]));
        for part in choice["delta"]["tool_calls"]
            .as_array()
            .into_iter()
            .flatten()
        {
            let is_its = |call: &&mut Value| {
                call["index"] == part["index"]
                    && (is_blank(&part["id"]) || call["id"] == part["id"])
            };
            match calls.iter_mut().rfind(is_its) {
                Some(call) if part["function"]["name"].is_null() || !part["index"].is_null() => {
                    extend(
                        &mut call["function"]["arguments"],
                        &part["function"]["arguments"],
                    );
                }
                _ if part["function"].is_object() => calls.push(part.clone()),
                _ => {}
            }
        }
        has_ended |= !choice["finish_reason"].is_null();
        usage = event
            .get("usage")
            .filter(|usage| !usage.is_null())
            .unwrap_or(usage);
    }
    let message = json!({"content": content, "tool_calls": calls});
    has_ended.then(|| json!({"choices": [{"message": message}], "usage": usage}))
}

fn anthropic_message(events: &[Value]) -> Option<Value> {
    let mut blocks: Vec<Value> = Vec::new();
    let mut usage = serde_json::Map::new();
    for event in events {
        let counts = event
            .get("usage")
            .unwrap_or(&event["message"]["usage"])
            .as_object();
        let counts = counts
            .into_iter()
            .flatten()
            .filter(|(_, count)| !count.is_null());
        usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
        let delta = &event["delta"];
        match (kind(event), blocks.last_mut()) {
            ("content_block_start", _) if event["content_block"].is_object() => {
                blocks.push(event["content_block"].clone());
            }
            ("content_block_delta", Some(block)) if delta["text"].is_string() => {
                extend(&mut block["text"], &delta["text"]);
            }
            ("content_block_delta", Some(block)) if !is_blank(&delta["partial_json"]) => {
                extend(&mut block["arguments"], &delta["partial_json"]);
            }
            _ => {}
        }
    }
    let has_ended = events.iter().any(|event| kind(event) == "message_stop");
    has_ended.then(|| json!({"role": "assistant", "content": blocks, "usage": usage}))
}

/// Its last event has it whole, though some servers leave the items out there.
fn response(events: &[Value]) -> Option<Value> {
    const ENDS: [&str; 3] = [
        "response.completed",
        "response.incomplete",
        "response.failed",
    ];
    let last = events.iter().rfind(|event| ENDS.contains(&kind(event)))?;
    let mut whole = last["response"].as_object()?.clone();
    if whole.get("output").is_none_or(is_blank) {
        let done = events
            .iter()
            .filter(|event| kind(event) == "response.output_item.done");
        whole.insert(
            "output".to_owned(),
            done.map(|event| event["item"].clone()).collect(),
        );
    }
    whole.insert("object".to_owned(), "response".into());
    Some(whole.into())
}

/// LangGraph streams its whole state after each step, or each node's new messages, or each message
/// in pieces with the name of its node.
fn graph_state(events: &[Value]) -> Option<Value> {
    if let Some(state) = events.iter().rfind(|event| event["messages"].is_array()) {
        let has_an_answer = super::envelopes::read(state).is_some();
        return (events.len() > 1 && has_an_answer).then(|| state.clone());
    }
    let updates = events
        .iter()
        .filter_map(Value::as_object)
        .flat_map(|nodes| nodes.values());
    let lists = updates.filter_map(|update| update["messages"].as_array());
    let mut messages: Vec<Value> = lists.flatten().cloned().collect();
    messages.extend(messages_from_chunks(events));
    let is_wrapped = events.iter().any(|event| event.get("output").is_some());
    (!is_wrapped && messages.iter().any(is_the_agents)).then(|| json!({"messages": messages}))
}

/// LangChain's chunks, each alone or paired with the name of its node.
fn messages_from_chunks(events: &[Value]) -> Vec<Value> {
    let is_paired = |event: &Value| event[1].get("langgraph_node").is_some();
    if !events
        .iter()
        .any(|event| is_paired(event) || kind(event) == "AIMessageChunk")
    {
        return Vec::new();
    }
    let pieces = events
        .iter()
        .map(|event| if is_paired(event) { &event[0] } else { event });
    let pieces = Vec::from_iter(pieces.filter(|piece| piece.is_object()));
    let chunks = pieces.chunk_by(|one, next| one["id"] == next["id"] && kind(one) == kind(next));
    chunks.map(joined).collect()
}

fn joined(pieces: &[&Value]) -> Value {
    let mut whole = pieces[0].clone();
    let blocks = pieces.iter().flat_map(|piece| match &piece["content"] {
        Value::Array(blocks) => Vec::from_iter(
            blocks
                .iter()
                .filter(|block| block["type"] == "text")
                .cloned(),
        ),
        text => vec![text.clone()],
    });
    whole["content"] = blocks.collect();
    let listed = |key: &'static str| {
        pieces
            .iter()
            .flat_map(move |piece| piece[key].as_array())
            .flatten()
    };
    let mut calls: Vec<Value> = Vec::new();
    // A chunk's `tool_calls` are only guesses from the arguments so far.
    for part in listed("tool_call_chunks").filter(|part| part.is_object()) {
        let begun = calls
            .iter_mut()
            .rfind(|call| call["index"] == part["index"]);
        match begun.filter(|_| is_blank(&part["name"])) {
            Some(call) => extend(&mut call["args"], &part["args"]),
            None => calls.push(part.clone()),
        }
    }
    if calls.is_empty() {
        calls.extend(listed("tool_calls").cloned());
    }
    whole["tool_calls"] = calls.into();
    if let Some(counted) = pieces
        .iter()
        .rfind(|piece| !is_blank(&piece["usage_metadata"]))
    {
        whole["usage_metadata"] = counted["usage_metadata"].clone();
    }
    whole
}
