//! A run of the gates as JUnit XML and as Markdown, for CI.

use super::result::{CheckResult, GateRun, GateVerdict, Status};
use crate::base::types::text;
use crate::engine::junit::{self, TestCase};

fn case_of(check: &CheckResult) -> TestCase {
    let element = match check.status {
        Status::Passed => None,
        _ if check.advisory => Some("skipped"),
        Status::Failed => Some("failure"),
        Status::Error | Status::NotRun | Status::Planned => Some("error"),
    };
    TestCase {
        class: check.layer.as_str(),
        name: check.id.clone(),
        duration_ms: check.duration_ms.unwrap_or(0),
        element,
        detail: check.detail.clone().unwrap_or(check.status.to_string()),
    }
}

fn error(name: String, detail: String) -> TestCase {
    TestCase {
        class: "gates",
        name,
        duration_ms: 0,
        element: Some("error"),
        detail,
    }
}

/// What keeps the verdict from `passed` is a case too, so that no reader shows it as green.
pub fn junit(run: &GateRun) -> String {
    let mut cases: Vec<_> = run.checks.iter().map(case_of).collect();
    for problem in &run.problems {
        let name = problem.code.to_string();
        cases.push(error(name, problem.to_string()));
    }
    for review in &run.reviews {
        cases.push(error("needs-review".to_owned(), review.clone()));
    }
    junit::suite(&format!("gates {}", run.stage), &cases)
}

pub fn markdown(run: &GateRun) -> String {
    let verdict = run.verdict.map_or("planned", GateVerdict::as_str);
    let verdict = verdict.replace('_', " ");
    let mut lines = vec![format!("## Gates ({}): {verdict}\n", run.stage)];
    for (label, fact) in facts(run) {
        lines.push(format!("- {label}: {}", text::markdown(&fact)));
    }
    lines.push("\n| Check | Layer | Status | Why it was chosen |\n|---|---|---|---|".to_owned());
    lines.extend(run.checks.iter().map(table_row));
    for check in &run.checks {
        if let Some(detail) = &check.detail
            && check.status != Status::Passed
        {
            let title = text::markdown(&check.id);
            let detail = text::code_block("text", detail);
            lines.push(format!("\n### {title}\n\n{detail}"));
        }
    }
    lines.join("\n") + "\n"
}

/// The list above the table, as labels and texts.
fn facts(run: &GateRun) -> Vec<(&'static str, String)> {
    let mut facts = Vec::new();
    for (label, value) in [
        ("Tree", &run.tree_hash),
        ("Base", &run.base),
        ("Only the smokes of", &run.partial),
    ] {
        if let Some(value) = value {
            facts.push((label, value.clone()));
        }
    }
    for problem in &run.problems {
        facts.push(("Incomplete", problem.to_string()));
    }
    for review in &run.reviews {
        facts.push(("Needs review", review.clone()));
    }
    for warning in &run.warnings {
        facts.push(("Warning", warning.clone()));
    }
    if !run.unmapped.is_empty() {
        facts.push(("Unmapped", text::some_of(&run.unmapped, 20)));
    }
    facts
}

fn table_row(check: &CheckResult) -> String {
    let status = check.status.as_str().replace('_', " ");
    let advisory = if check.advisory { " (advisory)" } else { "" };
    format!(
        "| {} | {} | {status}{advisory} | {} |",
        text::markdown(&check.id),
        check.layer,
        text::markdown(&check.reason)
    )
}
