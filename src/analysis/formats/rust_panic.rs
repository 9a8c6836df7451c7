//! Reads a failure out of what a failed Rust test printed.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Places, VALUE_BYTES, starts_with_any};
use crate::base::types::{Failure, FailureKind, Location, text};

static PANIC: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?m)thread '.*' (?:\([0-9]+\) )?panicked at (?<file>.+):(?<line>[0-9]+):[0-9]+:$",
    )
});
/// A backtrace frame, a compiler's pointer, or the place of a test that did not panic.
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?m)(?: at|-->) (?<file>.+\.rs):(?<line>[0-9]+):[0-9]+$"));
/// How the lines after a panic's message start.
const TRAILER_STARTS: &[&str] = &["note: ", "stack backtrace:", "thread '"];
/// How a line starts that explains a failure with no panic.
const CAUSE_STARTS: &[&str] = &["Error: ", "error", "note: test did not panic"];

pub fn failure(details: &str, places: &Places) -> Failure {
    let panics: Vec<_> = PANIC.captures_iter(details).collect();
    // The last panic ended the test, unless it only passed on that of a joined thread.
    let panic = panics
        .iter()
        .rfind(|panic| !message(text_after(panic, details)).contains("Any { .. }"))
        .or(panics.last());
    let Some(panic) = panic else {
        return without_panic(details, places);
    };
    let after_panic = text_after(panic, details);
    let message = message(after_panic);
    let mut failure = Failure::new(FailureKind::Exception, text::clip(&message, VALUE_BYTES));
    let location = location_of(panic, places).or_else(|| first_place(after_panic, places));
    places.pin(&mut failure, location);

    let in_assert = failure
        .source_line
        .as_ref()
        .is_some_and(|line| line.contains("assert"));
    // "called `unwrap()` on" is no failed check, even inside an assertion.
    if message.starts_with("assertion") || in_assert && !message.starts_with("called `") {
        failure.kind = FailureKind::Assertion;
    }
    take_compared_values(&mut failure, &message);
    if let Some(note) = details.find("note: panic did not contain expected string") {
        failure.kind = FailureKind::Assertion;
        failure.message = text::clip(details[note + "note: ".len()..].trim(), VALUE_BYTES);
    }
    failure
}

/// Moves the values that `assert_eq!` and `assert_ne!` print out of the message.
fn take_compared_values(failure: &mut Failure, message: &str) {
    if let Some((headline, values)) = message.split_once("\n  left: ")
        && let Some((left, right)) = values.split_once("\n right: ")
    {
        let expected = if headline.contains("left != right") {
            format!("not {right}")
        } else {
            right.to_owned()
        };
        failure.message = text::clip(headline, VALUE_BYTES);
        failure.actual = Some(text::clip(left, VALUE_BYTES));
        failure.expected = Some(text::clip(&expected, VALUE_BYTES));
    }
}

/// A test that returned an error or did not panic, or a doctest that does not compile.
fn without_panic(details: &str, places: &Places) -> Failure {
    let last_line = details.lines().rfind(|line| !line.trim().is_empty());
    let cause = details
        .lines()
        .find(|line| starts_with_any(line, CAUSE_STARTS))
        .or(last_line)
        .unwrap_or("failed with no message");
    let kind = if cause.starts_with("note:") {
        FailureKind::Assertion
    } else {
        FailureKind::Exception
    };
    let mut failure = Failure::new(
        kind,
        text::clip(cause.trim_start_matches("note: "), VALUE_BYTES),
    );
    places.pin(&mut failure, first_place(details, places));
    failure
}

fn message(after_panic: &str) -> String {
    let lines: Vec<_> = after_panic
        .lines()
        .skip(1)
        .take_while(|line| !starts_with_any(line, TRAILER_STARTS))
        .collect();
    lines.join("\n").trim_end().to_owned()
}

fn first_place(text: &str, places: &Places) -> Option<Location> {
    PLACE
        .captures_iter(text)
        .find_map(|found| location_of(&found, places))
}

fn location_of(found: &Captures, places: &Places) -> Option<Location> {
    places.location(&found["file"], found["line"].parse().ok()?)
}

fn text_after<'a>(found: &Captures, text: &'a str) -> &'a str {
    &text[found.get_match().end()..]
}
