//! The guard's findings as Markdown, for receipts and for the reports of CI.

use crate::analysis::guard::Finding;
use crate::analysis::guard::behaviour::BehaviourChange;
use crate::base::types::text::{code_block, markdown};

const MAX_ITEMS: usize = 50;

pub fn section<T>(title: &str, items: &[T], render_item: fn(&T) -> String) -> Vec<String> {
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

pub fn behaviour_item(change: &BehaviourChange) -> String {
    format!(
        "- {}: {}\n\n{}\n",
        markdown(&change.case),
        markdown(&change.reason),
        code_block("diff", &change.diff())
    )
}

pub fn finding_item(finding: &Finding) -> String {
    let diff = finding
        .diff
        .as_ref()
        .map(|diff| format!("\n\n{}\n", code_block("diff", diff)));
    format!(
        "- {}: {}{}",
        format!("**{}** {}", finding.rule, markdown(&finding.whereabouts())).trim_end(),
        with_code_spans(&finding.message),
        diff.unwrap_or_default()
    )
}

/// Text in which only pairs of backticks are markup.
pub fn with_code_spans(text: &str) -> String {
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
