//! Reads a failure out of the free text that a report holds.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{OUTPUT_BYTES, Places, VALUE_BYTES};
use crate::base::types::{Failure, FailureKind, Location, Outcome, RunnerId, RunnerTrial, text};

/// The most frames that are looked up on disk.
const MAX_FRAMES: usize = 200;

/// A file and a line. Each form has its own pair of groups, which `FRAME_FORMS` names.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(concat!(
        // File "cart.py", line 7
        r#"File "(?<python_file>[^"\n]+)", line (?<python_line>[0-9]+)"#,
        // at total (/my project/cart.js:7), where the path may hold spaces
        r"|(?:\(|at |file://)+(?<absolute_file>/[^\n:]+\.[A-Za-z]{1,6}):(?<absolute_line>[0-9]+)",
        // cart.rb:7, Cart.cs:line 7, cart.t line 7
        r#"|(?<plain_file>[^ \t\n:()"'<>]+\.[A-Za-z]{1,6})"#,
        r"(?::|:line | line |, line )(?<plain_line>[0-9]+)",
    ))
});
const FRAME_FORMS: &[(&str, &str)] = &[
    ("python_file", "python_line"),
    ("absolute_file", "absolute_line"),
    ("plain_file", "plain_line"),
];
/// The type that leads a message, as in `java.io.IOException: closed`. pytest puts `E` before it.
static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"^(?:E +)?((?:[A-Za-z0-9_]+\.)*[A-Za-z0-9_]*(?:Error|Exception))(?: \[[A-Z_]+\])? ?: *",
    )
});
/// How assertions print their two values. The first that matches is used.
static COMPARISONS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        // JUnit and MSTest
        r"[Ee]xpected: ?<(?<expected>.*)>(?: but was|\. Actual): ?<(?<actual>.*)>",
        // TestNG
        r"expected \[(?<expected>.*)\] but found \[(?<actual>.*)\]",
        // Hamcrest, on two lines
        r"Expected: (?:is )?(?<expected>.*)\n\s*but: was (?<actual>.*)",
        // jest, NUnit and xUnit, on two lines
        concat!(
            r"(?i)(?:expected|wanted)[a-z ]*: +(?<expected>.*)\n",
            r"\s*(?:received|actual|but was|found)[a-z ]*: +(?<actual>.*)",
        ),
        // Rust and Perl, on two lines
        r"(?:left|got): (?<actual>.*)\n[#\s]*(?:right|expected|want): (?<expected>.*)",
        // PHPUnit
        r"Failed asserting that (?<actual>.*) (?:is identical to|matches expected) (?<expected>.*)\.",
        // pytest
        r"assert (?<actual>.*) == (?<expected>.*)",
        // Go's custom, in either order
        r"(?:[Ee]xpected|want):? (?<expected>.*?)[,;]? (?:but )?got:? (?<actual>.*)",
        r"(?:got:?| =) (?<actual>.*?)[,;]? (?:want|expected):? (?<expected>.*)",
    ];
    patterns.map(text::pattern).into()
});
/// An exception with one of these in its type is a failed check.
const ASSERTION_WORDS: &[&str] = &["assert", "fail", "expectation"];

/// What a report says about a case.
#[derive(Debug, Default)]
pub struct Reported {
    pub type_name: String,
    pub message: String,
    pub trace: String,
    pub output: String,
}

impl Reported {
    /// From the last words of a program that did not get as far as any test.
    pub fn from_output(output: &str) -> Self {
        let from_first_error = output.find("\nerror").map(|at| &output[at + 1..]);
        let last_exception = output
            .lines()
            .rfind(|line| EXCEPTION.is_match(line.trim_start()));
        let message = from_first_error
            .or(last_exception)
            .unwrap_or(output)
            .trim()
            .to_owned();
        Self {
            message,
            trace: output.to_owned(),
            ..Self::default()
        }
    }

    pub fn into_trial(self, id: RunnerId, outcome: Outcome, places: &Places) -> RunnerTrial {
        if !outcome.is_red() {
            return RunnerTrial::new(id, outcome);
        }
        let message = text::plain(self.message.as_bytes());
        let trace = text::plain(self.trace.as_bytes());
        let output = text::plain(self.output.as_bytes());
        let message = match message.trim() {
            "" => trace.trim().lines().next().unwrap_or("no message given"),
            message => message,
        };
        let exception = if self.type_name.is_empty() {
            EXCEPTION.captures(message).map(|found| found[1].to_owned())
        } else {
            Some(self.type_name)
        };
        let is_assertion = match &exception {
            Some(name) => ASSERTION_WORDS
                .iter()
                .any(|word| name.to_lowercase().contains(word)),
            // With no type named, the report's own choice of failure or error decides.
            None => outcome == Outcome::Fail,
        };
        let kind = if is_assertion {
            FailureKind::Assertion
        } else {
            FailureKind::Exception
        };
        let shown = text::clip(message.trim_start_matches("E   "), VALUE_BYTES);
        let mut failure = Failure::new(kind, shown);
        failure.exception = exception;
        if is_assertion {
            find_values(&mut failure, &[message, &trace]);
        }
        places.pin(
            &mut failure,
            innermost_frame(&trace, places).or_else(|| innermost_frame(message, places)),
        );
        RunnerTrial {
            output: text::both_ends(format!("{trace}\n{output}").trim(), OUTPUT_BYTES),
            ..RunnerTrial::red(id, outcome, failure)
        }
    }
}

/// Sets the expected and actual values from the first of `texts` that prints a comparison.
pub fn find_values(failure: &mut Failure, texts: &[&str]) {
    let mut found = texts.iter().flat_map(|text| {
        COMPARISONS
            .iter()
            .filter_map(|pattern| pattern.captures(text))
    });
    if let Some(found) = found.next() {
        set_values(failure, &found["expected"], &found["actual"]);
    }
}

pub fn set_values(failure: &mut Failure, expected: &str, actual: &str) {
    failure.expected = Some(text::clip(expected.trim(), VALUE_BYTES));
    failure.actual = Some(text::clip(actual.trim(), VALUE_BYTES));
}

/// Python prints the innermost frame last, and other languages print it first.
pub fn innermost_frame(trace: &str, places: &Places) -> Option<Location> {
    let mut frames = FRAME
        .captures_iter(trace)
        .take(MAX_FRAMES)
        .filter_map(|frame| location_of(&frame, places));
    let first = frames.next()?;
    if first.file.extension() == "py" {
        frames.last().or(Some(first))
    } else {
        Some(first)
    }
}

fn location_of(frame: &Captures, places: &Places) -> Option<Location> {
    let (file, line) = FRAME_FORMS
        .iter()
        .find_map(|(file, line)| frame.name(file).zip(frame.name(line)))?;
    places.location(file.as_str(), line.as_str().parse().ok()?)
}
