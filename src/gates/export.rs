//! A run of the gates as JUnit XML and as Markdown, for CI.

use quick_xml::escape::escape;

use super::result::{GateVerdict, Gates, Status};
use crate::model::text::{self, code_block, markdown as plain};

/// What keeps the verdict from `passed` is a case too, so that no reader shows it as green.
pub fn junit(gates: &Gates) -> String {
    let safe = |text: &str| {
        escape(text.replace(
            |c: char| c.is_control() && c != '\n' || matches!(c, '\u{fffe}' | '\u{ffff}'),
            " ",
        ))
        .into_owned()
    };
    let checks = gates.checks.iter().map(|check| {
        let element = match check.status {
            Status::Passed => "",
            _ if check.advisory => "skipped",
            Status::Failed => "failure",
            Status::Error | Status::NotRun | Status::Planned => "error",
        };
        (
            check.layer.as_str(),
            check.id.clone(),
            check.duration_ms,
            element,
            check.detail.clone().unwrap_or(check.status.to_string()),
        )
    });
    let problems = gates
        .problems
        .iter()
        .map(|it| ("gates", it.code.clone(), None, "error", it.to_string()));
    let reviews = gates.reviews.iter().map(|it| {
        (
            "gates",
            "needs-review".to_owned(),
            None,
            "error",
            it.clone(),
        )
    });
    let cases: Vec<_> = checks.chain(problems).chain(reviews).collect();
    let count = |element| cases.iter().filter(|case| case.3 == element).count();
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"gates {}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n",
        gates.stage,
        cases.len(),
        count("failure"),
        count("error"),
        count("skipped"),
    );
    for (class, name, took, element, detail) in &cases {
        let message = safe(detail.lines().next().unwrap_or_default());
        let body = if element.is_empty() {
            String::new()
        } else {
            format!(
                "<{element} message=\"{message}\">{}</{element}>",
                safe(detail)
            )
        };
        let seconds = took.unwrap_or(0) as f64 / 1000.0;
        xml += &format!(
            "  <testcase classname=\"{class}\" name=\"{}\" time=\"{seconds}\">{body}</testcase>\n",
            safe(name)
        );
    }
    xml + "</testsuite>\n"
}

pub fn markdown(gates: &Gates) -> String {
    let verdict = gates
        .verdict
        .map_or("planned", GateVerdict::as_str)
        .replace('_', " ");
    let mut lines = vec![format!("## Gates ({}): {verdict}\n", gates.stage)];
    let facts = [
        ("Tree", &gates.tree_hash),
        ("Base", &gates.base),
        ("Only the smokes of", &gates.partial),
    ];
    lines.extend(
        facts
            .iter()
            .filter_map(|(name, value)| Some(format!("- {name}: {}", plain(value.as_ref()?)))),
    );
    lines.extend(
        gates
            .problems
            .iter()
            .map(|problem| format!("- Incomplete: {}", plain(&problem.to_string()))),
    );
    lines.extend(
        gates
            .reviews
            .iter()
            .map(|loss| format!("- Needs review: {}", plain(loss))),
    );
    lines.extend(
        gates
            .warnings
            .iter()
            .map(|warning| format!("- Warning: {}", plain(warning))),
    );
    lines.extend(
        (!gates.unmapped.is_empty())
            .then(|| format!("- Unmapped: {}", plain(&text::some_of(&gates.unmapped, 20)))),
    );
    lines.push("\n| Check | Layer | Status | Why it was chosen |\n|---|---|---|---|".to_owned());
    for check in &gates.checks {
        let status = format!(
            "{}{}",
            check.status.as_str().replace('_', " "),
            if check.advisory { " (advisory)" } else { "" }
        );
        lines.push(format!(
            "| {} | {} | {status} | {} |",
            plain(&check.id),
            check.layer,
            plain(&check.reason)
        ));
    }
    for check in gates
        .checks
        .iter()
        .filter(|check| check.status != Status::Passed)
    {
        lines.extend(check.detail.iter().map(|detail| {
            format!(
                "\n### {}\n\n{}",
                plain(&check.id),
                code_block("text", detail)
            )
        }));
    }
    lines.join("\n") + "\n"
}
