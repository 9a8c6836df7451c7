//! Reads a failure out of a JavaScript error.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::{OUTPUT_BYTES, Places, VALUE_BYTES, trace};
use crate::model::{Failure, FailureKind, Outcome, Trial, text};

static HEADLINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\s*([A-Za-z]*(?:Error|Exception))(?: \[([A-Z_]+)\])?: (.*)")
        .expect("the pattern is valid")
});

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
            let is_telling = |line: &&str| !line.is_empty() && !line.starts_with('●');
            let message = stack
                .lines()
                .map(str::trim)
                .find(is_telling)
                .unwrap_or_default()
                .to_owned();
            return Self {
                message,
                stack,
                ..Self::default()
            };
        };
        let from_message = &stack[found.get(3).map_or(0, |message| message.start())..];
        let message = from_message
            .split("\n    at ")
            .next()
            .unwrap_or_default()
            .to_owned();
        Self {
            name: found[1].to_owned(),
            code: found.get(2).map_or("", |code| code.as_str()).to_owned(),
            message,
            stack,
            ..Self::default()
        }
    }

    /// `kind` is known where it was not the test's body that threw.
    pub fn into_trial(
        self,
        id: String,
        outcome: Outcome,
        kind: Option<FailureKind>,
        places: &Places,
    ) -> Trial {
        if self.name.is_empty() && self.message.is_empty() && !self.stack.is_empty() {
            let parsed = Self::from_text(&self.stack);
            if !parsed.message.is_empty() {
                return parsed.into_trial(id, outcome, kind, places);
            }
        }
        let [mut message, stack] =
            [&self.message, &self.stack].map(|text| text::plain(text.as_bytes()));
        let is_assertion = self.name.contains("Assertion")
            || message.starts_with("expect(")
            || message.starts_with("Snapshot ");
        let is_timeout = ["Test timed out", "test timed out", "Exceeded timeout of"]
            .iter()
            .any(|words| message.contains(words));
        if !self.code.is_empty() && !is_assertion && !message.contains(&self.code) {
            message = format!("{}: {message}", self.code);
        }
        let own_kind = if is_assertion {
            FailureKind::Assertion
        } else {
            FailureKind::Exception
        };
        let message = message.replace(&format!("{}/", places.root().display()), "");
        let mut failure = Failure::new(
            kind.unwrap_or(own_kind),
            text::clip(message.trim(), VALUE_BYTES),
        );
        failure.exception = Some(if is_timeout {
            "TestTimeout".to_owned()
        } else {
            self.name
        })
        .filter(|name| !name.is_empty());
        match (self.expected, self.actual) {
            (Some(expected), Some(actual)) => trace::set_values(&mut failure, &expected, &actual),
            _ if is_assertion => trace::find_values(&mut failure, &[&message]),
            _ => {}
        }
        places.pin(&mut failure, trace::innermost_frame(&stack, places));
        failure.raised_in = dependency_that_threw(&stack);
        Trial {
            output: text::both_ends(&stack, OUTPUT_BYTES),
            ..Trial::red(id, outcome, failure)
        }
    }
}

fn dependency_that_threw(stack: &str) -> Option<String> {
    let top = stack
        .lines()
        .find(|line| line.trim_start().starts_with("at "))?;
    Some(
        top.rsplit_once("node_modules/")?
            .1
            .split('/')
            .next()?
            .to_owned(),
    )
}
