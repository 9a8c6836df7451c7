//! Prints answers and refusals. In GitHub Actions the log is also a channel for commands, and a
//! test's name or message must not become one.

use std::io::Write;

use serde_json::Value;

use crate::base::types::Problem;
use crate::engine::ci::{Annotation, is_github, without_commands};
use crate::engine::tool::{self, Answer};

/// Prints a line. A reader that has gone, such as `head`, is no error.
pub fn print(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// GitHub reads commands from both streams, so with JSON they keep out of its way.
pub fn answer(answer: &Answer) {
    match &answer.json {
        Some(fields) => {
            json(fields);
            for command in &answer.workflow_commands {
                eprintln!("{command}");
            }
        }
        None => {
            print(as_text(&answer.text));
            answer.workflow_commands.iter().for_each(print);
        }
    }
}

/// No line of JSON starts as a command does. The old form can be escaped with no change of meaning.
pub fn json(value: &Value) {
    print(format!("{value:#}").replace("##[", "#\\u0023["));
}

pub fn refusal(problem: &Problem) {
    eprintln!("{}", as_text(&tool::refusal(problem)));
    if is_github() {
        eprintln!("{}", Annotation::of_problem(problem).command(""));
    }
}

fn as_text(text: &str) -> String {
    match is_github() {
        true => without_commands(text),
        false => text.to_owned(),
    }
}
