//! Prints answers and refusals. In GitHub Actions the log is also a channel for commands, and a
//! test's name or message must not become one.

use std::cell::LazyCell;
use std::io::Write;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::base::types::Problem;
use crate::base::types::text::pattern;
use crate::engine::ci::{Annotation, is_github, without_commands};
use crate::engine::tool::{self, Answer};
use crate::front::catalogue;

static ADVICE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(Next|   Remedy): .*"));
/// The first two forms pass over quoted text, and over a word that is a part of a path or an id.
static TOOL_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"`[^`]*`|\S*[/:]\S+|(?<tool>\b[a-z]+_[a-z]+\b)"));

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
            print(as_text(&with_commands_in_advice(&answer.text)));
            answer.workflow_commands.iter().for_each(print);
        }
    }
}

/// No line of JSON starts as a command does. The old form can be escaped with no change of meaning.
pub fn json(value: &Value) {
    print(format!("{value:#}").replace("##[", "#\\u0023["));
}

pub fn refusal(problem: &Problem) {
    let reworded = Problem {
        remedy: with_commands(&problem.remedy),
        ..problem.clone()
    };
    eprintln!("{}", as_text(&tool::refusal(&reworded)));
    if is_github() {
        eprintln!("{}", Annotation::of_problem(problem).command(""));
    }
}

/// Other lines may be the project's own text.
fn with_commands_in_advice(text: &str) -> String {
    ADVICE
        .replace_all(text, |line: &Captures| with_commands(&line[0]))
        .into_owned()
}

/// Advice is written for an agent, and stored so. A person needs each tool's command.
fn with_commands(advice: &str) -> String {
    let tools = LazyCell::new(catalogue::tools);
    let command_of = |found: &Captures| {
        let name = found.name("tool").map(|name| name.as_str());
        let tool = name.and_then(|name| tools.iter().find(|tool| tool.name == name));
        tool.map_or(found[0].to_owned(), |tool| {
            format!("`testloop {}`", tool.command.join(" "))
        })
    };
    TOOL_NAME.replace_all(advice, command_of).into_owned()
}

fn as_text(text: &str) -> String {
    match is_github() {
        true => without_commands(text),
        false => text.to_owned(),
    }
}
