//! The Markdown that a cycle or a check leaves for a pull request.

use super::judgement::Evidence;
use super::measures::MeasureKind;
use super::proof::{Survivor, Untested};
use super::state::{Cycle, Routed, Standing};
use super::view::CycleView;
use crate::analysis::guard::{CycleVerdict, Finding};
use crate::base::types::Result;
use crate::base::types::text::{self, code_block, markdown};
use crate::base::workspace::{RECEIPTS_FOLDER, Workspace, replace_file};
use crate::engine::markdown::{behaviour_item, finding_item, section, with_code_spans};

pub fn path(name: &str) -> String {
    format!("{RECEIPTS_FOLDER}/{name}.md")
}

pub fn write_for_cycle(workspace: &Workspace, cycle: &Cycle, view: &CycleView) -> Result<String> {
    let verdict = view
        .judgement
        .verdict
        .filter(|_| cycle.standing == Standing::Closed);
    let title = verdict.map_or(cycle.standing.as_str(), CycleVerdict::as_str);
    let mut lines = vec![
        format!("## Test cycle: {}\n", title.replace('_', " ")),
        format!("- **Goal:** {} ({})", markdown(&cycle.goal), cycle.kind),
        format!("- **Cycle:** {}, started {}", cycle.id, cycle.started),
    ];
    lines.extend(body(view, &cycle.approved));
    lines.extend(section("Decisions", &cycle.routes, decision_item));
    write(workspace, &cycle.id, &lines)
}

/// Checks against one base share a receipt, so that only the latest verdict stands.
pub fn write_for_check(
    workspace: &Workspace,
    view: &CycleView,
    approved: &[Finding],
) -> Result<String> {
    let verdict = view.judgement.verdict_of_findings().as_str();
    let name = format!("check-{:.10}", view.base.as_deref().unwrap_or("of-cycle"));
    write(workspace, &name, &lines_of_change(verdict, view, approved))
}

pub fn lines_of_change(verdict: &str, view: &CycleView, approved: &[Finding]) -> Vec<String> {
    let mut lines = vec![format!("## Change: {}\n", verdict.replace('_', " "))];
    if !view.goal.is_empty() {
        lines.push(format!("- **Goal:** {}", markdown(&view.goal)));
    }
    lines.extend(body(view, approved));
    lines
}

fn write(workspace: &Workspace, name: &str, lines: &[String]) -> Result<String> {
    let text = format!("<!-- schema_version: 1 -->\n{}\n", lines.join("\n"));
    replace_file(&workspace.root().join(path(name)), text.as_bytes())?;
    Ok(path(name))
}

fn body(view: &CycleView, approved: &[Finding]) -> Vec<String> {
    let judgement = &view.judgement;
    let mut lines = Vec::new();
    for (name, value) in facts(view) {
        lines.extend(value.map(|value| format!("- **{name}:** {}", markdown(&value))));
    }
    lines.extend(section("Findings", &judgement.findings, finding_item));
    lines.extend(section(
        "Approved at the command line",
        approved,
        finding_item,
    ));
    lines.extend(section(
        "Changes of behaviour",
        &judgement.behaviour_changes,
        behaviour_item,
    ));
    lines.extend(section(
        "From red to green",
        &judgement.evidence,
        evidence_item,
    ));
    let proof = &judgement.proof;
    lines.extend(section(
        "Changed statements that no test runs",
        &proof.untested,
        untested_item,
    ));
    lines.extend(section(
        "Mutants that no test notices",
        &proof.survivors,
        survivor_item,
    ));
    lines.extend(section(
        "Earlier, and not this change's doing",
        &judgement.earlier,
        finding_item,
    ));
    lines
}

fn facts(view: &CycleView) -> [(&'static str, Option<String>); 10] {
    let judgement = &view.judgement;
    let tests = judgement.counts.map(|counts| {
        let tree = judgement.tree_hash.as_deref().unwrap_or_default();
        format!(
            "{} passed, {} red, {} skipped, on tree {tree}",
            counts.passed,
            counts.red(),
            counts.skipped
        )
    });
    let replay = "the earlier tests were run against the new code".to_owned();
    let coverage = judgement
        .coverage
        .as_ref()
        .map(|measure| measure.in_words(MeasureKind::Coverage));
    let proof = &judgement.proof;
    let mutation = judgement
        .mutation
        .as_ref()
        .map(|measure| measure.in_words(MeasureKind::Mutation));
    [
        ("Reason", view.reason.clone()),
        ("Base", view.base.clone()),
        ("Tests", tests),
        ("Replay", judgement.replayed.then_some(replay)),
        (
            "Proof",
            (proof.statements > 0).then(|| proof.counts_in_words()),
        ),
        ("Coverage", coverage),
        ("Mutation", mutation),
        (
            "Red before, and not required",
            short_list(&view.preexisting),
        ),
        (
            "Differed from the last commit at the start",
            short_list(&view.differs_from_head),
        ),
        ("Not checked", short_list(&judgement.not_checked())),
    ]
}

fn short_list(items: &[impl AsRef<str>]) -> Option<String> {
    (!items.is_empty()).then(|| text::some_of(items, 5))
}

fn evidence_item(red: &Evidence) -> String {
    format!(
        "- {}: {} ({})",
        markdown(&red.case),
        markdown(&red.failure),
        markdown(&red.command.join(" "))
    )
}

fn untested_item(untested: &Untested) -> String {
    let Untested {
        path,
        line,
        statement,
    } = untested;
    format!("- {}:{line}: {}", markdown(path), markdown(statement))
}

fn survivor_item(survivor: &Survivor) -> String {
    let Survivor {
        path,
        line,
        diff,
        test,
    } = survivor;
    let test = with_code_spans(test);
    format!(
        "- {}:{line}: add {test}\n\n{}\n",
        markdown(path),
        code_block("diff", diff)
    )
}

fn decision_item(route: &Routed) -> String {
    let reason = route.reason.as_deref().unwrap_or("no reason given");
    format!(
        "- {} of {}: {}",
        markdown(route.decision.as_str()),
        markdown(&route.case),
        markdown(reason)
    )
}
