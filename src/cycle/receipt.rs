//! The Markdown that a cycle leaves for a pull request.

use super::finding::Finding;
use super::measures::{CAUGHT, COVERED};
use super::state::{Cycle, Standing};
use super::status::CycleView;
use crate::model::text::{self, code_block, markdown};
use crate::model::{IoContext, Result};
use crate::workspace::{RECEIPTS_FOLDER, Workspace, replace_file};

const MOST_ITEMS: usize = 20;
/// Names the open cycle outside the store, so that deleting the store does not go unnoticed.
const MARKER: &str = "open";

pub fn path(cycle: &Cycle) -> String {
    format!("{RECEIPTS_FOLDER}/{}.md", cycle.id)
}

pub fn write(workspace: &Workspace, cycle: &Cycle, view: &CycleView) -> Result<String> {
    replace_file(
        &workspace.root().join(path(cycle)),
        render(cycle, view).as_bytes(),
    )?;
    Ok(path(cycle))
}

pub fn marked_as_open(workspace: &Workspace) -> Option<String> {
    let id = std::fs::read_to_string(workspace.root().join(RECEIPTS_FOLDER).join(MARKER)).ok()?;
    Some(text::clip(id.trim(), 40))
}

pub fn mark_as_open(workspace: &Workspace, id: Option<&String>) -> Result<()> {
    let folder = workspace.root().join(RECEIPTS_FOLDER);
    let (marker, ignore_file) = (folder.join(MARKER), folder.join(".gitignore"));
    match id {
        Some(id) if !ignore_file.exists() => {
            replace_file(&ignore_file, format!("/{MARKER}\n/.gitignore\n").as_bytes())?;
            replace_file(&marker, id.as_bytes())
        }
        Some(id) => replace_file(&marker, id.as_bytes()),
        None if marker.exists() => std::fs::remove_file(&marker).doing("remove", &marker),
        None => Ok(()),
    }
}

fn render(cycle: &Cycle, view: &CycleView) -> String {
    let judgement = &view.judgement;
    let verdict = judgement
        .verdict
        .filter(|_| cycle.standing == Standing::Closed);
    let mut lines = vec![
        "<!-- schema_version: 1 -->".to_owned(),
        format!(
            "## Test cycle: {}\n",
            verdict
                .map_or(cycle.standing.as_str(), |it| it.as_str())
                .replace('_', " ")
        ),
        format!("- **Goal:** {} ({})", markdown(&cycle.goal), cycle.kind),
        format!("- **Cycle:** {}, started {}", cycle.id, cycle.started),
    ];
    let mut fact = |name: &str, value: Option<String>| {
        lines.extend(value.map(|value| format!("- **{name}:** {}", markdown(&value))));
    };
    let some = |items: &[String]| (!items.is_empty()).then(|| text::some_of(items, 5));
    fact("Reason", cycle.reason.clone());
    fact(
        "Tests",
        judgement.counts.map(|it| {
            format!(
                "{} passed, {} red, {} skipped, on tree {}",
                it.passed,
                it.red(),
                it.skipped,
                judgement.tree_hash.as_deref().unwrap_or_default()
            )
        }),
    );
    fact(
        "Replay",
        judgement
            .replayed
            .then(|| "the earlier tests were run against the new code".to_owned()),
    );
    if verdict.is_some() {
        fact(
            "Coverage",
            Some(
                judgement
                    .coverage
                    .as_ref()
                    .map_or("not measured".to_owned(), |it| it.in_words(COVERED)),
            ),
        );
    }
    fact(
        "Mutation",
        judgement.mutation.as_ref().map(|it| it.in_words(CAUGHT)),
    );
    fact("Red before, and not required", some(&cycle.preexisting));
    fact(
        "Differed from the last commit at the start",
        some(&cycle.differs_from_head),
    );
    fact("Not checked", some(&judgement.unchecked));

    let evidence = judgement.evidence.iter().map(|it| {
        format!(
            "- {}: {} ({})",
            markdown(&it.case),
            markdown(&it.failure),
            markdown(&it.command.join(" "))
        )
    });
    let routes = cycle.routes.iter().map(|it| {
        format!(
            "- {} of {}: {}",
            markdown(it.decision.as_str()),
            markdown(&it.case),
            markdown(it.reason.as_deref().unwrap_or("no reason given"))
        )
    });
    let sections: [(_, Vec<_>); 4] = [
        ("Findings", judgement.findings.iter().map(finding).collect()),
        (
            "Approved at the command line",
            cycle.approved.iter().map(finding).collect(),
        ),
        ("From red to green", evidence.collect()),
        ("Decisions", routes.collect()),
    ];
    for (title, items) in sections.into_iter().filter(|(_, items)| !items.is_empty()) {
        lines.push(format!("\n### {title}\n"));
        let more = items.len().checked_sub(MOST_ITEMS).filter(|more| *more > 0);
        lines.extend(
            items
                .into_iter()
                .take(MOST_ITEMS)
                .chain(more.map(|more| format!("- and {more} more"))),
        );
    }
    lines.join("\n") + "\n"
}

fn finding(finding: &Finding) -> String {
    let subject: Vec<_> = finding
        .case
        .iter()
        .cloned()
        .chain(finding.place())
        .collect();
    let diff = finding
        .diff
        .as_ref()
        .map(|diff| format!("\n\n{}\n", code_block("diff", diff)));
    format!(
        "- **{}** {}: {}{}",
        finding.rule,
        markdown(&subject.join(", ")),
        with_code(&finding.message),
        diff.unwrap_or_default()
    )
}

/// Text in which only pairs of backticks are markup.
fn with_code(text: &str) -> String {
    if text.matches('`').count() % 2 == 1 || text.contains("``") {
        return markdown(text);
    }
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => markdown(piece),
        _ => format!("`{}`", piece.replace(char::is_control, " ")),
    };
    text.split('`').enumerate().map(piece).collect()
}
