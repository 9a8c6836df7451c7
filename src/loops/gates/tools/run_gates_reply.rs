//! The text of a plan, an audit or a run of the gates.

use serde_json::json;

use crate::analysis::stats::comparison::Comparison;
use crate::base::types::{ProblemCode, RunStatus, text};
use crate::engine::jobs::JobResult;
use crate::engine::tool::{Exit, Page, Reply, write_comparison};
use crate::loops::gates::plan::runs_at_every_stage;
use crate::loops::gates::result::{CheckResult, GateRun, GateVerdict, Stage, Status};

const MAX_FINDINGS: usize = 5;

/// A plan or an audit: an answer for which no check ran.
impl Reply for GateRun {
    fn write(&self, page: &mut Page) {
        if self.is_audit {
            write_audit(self, page);
        } else {
            let checks = text::counted(self.checks.len(), "check");
            page.line(format!(
                "plan: {checks} ({}). Nothing was run.",
                scope(self)
            ));
            write_details(self, page, None);
        }
    }

    fn exit(&self) -> Exit {
        match self.verdict {
            Some(GateVerdict::Failed) => Exit::Failed,
            Some(GateVerdict::Incomplete) => Exit::Undecided,
            Some(GateVerdict::NeedsReview) => Exit::NeedsReview,
            None if !self.problems.is_empty() => Exit::Undecided,
            Some(GateVerdict::Passed) | None => Exit::Success,
        }
    }
}

impl Reply for JobResult<GateRun> {
    fn write(&self, page: &mut Page) {
        let run = &self.result;
        let run_id = &self.run_id;
        let Some(verdict) = run.verdict else {
            page.unfinished(self, "the gates");
            return;
        };
        let counts = status_counts(&run.checks);
        page.line(format!("{verdict}: {counts} ({}). {run_id}", scope(run)));
        write_details(run, page, Some(run_id));
        match verdict {
            GateVerdict::Failed => page.line(format!(
                "Next: fix what failed, and run the gates again. \
                 Full output is in .testloop/state/runs/{run_id}/."
            )),
            GateVerdict::NeedsReview if !run.findings.is_empty() => page.line(format!(
                "Next: {} This is not a pass.",
                run.findings[0].remedy
            )),
            GateVerdict::NeedsReview => page.line(
                "Next: restore the gates, or have a person confirm the change. This is not a pass.",
            ),
            GateVerdict::Incomplete | GateVerdict::Passed => {}
        }
    }

    fn exit(&self) -> Exit {
        if self.status == RunStatus::Finished && self.result.verdict.is_some() {
            self.result.exit()
        } else {
            Exit::Undecided
        }
    }

    fn run(&self) -> Option<(&str, &'static str)> {
        let verdict = self.result.verdict.map(GateVerdict::as_str);
        Some((&self.run_id, verdict.unwrap_or(self.status.as_str())))
    }
}

fn write_audit(run: &GateRun, page: &mut Page) {
    let verdict = run.verdict.map_or("", GateVerdict::as_str);
    let problems = text::counted(run.problems.len(), "problem");
    page.line(format!("{verdict}: the audit found {problems}."));
    let next = page.list(&run.problems, |page, _, problem| {
        page.line(text::clip(&problem.to_string(), 400));
    });
    if let Some(next) = next {
        let call = page.call("run_gates", json!({"audit": true, "offset": next}));
        page.line(format!("{} left out: {call}", run.problems.len() - next));
    }
}

fn status_counts(checks: &[CheckResult]) -> String {
    let mut counts = Vec::new();
    for status in [
        Status::Failed,
        Status::Error,
        Status::NotRun,
        Status::Passed,
    ] {
        let matching: Vec<_> = checks
            .iter()
            .filter(|check| check.status == status)
            .collect();
        if matching.is_empty() {
            continue;
        }
        let is_advice = status != Status::Passed && matching.iter().all(|check| check.advisory);
        let kind = if is_advice { " advisory" } else { "" };
        counts.push(format!("{}{kind} {}", matching.len(), in_words(status)));
    }
    if counts.is_empty() {
        "no check ran".to_owned()
    } else {
        counts.join(", ")
    }
}

fn in_words(status: Status) -> &'static str {
    match status {
        Status::Error => "not judged",
        Status::NotRun => "not run",
        other => other.as_str(),
    }
}

fn reused_checks(run: &GateRun) -> Vec<&String> {
    let reused = run
        .checks
        .iter()
        .filter(|check| check.reused_from.is_some());
    reused.map(|check| &check.id).collect()
}

fn scope(run: &GateRun) -> String {
    let mut parts = vec![run.stage.to_string()];
    if let (Some(count), Some(base)) = (run.changed_files, &run.base_name) {
        let files = text::counted(count, "changed file");
        parts.push(format!("{files} since {}", text::clip(base, 80)));
    }
    if let Some(filter) = &run.partial {
        parts.push(format!("only the smokes of {}", text::clip(filter, 100)));
    }
    match reused_checks(run).len() {
        0 => {}
        count => parts.push(format!("{count} reused")),
    }
    if run.stage == Stage::Pr && run.left_out > 0 {
        parts.push(format!("{} more at later stages", run.left_out));
    }
    parts.join("; ")
}

/// What follows the first line. A plan has no `run_id`.
fn write_details(run: &GateRun, page: &mut Page, run_id: Option<&str>) {
    page.problems(&run.problems);
    let (passed, others): (Vec<_>, Vec<_>) = run
        .checks
        .iter()
        .partition(|check| check.status == Status::Passed);
    write_checks(others, page, run_id);

    let passed: Vec<_> = passed
        .iter()
        .map(|check| {
            if run.changed_files.is_some() && !runs_at_every_stage(check.layer) {
                format!("{} ({})", check.id, check.reason)
            } else {
                check.id.clone()
            }
        })
        .collect();
    write_names("Passed", &passed, page);
    write_names(
        "Not run again, on unchanged inputs",
        &reused_checks(run),
        page,
    );
    let problem_names_them = run
        .problems
        .iter()
        .any(|problem| problem.code == ProblemCode::UnmappedFiles);
    if !problem_names_them {
        write_names("Unmapped", &run.unmapped, page);
    }
    write_names(
        "Needs review",
        &Vec::from_iter(run.reviews_of_settings()),
        page,
    );
    write_findings(run, page);
    if let Some(comparison) = &run.release {
        write_release(comparison, page);
    }
    page.warnings(&run.warnings);
}

fn write_checks(mut checks: Vec<&CheckResult>, page: &mut Page, run_id: Option<&str>) {
    checks.sort_by_key(|check| (check.advisory, check.status));
    let detail_bytes = if checks.len() > 5 { 240 } else { 1000 };
    let next = page.list(&checks, |page, _, check| {
        let advisory = if check.advisory { ", advisory" } else { "" };
        let lead = format!(
            "- {} ({}{advisory})",
            text::clip(&check.id, 200),
            check.layer
        );
        if check.status == Status::Planned {
            page.line(format!("{lead}: {}", text::clip(&check.reason, 300)));
        } else {
            let detail = check.detail.as_deref().unwrap_or_default();
            page.block(
                &format!("{lead} {}: ", in_words(check.status)),
                &text::both_ends(detail, detail_bytes),
            );
        }
    });
    if let Some(next) = next {
        let call = match run_id {
            Some(run_id) => page.call("get_run", json!({"run_id": run_id, "offset": next})),
            None => format!("the same call with `offset` {next}"),
        };
        let left_out = text::counted(checks.len() - next, "check");
        page.line(format!("{left_out} left out: {call}"));
    }
}

fn write_findings(run: &GateRun, page: &mut Page) {
    for finding in run.findings.iter().take(MAX_FINDINGS) {
        page.block("Needs review: ", &text::clip(&finding.in_words(), 400));
    }
    if let Some(more) = run
        .findings
        .get(MAX_FINDINGS..)
        .filter(|more| !more.is_empty())
    {
        let more = text::counted(more.len(), "more finding");
        page.line(format!("The JSON format has {more}."));
    }
    let changes = run.behaviour_changes.iter();
    let changes: Vec<_> = changes
        .map(|change| format!("{} ({})", change.in_words(), change.reason))
        .collect();
    write_names("Changes of behaviour", &changes, page);
}

fn write_names(title: &str, names: &[impl AsRef<str>], page: &mut Page) {
    if !names.is_empty() {
        let names = text::clip(&text::some_of(names, 8), 500);
        page.line(format!("{title}: {names}."));
    }
}

fn write_release(comparison: &Comparison, page: &mut Page) {
    if !comparison.regressed.is_empty() || !comparison.fixed.is_empty() {
        write_comparison("Against the base, ", comparison, page);
        return;
    }
    let cases = text::counted(comparison.cases, "paired case");
    let mut parts = vec![format!("the same results in {cases}")];
    for (name, figures) in [
        ("time", comparison.duration_ms),
        ("cost", comparison.cost_usd),
    ] {
        if let [Some(base), Some(candidate)] = figures
            && base > 0.0
        {
            parts.push(format!("{:.2} times its {name}", candidate / base));
        }
    }
    page.line(format!("Against the base: {}.", parts.join("; ")));
}
