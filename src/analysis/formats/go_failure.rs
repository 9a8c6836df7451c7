//! Reads a failure out of what a failed Go test or package printed.
//!
//! A panic explains the most, so it is looked for first. Next comes the first `file.go:line: message`
//! that was not written by `t.Log`, and last whatever else was printed.

use std::sync::LazyLock;

use regex::Regex;

use super::{Places, VALUE_BYTES, trace};
use crate::base::types::{Failure, FailureKind, Location, text};

pub const PANIC_STARTS: &[&str] = &["panic: ", "fatal error: "];
/// How go's own lines about the progress of a run start.
const PROGRESS_STARTS: &[&str] = &["=== ", "--- ", "FAIL", "# ", "exit status"];

/// What `t.Error` and `t.Log` print, and the compiler too.
static LOG_LINE: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?xm)
        ^\s* (?<file>\S+\.go) : (?<line>[0-9]+) (?::[0-9]+)? : \x20?
        (?<message> .* (?:\n\x20{8}.*)* )   # further lines are indented by eight",
    )
});

struct LogLine<'a> {
    is_an_error: bool,
    location: Option<Location>,
    message: &'a str,
}

/// `kind` is known where it was not a test that failed in the usual way. `folder` is the package's,
/// from the one that go ran in, since go prints only the names of files.
pub fn failure(output: &str, kind: Option<FailureKind>, folder: &str, places: &Places) -> Failure {
    let mut failure = Failure::new(kind.unwrap_or(FailureKind::Exception), "");
    if let Some(panic) = from_panic(output) {
        let headline = panic.trim_start().lines().next().unwrap_or_default();
        let message = headline.split(" [recovered").next().unwrap_or_default();
        failure.message = message.to_owned();
        places.pin(&mut failure, trace::innermost_frame(panic, places));
    } else if kind == Some(FailureKind::Crash) {
        failure.message = "the test binary ended before this test had a result".to_owned();
    } else if let lines @ [.., last] = &log_lines(output, folder, places)[..] {
        let errors: Vec<_> = lines.iter().filter(|line| line.is_an_error).collect();
        // If all are logs, the last is the nearest to the failure.
        let logged = errors.first().copied().unwrap_or(last);
        failure.failed_checks = Some(errors.len());
        failure.message = text::clip(logged.message.trim(), VALUE_BYTES);
        places.pin(&mut failure, logged.location.clone());
        if kind.is_none() {
            trace::find_values(&mut failure, &[logged.message]);
            if !hands_on_an_error(&failure) {
                failure.kind = FailureKind::Assertion;
            }
        }
    } else {
        failure.message = text::clip(without_progress(output).trim(), VALUE_BYTES);
    }
    failure
}

/// The output from the line that starts a panic.
fn from_panic(output: &str) -> Option<&str> {
    PANIC_STARTS
        .iter()
        .find_map(|start| match output.find(&format!("\n{start}")) {
            Some(at) => Some(&output[at..]),
            None => output.starts_with(start).then_some(output),
        })
}

/// Errors and mere logs are printed alike, so the source line tells them apart.
fn log_lines<'a>(output: &'a str, folder: &str, places: &Places) -> Vec<LogLine<'a>> {
    let line_of = |found: regex::Captures<'a>| {
        let file = &found["file"];
        let location = found["line"].parse().ok().and_then(|line| {
            places
                .location(&format!("./{folder}/{file}"), line)
                .or_else(|| places.location(file, line))
        });
        let is_an_error = !location
            .as_ref()
            .and_then(|location| places.source_line(location))
            .is_some_and(|source| source.contains(".Log"));
        let message = found.name("message")?.as_str();
        Some(LogLine {
            location,
            message,
            is_an_error,
        })
    };
    LOG_LINE.captures_iter(output).filter_map(line_of).collect()
}

/// Go has no exceptions. Its nearest is a test that gives up on an error it did not expect.
fn hands_on_an_error(failure: &Failure) -> bool {
    let source = failure.source_line.as_deref().unwrap_or_default();
    let compares = failure.expected.is_some()
        || [" want", "expected", "Expected"]
            .iter()
            .any(|word| source.replace("unexpected", "").contains(word));
    source.contains("err)") && !compares
}

fn without_progress(output: &str) -> String {
    let lines: Vec<_> = output
        .lines()
        .filter(|line| !super::starts_with_any(line.trim_start(), PROGRESS_STARTS))
        .collect();
    if lines.is_empty() {
        "failed with no message".to_owned()
    } else {
        lines.join("\n")
    }
}
