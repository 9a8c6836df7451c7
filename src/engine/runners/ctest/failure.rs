//! Makes a trial of CTest's status for a test, and of what the test printed.

use std::sync::LazyLock;

use regex::Regex;

use super::listing::Test;
use crate::analysis::formats::{Places, trace};
use crate::base::types::{Failure, FailureKind, Location, Outcome, RunnerTrial, text};

/// How much is quoted in a message.
const MAX_LINES: usize = 6;
const MAX_MESSAGE_BYTES: usize = 1000;

/// A line that tells of a failure at a place, as assert, GoogleTest, Catch2, doctest, Boost and Unity print it.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?i)\.\w+(:\d+|\(\d+\)|, line \d+).*(fail|error|assert)|(fail|error|assert).*\.\w+(:\d+|, line \d+)",
    )
});
/// Boost writes `file.cpp(12)`.
static BRACKETED_LINE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(\.\w+)\((\d+)\)"));
/// A line with which a framework goes on to its next test or its summary.
static RULE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"^(\[[ =-]|[=-]{10})"));

pub fn trial(test: &Test, status: &str, printed: &str, places: &Places) -> RunnerTrial {
    let status = status.replace("***", " ");
    let status = Vec::from_iter(status.split_whitespace()).join(" ");
    let (outcome, kind) = match status.as_str() {
        "Passed" => return RunnerTrial::new(&test.id, Outcome::Pass),
        "Skipped" | "Not Run (Disabled)" => return RunnerTrial::new(&test.id, Outcome::Skip),
        "Not Run" => (Outcome::Error, FailureKind::Fixture),
        _ if status.starts_with("Failed") => (Outcome::Fail, FailureKind::Assertion),
        // A failed `assert` aborts the program.
        _ if status.contains("aborted") && printed.contains("ssertion") => {
            (Outcome::Fail, FailureKind::Assertion)
        }
        // A crash or a time-out ends only the test's own process, so the others do not suffer from it.
        _ => (Outcome::Error, FailureKind::Exception),
    };
    let lines: Vec<_> = printed
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let complaint = first_complaint(&lines, places);
    let quoted = match &complaint {
        Some((index, _)) => {
            let further = lines[index + 1..]
                .iter()
                .take_while(|line| !RULE.is_match(line));
            &lines[*index..=index + further.take(MAX_LINES - 1).count()]
        }
        None => &lines[lines.len().saturating_sub(MAX_LINES)..],
    };
    let quoted = quoted
        .join("\n")
        .replace(&format!("{}/", places.root().display()), "");
    let message = match status.as_str() {
        "Not Run" => {
            "not run: its program or a required file is missing, or its fixture failed".to_owned()
        }
        "Failed" if quoted.is_empty() => "it failed, and printed nothing".to_owned(),
        _ if outcome == Outcome::Fail && !status.starts_with("Failed ") => quoted,
        _ => format!("{status}\n{quoted}"),
    };
    let mut failure = Failure::new(kind, text::clip(message.trim(), MAX_MESSAGE_BYTES));
    if status.starts_with("Timeout") {
        failure.exception = Some("TestTimeout".to_owned());
    }
    if kind == FailureKind::Assertion {
        trace::find_values(&mut failure, &[&message]);
    }
    let location = complaint.map(|(_, location)| location);
    places.pin(&mut failure, location.or_else(|| declaration(test, places)));
    RunnerTrial {
        output: printed.to_owned(),
        ..RunnerTrial::red(&test.id, outcome, failure)
    }
}

fn first_complaint(lines: &[&str], places: &Places) -> Option<(usize, Location)> {
    let mut complaints = lines
        .iter()
        .enumerate()
        .filter(|(_, line)| COMPLAINT.is_match(line));
    complaints.find_map(|(index, line)| {
        // With `at` before it, an absolute path may hold spaces.
        let line = BRACKETED_LINE.replace(line, "$1:$2");
        let root = places.root().to_string_lossy();
        let line = line.replacen(&*root, &format!(" at {root}"), 1);
        Some((index, trace::innermost_frame(&line, places)?))
    })
}

pub fn declaration(test: &Test, places: &Places) -> Option<Location> {
    let mut known = test.source.iter().chain(&test.declaration);
    known.find_map(|(file, line)| {
        let location = places.location(&file.to_string_lossy(), *line)?;
        // A generated script is no place to send anyone.
        (!location.file.starts_with(".testloop/")).then_some(location)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::workspace::Workspace;

    #[test]
    fn the_first_complaint_of_each_framework_gives_the_place_and_the_message() {
        let root = tempfile::Builder::new()
            .prefix("my project")
            .tempdir()
            .unwrap();
        std::fs::write(root.path().join("a.cpp"), "").unwrap();
        let workspace = Workspace::locate(Some(root.path())).unwrap();
        let places = Places::new(&workspace, workspace.root());
        for (printed, message) in [
            (
                "[ RUN      ] A.b\nFILE:7: Failure\nValue of: f()\n\n[  FAILED  ] A.b",
                "a.cpp:7: Failure\nValue of: f()",
            ),
            (
                "FILE:3\n....\nFILE:7: FAILED:\n  REQUIRE( 1 == 2 )\n============",
                "a.cpp:7: FAILED:\n  REQUIRE( 1 == 2 )",
            ),
            (
                "FILE(7): error: in \"b\": check",
                "a.cpp(7): error: in \"b\": check",
            ),
            (
                "FILE:2:first:PASS\nFILE:7:second:FAIL",
                "a.cpp:7:second:FAIL",
            ),
        ] {
            let file = workspace.root().join("a.cpp");
            let printed = printed.replace("FILE", &file.to_string_lossy());
            let failure = trial(&Test::default(), "***Failed", &printed, &places)
                .failure
                .unwrap();
            assert_eq!(failure.message, message);
            assert_eq!(failure.location.unwrap().to_string(), "a.cpp:7");
        }
    }
}
