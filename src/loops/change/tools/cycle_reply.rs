//! The text of a test cycle, and of the judgement of a branch.

use serde_json::json;

use crate::analysis::guard::{CycleVerdict, Finding, Rule};
use crate::base::types::{RunStatus, text};
use crate::engine::jobs::JobResult;
use crate::engine::tool::{Exit, Page, Reply, counts_in_words};
use crate::loops::change::measures::MeasureKind;
use crate::loops::change::state::Judgement;
use crate::loops::change::view::{CycleView, Phase, Waiting};

const MAX_RED_CASES: usize = 6;
const MAX_FINDINGS_PER_RULE: usize = 4;
const MAX_DIFF_LINES: usize = 8;

impl Reply for CycleView {
    fn write(&self, page: &mut Page) {
        write_cycle(self, page, None);
    }
}

impl Reply for JobResult<CycleView> {
    fn write(&self, page: &mut Page) {
        if !page.unfinished(self, "the cycle's run") {
            write_cycle(&self.result, page, Some(&self.run_id));
        }
    }

    fn exit(&self) -> Exit {
        match self.result.judgement.verdict {
            _ if self.status != RunStatus::Finished => Exit::Undecided,
            Some(CycleVerdict::NotDone) => Exit::Failed,
            Some(CycleVerdict::NeedsReview) => Exit::NeedsReview,
            Some(CycleVerdict::Green) | None => Exit::Success,
        }
    }

    fn run(&self) -> Option<(&str, &'static str)> {
        Some((
            &self.run_id,
            self.result
                .judgement
                .verdict
                .map_or(self.status.as_str(), CycleVerdict::as_str),
        ))
    }
}

fn write_cycle(view: &CycleView, page: &mut Page, run_id: Option<&str>) {
    let judgement = &view.judgement;
    page.line(headline(view));
    if let Some(reason) = &view.reason {
        page.line(format!("Reason: {}", text::clip(reason, 500)));
    }
    page.problems(&view.problems);
    write_red_cases(page, &view.red);
    write_findings(page, &judgement.findings, run_id);
    let fixed: Vec<_> = judgement.evidence.iter().map(|red| &red.case).collect();
    write_list(page, "From red to green", &fixed, 3);
    write_list(page, "Red before, and not required", &view.preexisting, 3);
    if judgement.verdict.is_none() {
        write_list(
            page,
            "Already different from HEAD",
            &view.differs_from_head,
            3,
        );
    }
    write_list(page, "Not checked", &judgement.unchecked, 2);
    write_measures(page, judgement);
    if view.approved > 0 {
        let approved = text::counted(view.approved, "finding");
        page.line(format!("Approved at the command line: {approved}."));
    }
    if let Some(path) = &view.receipt {
        page.line(format!("Receipt: {path}"));
    }
    if !view.next_step.is_empty() {
        page.line(format!("Next: {}", view.next_step));
    }
}

fn headline(view: &CycleView) -> String {
    let judgement = &view.judgement;
    let lead = match (judgement.verdict, view.phase) {
        (Some(verdict), _) => verdict.to_string(),
        (None, Some(phase @ (Phase::Blocked | Phase::Discarded | Phase::Closed))) => {
            phase.to_string()
        }
        (None, phase) => format!("open, phase {}", phase.map_or("unknown", Phase::as_str)),
    };
    let subject = match (&view.cycle_id, view.kind) {
        (Some(id), Some(kind)) => format!("{id} ({kind}: {})", text::clip(&view.goal, 100)),
        _ => format!(
            "the branch against {:.10}",
            view.base.as_deref().unwrap_or_default()
        ),
    };
    let tests = match (&judgement.counts, &judgement.tests_run_id) {
        (Some(counts), Some(run)) => format!(" Tests: {} ({run}).", counts_in_words(counts)),
        _ => String::new(),
    };
    format!("{lead}: {subject}.{tests}")
}

fn write_red_cases(page: &mut Page, red: &[Waiting]) {
    for case in red.iter().take(MAX_RED_CASES) {
        let id = text::clip(&case.id, 200);
        let failure = text::clip(&case.failure, 140);
        page.line(format!("- {id} waits for {}: {failure}", case.waiting_for));
    }
    if red.len() > MAX_RED_CASES {
        let more = red.len() - MAX_RED_CASES;
        page.line(format!(
            "- and {more} more red cases, listed in the JSON format"
        ));
    }
}

fn write_findings(page: &mut Page, findings: &[Finding], run_id: Option<&str>) {
    let groups: Vec<_> = findings
        .chunk_by(|a, b| a.rule == b.rule && a.verdict == b.verdict)
        .collect();
    let Some(next) = page.list(&groups, |page, index, group| {
        write_group(page, index, group)
    }) else {
        return;
    };
    let call = match run_id {
        Some(run_id) => page.call("get_run", json!({"run_id": run_id, "offset": next})),
        None => page.call("test_cycle", json!({"action": "status", "offset": next})),
    };
    let rules = text::counted(groups.len() - next, "more rule");
    page.line(format!("{rules} left out: {call}"));
}

/// The findings of one rule.
fn write_group(page: &mut Page, index: usize, group: &[Finding]) {
    let first = &group[0];
    page.line(format!("{}. {} ({})", index + 1, first.rule, first.verdict));
    for finding in group.iter().take(MAX_FINDINGS_PER_RULE) {
        let mut lead = "   ".to_owned();
        if let Some(cycle) = &finding.carried_from {
            lead += &format!("from {cycle}, ");
        }
        let whereabouts = finding.whereabouts();
        if !whereabouts.is_empty() {
            lead += &format!("{}: ", text::clip(&whereabouts, 300));
        }
        page.block(&lead, &text::clip(&finding.message, 1000));
    }
    if group.len() > MAX_FINDINGS_PER_RULE {
        let more = group.len() - MAX_FINDINGS_PER_RULE;
        page.line(format!("   and {more} more, listed in the JSON format"));
    }
    // A message that quotes the code needs no diff.
    if let Some(diff) = &first.diff
        && first.verdict == CycleVerdict::NeedsReview
        && !first.message.contains('`')
    {
        let changed = diff.lines().filter(|line| line.starts_with(['+', '-']));
        for line in changed.take(MAX_DIFF_LINES) {
            page.line(format!("   | {}", text::clip(line, 140)));
        }
    }
    page.line(format!("   Remedy: {}", first.remedy));
}

fn write_list(page: &mut Page, title: &str, items: &[impl AsRef<str>], max_items: usize) {
    if !items.is_empty() {
        let list = text::clip(&text::some_of(items, max_items), 350);
        page.line(format!("{title}: {list}."));
    }
}

/// A figure that is below its threshold has been shown as a finding already.
fn write_measures(page: &mut Page, judgement: &Judgement) {
    let shortfalls_are_shown = judgement
        .findings
        .iter()
        .any(|finding| finding.rule == Rule::BelowThreshold);
    for (title, kind, measure) in [
        ("Coverage", MeasureKind::Coverage, &judgement.coverage),
        ("Mutation", MeasureKind::Mutation, &judgement.mutation),
    ] {
        if let Some(measure) = measure
            && !(shortfalls_are_shown && measure.falls_short())
        {
            page.line(format!(
                "{title}: {}.",
                text::clip(&measure.in_words(kind), 250)
            ));
        }
    }
}
