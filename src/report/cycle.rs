//! A test cycle, the judgement of a branch, and a decision about a case.

use serde_json::json;

use super::{Exit, Page, Reply, counts_in_words};
use crate::cycle::{CAUGHT, COVERED, CycleVerdict, CycleView, Decision, Finding, Phase, Routed};
use crate::jobs::JobResult;
use crate::model::{RunStatus, text};
use crate::ops::cycle::{CycleReply, RouteReply};

const SHOWN_PER_RULE: usize = 4;
const DIFF_LINES: usize = 8;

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
                .map_or(self.status.as_str(), |it| it.as_str()),
        ))
    }
}

fn write_cycle(view: &CycleView, page: &mut Page, run_id: Option<&str>) {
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
    let tests = judgement.counts.zip(judgement.tests_run_id.as_ref());
    let tests = tests.map(|(counts, run)| format!(" Tests: {} ({run}).", counts_in_words(&counts)));
    page.line(format!("{lead}: {subject}.{}", tests.unwrap_or_default()));
    view.reason
        .iter()
        .for_each(|reason| page.line(format!("Reason: {}", text::clip(reason, 500))));
    page.problems(&view.problems);
    for case in view.red.iter().take(6) {
        let (id, failure) = (text::clip(&case.id, 200), text::clip(&case.failure, 140));
        page.line(format!("- {id} waits for {}: {failure}", case.waiting_for));
    }
    if view.red.len() > 6 {
        page.line(format!(
            "- and {} more red cases, listed in the JSON format",
            view.red.len() - 6
        ));
    }
    let groups: Vec<_> = judgement
        .findings
        .chunk_by(|a, b| (a.rule, a.verdict) == (b.rule, b.verdict))
        .collect();
    if let Some(next) = page.list(&groups, |page, index, group| {
        write_findings(page, index, group)
    }) {
        let call = match run_id {
            Some(run_id) => page.call("get_run", json!({"run_id": run_id, "offset": next})),
            None => page.call("test_cycle", json!({"action": "status", "offset": next})),
        };
        page.line(format!(
            "{} left out: {call}",
            text::counted(groups.len() - next, "more rule")
        ));
    }
    let mut list = |title: &str, items: &[&str], most| {
        if !items.is_empty() {
            page.line(format!(
                "{title}: {}.",
                text::clip(&text::some_of(items, most), 350)
            ));
        }
    };
    fn strs(items: &[String]) -> Vec<&str> {
        items.iter().map(String::as_str).collect()
    }
    list(
        "From red to green",
        &judgement
            .evidence
            .iter()
            .map(|it| &*it.case)
            .collect::<Vec<_>>(),
        3,
    );
    list("Red before, and not required", &strs(&view.preexisting), 3);
    if judgement.verdict.is_none() {
        list(
            "Already different from HEAD",
            &strs(&view.differs_from_head),
            3,
        );
    }
    list("Not checked", &strs(&judgement.unchecked), 2);
    for (name, measure, what) in [
        ("Coverage", &judgement.coverage, COVERED),
        ("Mutation", &judgement.mutation, CAUGHT),
    ] {
        let is_a_finding = judgement
            .findings
            .iter()
            .any(|it| it.message.starts_with(&name.to_lowercase()));
        let measure = measure.iter().filter(|_| !is_a_finding);
        measure
            .for_each(|it| page.line(format!("{name}: {}.", text::clip(&it.in_words(what), 250))));
    }
    if view.approved > 0 {
        page.line(format!(
            "Approved at the command line: {}.",
            text::counted(view.approved, "finding")
        ));
    }
    view.receipt
        .iter()
        .for_each(|path| page.line(format!("Receipt: {path}")));
    if !view.next_step.is_empty() {
        page.line(format!("Next: {}", view.next_step));
    }
}

fn write_findings(page: &mut Page, index: usize, group: &[Finding]) {
    page.line(format!(
        "{}. {} ({})",
        index + 1,
        group[0].rule,
        group[0].verdict
    ));
    for finding in group.iter().take(SHOWN_PER_RULE) {
        let subject: Vec<_> = finding
            .case
            .iter()
            .cloned()
            .chain(finding.place())
            .collect();
        let subject = if subject.is_empty() {
            String::new()
        } else {
            format!("{}: ", text::clip(&subject.join(", "), 300))
        };
        let origin = finding
            .carried_from
            .as_ref()
            .map(|id| format!("from {id}, "))
            .unwrap_or_default();
        page.block(
            &format!("   {origin}{subject}"),
            &text::clip(&finding.message, 1000),
        );
    }
    if group.len() > SHOWN_PER_RULE {
        page.line(format!(
            "   and {} more, listed in the JSON format",
            group.len() - SHOWN_PER_RULE
        ));
    }
    // A message that quotes the code needs no diff.
    let diff = group[0].diff.iter().filter(|_| {
        group[0].verdict == CycleVerdict::NeedsReview && !group[0].message.contains('`')
    });
    let changed = diff
        .flat_map(|diff| diff.lines())
        .filter(|line| line.starts_with(['+', '-']));
    changed
        .take(DIFF_LINES)
        .for_each(|line| page.line(format!("   | {}", text::clip(line, 140))));
    page.line(format!("   Remedy: {}", group[0].remedy));
}

impl Reply for Routed {
    fn write(&self, page: &mut Page) {
        page.line(format!(
            "recorded: {} for {}.",
            self.decision,
            text::clip(&self.case, 400)
        ));
        if let Some(red) = &self.evidence {
            page.line(format!(
                "Red on the baseline's code ({}): {}",
                red.run_id, red.failure
            ));
        }
        if let Some(entry) = &self.entry {
            page.line(format!(
                "Until {}, this failure does not gate: {}",
                entry.expires, entry.failure
            ));
        }
        page.line(match self.decision {
            Decision::Regression => "Next: it is required now. Fix the code, then finish the cycle.",
            Decision::CaseChange => "Next: change the test. The cycle can now end as needs_review, and not as green.",
            Decision::Refute => "Next: find the cause, with classify_result or diagnose_failure.",
            Decision::Quarantine => "Next: commit .testloop/quarantine.toml. The case still runs, and another failure still gates.",
            Decision::Release => "It gates again.",
        });
    }
}

impl Reply for JobResult<Routed> {
    fn write(&self, page: &mut Page) {
        if !page.unfinished(self, "trying the case on the baseline") {
            self.result.write(page);
        }
    }

    fn exit(&self) -> Exit {
        if self.status == RunStatus::Finished {
            Exit::Success
        } else {
            Exit::Undecided
        }
    }
}

super::reply_by_variant!(CycleReply: Job, Now);
super::reply_by_variant!(RouteReply: Job, Now);
