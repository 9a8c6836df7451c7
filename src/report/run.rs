//! A test run, and one case of it.

use serde_json::json;

use super::{Exit, LIST_BYTES, Page, Reply, counts_in_words, verdict_word};
use crate::execution::{FailedCase, Group, RunSummary, Scope};
use crate::model::{Outcome, Purpose, RunStatus, Verdict, text};
use crate::ops::runs::{CaseView, RunView};
use crate::triage::Changes;

const IDS_PER_GROUP: usize = 3;
const VALUE_BYTES: usize = 240;

impl Reply for RunSummary {
    fn write(&self, page: &mut Page) {
        page.line(headline(self));
        page.problems(&self.problems);
        let mut ids_left_out = false;
        let next = page.list(&self.groups, |page, index, group| {
            write_group(
                page,
                index,
                group,
                &self.failures[group.first..][..group.count],
            );
            ids_left_out |= group.count > IDS_PER_GROUP;
        });
        if let Some(next) = next {
            let cases = text::counted(self.failures.len() - self.groups[next].first, "case");
            let call = page.call("get_run", json!({"run_id": self.run_id, "offset": next}));
            page.line(format!(
                "{} left out ({cases}): {call}",
                text::counted(self.groups.len() - next, "more cause")
            ));
        }
        ids_left_out |= write_changes(page, &self.changes, self.failures.len());
        if self.reruns_not_made > 0 || !self.rerun_notes.is_empty() {
            let what = match self.reruns_not_made {
                0 => "The check in the original order was not made".to_owned(),
                count => format!("{} not made", text::counted(count, "rerun")),
            };
            let why = if self.rerun_notes.is_empty() {
                format!("the run was {}", self.status)
            } else {
                self.rerun_notes.join("; ")
            };
            page.line(format!("{what}: {}.", text::clip(&why, 400)));
        }
        if !self.not_run.is_empty() {
            let unrun = text::clip(&text::some_of(&self.not_run, 3), 400);
            page.line(format!(
                "Warning: not run: {unrun}. Describe the suites in testloop.toml to include it."
            ));
        }
        if !self.rewritten_sources.is_empty() {
            let files = text::clip(&text::some_of(&self.rewritten_sources, 3), 300);
            page.line(format!(
                "Warning: the tests changed {files}, and the new content is untested."
            ));
        }
        if ids_left_out {
            page.line(format!(
                "All ids: {}",
                page.call("get_run", json!({"run_id": self.run_id, "format": "json"}))
            ));
        }
        if let Some(step) = next_step(self, page) {
            page.line(format!("Next: {step}"));
        }
    }

    fn exit(&self) -> Exit {
        self.verdict.into()
    }

    fn run(&self) -> Option<(&str, &'static str)> {
        Some((&self.run_id, verdict_word(self.verdict)))
    }
}

fn headline(run: &RunSummary) -> String {
    let mut details = Vec::new();
    details.extend(run.progress.as_ref().map(|progress| {
        format!(
            "{}{progress}",
            if run.verdict.is_some() {
                "still running: "
            } else {
                ""
            }
        )
    }));
    details.extend(
        matches!(run.status, RunStatus::Cancelled | RunStatus::Interrupted)
            .then(|| run.status.to_string()),
    );
    details.extend((run.scope == Scope::Partial).then(|| "partial run".to_owned()));
    let suites = run.suites.iter().map(|suite| match run.suites.len() {
        2.. if run.status == RunStatus::Finished => {
            format!("{} {}", suite.name, suite.counts.total)
        }
        _ => suite.name.clone(),
    });
    if run.progress.is_none() && !run.suites.is_empty() {
        details.push(text::some_of(&suites.collect::<Vec<_>>(), 4));
    }
    details.extend(
        run.duration_ms
            .map(|ms| format!("{:.1} s", ms as f64 / 1000.0)),
    );
    format!(
        "{}: {} ({}). {}",
        verdict_word(run.verdict),
        counts_in_words(&run.counts),
        details.join("; "),
        run.run_id
    )
}

fn write_group(page: &mut Page, index: usize, group: &Group, cases: &[FailedCase]) {
    let size = if group.count > 1 {
        format!("{} cases, ", group.count)
    } else {
        String::new()
    };
    write_failure(page, &format!("{}. {size}", index + 1), &cases[0]);
    for case in cases.iter().take(IDS_PER_GROUP) {
        let mark = if case.quarantined { " quarantined" } else { "" };
        page.line(format!(
            "   {} {}{mark}",
            text::clip(&case.id, 400),
            outcomes_in_words(case)
        ));
    }
    if let Some(rest) = cases.get(IDS_PER_GROUP..).filter(|rest| !rest.is_empty()) {
        match rest.iter().filter(|case| case.flip_observed).count() {
            0 => page.line(format!("   and {} more", rest.len())),
            flipped => page.line(format!(
                "   and {} more, of which {flipped} flipped",
                rest.len()
            )),
        }
    }
}

fn write_failure(page: &mut Page, lead: &str, case: &FailedCase) {
    let place = case
        .location
        .as_ref()
        .map(|location| format!("{}: ", text::clip(location, 300)))
        .unwrap_or_default();
    let values = case.expected.as_ref().zip(case.actual.as_ref());
    // With both values at hand, the rest of the message is the runner's rendering of them.
    let lines = case
        .message
        .lines()
        .take(if values.is_some() { 1 } else { 5 });
    page.block(
        &format!("{lead}{place}"),
        &text::clip(&lines.collect::<Vec<_>>().join("\n"), 500),
    );
    if let Some(source) = case
        .source_line
        .as_ref()
        .filter(|source| !case.message.contains(*source))
    {
        page.line(format!("   > {}", text::clip(source, 200)));
    }
    if let Some((expected, actual)) = values {
        let (expected, actual) = around_difference(expected, actual);
        page.line(format!("   expected: {expected}"));
        page.line(format!("   actual:   {actual}"));
    }
}

/// Long values are shown from just before their first difference.
fn around_difference(expected: &str, actual: &str) -> (String, String) {
    let shared = expected
        .bytes()
        .zip(actual.bytes())
        .take_while(|(a, b)| a == b)
        .count();
    let is_long = expected.len().max(actual.len()) > VALUE_BYTES;
    let start = if is_long {
        expected.floor_char_boundary(shared.saturating_sub(60))
    } else {
        0
    };
    let show = |value: &str| {
        format!(
            "{}{}",
            if start > 0 { "…" } else { "" },
            text::clip(&value[start..], VALUE_BYTES)
        )
    };
    (show(expected), show(actual))
}

fn outcomes_in_words(case: &FailedCase) -> String {
    let outcomes: Vec<_> = case
        .outcomes
        .iter()
        .map(|outcome| outcome.as_str())
        .collect();
    let passes = case
        .outcomes
        .iter()
        .filter(|outcome| **outcome == Outcome::Pass)
        .count();
    let vector = match outcomes.len() {
        ..=6 => outcomes.join(", "),
        trials => format!("{} red, {passes} pass", trials - passes),
    };
    match (case.flip_observed, case.original_order) {
        (false, _) => format!("[{vector}]"),
        (true, None) => format!("[{vector}] flipped"),
        (true, Some(outcome)) => format!("[{vector}] flipped; in the original order: {outcome}"),
    }
}

/// Returns whether any id was left out.
fn write_changes(page: &mut Page, changes: &Changes, red: usize) -> bool {
    const SHOWN: usize = 3;
    let lists = [
        ("newly red", &changes.newly_red),
        ("newly green", &changes.newly_green),
        ("newly skipped", &changes.newly_skipped),
        ("gone", &changes.gone),
    ];
    let mut left_out = false;
    let parts = lists
        .iter()
        .filter(|(_, ids)| !ids.is_empty())
        .map(|(label, ids)| {
            if *label == "newly red" && ids.len() == red {
                return format!("{} {label}", ids.len());
            }
            left_out |= ids.len() > SHOWN;
            format!(
                "{} {label} ({})",
                ids.len(),
                text::clip(&text::some_of(ids, SHOWN), 300)
            )
        });
    let parts: Vec<_> = parts.collect();
    let since = text::some_of(&changes.compared_with, 2);
    if !parts.is_empty() {
        page.line(format!("Since {since}: {}.", parts.join("; ")));
    } else if red > 0 && !changes.compared_with.is_empty() {
        page.line(format!("Since {since}: no change."));
    }
    if !changes.red_and_dropped.is_empty() {
        let count = text::counted(changes.red_and_dropped.len(), "red case");
        page.line(format!(
            "Warning: {count} stopped running. Skipping or deleting a test does not fix it."
        ));
    }
    left_out
}

fn next_step(run: &RunSummary, page: &Page) -> Option<String> {
    let call = |tool, arguments| page.call(tool, arguments);
    let fails_only_among_others = run
        .failures
        .iter()
        .any(|case| case.original_order.is_some_and(Outcome::is_red));
    match run.verdict {
        _ if run.status == RunStatus::Running => Some(format!(
            "{} waits for the rest.",
            call("get_run", json!({"run_id": run.run_id}))
        )),
        Some(Verdict::Green) if run.scope == Scope::Partial && run.not_run.is_empty() => Some(
            format!("confirm with a full run: {}.", call("run_tests", json!({}))),
        ),
        Some(Verdict::Red) if run.stale => Some(format!(
            "files have changed since, so {} again.",
            call("run_tests", json!({}))
        )),
        Some(Verdict::Red) => Some(format!(
            "fix, then {}. {} says what kind each failure is; {} shows a trace.",
            call(
                "run_tests",
                if fails_only_among_others {
                    json!({})
                } else {
                    json!({"only_failed": true})
                }
            ),
            call("classify_result", json!({})),
            call("get_run", json!({"case": "ID"})),
        )),
        Some(Verdict::Error) if run.status == RunStatus::Finished && !run.stale => {
            Some(format!("the full output is in {}/.", run.logs))
        }
        _ => None,
    }
}

impl Reply for CaseView {
    fn write(&self, page: &mut Page) {
        let trials = self.trials.iter().map(|trial| {
            let order = if trial.purpose == Purpose::OriginalOrder {
                " (original order)"
            } else {
                ""
            };
            format!(
                "{}{order}{}",
                trial.outcome,
                if trial.stale { " (stale)" } else { "" }
            )
        });
        let trials = text::some_of(&trials.collect::<Vec<_>>(), 12);
        page.line(format!(
            "{} in {}: {trials}",
            text::clip(&self.id, 400),
            self.run_id
        ));
        if let Some(failure) = self.failure.as_ref().filter(|_| page.offset == 0) {
            write_failure(page, "", failure);
        }
        let lines: Vec<_> = self.output.lines().collect();
        if let Some(next) = page.list(&lines, |page, _, line| {
            page.line(format!("| {}", text::clip(line, LIST_BYTES / 6)))
        }) {
            let call = page.call(
                "get_run",
                json!({"run_id": self.run_id, "case": self.id, "offset": next}),
            );
            page.line(format!(
                "{} left out: {call}",
                text::counted(lines.len() - next, "line")
            ));
        }
    }
}

super::reply_by_variant!(RunView: Tests, Import, Case, Rollout, Finalize, PackCheck, Diagnosis, Cycle, Route, Scenario, Authoring, Gates);
