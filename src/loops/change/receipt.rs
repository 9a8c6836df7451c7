//! The Markdown that a cycle leaves for a pull request.

use super::measures::MeasureKind;
use super::state::{Cycle, Evidence, Judgement, Routed, Standing};
use crate::analysis::guard::{CycleVerdict, Finding};
use crate::base::types::text::{self, code_block, markdown};
use crate::base::types::{IoContext, Result};
use crate::base::workspace::{RECEIPTS_FOLDER, Workspace, read_text, replace_file};

const MAX_ITEMS: usize = 20;
/// Names the open cycle outside the store, so that deleting the store does not go unnoticed.
const MARKER: &str = "open";

pub fn path(cycle: &Cycle) -> String {
    format!("{RECEIPTS_FOLDER}/{}.md", cycle.id)
}

pub fn write(workspace: &Workspace, cycle: &Cycle, judgement: &Judgement) -> Result<String> {
    replace_file(
        &workspace.root().join(path(cycle)),
        render(cycle, judgement).as_bytes(),
    )?;
    Ok(path(cycle))
}

pub fn marked_as_open(workspace: &Workspace) -> Option<String> {
    let id = read_text(&workspace.root().join(RECEIPTS_FOLDER).join(MARKER), MARKER).ok()?;
    Some(text::clip(id.trim(), 40))
}

/// Writes the marker while the cycle is open, and removes it afterwards.
pub fn update_marker(workspace: &Workspace, cycle: &Cycle) -> Result<()> {
    let folder = workspace.root().join(RECEIPTS_FOLDER);
    let marker = folder.join(MARKER);
    if cycle.is_open() {
        let ignore_file = folder.join(".gitignore");
        if !ignore_file.exists() {
            replace_file(&ignore_file, format!("/{MARKER}\n/.gitignore\n").as_bytes())?;
        }
        replace_file(&marker, cycle.id.as_bytes())?;
    } else if marker.exists() {
        std::fs::remove_file(&marker).doing("remove", &marker)?;
    }
    Ok(())
}

fn render(cycle: &Cycle, judgement: &Judgement) -> String {
    let verdict = judgement
        .verdict
        .filter(|_| cycle.standing == Standing::Closed);
    let title = verdict.map_or(cycle.standing.as_str(), CycleVerdict::as_str);
    let mut lines = vec![
        "<!-- schema_version: 1 -->".to_owned(),
        format!("## Test cycle: {}\n", title.replace('_', " ")),
        format!("- **Goal:** {} ({})", markdown(&cycle.goal), cycle.kind),
        format!("- **Cycle:** {}, started {}", cycle.id, cycle.started),
    ];
    for (name, value) in facts(cycle, judgement, verdict) {
        if let Some(value) = value {
            lines.push(format!("- **{name}:** {}", markdown(&value)));
        }
    }
    lines.extend(section("Findings", &judgement.findings, finding_item));
    lines.extend(section(
        "Approved at the command line",
        &cycle.approved,
        finding_item,
    ));
    lines.extend(section(
        "From red to green",
        &judgement.evidence,
        evidence_item,
    ));
    lines.extend(section("Decisions", &cycle.routes, decision_item));
    lines.join("\n") + "\n"
}

fn facts(
    cycle: &Cycle,
    judgement: &Judgement,
    verdict: Option<CycleVerdict>,
) -> [(&'static str, Option<String>); 8] {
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
    let coverage = match &judgement.coverage {
        Some(measure) => measure.in_words(MeasureKind::Coverage),
        None => "not measured".to_owned(),
    };
    let mutation = judgement
        .mutation
        .as_ref()
        .map(|measure| measure.in_words(MeasureKind::Mutation));
    [
        ("Reason", cycle.reason.clone()),
        ("Tests", tests),
        ("Replay", judgement.replayed.then_some(replay)),
        ("Coverage", verdict.is_some().then_some(coverage)),
        ("Mutation", mutation),
        (
            "Red before, and not required",
            short_list(&cycle.preexisting),
        ),
        (
            "Differed from the last commit at the start",
            short_list(&cycle.differs_from_head),
        ),
        ("Not checked", short_list(&judgement.unchecked)),
    ]
}

fn short_list(items: &[impl AsRef<str>]) -> Option<String> {
    (!items.is_empty()).then(|| text::some_of(items, 5))
}

fn section<T>(title: &str, items: &[T], render_item: fn(&T) -> String) -> Vec<String> {
    if items.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![format!("\n### {title}\n")];
    lines.extend(items.iter().take(MAX_ITEMS).map(render_item));
    if items.len() > MAX_ITEMS {
        lines.push(format!("- and {} more", items.len() - MAX_ITEMS));
    }
    lines
}

fn evidence_item(red: &Evidence) -> String {
    format!(
        "- {}: {} ({})",
        markdown(&red.case),
        markdown(&red.failure),
        markdown(&red.command.join(" "))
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

fn finding_item(finding: &Finding) -> String {
    let diff = finding
        .diff
        .as_ref()
        .map(|diff| format!("\n\n{}\n", code_block("diff", diff)));
    format!(
        "- **{}** {}: {}{}",
        finding.rule,
        markdown(&finding.whereabouts()),
        with_code_spans(&finding.message),
        diff.unwrap_or_default()
    )
}

/// Text in which only pairs of backticks are markup.
fn with_code_spans(text: &str) -> String {
    if text.matches('`').count() % 2 == 1 || text.contains("``") {
        return markdown(text);
    }
    let mut rendered = String::new();
    for (index, piece) in text.split('`').enumerate() {
        if index % 2 == 0 {
            rendered += &markdown(piece);
        } else {
            rendered += &format!("`{}`", piece.replace(char::is_control, " "));
        }
    }
    rendered
}
