//! The whole replies of the common APIs and frameworks: OpenAI's chat completions and responses,
//! Anthropic's messages, Gemini's candidates, a chat message, and a list of them, as in LangGraph.

use serde_json::Value;

use super::{Call, Reply, is_blank, no_answer, read_call, read_calls};
use crate::engine::contracts::ToolCall;
use crate::engine::llm::total_tokens;

pub fn is_known(json: &Value) -> bool {
    read(json).is_some() || super::stream::is_known(json) || super::a2a::is_known(json)
}

/// `None` for JSON of another shape.
pub fn read(json: &Value) -> Option<Result<Reply, String>> {
    let mut messages = [
        &json["choices"][0]["message"],
        &json["candidates"][0]["content"],
    ]
    .into_iter()
    .filter(|message| message.is_object())
    .chain(
        [json, &json["message"]]
            .into_iter()
            .filter(|message| is_the_agents(message)),
    );
    let read = if let Some(message) = messages.next() {
        read_message(message)
    } else if is_a_response(json) {
        read_response(json)
    } else {
        let history = json.get("messages").unwrap_or(json).as_array()?;
        read_history(json, history)?
    };
    Some(read.map(|mut read| {
        read.tokens = tokens_of(json).or(read.tokens);
        let cost = json["usage"]["cost"].as_f64();
        read.cost_usd = cost.or(json["cost_usd"].as_f64());
        read
    }))
}

fn tokens_of(json: &Value) -> Option<u64> {
    let gemini = json["usageMetadata"]["totalTokenCount"].as_u64();
    let usage = json.get("usage").unwrap_or(&json["usage_metadata"]);
    gemini
        .or(Some(total_tokens(usage)))
        .filter(|tokens| *tokens > 0)
}

/// LangChain may wrap a message in its class's name.
fn unwrapped(message: &Value) -> &Value {
    let inner = message.get("kwargs").or(message.get("data"));
    inner
        .filter(|inner| inner.get("content").is_some())
        .unwrap_or(message)
}

fn role_of(message: &Value) -> &str {
    let message = unwrapped(message);
    let role = message["role"].as_str().or(message["type"].as_str());
    role.unwrap_or_default()
}

pub fn is_the_agents(message: &Value) -> bool {
    let has_a_body = ["content", "tool_calls"]
        .iter()
        .any(|key| unwrapped(message).get(key).is_some());
    has_a_body && ["assistant", "ai", "AIMessageChunk"].contains(&role_of(message))
}

fn read_message(message: &Value) -> Result<Reply, String> {
    let message = unwrapped(message);
    let mut read = Reply {
        calls: read_calls(&message["tool_calls"])?,
        tokens: tokens_of(message),
        ..Reply::default()
    };
    read.calls.extend(read_call(&message["function_call"]));
    if read.calls.is_empty() {
        read.calls = read_calls(&message["additional_kwargs"]["tool_calls"])?;
    }
    let is_listed_already = !read.calls.is_empty();
    match message.get("content").unwrap_or(&message["parts"]) {
        Value::Array(blocks) => {
            for block in blocks {
                read.text += text_in(block);
                read.calls
                    .extend(call_in(block).filter(|_| !is_listed_already));
            }
        }
        content => read.text = super::as_text(content),
    }
    read.text += message["refusal"].as_str().unwrap_or_default();
    Ok(read)
}

/// Without a model's thinking.
fn text_in(block: &Value) -> &str {
    let is_thinking = block["thought"] == true || block["type"] == "reasoning";
    let text = block
        .as_str()
        .or(block["text"].as_str())
        .or(block["refusal"].as_str());
    text.filter(|_| !is_thinking).unwrap_or_default()
}

/// A block of a message, or an item of a response. Tools that the provider runs count too.
fn call_in(block: &Value) -> Option<Call> {
    if let Some(call) = block.get("functionCall").or(block.get("toolUse")) {
        return read_call(call);
    }
    let kind = block["type"].as_str()?;
    if !["tool_use", "_call", "tool-call"]
        .iter()
        .any(|end| kind.ends_with(end))
    {
        return None;
    }
    let unnamed = || Call {
        id: None,
        tool: ToolCall {
            name: kind.trim_end_matches("_call").to_owned(),
            arguments: block["action"].clone(),
        },
        is_answered: true,
    };
    Some(Call {
        is_answered: !["tool_use", "function_call"].contains(&kind),
        ..read_call(block).unwrap_or_else(unnamed)
    })
}

fn is_a_response(json: &Value) -> bool {
    let is_an_item = |item: &Value| is_the_agents(item) || item["type"] == "function_call";
    let items = json["output"].as_array();
    items.is_some_and(|items| json["object"] == "response" || items.iter().any(is_an_item))
}

fn read_response(json: &Value) -> Result<Reply, String> {
    if !is_blank(&json["error"]) || json["status"] == "failed" {
        return Err(no_answer(&json["error"].to_string()));
    }
    read_turn(json["output"].as_array().map_or(&[], Vec::as_slice))
}

/// What follows the user's last message. `None` if the agent says nothing there.
fn read_history(json: &Value, history: &[Value]) -> Option<Result<Reply, String>> {
    let is_a_result = |message: &Value| {
        let first = &message["content"][0];
        first["type"] == "tool_result" || first.get("toolResult").is_some()
    };
    let is_the_users =
        |message: &Value| ["user", "human"].contains(&role_of(message)) && !is_a_result(message);
    let start = history
        .iter()
        .rposition(is_the_users)
        .map_or(0, |last| last + 1);
    let turn = &history[start..];
    turn.iter().any(is_the_agents).then(|| {
        let mut read = read_turn(turn)?;
        if let Some(output) = json["output"].as_str() {
            output.clone_into(&mut read.text);
        }
        if read.calls.is_empty() {
            read.calls = read_calls(&json["tool_calls"])?;
        }
        Ok(read)
    })
}

/// The last words among some messages, and every call.
fn read_turn(messages: &[Value]) -> Result<Reply, String> {
    let mut read = Reply::default();
    for message in messages {
        if is_the_agents(message) {
            let part = read_message(message)?;
            if !part.text.trim().is_empty() {
                read.text = part.text;
            }
            read.calls.extend(part.calls);
            read.tokens = read
                .tokens
                .into_iter()
                .chain(part.tokens)
                .reduce(u64::saturating_add);
        } else if let Some(call) = call_in(message) {
            read.calls.push(call);
        } else {
            // Something follows these calls, so they have their results.
            read.calls
                .iter_mut()
                .for_each(|call| call.is_answered = true);
        }
    }
    Ok(read)
}
