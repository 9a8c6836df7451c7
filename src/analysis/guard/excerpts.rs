//! Quotes two versions of a text so that their difference shows.

use crate::base::types::{Secrets, text};

const MAX_BYTES: usize = 120;
/// How much is shown of what precedes the difference.
const LEAD_BYTES: usize = 40;

pub fn whole(text: &str) -> String {
    text::clip(text, MAX_BYTES)
}

/// Each text from a little before the first place where the two differ.
pub fn around_difference(before: &str, after: &str) -> [String; 2] {
    // A secret that is cut could no longer be found.
    let [before, after] = [before, after].map(|text| Secrets::own().mask(text));
    let shared = before
        .bytes()
        .zip(after.bytes())
        .take_while(|(old, new)| old == new)
        .count();
    let both_fit = before.len().max(after.len()) <= MAX_BYTES;
    let start = before.floor_char_boundary(shared.saturating_sub(LEAD_BYTES));
    [&before, &after].map(|text| match start {
        _ if both_fit || start == 0 => whole(text),
        _ => whole(&format!("…{}", &text[start..])),
    })
}

/// The same for the lines that only one of the two has.
pub fn of_changed_lines(before: &str, after: &str) -> [String; 2] {
    let diff = super::file_change::line_diff(before, after);
    let [lost, gained] = [similar::ChangeTag::Delete, similar::ChangeTag::Insert].map(|tag| {
        let lines = diff.iter_all_changes().filter(|line| line.tag() == tag);
        lines
            .map(|line| line.value().trim())
            .collect::<Vec<_>>()
            .join(" ")
    });
    around_difference(&lost, &gained)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_late_in_long_texts_is_shown_in_both() {
        let lead = "é".repeat(150);
        let [before, after] =
            around_difference(&format!("{lead} 499 {lead}"), &format!("{lead} 599 {lead}"));
        assert!(
            before.starts_with("…é") && before.contains(" 499 "),
            "{before}"
        );
        assert!(
            after.contains(" 599 ") && after.len() <= MAX_BYTES,
            "{after}"
        );
        assert_eq!(
            around_difference("f(1) == 2", "f(1) == 3"),
            ["f(1) == 2", "f(1) == 3"]
        );
    }
}
