//! The text of a check, a test cycle, and the judgement of a branch.

use serde_json::json;

use crate::analysis::guard::behaviour::BehaviourChange;
use crate::analysis::guard::{CycleVerdict, Finding, Rule};
use crate::base::types::{RunStatus, text};
use crate::engine::jobs::JobResult;
use crate::engine::tool::{Exit, Page, Reply, counts_in_words};
use crate::loops::change::judgement::Judgement;
use crate::loops::change::measures::MeasureKind;
use crate::loops::change::view::{CycleView, Phase, Waiting};

const MAX_RED_CASES: usize = 6;
const MAX_FINDINGS_PER_RULE: usize = 4;
const MAX_DIFF_LINES: usize = 8;
const MAX_NOTE_BYTES: usize = 500;
const GREEN_BYTES: usize = 1000;

impl Reply for CycleView {
    fn write(&self, page: &mut Page) {
        write_cycle(self, page, None);
    }
}

impl Reply for JobResult<CycleView> {
    fn write(&self, page: &mut Page) {
        if !page.unfinished(self, "the judgement") {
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
    let mut ending = Vec::from_iter(view.receipt.as_ref().map(|path| format!("Receipt: {path}")));
    if !view.next_step.is_empty() {
        ending.push(format!("Next: {}", view.next_step));
    }
    let room = match judgement.verdict {
        Some(CycleVerdict::Green) => {
            GREEN_BYTES.saturating_sub(page.bytes() + page.footer_bytes() + ending.join("\n").len())
        }
        _ => usize::MAX,
    };
    for line in fitted(notes(view), room).into_iter().chain(ending) {
        page.line(line);
    }
}

/// What a reply says beside its findings, a line for each subject.
fn notes(view: &CycleView) -> Vec<String> {
    let judgement = &view.judgement;
    let fixed: Vec<_> = judgement.evidence.iter().map(|red| &red.case).collect();
    let changes: Vec<_> = judgement
        .behaviour_changes
        .iter()
        .map(|change| behaviour_in_words(change, view))
        .collect();
    let earlier: Vec<_> = judgement.earlier.iter().map(earlier_in_words).collect();
    let mut notes = judgement.contradictions.clone();
    notes.extend(list("From red to green", &fixed, 3));
    notes.extend(list("Changes of behaviour", &changes, 2));
    notes.extend(list("Red before, and not required", &view.preexisting, 3));
    let is_a_green_check =
        view.base_name.is_some() && judgement.verdict == Some(CycleVerdict::Green);
    if is_a_green_check && !view.preexisting.is_empty() && judgement.red_to_green.is_empty() {
        notes.push(
            "If you were to fix a red test, that is not done. `tests` requires it.".to_owned(),
        );
    }
    notes.extend(list("Earlier, not this change's", &earlier, 2));
    if judgement.verdict.is_none() {
        notes.extend(list("To be written", &view.awaited, 3));
        notes.extend(list(
            "Already different from HEAD",
            &view.differs_from_head,
            3,
        ));
    }
    notes.extend(judgement.proof.in_words());
    notes.extend(list("Not checked", &judgement.not_checked(), 3));
    notes.extend(measures(judgement));
    if view.approved > 0 {
        notes.push(format!(
            "Approved at the command line: {}.",
            text::counted(view.approved, "finding")
        ));
    }
    let has_required_reds = !view.red.is_empty()
        || judgement.findings.iter().any(|finding| {
            finding.rule == Rule::CaseRed
                && finding
                    .case
                    .as_ref()
                    .is_some_and(|case| view.required.contains(case))
        });
    if has_required_reds && !view.required.is_empty() && view.preexisting.is_empty() {
        notes.push(
            "All that were red at the start are required. `resume` with `tests` narrows that."
                .to_owned(),
        );
    }
    notes
}

/// Cuts the longest lines until all fit in `room` bytes.
fn fitted(lines: Vec<String>, room: usize) -> Vec<String> {
    let size_within = |limit: usize| {
        lines
            .iter()
            .map(|line| line.len().min(limit) + 1)
            .sum::<usize>()
    };
    let limit = (0..=MAX_NOTE_BYTES)
        .rev()
        .find(|limit| size_within(*limit) <= room)
        .unwrap_or(0);
    lines.iter().map(|line| text::clip(line, limit)).collect()
}

/// The agent that gave the reason knows it. The reader of a branch does not.
fn behaviour_in_words(change: &BehaviourChange, view: &CycleView) -> String {
    if view.cycle_id.is_some() || view.base_name.is_some() {
        return change.in_words();
    }
    format!("{} ({})", change.in_words(), change.reason)
}

fn earlier_in_words(finding: &Finding) -> String {
    let place = finding
        .case
        .as_deref()
        .or(finding.path.as_deref())
        .unwrap_or_default();
    let cycle = finding
        .carried_from
        .as_ref()
        .map(|cycle| format!(" (from {cycle})"));
    format!("{} {place}{}", finding.rule, cycle.unwrap_or_default())
}

fn headline(view: &CycleView) -> String {
    let judgement = &view.judgement;
    let lead = match (judgement.verdict, view.phase) {
        (Some(verdict), _) => verdict.to_string(),
        (None, Some(phase @ (Phase::Blocked | Phase::Discarded | Phase::Closed))) => {
            phase.to_string()
        }
        (None, None) if view.approved > 0 => "approved".to_owned(),
        (None, phase) => format!("open, phase {}", phase.map_or("unknown", Phase::as_str)),
    };
    let commit = view.base.as_deref().map(|commit| format!("{commit:.10}"));
    let subject = match (&view.cycle_id, view.kind, &view.base_name, commit) {
        (Some(id), Some(kind), ..) => format!("{id} ({kind}: {})", text::clip(&view.goal, 100)),
        (_, _, Some(name), Some(commit)) if !name.starts_with(&commit) => {
            format!("the change against {name} ({commit})")
        }
        (_, _, Some(name), _) => format!("the change against {name}"),
        (_, _, None, commit) => format!("the branch against {}", commit.unwrap_or_default()),
    };
    let tests = match (&judgement.counts, &judgement.tests_run_id) {
        (Some(counts), Some(run)) => {
            let source = match &judgement.reused[..] {
                [] => run.clone(),
                reused => format!("reused: {}", text::clip(&text::some_of(reused, 2), 120)),
            };
            format!(" Tests: {} ({source}).", counts_in_words(counts))
        }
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
        .chunk_by(|a, b| a.rule == b.rule && a.verdict == b.verdict && a.remedy == b.remedy)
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
        let is_a_change =
            |line: &&str| line.starts_with(['+', '-']) && !line[1..].trim().is_empty();
        let changed: Vec<_> = diff.lines().filter(is_a_change).collect();
        for line in changed.iter().take(MAX_DIFF_LINES) {
            page.line(format!("   | {}", text::clip(line, 140)));
        }
        if changed.len() > MAX_DIFF_LINES {
            page.line("   | … the rest is in the JSON format");
        }
    }
    page.line(format!("   Remedy: {}", first.remedy));
}

/// The count leads, so that it is not lost when the line is cut.
fn list(title: &str, items: &[impl AsRef<str>], max_items: usize) -> Option<String> {
    let shown: Vec<_> = items.iter().take(max_items).map(AsRef::as_ref).collect();
    match items.len() {
        0 => None,
        count if count > max_items => Some(format!("{title} ({count}): {}; …", shown.join("; "))),
        _ => Some(format!("{title}: {}.", shown.join("; "))),
    }
}

/// A figure that is below its threshold has been shown as a finding already.
fn measures(judgement: &Judgement) -> Vec<String> {
    let mut lines = Vec::new();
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
            lines.push(format!(
                "{title}: {}.",
                text::clip(&measure.in_words(kind), 250)
            ));
        }
    }
    lines
}
