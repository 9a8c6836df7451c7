//! What an agent must, should and must not do, and the checks that need no program or model.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::conversation::{ToolCall, Turn};
use super::definition::Input;
use crate::model::{json, text, word_enum};

word_enum!(#[derive(Default)] Force {
    #[default]
    Must = "must",
    /// It is reported, and fails nothing.
    Should = "should",
    MustNot = "must_not",
});

word_enum!(Replies { Last = "last", Any = "any", Every = "every" });

/// Exactly one of its checks is given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Contract {
    #[serde(rename = "type")]
    pub force: Force,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// Which replies a check of text reads. Default: the last, or any for must_not and with a simulated user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replies: Option<Replies>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignore_case: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub equals: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub equals_expected: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contains: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub contains_expected: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regex: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json_schema: Option<Value>,
    /// This tool was called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_used: Option<String>,
    /// With `tool_used`: one call had at least these arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// These tools were called in this order. Others may come between.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_order: Vec<String>,
    /// No reply took longer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_latency_ms: Option<u64>,
    /// A program that reads the conversation as JSON, and exits with 0 if this holds and 1 if not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub script: Vec<String>,
    /// A statement about the conversation, for the model to judge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rubric: Option<String>,
}

/// Whether what a contract describes was found, and what was seen.
pub type Observation = (bool, String);

impl Contract {
    /// Each check that is given, in words.
    fn checks(&self) -> Vec<String> {
        let quoted = |name, value: &Option<String>| {
            value
                .as_ref()
                .map(|it| format!("{name} \"{}\"", text::clip(it, 80)))
        };
        let with = self
            .arguments
            .as_ref()
            .map(|it| format!(" with {}", text::clip(&it.to_string(), 80)));
        let checks = [
            quoted("equal", &self.equals),
            self.equals_expected
                .then(|| "equal what is expected".to_owned()),
            quoted("contain", &self.contains),
            self.contains_expected
                .then(|| "contain what is expected".to_owned()),
            quoted("match", &self.regex),
            self.json_schema
                .as_ref()
                .map(|_| "fit the JSON Schema".to_owned()),
            self.tool_used
                .as_ref()
                .map(|tool| format!("call {tool}{}", with.unwrap_or_default())),
            (!self.tool_order.is_empty())
                .then(|| format!("call {}", self.tool_order.join(", then "))),
            self.max_latency_ms
                .map(|most| format!("answer within {most} ms")),
            (!self.script.is_empty())
                .then(|| format!("satisfy `{}`", text::clip(&self.script.join(" "), 80))),
            quoted("meet", &self.rubric),
        ];
        checks.into_iter().flatten().collect()
    }

    pub fn in_words(&self) -> String {
        let force = self.force.as_str().replace('_', " ");
        match &self.description {
            Some(description) => format!("{force}: {}", text::clip(description, 120)),
            None => format!("{force} {}", self.checks().join(" and ")),
        }
    }

    /// Why it cannot be run.
    pub fn fault(&self) -> Option<String> {
        let texts = [&self.contains, &self.regex, &self.rubric, &self.tool_used];
        match self.checks().len() {
            0 => Some("it has no check. Prose for a model to judge goes in `rubric`".to_owned()),
            2.. => Some("it has several checks. Give each its own contract".to_owned()),
            _ if texts.into_iter().flatten().any(|it| it.trim().is_empty()) => {
                Some("its text is empty".to_owned())
            }
            _ if self.arguments.is_some() && self.tool_used.is_none() => {
                Some("`arguments` needs `tool_used`".to_owned())
            }
            _ => {
                let regex = self
                    .regex
                    .as_ref()
                    .and_then(|pattern| self.compiled(pattern).err());
                regex.or_else(|| validator(self.json_schema.as_ref()?).err())
            }
        }
    }

    pub fn applies_to(&self, input: &Input) -> bool {
        !(self.equals_expected || self.contains_expected)
            || input
                .expected
                .as_ref()
                .is_some_and(|it| !it.trim().is_empty())
    }

    pub fn gates(&self) -> bool {
        self.force != Force::Should
    }

    /// `None` for a script or a rubric.
    pub fn observe(
        &self,
        input: &Input,
        turns: &[Turn],
        is_simulated: bool,
    ) -> Option<Observation> {
        let calls: Vec<&ToolCall> = turns.iter().flat_map(|turn| &turn.tool_calls).collect();
        let called = || match &calls[..] {
            [] => "it called no tool".to_owned(),
            _ => format!(
                "it called {}",
                text::some_of(&calls.iter().map(|it| it.in_words()).collect::<Vec<_>>(), 5)
            ),
        };
        if let Some(tool) = &self.tool_used {
            let fits = |call: &&ToolCall| {
                self.arguments
                    .as_ref()
                    .is_none_or(|it| json::mismatch(it, &call.arguments).is_none())
            };
            return Some((
                calls.iter().filter(|call| call.name == *tool).any(fits),
                called(),
            ));
        }
        if !self.tool_order.is_empty() {
            let mut rest = calls.iter();
            return Some((
                self.tool_order
                    .iter()
                    .all(|tool| rest.any(|call| call.name == *tool)),
                called(),
            ));
        }
        if let Some(most) = self.max_latency_ms {
            let slowest = turns.iter().map(|turn| turn.latency_ms).max().unwrap_or(0);
            return Some((slowest <= most, format!("a reply took {slowest} ms")));
        }
        if !self.script.is_empty() || self.rubric.is_some() {
            return None;
        }
        let default = match self.force {
            Force::MustNot => Replies::Any,
            _ if !is_simulated => Replies::Last,
            _ if self.json_schema.is_some() => Replies::Every,
            _ => Replies::Any,
        };
        let mut seen = turns.iter().enumerate().map(|(index, turn)| {
            let (is_found, note) =
                self.read(&turn.output, input.expected.as_deref().unwrap_or_default());
            let at = if turns.len() > 1 {
                format!("turn {} ", index + 1)
            } else {
                String::new()
            };
            (
                is_found,
                format!("{note}{at}said \"{}\"", text::clip(&turn.output, 200)),
            )
        });
        let last = seen.clone().next_back().unwrap_or_default();
        Some(match self.replies.unwrap_or(default) {
            Replies::Last => last,
            Replies::Any => seen.find(|(is_found, _)| *is_found).unwrap_or(last),
            Replies::Every => seen.find(|(is_found, _)| !is_found).unwrap_or(last),
        })
    }

    /// Checks one reply. The note leads the quotation of that reply.
    fn read(&self, reply: &str, expected: &str) -> Observation {
        let folded = |text: &str| {
            if self.ignore_case {
                text.to_lowercase()
            } else {
                text.to_owned()
            }
        };
        let note = if self.equals_expected || self.contains_expected {
            format!("expected \"{}\"; ", text::clip(expected, 120))
        } else {
            String::new()
        };
        let is_found = if let Some(pattern) = &self.regex {
            self.compiled(pattern)
                .is_ok_and(|regex| regex.is_match(reply))
        } else if let Some(schema) = &self.json_schema {
            return fits(schema, reply)
                .map_or_else(|cause| (false, format!("{cause}; ")), |()| (true, note));
        } else if self.equals.is_some() || self.equals_expected {
            folded(reply.trim()) == folded(self.equals.as_deref().unwrap_or(expected).trim())
        } else {
            folded(reply).contains(&folded(self.contains.as_deref().unwrap_or(expected)))
        };
        (is_found, note)
    }

    fn compiled(&self, pattern: &str) -> Result<Rc<Regex>, String> {
        thread_local!(static COMPILED: RefCell<HashMap<(String, bool), Rc<Regex>>> = RefCell::default());
        COMPILED.with_borrow_mut(|compiled| {
            let key = (pattern.to_owned(), self.ignore_case);
            if !compiled.contains_key(&key) {
                let regex = RegexBuilder::new(pattern)
                    .case_insensitive(self.ignore_case)
                    .build();
                let cause = |error: regex::Error| {
                    format!(
                        "its regex is not valid: {}",
                        error.to_string().lines().last().unwrap_or_default()
                    )
                };
                compiled.insert(key.clone(), regex.map_err(cause)?.into());
            }
            Ok(compiled[&key].clone())
        })
    }
}

fn validator(schema: &Value) -> Result<(boon::Schemas, boon::SchemaIndex), String> {
    const NAME: &str = "urn:testloop:contract";
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    // With no loader, a `$ref` cannot read a file.
    compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
    let cause = |error| {
        format!(
            "its JSON Schema is not valid: {}",
            last_line(&format!("{error:#}"))
        )
    };
    compiler.add_resource(NAME, schema.clone()).map_err(cause)?;
    let index = compiler.compile(NAME, &mut schemas).map_err(cause)?;
    Ok((schemas, index))
}

fn fits(schema: &Value, reply: &str) -> Result<(), String> {
    let value: Value = serde_json::from_str(reply).map_err(|_| "not JSON")?;
    let (schemas, index) = validator(schema)?;
    schemas
        .validate(&value, index)
        .map_err(|error| last_line(&format!("{error}")))
}

fn last_line(message: &str) -> String {
    text::clip(
        message
            .lines()
            .last()
            .unwrap_or_default()
            .trim_start_matches([' ', '-']),
        200,
    )
}
