//! One failure as text: where it happened, its message, and the values that differ.

use crate::base::types::text;
use crate::engine::testing::FailedCase;
use crate::engine::tool::Page;

const MAX_VALUE_BYTES: usize = 240;
/// How much of two long values is shown before their first difference.
const CONTEXT_BYTES: usize = 60;

pub fn write_failure(page: &mut Page, lead: &str, case: &FailedCase) {
    let place = match &case.location {
        Some(location) => format!("{}: ", text::clip(location, 300)),
        None => String::new(),
    };
    let values = case.expected.as_ref().zip(case.actual.as_ref());
    // With both values at hand, the rest of the message is the runner's rendering of them.
    let max_lines = if values.is_some() { 1 } else { 5 };
    let lines: Vec<_> = case.message.lines().take(max_lines).collect();
    page.block(
        &format!("{lead}{place}"),
        &text::clip(&lines.join("\n"), 500),
    );
    if let Some(source) = &case.source_line
        && !case.message.contains(source)
    {
        page.line(format!("   > {}", text::clip(source, 200)));
    }
    if let Some((expected, actual)) = values {
        let start = excerpt_start(expected, actual);
        page.line(format!("   expected: {}", excerpt(expected, start)));
        page.line(format!("   actual:   {}", excerpt(actual, start)));
    }
}

/// Long values are shown from just before their first difference.
fn excerpt_start(expected: &str, actual: &str) -> usize {
    if expected.len().max(actual.len()) <= MAX_VALUE_BYTES {
        return 0;
    }
    let shared_bytes = expected
        .bytes()
        .zip(actual.bytes())
        .take_while(|(left, right)| left == right)
        .count();
    expected.floor_char_boundary(shared_bytes.saturating_sub(CONTEXT_BYTES))
}

fn excerpt(value: &str, start: usize) -> String {
    let ellipsis = if start > 0 { "…" } else { "" };
    format!("{ellipsis}{}", text::clip(&value[start..], MAX_VALUE_BYTES))
}
