//! A test run as text: the verdict, the failures by cause, what changed, and the next step.

use serde_json::json;

use crate::analysis::triage::Changes;
use crate::base::types::{CaseId, Outcome, ProblemCode, RunStatus, Verdict, text};
use crate::engine::testing::{FailedCase, RunSummary, Scope};
use crate::engine::tool::{Exit, Page, Reply, counts_in_words, verdict_word};
use crate::loops::tests::failure_text::write_failure;

/// For each group of failures, and each list of changes.
const IDS_SHOWN: usize = 3;
/// A case with more trials than this gets counts instead of a list.
const MAX_OUTCOMES_LISTED: usize = 6;

impl Reply for RunSummary {
    fn write(&self, page: &mut Page) {
        page.line(headline(self));
        page.problems(&self.problems);
        let failures_left_out = write_groups(page, self);
        let changes_left_out = write_changes(page, &self.changes, self.failures.len());
        write_missing_reruns(page, self);
        write_warnings(page, self);
        if failures_left_out || changes_left_out {
            let call = page.call("get_run", json!({"run_id": self.run_id, "format": "json"}));
            page.line(format!("All ids: {call}"));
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
    match &run.progress {
        Some(progress) if run.verdict.is_some() => {
            details.push(format!("still running: {progress}"))
        }
        Some(progress) => details.push(progress.to_string()),
        None => {}
    }
    if matches!(run.status, RunStatus::Cancelled | RunStatus::Interrupted) {
        details.push(run.status.to_string());
    }
    if run.scope == Scope::Partial {
        details.push("partial run".to_owned());
    }
    if run.progress.is_none() && !run.suites.is_empty() {
        details.push(suites_in_words(run));
    }
    if let Some(duration_ms) = run.duration_ms {
        details.push(format!("{:.1} s", duration_ms as f64 / 1000.0));
    }
    format!(
        "{}: {} ({}). {}",
        verdict_word(run.verdict),
        counts_in_words(&run.counts),
        details.join("; "),
        run.run_id
    )
}

fn suites_in_words(run: &RunSummary) -> String {
    let with_totals = run.suites.len() > 1 && run.status == RunStatus::Finished;
    let mut suites = Vec::new();
    for suite in &run.suites {
        if with_totals {
            suites.push(format!("{} {}", suite.name, suite.counts.total));
        } else {
            suites.push(suite.name.clone());
        }
    }
    text::some_of(&suites, 4)
}

/// Returns whether a group has more ids than it shows.
fn write_groups(page: &mut Page, run: &RunSummary) -> bool {
    let mut ids_left_out = false;
    let next = page.list(&run.groups, |page, index, group| {
        let cases = &run.failures[group.first..group.first + group.count];
        write_group(page, index + 1, cases);
        ids_left_out |= cases.len() > IDS_SHOWN;
    });
    if let Some(next) = next {
        let causes = text::counted(run.groups.len() - next, "more cause");
        let cases = text::counted(run.failures.len() - run.groups[next].first, "case");
        let call = page.call("get_run", json!({"run_id": run.run_id, "offset": next}));
        page.line(format!("{causes} left out ({cases}): {call}"));
    }
    ids_left_out
}

fn write_group(page: &mut Page, number: usize, cases: &[FailedCase]) {
    let lead = match cases.len() {
        1 => format!("{number}. "),
        count => format!("{number}. {count} cases, "),
    };
    write_failure(page, &lead, &cases[0]);
    let (shown, rest) = cases.split_at(cases.len().min(IDS_SHOWN));
    for case in shown {
        let id = text::clip(&case.id, 400);
        let mark = if case.quarantined { " quarantined" } else { "" };
        page.line(format!("   {id} {}{mark}", outcomes_in_words(case)));
    }
    let flipped = rest.iter().filter(|case| case.flip_observed).count();
    if flipped > 0 {
        page.line(format!(
            "   and {} more, of which {flipped} flipped",
            rest.len()
        ));
    } else if !rest.is_empty() {
        page.line(format!("   and {} more", rest.len()));
    }
}

fn outcomes_in_words(case: &FailedCase) -> String {
    let trials = case.outcomes.len();
    let outcomes = if trials <= MAX_OUTCOMES_LISTED {
        let words: Vec<_> = case
            .outcomes
            .iter()
            .map(|outcome| outcome.as_str())
            .collect();
        words.join(", ")
    } else {
        let passes = case
            .outcomes
            .iter()
            .filter(|outcome| **outcome == Outcome::Pass)
            .count();
        format!("{} red, {passes} pass", trials - passes)
    };
    if !case.flip_observed {
        return format!("[{outcomes}]");
    }
    match case.original_order {
        None => format!("[{outcomes}] flipped"),
        Some(outcome) => format!("[{outcomes}] flipped; in the original order: {outcome}"),
    }
}

/// Returns whether any id was left out.
fn write_changes(page: &mut Page, changes: &Changes, red: usize) -> bool {
    let mut parts = Vec::new();
    let mut newly_red: &[CaseId] = &changes.newly_red;
    // When every red case is new, the groups above have named them already.
    if red > 0 && newly_red.len() == red {
        parts.push(format!("{red} newly red"));
        newly_red = &[];
    }
    let lists: [(&str, &[CaseId]); 4] = [
        ("newly red", newly_red),
        ("newly green", &changes.newly_green),
        ("newly skipped", &changes.newly_skipped),
        ("gone", &changes.gone),
    ];
    for (label, ids) in lists {
        if !ids.is_empty() {
            let shown = text::clip(&text::some_of(ids, IDS_SHOWN), 300);
            parts.push(format!("{} {label} ({shown})", ids.len()));
        }
    }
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
    lists.iter().any(|(_, ids)| ids.len() > IDS_SHOWN)
}

fn write_missing_reruns(page: &mut Page, run: &RunSummary) {
    if run.reruns_not_made == 0 && run.rerun_notes.is_empty() {
        return;
    }
    let what = match run.reruns_not_made {
        0 => "The check in the original order was not made".to_owned(),
        count => format!("{} not made", text::counted(count, "rerun")),
    };
    let why = if run.rerun_notes.is_empty() {
        format!("the run was {}", run.status)
    } else {
        run.rerun_notes.join("; ")
    };
    page.line(format!("{what}: {}.", text::clip(&why, 400)));
}

fn write_warnings(page: &mut Page, run: &RunSummary) {
    if !run.not_run.is_empty() {
        // Each phrase may hold a comma.
        let (shown, rest) = run.not_run.split_at(run.not_run.len().min(3));
        let mut not_run = text::clip(&shown.join("; "), 500);
        if !rest.is_empty() {
            not_run += &format!("; and {} more", rest.len());
        }
        page.line(format!("Warning: not run: {not_run}."));
    }
    for note in run.notes.iter().take(3) {
        page.line(format!("Note: {}", text::clip(note, 300)));
    }
    if !run.rewritten_sources.is_empty() {
        let files = text::clip(&text::some_of(&run.rewritten_sources, 3), 300);
        page.line(format!(
            "Warning: the tests changed {files}, and the new content is untested."
        ));
    }
}

fn next_step(run: &RunSummary, page: &Page) -> Option<String> {
    if run.status == RunStatus::Running {
        let get_run = page.call("get_run", json!({"run_id": run.run_id}));
        return Some(format!("{get_run} waits for the rest."));
    }
    let run_affected = page.call("run_tests", json!({"affected": true}));
    let has_updated_snapshots = run
        .problems
        .iter()
        .any(|problem| problem.code == ProblemCode::SnapshotsWritten);
    match run.verdict? {
        _ if has_updated_snapshots => Some(format!("{run_affected} tests the new content.")),
        Verdict::Green if run.scope == Scope::Partial && run.not_run.is_empty() => {
            let check = page.call("check_change", json!({}));
            Some(format!(
                "when the work is done, {check} or a cycle's `finish` runs the rest."
            ))
        }
        Verdict::Red if run.stale => Some(format!("files have changed since, so {run_affected}.")),
        Verdict::Red => Some(step_after_red(run, page)),
        Verdict::Error if run.status == RunStatus::Finished && !run.stale => {
            Some(format!("the full output is in {}/.", run.logs))
        }
        Verdict::Green | Verdict::Error => None,
    }
}

fn step_after_red(run: &RunSummary, page: &Page) -> String {
    // A case that fails only among the others would pass in a run of the failed cases alone.
    let is_order_dependent = run
        .failures
        .iter()
        .any(|case| case.original_order.is_some_and(Outcome::is_red));
    let rerun = if is_order_dependent {
        page.call("run_tests", json!({}))
    } else if run.counts.reused > 0 {
        page.call("run_tests", json!({"affected": true}))
    } else {
        page.call("run_tests", json!({"only_failed": true}))
    };
    let classify = page.call("classify_result", json!({}));
    let show = page.call("get_run", json!({"case": "ID"}));
    format!("fix, then {rerun}. {classify} says what kind each failure is; {show} shows a trace.")
}
