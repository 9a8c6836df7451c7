//! Phrases that the replies of several loops share.

use super::Page;
use crate::analysis::stats::comparison::Comparison;
use crate::base::types::{Counts, Verdict, text};

/// For each list of a comparison.
pub const COMPARED_CASES_SHOWN: usize = 8;

/// `2 failed, 190 passed, 1 skipped`.
pub fn counts_in_words(counts: &Counts) -> String {
    let parts = [
        (counts.failed, "failed"),
        (counts.errored, "errored"),
        (counts.passed, "passed"),
        (counts.skipped, "skipped"),
        (counts.reused, "reused"),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{count} {word}"))
        .collect();
    match counts.quarantined {
        _ if parts.is_empty() => "no results".to_owned(),
        0 => parts.join(", "),
        excused => format!("{}; {excused} of the red quarantined", parts.join(", ")),
    }
}

pub fn verdict_word(verdict: Option<Verdict>) -> &'static str {
    verdict.map_or("running", Verdict::as_str)
}

pub fn write_comparison(lead: &str, comparison: &Comparison, page: &mut Page) {
    let difference = comparison
        .difference
        .map_or("no difference measured".to_owned(), |interval| {
            interval.in_points()
        });
    page.line(format!(
        "{lead}{}: {difference} over {}.",
        comparison.verdict,
        text::counted(comparison.cases, "paired case")
    ));
    let lists = [
        ("Regressed", &comparison.regressed),
        ("Fixed", &comparison.fixed),
        ("On one side only", &comparison.unpaired),
    ];
    for (title, cases) in lists.into_iter().filter(|(_, cases)| !cases.is_empty()) {
        page.line(format!(
            "{title}: {}.",
            text::clip(&text::some_of(cases, COMPARED_CASES_SHOWN), 800)
        ));
    }
}
