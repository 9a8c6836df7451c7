//! Reads a failure out of the free text that a report holds.

use std::sync::LazyLock;

use regex::Regex;

use super::{OUTPUT_BYTES, Places, VALUE_BYTES};
use crate::model::{Failure, FailureKind, Location, Outcome, Trial, text};

/// The most frames that are looked up on disk.
const MOST_FRAMES: usize = 200;

static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"File "([^"\n]+)", line ([0-9]+)|(?:\(|at |file://)+(/[^\n:]+\.[A-Za-z]{1,6}):([0-9]+)|([^ \t\n:()"'<>]+\.[A-Za-z]{1,6})(?::|:line | line |, line )([0-9]+)"#;
    Regex::new(pattern).expect("the pattern is valid")
});
static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:E +)?((?:[A-Za-z0-9_]+\.)*[A-Za-z0-9_]*(?:Error|Exception)) ?: *")
        .expect("the pattern is valid")
});
static COMPARISONS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        r"[Ee]xpected: ?<(?<expected>.*)>(?: but was|\. Actual): ?<(?<actual>.*)>",
        r"(?i)(?:expected|wanted)[a-z ]*: +(?<expected>.*)\n\s*(?:received|actual|but was|found)[a-z ]*: +(?<actual>.*)",
        r"(?:left|got): (?<actual>.*)\n[#\s]*(?:right|expected|want): (?<expected>.*)",
        r"assert (?<actual>.*) == (?<expected>.*)",
        r"(?:[Ee]xpected|want):? (?<expected>.*?)[,;]? (?:but )?got:? (?<actual>.*)",
        r"(?:got:?| =) (?<actual>.*?)[,;]? (?:want|expected):? (?<expected>.*)",
    ];
    patterns
        .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
        .into()
});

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
        let is_cause = |line: &&str| EXCEPTION.is_match(line.trim_start());
        let from_first_error = output.find("\nerror").map(|at| &output[at + 1..]);
        let message = from_first_error
            .or(output.lines().rfind(is_cause))
            .unwrap_or(output)
            .trim()
            .to_owned();
        Self {
            message,
            trace: output.to_owned(),
            ..Self::default()
        }
    }

    pub fn into_trial(self, id: String, outcome: Outcome, places: &Places) -> Trial {
        if !outcome.is_red() {
            return Trial::new(id, outcome);
        }
        let [message, trace, output] =
            [self.message, self.trace, self.output].map(|text| text::plain(text.as_bytes()));
        let message = match message.trim() {
            "" => trace.trim().lines().next().unwrap_or("no message given"),
            message => message,
        };
        let named = EXCEPTION.captures(message).map(|found| found[1].to_owned());
        let exception = Some(self.type_name)
            .filter(|name| !name.is_empty())
            .or(named);
        // With no type named, a report's own word for it decides.
        let is_assertion = exception
            .as_deref()
            .map_or(outcome == Outcome::Fail, |name| {
                ["assert", "fail", "expectation"]
                    .iter()
                    .any(|word| name.to_lowercase().contains(word))
            });
        let kind = if is_assertion {
            FailureKind::Assertion
        } else {
            FailureKind::Exception
        };
        let mut failure = Failure {
            exception,
            ..Failure::new(
                kind,
                text::clip(message.trim_start_matches("E   "), VALUE_BYTES),
            )
        };
        if is_assertion {
            find_values(&mut failure, &[message, &trace]);
        }
        places.pin(
            &mut failure,
            innermost_frame(&trace, places).or_else(|| innermost_frame(message, places)),
        );
        Trial {
            output: text::both_ends(format!("{trace}\n{output}").trim(), OUTPUT_BYTES),
            ..Trial::red(id, outcome, failure)
        }
    }
}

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
    [failure.expected, failure.actual] =
        [expected, actual].map(|value| Some(text::clip(value.trim(), VALUE_BYTES)));
}

/// Python prints the innermost frame last, and other languages print it first.
pub fn innermost_frame(trace: &str, places: &Places) -> Option<Location> {
    let mut frames = FRAME
        .captures_iter(trace)
        .take(MOST_FRAMES)
        .filter_map(|found| {
            let (file, line) = [1, 3, 5]
                .into_iter()
                .find_map(|group| found.get(group).zip(found.get(group + 1)))?;
            places.location(file.as_str(), line.as_str().parse().ok()?)
        });
    let first = frames.next()?;
    if first.file.ends_with(".py") {
        frames.last().or(Some(first))
    } else {
        Some(first)
    }
}
