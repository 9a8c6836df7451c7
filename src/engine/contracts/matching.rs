//! The checks that need no program and no model: of text, of tool calls and of latency.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::{Regex, RegexBuilder};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::Observation;
use super::contract::{Contract, Force, Replies};
use super::transcript::{ToolCall, Transcript};
use crate::base::types::{json, text};

/// With variables in it, a pattern differs for each input.
const MAX_KEPT_REGEXES: usize = 200;

thread_local! {
    /// By pattern and `ignore_case`. One contract is held against thousands of replies.
    static REGEXES: RefCell<HashMap<(String, bool), Rc<Regex>>> = RefCell::default();
}

/// For a contract that has neither a script nor a rubric.
pub fn observe(contract: &Contract, expected: &str, transcript: &Transcript) -> Observation {
    if let Some(limit) = contract.max_latency_ms {
        let latencies = transcript.turns.iter().map(|turn| turn.latency_ms);
        let slowest = latencies.max().unwrap_or(0);
        Observation {
            is_found: slowest <= limit,
            detail: format!("a reply took {slowest} ms"),
        }
    } else if contract.is_about_tools() {
        observe_tool_calls(contract, &transcript.tool_calls())
    } else {
        observe_replies(contract, expected, transcript)
    }
}

fn observe_tool_calls(contract: &Contract, calls: &[&ToolCall]) -> Observation {
    let is_found = match &contract.tool_used {
        Some(tool) => calls
            .iter()
            .any(|call| call.name == *tool && has_arguments(call, contract.arguments.as_ref())),
        None => {
            // Each search goes on from where the last one ended.
            let mut later_calls = calls.iter();
            let mut tools = contract.tool_order.iter();
            tools.all(|tool| later_calls.any(|call| call.name == *tool))
        }
    };
    let detail = if calls.is_empty() {
        "it called no tool".to_owned()
    } else {
        let calls: Vec<_> = calls.iter().map(|call| call.in_words()).collect();
        format!("it called {}", text::some_of(&calls, 5))
    };
    Observation { is_found, detail }
}

fn has_arguments(call: &ToolCall, wanted: Option<&Value>) -> bool {
    wanted.is_none_or(|wanted| json::mismatch(wanted, &call.arguments).is_none())
}

/// The evidence is the first reply that settles the matter, or else the last.
fn observe_replies(contract: &Contract, expected: &str, transcript: &Transcript) -> Observation {
    let turns = &transcript.turns;
    let mut observations = turns.iter().enumerate().map(|(index, turn)| {
        let mut observation = observe_reply(contract, &turn.output, expected);
        if turns.len() > 1 {
            observation.detail += &format!("turn {} ", index + 1);
        }
        observation.detail += &format!("said \"{}\"", text::clip(&turn.output, 200));
        observation
    });
    let last = observations.next_back().unwrap_or_default();
    let earlier = match replies_to_read(contract, transcript) {
        Replies::Last => None,
        Replies::Any => observations.find(|observation| observation.is_found),
        Replies::Every => observations.find(|observation| !observation.is_found),
    };
    earlier.unwrap_or(last)
}

fn replies_to_read(contract: &Contract, transcript: &Transcript) -> Replies {
    if let Some(replies) = contract.replies {
        replies
    } else if contract.force == Force::MustNot {
        Replies::Any
    } else if !transcript.is_simulated {
        Replies::Last
    } else if contract.json_schema.is_some() {
        Replies::Every
    } else {
        // A simulated user chooses when to leave, so the last reply may be only a goodbye.
        Replies::Any
    }
}

/// Checks one reply. The detail is what goes before the quotation of that reply.
fn observe_reply(contract: &Contract, reply: &str, expected: &str) -> Observation {
    let mut detail = String::new();
    if contract.needs_expected() {
        detail = format!("expected \"{}\"; ", text::clip(expected, 120));
    }
    let ignore_case = contract.ignore_case;
    let is_found = if let Some(pattern) = &contract.regex {
        compile_regex(pattern, ignore_case)
            .is_ok_and(|regex| regex.is_match(&comparable(reply, false)))
    } else if let Some(schema) = &contract.json_schema {
        let result = validate(schema, reply);
        if let Err(cause) = &result {
            detail = format!("{cause}; ");
        }
        result.is_ok()
    } else if contract.equals.is_some() || contract.equals_expected {
        let wanted = contract.equals.as_deref().unwrap_or(expected);
        comparable(reply.trim(), ignore_case) == comparable(wanted.trim(), ignore_case)
    } else {
        let wanted = contract.contains.as_deref().unwrap_or(expected);
        comparable(reply, ignore_case).contains(&comparable(wanted, ignore_case))
    };
    Observation { is_found, detail }
}

/// An accent may be a part of its letter, or follow it. Both look the same, and so they are here.
fn comparable(text: &str, ignore_case: bool) -> String {
    let composed: String = text.nfc().collect();
    match ignore_case {
        true => composed.to_lowercase(),
        false => composed,
    }
}

pub fn compile_regex(pattern: &str, ignore_case: bool) -> Result<Rc<Regex>, String> {
    let key = (pattern.to_owned(), ignore_case);
    if let Some(regex) = REGEXES.with_borrow(|regexes| regexes.get(&key).cloned()) {
        return Ok(regex);
    }
    let regex = RegexBuilder::new(&comparable(pattern, false))
        .case_insensitive(ignore_case)
        .build()
        .map_err(|error| {
            let message = error.to_string();
            let cause = message.lines().last().unwrap_or_default();
            format!("its regex is not valid: {cause}")
        })?;
    let regex = Rc::new(regex);
    REGEXES.with_borrow_mut(|regexes| {
        if regexes.len() >= MAX_KEPT_REGEXES {
            regexes.clear();
        }
        regexes.insert(key, Rc::clone(&regex));
    });
    Ok(regex)
}

pub fn compile_schema(schema: &Value) -> Result<(boon::Schemas, boon::SchemaIndex), String> {
    const NAME: &str = "urn:testloop:contract";
    let mut schemas = boon::Schemas::new();
    let mut compiler = boon::Compiler::new();
    // With no loader, a `$ref` cannot read a file.
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    compiler
        .add_resource(NAME, schema.clone())
        .map_err(invalid_schema)?;
    let index = compiler
        .compile(NAME, &mut schemas)
        .map_err(invalid_schema)?;
    Ok((schemas, index))
}

fn invalid_schema(error: boon::CompileError) -> String {
    let cause = innermost_cause(&format!("{error:#}"));
    format!("its JSON Schema is not valid: {cause}")
}

fn validate(schema: &Value, reply: &str) -> Result<(), String> {
    let value: Value = serde_json::from_str(reply).map_err(|_| "not JSON")?;
    let (schemas, index) = compile_schema(schema)?;
    schemas
        .validate(&value, index)
        .map_err(|error| innermost_cause(&error.to_string()))
}

/// boon lists causes as nested bullets, with the most specific one last.
fn innermost_cause(message: &str) -> String {
    let line = message.lines().last().unwrap_or_default();
    text::clip(line.trim_start_matches([' ', '-']), 200)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_to_write_an_accent_match_each_other() {
        for (wanted, reply) in [("caf\u{e9}", "cafe\u{301}"), ("cafe\u{301}", "caf\u{e9}")] {
            for check in ["contains", "equals", "regex"] {
                let contract = serde_json::from_value(serde_json::json!({check: wanted})).unwrap();
                assert!(observe_reply(&contract, reply, "").is_found, "{check}");
            }
        }
    }
}
