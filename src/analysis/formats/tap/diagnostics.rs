//! Reads a failure out of what follows a red point: a YAML block, or comments.
//!
//! TAP names no fields, so each runner has its own. vitest nests the message under `error`, ava puts
//! the difference under `details`, tap gives a `diff` and a mapping for `at`, and tape only an
//! `operator` and two values.

use super::yaml::{Node, dedented};
use crate::analysis::formats::trace::{self, Reported};
use crate::analysis::formats::{OUTPUT_BYTES, Places};
use crate::base::types::{FailureKind, Location, Outcome, RunnerId, RunnerTrial};

/// The stack often comes last, after values of any size.
const MAX_YAML_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Diagnostics {
    yaml: String,
    /// Comments, and other output.
    text: String,
}

impl Diagnostics {
    /// Returns how many bytes it has kept.
    pub fn push(&mut self, line: &str, is_yaml: bool) -> usize {
        let (kept, limit) = if is_yaml {
            (&mut self.yaml, MAX_YAML_BYTES)
        } else {
            (&mut self.text, OUTPUT_BYTES)
        };
        if kept.len() >= limit {
            return 0;
        }
        kept.push_str(line);
        kept.push('\n');
        line.len() + 1
    }

    pub fn into_trial(self, id: RunnerId, places: &Places) -> RunnerTrial {
        let block = Node::of_block(&self.yaml);
        let error = block
            .get("error")
            .filter(|error| !error.fields().is_empty());
        let error = error.unwrap_or(block);
        let values = compared_values(block);
        let message = message_in(error)
            .or_else(|| {
                Some(format!(
                    "expected {}, got {}",
                    values.as_ref()?.0,
                    values.as_ref()?.1
                ))
            })
            .or_else(|| exit_in(block))
            .or_else(|| first_comment(&self.text));
        let type_name = error.text_of(&["name", "type"]);
        let reported = Reported {
            // node's `type` says whether the point is a test or a suite.
            type_name: type_name
                .filter(|name| name.ends_with("Error") || name.ends_with("Exception"))
                .unwrap_or_default(),
            message: message.unwrap_or_else(|| "not ok".to_owned()),
            trace: format!("{}\n{}", dedented(&self.yaml), self.text),
            output: String::new(),
        };
        let mut trial = reported.into_trial(id, Outcome::Fail, places);
        let failure = trial.failure.get_or_insert_default();
        if let Some((expected, actual)) = values
            && failure.kind == FailureKind::Assertion
        {
            trace::set_values(failure, &expected, &actual);
        }
        if let Some(location) = location_in(block, places) {
            places.pin(failure, Some(location));
        }
        trial
    }
}

fn message_in(error: Node) -> Option<String> {
    let mut parts = Vec::from_iter(error.text_of(&["message", "error"]));
    for (label, detail) in error.get("details").map(Node::fields).unwrap_or_default() {
        parts.push(format!("{label}\n{}", detail.shown()));
    }
    if parts.is_empty() {
        parts.extend(error.text_of(&["diff"]));
    }
    (!parts.is_empty()).then(|| parts.join("\n"))
}

/// The expected value, and the actual one.
fn compared_values(block: Node) -> Option<(String, String)> {
    let value = |keys: &[&str]| keys.iter().find_map(|key| block.get(key)).map(Node::shown);
    value(&["expected", "wanted"]).zip(value(&["actual", "found"]))
}

/// For the point of a file whose process failed.
fn exit_in(block: Node) -> Option<String> {
    let field = |key| {
        block
            .text_of(&[key])
            .filter(|value| value != "null" && value != "~")
    };
    let killed = field("signal").map(|signal| format!("its process was killed by {signal}"));
    killed.or_else(|| {
        Some(format!(
            "its process exited with status {}",
            field("exitCode")?
        ))
    })
}

fn first_comment(text: &str) -> Option<String> {
    let mut lines = text.lines().map(|line| line.trim_start_matches(['#', ' ']));
    lines.find(|line| !line.is_empty()).map(str::to_owned)
}

/// The stack is the most exact. node's `location` is only where the test is declared.
fn location_in(block: Node, places: &Places) -> Option<Location> {
    let in_text = |key: &str| {
        let frames = block.text_of(&[key])?;
        trace::innermost_frame(&format!("at {frames}"), places)
    };
    let in_mapping = || {
        let at = block.get("at")?;
        let line = at.text_of(&["lineNumber", "line"])?.parse().ok()?;
        places.location(&at.text_of(&["fileName", "file"])?, line)
    };
    in_text("stack")
        .or_else(|| in_text("at"))
        .or_else(in_mapping)
        .or_else(|| in_text("location"))
}
