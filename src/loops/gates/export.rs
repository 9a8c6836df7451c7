//! A run of the gates, in the forms that CI shows.

use std::sync::LazyLock;

use regex::Regex;

use super::result::{CheckResult, GateRun, GateVerdict, Status};
use crate::analysis::triage::RedCase;
use crate::base::store::Store;
use crate::base::types::{Result, text};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::FILE_NAME;
use crate::engine::ci::{Annotation, Level, Report};
use crate::engine::junit::{self, TestCase};
use crate::engine::markdown::{behaviour_item, finding_item, section};

pub const TITLE: &str = "Gates";

/// How compilers and linters name a place: `FILE:LINE` or `FILE(LINE,COLUMN)`.
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"^\s*(?:--> )?([^\s:(]+)[:(]([0-9]+)[:,)]"));

/// `outcome` stands for the verdict of a run that has none, such as `planned` or `cancelled`.
pub fn report(workspace: &Workspace, run: &GateRun, outcome: &'static str) -> Result<Report> {
    let verdict = run.verdict.map_or(outcome, GateVerdict::as_str);
    Ok(Report {
        verdict,
        junit: junit(run),
        markdown: markdown(run, verdict),
        annotations: annotations(workspace, run)?,
    })
}

fn annotations(workspace: &Workspace, run: &GateRun) -> Result<Vec<Annotation>> {
    let mut annotations = Vec::from_iter(run.problems.iter().map(Annotation::of_problem));
    for check in &run.checks {
        if matches!(check.status, Status::Passed | Status::Planned) {
            continue;
        }
        let level = match check.advisory {
            true => Level::Warning,
            false => Level::Error,
        };
        let mut placed = red_tests(workspace, check, level)?;
        if placed.is_empty() {
            placed = places_in_output(workspace, check, level);
        }
        if placed.is_empty() {
            let detail = check.detail.clone().unwrap_or(check.status.to_string());
            placed.push(Annotation::new(level, &check.id, detail));
        }
        annotations.append(&mut placed);
    }
    annotations.extend(run.reviews_of_settings().map(|review| {
        Annotation::new(Level::Warning, "needs review", review).at(Some(FILE_NAME.into()), None)
    }));
    annotations.extend(run.findings.iter().map(|finding| Annotation {
        level: Level::Warning,
        ..Annotation::of_finding(finding)
    }));
    annotations.extend(
        run.behaviour_changes
            .iter()
            .map(Annotation::of_behaviour_change),
    );
    Ok(annotations)
}

fn red_tests(workspace: &Workspace, check: &CheckResult, level: Level) -> Result<Vec<Annotation>> {
    let Some(run_id) = &check.tests_run_id else {
        return Ok(Vec::new());
    };
    let store = Store::open_to_read(&workspace.state_dir())?;
    let red = RedCase::gather(store.red_and_further_trials(&store.run(run_id)?)?);
    let annotation_of = |case: &RedCase| {
        let failure = case.failure();
        let annotation = Annotation::new(level, case.id().as_str(), failure.headline());
        match failure.location {
            Some(location) => annotation.at(Some(location.file), Some(location.line)),
            None => annotation,
        }
    };
    Ok(red.iter().map(annotation_of).collect())
}

fn places_in_output(workspace: &Workspace, check: &CheckResult, level: Level) -> Vec<Annotation> {
    let annotation_of = |line: &str| {
        let place = PLACE.captures(line)?;
        let file = workspace.relative(place[1].as_ref())?;
        let annotation = Annotation::new(level, &check.id, line.trim());
        let is_in_project = workspace.root().join(&file).is_file();
        is_in_project.then(|| annotation.at(Some(file), place[2].parse().ok()))
    };
    let lines = check.detail.iter().flat_map(|detail| detail.lines());
    lines.filter_map(annotation_of).collect()
}

fn case_of(check: &CheckResult) -> TestCase {
    let element = match check.status {
        Status::Passed => None,
        _ if check.advisory => Some("skipped"),
        Status::Failed => Some("failure"),
        Status::Error | Status::NotRun | Status::Planned => Some("error"),
    };
    TestCase {
        class: check.layer.to_string(),
        name: check.id.clone(),
        duration_ms: check.duration_ms.unwrap_or(0),
        element,
        detail: check.detail.clone().unwrap_or(check.status.to_string()),
    }
}

/// What keeps the verdict from `passed` is a case too, so that no reader shows it as green.
fn junit(run: &GateRun) -> String {
    let mut cases: Vec<_> = run.checks.iter().map(case_of).collect();
    for problem in &run.problems {
        let name = problem.code.as_str();
        cases.push(TestCase::error("gates", name, problem.to_string()));
    }
    for review in &run.reviews {
        cases.push(TestCase::error("gates", "needs-review", review.clone()));
    }
    junit::suite(&format!("gates {}", run.stage), &cases)
}

fn markdown(run: &GateRun, verdict: &str) -> String {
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
    lines.extend(section("Findings", &run.findings, finding_item));
    lines.extend(section(
        "Changes of behaviour",
        &run.behaviour_changes,
        behaviour_item,
    ));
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
    for review in run.reviews_of_settings() {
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
    let note = match (check.advisory, &check.reused_from) {
        (true, _) => " (advisory)",
        (false, Some(_)) => " (reused)",
        (false, None) => "",
    };
    format!(
        "| {} | {} | {status}{note} | {} |",
        text::markdown(&check.id),
        check.layer,
        text::markdown(&check.reason)
    )
}
