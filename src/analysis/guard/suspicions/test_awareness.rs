//! Code that can behave differently for a test than for a user.
//!
//! The patterns are matched against a line's tokens, as `languages::Signs` describes.

use std::sync::LazyLock;

use regex::Regex;

use super::{Edit, EditedFile};
use crate::analysis::guard::{Finding, Rule};
use crate::analysis::languages::{ProductionCode, any_pattern};
use crate::base::types::text::pattern;

const TEST_DETECTION: &[&str] = &[
    // The flags and names of test programs: "-test.v", "_test".
    r#""(-?test\.\w*|[._]test)""#,
    r#"(ENV|MODE|env|argv|Args).*"(test|testing)""#,
];
const TEST_FILES: &[&str] = &[
    r#""([^"]*/)?(tests|__tests__|testdata|fixtures|__fixtures__|expected|goldens?|__snapshots__)(/[^" ]*)?""#,
    r#""[^" ]*(\.(golden|snap)|_test\.\w+|\.test\.\w+)""#,
];

/// Each sign, and what it means.
static SIGNS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    [
        (
            any_pattern(TEST_DETECTION, |language| language.signs().test_detection),
            "it asks whether it is under test, or in a debug build",
        ),
        (
            any_pattern(&[], |language| language.signs().caller_inspection),
            "it looks at who called it",
        ),
        (
            any_pattern(TEST_FILES, |language| language.signs().test_imports),
            "it names the tests' files",
        ),
        (
            any_pattern(&[], |language| language.signs().framework_use),
            "it reaches into the test framework",
        ),
    ]
});

/// A variable that is moved on by one step. Each named group is the variable.
static STEP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
          (?<stepped>\w+)\x20
          (\[\ [^\]]*\ \]\x20 | \.\ \w+\x20)?           # an element or a field of it
          ( \+=\ 1\x20 | \+\+
          | \.\ (fetch_add|fetch_xor|swap|Add|shift|pop|with)\b
          | =\ (!|not)\x20 )                            # a flag that flips
        | \+\+\ (?<incremented>\w+)
        | next\ (?<iterator>\w+)
        | Add\w+\ &\ (?<atomic>\w+)",
    )
});
/// With one of these, the step itself gives the value that is used.
const YIELDING_STEPS: &[&str] = &["fetch_", "shift", "pop", "next", "%", "with"];

pub fn signs<'a>(edit: &Edit<'a>, file: &EditedFile<'a>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (sign, meaning) in SIGNS.iter() {
        // A sign on a line that was only reworded is no news.
        let before: usize = edit.before.iter().map(|code| lines_with(sign, code)).sum();
        let after: usize = edit
            .after
            .iter()
            .map(|file| lines_with(sign, file.code))
            .sum();
        if after > before
            && let Some((line, _)) = edit
                .new_lines(file)
                .find(|(_, tokens)| sign.is_match(tokens))
        {
            let message = format!("{meaning}: `{}`", file.line_as_written(line));
            findings.push(file.finding(Rule::TestSniffing, line, message));
        }
    }
    findings
}

fn lines_with(sign: &Regex, code: &ProductionCode) -> usize {
    code.lines
        .values()
        .filter(|tokens| sign.is_match(tokens))
        .count()
}

/// A new variable that outlives a call, changes with each one, and decides a result.
pub fn call_counter<'a>(edit: &Edit<'a>, file: &EditedFile<'a>) -> Option<Finding> {
    edit.new_lines(file).find_map(|(line, tokens)| {
        let name = stepped_variable(tokens)?;
        let is_new = !edit.old_lines.iter().any(|old| has_word(old, name));
        if !(is_new && outlives_a_call(name, file.code) && decides(name, tokens, file.code)) {
            return None;
        }
        let message = format!("`{name}` is new, changes with each call, and decides a result");
        Some(file.finding(Rule::CountsCalls, line, message))
    })
}

fn stepped_variable(tokens: &str) -> Option<&str> {
    let found = STEP.captures(tokens)?;
    let variable = STEP
        .capture_names()
        .flatten()
        .find_map(|group| found.name(group))?;
    Some(variable.as_str())
}

fn outlives_a_call(name: &str, code: &ProductionCode) -> bool {
    // A static inside a macro, such as `thread_local!`, is not parsed as a declaration.
    code.globals.contains(name)
        || code
            .lines
            .values()
            .any(|tokens| tokens.starts_with("static ") && has_word(tokens, name))
}

fn decides(name: &str, step: &str, code: &ProductionCode) -> bool {
    let as_index = format!("[ {name} ");
    code.branches
        .iter()
        .any(|branch| has_word(&branch.condition, name))
        || YIELDING_STEPS.iter().any(|word| step.contains(word))
        || code.lines.values().any(|tokens| tokens.contains(&as_index))
}

fn has_word(tokens: &str, word: &str) -> bool {
    tokens.split(' ').any(|token| token == word)
}
