//! Reads a failure out of what a failed Rust test printed.

use std::sync::LazyLock;

use regex::Regex;

use super::{Places, VALUE_BYTES};
use crate::model::{Failure, FailureKind, Location, text};

static PANIC: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)thread '.*' (?:\([0-9]+\) )?panicked at (.+):([0-9]+):[0-9]+:$")
        .expect("the pattern is valid")
});
/// A backtrace frame, a compiler's pointer, or the place of a test that did not panic.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)(?: at|-->) (.+\.rs):([0-9]+):[0-9]+$").expect("the pattern is valid")
});

pub fn failure(details: &str, places: &Places) -> Failure {
    let panics: Vec<_> = PANIC.captures_iter(details).collect();
    let message_after =
        |found: &regex::Captures| message(&details[found.get(0).map_or(0, |all| all.end())..]);
    // The last panic ended the test, unless it only passed on that of a joined thread.
    let panic = panics
        .iter()
        .rfind(|found| !message_after(found).contains("Any { .. }"))
        .or(panics.last());
    let Some(panic) = panic else {
        return without_panic(details, places);
    };
    let message = message_after(panic);
    let mut failure = Failure::new(FailureKind::Exception, text::clip(&message, VALUE_BYTES));
    let after_panic = &details[panic.get(0).map_or(0, |all| all.end())..];
    let location = panic[2]
        .parse()
        .ok()
        .and_then(|line| places.location(&panic[1], line));
    places.pin(
        &mut failure,
        location.or_else(|| first_place(after_panic, places)),
    );

    let in_assert = failure
        .source_line
        .as_ref()
        .is_some_and(|line| line.contains("assert"));
    if message.starts_with("assertion") || in_assert && !message.starts_with("called `") {
        failure.kind = FailureKind::Assertion;
    }
    if let Some((headline, values)) = message.split_once("\n  left: ")
        && let Some((left, right)) = values.split_once("\n right: ")
    {
        let negation = if headline.contains("left != right") {
            "not "
        } else {
            ""
        };
        failure.message = text::clip(headline, VALUE_BYTES);
        failure.actual = Some(text::clip(left, VALUE_BYTES));
        failure.expected = Some(text::clip(&format!("{negation}{right}"), VALUE_BYTES));
    }
    if let Some(note) = details.find("note: panic did not contain expected string") {
        failure.kind = FailureKind::Assertion;
        failure.message = text::clip(details[note + "note: ".len()..].trim(), VALUE_BYTES);
    }
    failure
}

/// A test that returned an error or did not panic, or a doctest that does not compile.
fn without_panic(details: &str, places: &Places) -> Failure {
    let is_cause = |line: &&str| {
        ["Error: ", "error", "note: test did not panic"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    let last_line = details.lines().rfind(|line| !line.trim().is_empty());
    let cause = details
        .lines()
        .find(is_cause)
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
    let is_trailer = |line: &str| {
        ["note: ", "stack backtrace:", "thread '"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    let lines: Vec<_> = after_panic
        .lines()
        .skip(1)
        .take_while(|line| !is_trailer(line))
        .collect();
    lines.join("\n").trim_end().to_owned()
}

fn first_place(text: &str, places: &Places) -> Option<Location> {
    PLACE
        .captures_iter(text)
        .find_map(|found| places.location(&found[1], found[2].parse().ok()?))
}
