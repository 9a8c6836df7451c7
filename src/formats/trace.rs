//! Reads a failure out of the free text that a report holds.

use std::sync::LazyLock;

use regex::Regex;

use super::{Places, VALUE_BYTES};
use crate::model::{Failure, FailureKind, Location, text};

static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"File "([^"\n]+)", line ([0-9]+)|([^ \t\n:()"'<>]+\.[A-Za-z]{1,6}):(?:line )?([0-9]+)"#,
    )
    .expect("the pattern is valid")
});
static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^((?:[A-Za-z0-9_]+\.)*[A-Za-z0-9_]*(?:Error|Exception)):")
        .expect("the pattern is valid")
});
static COMPARISONS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        r"[Ee]xpected: ?<(?<expected>.*)> but was: ?<(?<actual>.*)>",
        r"Expected: +(?<expected>.*)\n\s*(?:Received|Actual|But was): +(?<actual>.*)",
        r"left: (?<actual>.*)\n\s*right: (?<expected>.*)",
        r"assert (?<actual>.*) == (?<expected>.*)",
        r"[Ee]xpected:? (?<expected>.*?),? (?:but )?got:? (?<actual>.*)",
    ];
    patterns.map(|pattern| Regex::new(pattern).expect("the pattern is valid")).into()
});

/// `is_failure` tells a report's failure from its error, and decides when no type is named.
pub fn failure(
    type_name: Option<&str>,
    message: &str,
    trace: &str,
    is_failure: bool,
    places: &Places,
) -> Failure {
    let message = match message.trim() {
        "" => trace.trim().lines().next().unwrap_or("no message given"),
        message => message,
    };
    let named_in_message = EXCEPTION.captures(message).map(|found| found[1].to_owned());
    let exception =
        type_name.filter(|name| !name.is_empty()).map(str::to_owned).or(named_in_message);
    let is_assertion = exception.as_deref().map_or(is_failure, |name| {
        let name = name.to_lowercase();
        ["assert", "fail", "expectation"].iter().any(|word| name.contains(word))
    });
    let kind = if is_assertion { FailureKind::Assertion } else { FailureKind::Exception };
    let mut failure = Failure { exception, ..Failure::new(kind, text::clip(message, VALUE_BYTES)) };
    let compared = [message, trace].into_iter().filter(|_| is_assertion);
    if let Some(found) = compared
        .flat_map(|text| COMPARISONS.iter().filter_map(|pattern| pattern.captures(text)))
        .next()
    {
        failure.expected = Some(text::clip(&found["expected"], VALUE_BYTES));
        failure.actual = Some(text::clip(&found["actual"], VALUE_BYTES));
    }
    places.pin(
        &mut failure,
        innermost_frame(trace, places).or_else(|| innermost_frame(message, places)),
    );
    failure
}

/// Python prints the innermost frame last, and other languages print it first.
fn innermost_frame(trace: &str, places: &Places) -> Option<Location> {
    let mut frames = FRAME.captures_iter(trace).filter_map(|found| {
        let (file, line) = found.get(1).zip(found.get(2)).or(found.get(3).zip(found.get(4)))?;
        places.location(file.as_str(), line.as_str().parse().ok()?)
    });
    let first = frames.next()?;
    if first.file.ends_with(".py") { frames.last().or(Some(first)) } else { Some(first) }
}
