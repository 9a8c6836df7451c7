//! Reads a failure out of a JavaScript error.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::{OUTPUT_BYTES, Places, VALUE_BYTES, trace};
use crate::base::types::{Failure, FailureKind, Outcome, RunnerId, RunnerTrial, text};

/// As in `TypeError [ERR_INVALID_URL]: Invalid URL`.
static HEADLINE: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(concat!(
        r"(?m)^\s*(?<name>[A-Za-z]*(?:Error|Exception))",
        r"(?: \[(?<code>[A-Z_]+)\])?",
        r": (?<message>.*)",
    ))
});
const SIGNS_OF_A_TIMEOUT: &[&str] = &["Test timed out", "test timed out", "Exceeded timeout of"];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Thrown {
    name: String,
    message: String,
    stack: String,
    /// As in ECONNREFUSED: the error's own, or that of its cause.
    code: String,
    expected: Option<String>,
    actual: Option<String>,
}

impl Thrown {
    /// From an error as it is printed.
    pub fn from_text(printed: &str) -> Self {
        let stack = text::plain(printed.as_bytes());
        let Some(found) = HEADLINE.captures(&stack) else {
            // jest heads an error with a bullet and the name of the test.
            let message = stack
                .lines()
                .map(str::trim)
                .find(|line| !line.is_empty() && !line.starts_with('●'))
                .unwrap_or_default()
                .to_owned();
            return Self {
                message,
                stack,
                ..Self::default()
            };
        };
        let from_message = &stack[found.name("message").map_or(0, |message| message.start())..];
        let message = from_message
            .split("\n    at ")
            .next()
            .unwrap_or_default()
            .to_owned();
        Self {
            name: found["name"].to_owned(),
            code: found
                .name("code")
                .map_or("", |code| code.as_str())
                .to_owned(),
            message,
            stack,
            ..Self::default()
        }
    }

    /// `kind` is known where it was not the test's body that threw.
    pub fn into_trial(
        self,
        id: RunnerId,
        outcome: Outcome,
        kind: Option<FailureKind>,
        places: &Places,
    ) -> RunnerTrial {
        if self.name.is_empty() && self.message.is_empty() && !self.stack.is_empty() {
            let parsed = Self::from_text(&self.stack);
            if !parsed.message.is_empty() {
                return parsed.into_trial(id, outcome, kind, places);
            }
        }
        let stack = text::plain(self.stack.as_bytes());
        let mut failure = self.into_failure(places);
        if let Some(kind) = kind {
            failure.kind = kind;
        }
        places.pin(&mut failure, trace::innermost_frame(&stack, places));
        failure.raised_in = dependency_that_threw(&stack);
        RunnerTrial {
            output: text::both_ends(&stack, OUTPUT_BYTES),
            ..RunnerTrial::red(id, outcome, failure)
        }
    }

    /// What the error says, apart from its stack.
    fn into_failure(self, places: &Places) -> Failure {
        let mut message = text::plain(self.message.as_bytes());
        let is_assertion = self.name.contains("Assertion")
            || self.name.contains("ExpectationFailed")
            || message.starts_with("expect(")
            || message.starts_with("Snapshot ");
        let is_timeout = SIGNS_OF_A_TIMEOUT.iter().any(|sign| message.contains(sign));
        if !self.code.is_empty() && !is_assertion && !message.contains(&self.code) {
            message = format!("{}: {message}", self.code);
        }
        let message = message.replace(&format!("{}/", places.root().display()), "");
        let kind = if is_assertion {
            FailureKind::Assertion
        } else {
            FailureKind::Exception
        };
        let mut failure = Failure::new(kind, text::clip(message.trim(), VALUE_BYTES));
        if is_timeout {
            failure.exception = Some("TestTimeout".to_owned());
        } else if !self.name.is_empty() {
            failure.exception = Some(self.name);
        }
        match (self.expected, self.actual) {
            (Some(expected), Some(actual)) => trace::set_values(&mut failure, &expected, &actual),
            _ if is_assertion => trace::find_values(&mut failure, &[&message]),
            _ => {}
        }
        failure
    }
}

/// The installed package that holds the innermost frame, if one does.
fn dependency_that_threw(stack: &str) -> Option<String> {
    let top = stack
        .lines()
        .find(|line| line.trim_start().starts_with("at "))?;
    let (_, inside) = top.rsplit_once("node_modules/")?;
    inside.split('/').next().map(str::to_owned)
}
