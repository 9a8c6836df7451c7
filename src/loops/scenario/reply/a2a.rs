//! The replies of an Agent2Agent server, of version 0.3 or 1.0: a message, a task, or a stream of a
//! task's updates. The protocol keeps an agent's tools to itself.

use serde_json::Value;

use super::{Reply, as_text, is_error, no_answer};

/// Version 1.0 names the kind by a key around the event, and 0.3 by a field in it.
fn event_in(json: &Value) -> Option<&Value> {
    const KEYS: [&str; 4] = ["task", "message", "statusUpdate", "artifactUpdate"];
    const KINDS: [&str; 4] = ["task", "message", "status-update", "artifact-update"];
    let result = json.get("jsonrpc").and(json.get("result")).unwrap_or(json);
    let named = KINDS
        .iter()
        .any(|kind| result["kind"] == *kind)
        .then_some(result);
    let event = named.or(KEYS.iter().find_map(|key| result.get(key)))?;
    let is_of_a2a = event["parts"].is_array() || event.get("contextId").is_some();
    is_of_a2a.then_some(event)
}

pub fn is_known(json: &Value) -> bool {
    event_in(json).is_some()
}

/// `None` for events of another kind.
pub fn read(events: &[Value]) -> Option<Result<Reply, String>> {
    events.iter().any(is_known).then(|| read_known(events))
}

fn read_known(events: &[Value]) -> Result<Reply, String> {
    let mut read = Reply::unknown("");
    let mut artifacts: Vec<(&Value, String)> = Vec::new();
    let mut state = String::new();
    for json in events {
        if is_error(json) {
            return Err(no_answer(&json["error"].to_string()));
        }
        let Some(event) = event_in(json) else {
            continue;
        };
        let id = |key: &str| event[key].as_str().map(str::to_owned);
        read.context_id = id("contextId").or(read.context_id);
        read.task_id = id("taskId").or(id("id")).or(read.task_id);
        for artifact in event["artifacts"]
            .as_array()
            .into_iter()
            .flatten()
            .chain(event.get("artifact"))
        {
            let text = text_in(artifact);
            let id = &artifact["artifactId"];
            match artifacts.iter_mut().find(|(known, _)| *known == id) {
                Some((_, so_far)) if event["append"] == true => *so_far += &text,
                Some((_, so_far)) => *so_far = text,
                None => artifacts.push((id, text)),
            }
        }
        if let Some(now) = event["status"]["state"].as_str() {
            state = now
                .to_lowercase()
                .replace("task_state_", "")
                .replace('_', "-");
            let history = event["history"].as_array().into_iter().flatten();
            let last = history
                .last()
                .filter(|message| message["role"] == "agent" || message["role"] == "ROLE_AGENT");
            let message = event["status"].get("message").or(last);
            read.text = message.map_or(read.text, text_in);
        } else if event["parts"].is_array() {
            read.text = text_in(event);
        }
    }
    match state.as_str() {
        "input-required" if !read.text.is_empty() => return Ok(read),
        "input-required" => {}
        "" | "completed" => read.task_id = None,
        _ => return Err(format!("left its task `{state}`. {}", read.text)),
    }
    if !artifacts.is_empty() {
        read.text = Vec::from_iter(artifacts.into_iter().map(|(_, text)| text)).join("\n");
    }
    Ok(read)
}

fn text_in(holder: &Value) -> String {
    let parts = holder["parts"].as_array().into_iter().flatten();
    parts
        .map(|part| as_text(part.get("text").unwrap_or(&part["data"])))
        .collect()
}
