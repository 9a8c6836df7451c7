//! What an agent must, should and must not do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::matching::{compile_regex, compile_schema};
use crate::base::types::{text, word_enum};

word_enum!(
    #[derive(Default)]
    Force {
        #[default]
        Must = "must",
        /// It is reported, and fails nothing.
        Should = "should",
        MustNot = "must_not",
    }
);

word_enum!(Replies {
    Last = "last",
    Any = "any",
    Every = "every",
});

// Hashes of its JSON are stored, so a new field must be left out when it is not given.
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
    /// It is held against this turn alone, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<usize>,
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

impl Contract {
    pub fn in_words(&self) -> String {
        let force = self.force.as_str().replace('_', " ");
        let words = match &self.description {
            Some(description) => format!("{force}: {}", text::clip(description, 120)),
            None => format!("{force} {}", self.checks_in_words().join(" and ")),
        };
        match self.turn {
            Some(number) => format!("{words} in turn {number}"),
            None => words,
        }
    }

    /// One phrase for each check that is given.
    fn checks_in_words(&self) -> Vec<String> {
        let mut checks = Vec::new();
        if let Some(wanted) = &self.equals {
            checks.push(format!("equal {}", quoted(wanted)));
        }
        if self.equals_expected {
            checks.push("equal what is expected".to_owned());
        }
        if let Some(wanted) = &self.contains {
            checks.push(format!("contain {}", quoted(wanted)));
        }
        if self.contains_expected {
            checks.push("contain what is expected".to_owned());
        }
        if let Some(pattern) = &self.regex {
            checks.push(format!("match {}", quoted(pattern)));
        }
        if self.json_schema.is_some() {
            checks.push("fit the JSON Schema".to_owned());
        }
        if let Some(tool) = &self.tool_used {
            checks.push(match &self.arguments {
                Some(arguments) => {
                    let arguments = text::clip(&arguments.to_string(), 80);
                    format!("call {tool} with {arguments}")
                }
                None => format!("call {tool}"),
            });
        }
        if !self.tool_order.is_empty() {
            checks.push(format!("call {}", self.tool_order.join(", then ")));
        }
        if let Some(limit) = self.max_latency_ms {
            checks.push(format!("answer within {limit} ms"));
        }
        if !self.script.is_empty() {
            let command = text::clip(&self.script.join(" "), 80);
            checks.push(format!("satisfy `{command}`"));
        }
        if let Some(rubric) = &self.rubric {
            checks.push(format!("meet {}", quoted(rubric)));
        }
        checks
    }

    /// Why it cannot be run.
    pub fn fault(&self) -> Option<String> {
        let has_empty_text = [&self.contains, &self.regex, &self.rubric, &self.tool_used]
            .into_iter()
            .flatten()
            .any(|text| text.trim().is_empty());
        let fault = match self.checks_in_words().len() {
            0 => "it has no check. Prose for a model to judge goes in `rubric`",
            2.. => "it has several checks. Give each its own contract",
            _ if self.turn == Some(0) => "turns are counted from 1",
            _ if has_empty_text => "its text is empty",
            _ if self.arguments.is_some() && self.tool_used.is_none() => {
                "`arguments` needs `tool_used`"
            }
            _ => return self.syntax_error(),
        };
        Some(fault.to_owned())
    }

    fn syntax_error(&self) -> Option<String> {
        match &self.regex {
            Some(pattern) => compile_regex(pattern, self.ignore_case).err(),
            None => compile_schema(self.json_schema.as_ref()?).err(),
        }
    }

    pub fn is_about_tools(&self) -> bool {
        self.tool_used.is_some() || !self.tool_order.is_empty()
    }

    /// Whether it compares a reply with the expected answer.
    pub fn needs_expected(&self) -> bool {
        self.equals_expected || self.contains_expected
    }

    /// Whether the expected answer can matter to it. A script and the judge are shown that answer.
    pub fn reads_expected(&self) -> bool {
        self.needs_expected() || self.rubric.is_some() || !self.script.is_empty()
    }

    /// Whether breaking it is a failure.
    pub fn gates(&self) -> bool {
        self.force != Force::Should
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text::clip(text, 80))
}
