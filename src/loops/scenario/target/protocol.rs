//! A conversation so far, and the request that each protocol makes of it.

use serde_json::{Map, Value, json};

use super::TargetConfig;
use crate::base::types::{random_hex, word_enum};
use crate::engine::llm::MAX_TOKENS;
use crate::loops::scenario::definition::{Input, Persona};
use crate::loops::scenario::reply::Call;
use crate::loops::scenario::variables;

/// A model's API refuses a history in which a call has no result.
const NO_RESULT: &str = "This tool gave no result.";

word_enum!(Protocol {
    OpenAi = "openai",
    OpenAiResponses = "openai-responses",
    Anthropic = "anthropic",
    A2a = "a2a",
});

pub struct Dialogue<'a> {
    pub id: String,
    pub input: &'a Input,
    pub persona: Option<&'a Persona>,
    pub steps: Vec<Step>,
    /// As an A2A server named them.
    pub context_id: Option<String>,
    pub task_id: Option<String>,
}

/// A call, and its scripted result if it got one.
type Exchange = (Call, Option<Value>);

pub enum Step {
    User(String),
    Agent(String, Vec<Exchange>),
}

impl Protocol {
    /// `url` is the API's base, or the endpoint itself.
    pub(super) fn endpoint(self, url: &str) -> String {
        let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let base = base.trim_end_matches('/');
        let path = match self {
            Self::A2a => return url.to_owned(),
            Self::OpenAi => "/chat/completions",
            Self::OpenAiResponses => "/responses",
            Self::Anthropic => "/messages",
        };
        let base = base.trim_end_matches(path);
        let is_bare_host = base.matches('/').count() == 2;
        let needs_version = !url.contains(path)
            && (is_bare_host || self == Self::Anthropic && !base.ends_with("/v1"));
        format!(
            "{base}{}{path}{query}",
            if needs_version { "/v1" } else { "" }
        )
    }
}

impl Dialogue<'_> {
    fn last_message(&self) -> &str {
        let said = self.steps.iter().rev().find_map(|step| match step {
            Step::User(text) => Some(text.as_str()),
            Step::Agent(..) => None,
        });
        said.unwrap_or_default()
    }

    pub fn has_called(&self, tool: &str) -> bool {
        self.steps.iter().any(|step| match step {
            Step::User(_) => false,
            Step::Agent(_, calls) => calls.iter().any(|(call, _)| call.tool.name == tool),
        })
    }

    /// What a target that has no protocol is sent.
    pub fn turn(&self) -> Value {
        let mut turn = json!({
            "conversation_id": self.id,
            "input": self.last_message(),
            "messages": self.history(own_messages),
            "persona": self.input.persona,
        });
        if let Some(description) = self
            .persona
            .and_then(|persona| persona.traits.get("description"))
        {
            turn["persona_description"] = description.clone();
        }
        if !self.input.vars.is_empty() {
            turn["vars"] = json!(self.input.vars);
        }
        turn
    }

    /// The turn's fields, and the input's own.
    fn variables(&self) -> Map<String, Value> {
        let mut variables = Map::from_iter([("persona_description".to_owned(), "".into())]);
        variables.extend(self.input.vars.clone());
        if let Value::Object(turn) = self.turn() {
            variables.extend(turn);
        }
        variables
    }

    fn history(&self, of_agent: fn(&str, &[Exchange]) -> Vec<Value>) -> Vec<Value> {
        let messages = |step: &Step| match step {
            Step::User(text) => vec![json!({"role": "user", "content": text})],
            Step::Agent(text, calls) => of_agent(text, calls),
        };
        self.steps.iter().flat_map(messages).collect()
    }
}

/// `is_newer` chooses version 1.0 of A2A over 0.3.
pub(super) fn request(
    config: &TargetConfig,
    dialogue: &Dialogue,
    is_newer: bool,
) -> Result<Value, String> {
    let variables = dialogue.variables();
    let fill = |template: &Value| {
        variables::fill_json(template, &variables)
            .map_err(|name| format!("was not asked, since there is no variable `{name}`"))
    };
    let Some(protocol) = config.protocol else {
        return config
            .body
            .as_ref()
            .map_or_else(|| Ok(dialogue.turn()), fill);
    };
    let system = fill(&json!(config.system))?;
    let tools = config.tools.iter().map(|tool| tool_for(protocol, tool));
    let mut request = match protocol {
        Protocol::A2a => a2a_request(dialogue, is_newer),
        Protocol::OpenAi => {
            let first = system
                .is_string()
                .then(|| json!({"role": "system", "content": system}));
            json!({"messages": Vec::from_iter(first.into_iter().chain(dialogue.history(chat_messages)))})
        }
        Protocol::OpenAiResponses => {
            json!({"instructions": system, "input": dialogue.history(response_items)})
        }
        Protocol::Anthropic => {
            json!({"system": system, "max_tokens": MAX_TOKENS, "messages": dialogue.history(anthropic_messages)})
        }
    };
    request["model"] = json!(config.model);
    request["tools"] = json!((!config.tools.is_empty()).then(|| Vec::from_iter(tools)));
    let further = fill(&json!(config.body))?;
    let wants_usage = protocol == Protocol::OpenAi && further["stream"] == true;
    request["stream_options"] = json!(wants_usage.then(|| json!({"include_usage": true})));
    for (name, value) in further.as_object().into_iter().flatten() {
        match protocol {
            Protocol::A2a => request["params"][name] = value.clone(),
            _ => request[name] = value.clone(),
        }
    }
    if let Some(fields) = request.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    Ok(request)
}

/// One that has a `type` or an `input_schema` is in its API's own form already.
fn tool_for(protocol: Protocol, tool: &Value) -> Value {
    let is_native =
        |fields: &&Map<_, _>| fields.contains_key("type") || fields.contains_key("input_schema");
    let Some(mut fields) = tool
        .as_object()
        .filter(|fields| !is_native(fields))
        .cloned()
    else {
        return tool.clone();
    };
    let schema = fields
        .remove("parameters")
        .unwrap_or(json!({"type": "object", "properties": {}}));
    let key = if protocol == Protocol::Anthropic {
        "input_schema"
    } else {
        "parameters"
    };
    fields.insert(key.to_owned(), schema);
    match protocol {
        Protocol::OpenAi => return json!({"type": "function", "function": fields}),
        Protocol::OpenAiResponses => drop(fields.insert("type".to_owned(), "function".into())),
        Protocol::Anthropic | Protocol::A2a => {}
    }
    fields.into()
}

fn a2a_request(dialogue: &Dialogue, is_newer: bool) -> Value {
    let text = dialogue.last_message();
    let (method, mut message) = match is_newer {
        true => (
            "SendMessage",
            json!({"role": "ROLE_USER", "parts": [{"text": text}]}),
        ),
        false => (
            "message/send",
            json!({"kind": "message", "role": "user", "parts": [{"kind": "text", "text": text}]}),
        ),
    };
    message["messageId"] = random_hex(16).into();
    for (key, id) in [
        ("contextId", &dialogue.context_id),
        ("taskId", &dialogue.task_id),
    ] {
        if id.is_some() {
            message[key] = json!(id);
        }
    }
    let mut params = json!({"message": message});
    if !is_newer {
        params["configuration"] = json!({"blocking": true});
    }
    json!({"jsonrpc": "2.0", "id": dialogue.steps.len(), "method": method, "params": params})
}

fn result_text(result: &Option<Value>) -> String {
    result
        .as_ref()
        .map_or(NO_RESULT.to_owned(), variables::as_text)
}

/// Those that wait for a result.
fn open_calls(calls: &[Exchange]) -> impl Iterator<Item = &Exchange> {
    calls.iter().filter(|(call, _)| !call.is_answered)
}

fn own_messages(text: &str, calls: &[Exchange]) -> Vec<Value> {
    let mut reply = json!({"role": "assistant", "content": text});
    if !calls.is_empty() {
        reply["tool_calls"] = calls.iter().map(|(call, _)| json!(call.tool)).collect();
    }
    let results = calls.iter().filter(|(_, result)| result.is_some()).map(|(call, result)| {
        json!({"role": "tool", "name": call.tool.name, "tool_call_id": call.id, "content": result_text(result)})
    });
    [reply].into_iter().chain(results).collect()
}

fn chat_messages(text: &str, calls: &[Exchange]) -> Vec<Value> {
    let mut messages = vec![json!({"role": "assistant", "content": text})];
    let mut listed = Vec::new();
    for (call, result) in open_calls(calls) {
        let function =
            json!({"name": call.tool.name, "arguments": variables::as_text(&call.tool.arguments)});
        listed.push(json!({"id": call.id, "type": "function", "function": function}));
        messages
            .push(json!({"role": "tool", "tool_call_id": call.id, "content": result_text(result)}));
    }
    if !listed.is_empty() {
        messages[0]["tool_calls"] = listed.into();
    }
    messages
}

fn response_items(text: &str, calls: &[Exchange]) -> Vec<Value> {
    let content = json!([{"type": "output_text", "text": text}]);
    let said = json!({"type": "message", "role": "assistant", "content": content});
    let made = open_calls(calls).map(|(call, _)| {
        let arguments = variables::as_text(&call.tool.arguments);
        json!({"type": "function_call", "call_id": call.id, "name": call.tool.name, "arguments": arguments})
    });
    let results = open_calls(calls).map(|(call, result)| {
        json!({"type": "function_call_output", "call_id": call.id, "output": result_text(result)})
    });
    (!text.is_empty())
        .then_some(said)
        .into_iter()
        .chain(made)
        .chain(results)
        .collect()
}

fn anthropic_messages(text: &str, calls: &[Exchange]) -> Vec<Value> {
    let mut blocks =
        Vec::from_iter((!text.is_empty()).then(|| json!({"type": "text", "text": text})));
    let mut results = Vec::new();
    for (call, result) in open_calls(calls) {
        blocks.push(json!({"type": "tool_use", "id": call.id, "name": call.tool.name, "input": call.tool.arguments}));
        results.push(
            json!({"type": "tool_result", "tool_use_id": call.id, "content": result_text(result)}),
        );
    }
    let answer = (!results.is_empty()).then(|| json!({"role": "user", "content": results}));
    [json!({"role": "assistant", "content": blocks})]
        .into_iter()
        .chain(answer)
        .collect()
}
