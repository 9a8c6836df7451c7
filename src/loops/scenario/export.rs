//! A scenario run as JUnit XML and as Markdown, for CI.

use super::attempt::Attempt;
use super::summary::ScenarioRun;
use crate::base::types::{Verdict, text};
use crate::engine::contracts::Grade;
use crate::engine::junit::{self, TestCase};
use crate::engine::tool::verdict_word;

const MAX_ROWS: usize = 200;

/// A case for each input. A run that is not green for another reason has a case for that too.
pub fn junit(run: &ScenarioRun, attempts: &[Attempt]) -> String {
    let inputs = attempts.chunk_by(|a, b| a.input == b.input);
    let mut cases: Vec<_> = inputs.filter_map(case_of).collect();
    if run.verdict != Some(Verdict::Green) && cases.iter().all(|case| case.element.is_none()) {
        let verdict = verdict_word(run.verdict);
        let detail = format!("its verdict is {verdict}\n{}", notes(run).join("\n"));
        cases.push(TestCase::error("scenario", "the run", detail));
    }
    junit::suite(&run.record.name, &cases)
}

fn case_of(repeats: &[Attempt]) -> Option<TestCase> {
    let worst = repeats.iter().max_by_key(|attempt| attempt.grade)?;
    let cause = worst
        .cause()
        .map(|note| format!("{}: {}", note.contract, note.detail));
    Some(TestCase {
        class: "scenario".to_owned(),
        name: worst.input.clone(),
        duration_ms: repeats
            .iter()
            .map(|attempt| attempt.transcript.latency_ms())
            .sum(),
        element: match worst.grade {
            Grade::Pass => None,
            Grade::Fail => Some("failure"),
            Grade::Unscored | Grade::Crash => Some("error"),
        },
        detail: format!(
            "{}\n{}",
            cause.unwrap_or_default(),
            worst.transcript.in_lines()
        ),
    })
}

fn notes(run: &ScenarioRun) -> Vec<String> {
    let problems = run.record.problems.iter().map(ToString::to_string);
    problems.chain(run.record.warnings.clone()).collect()
}

/// `summary` is the counts in words.
pub fn markdown(run: &ScenarioRun, summary: &str) -> String {
    let name = text::markdown(&run.record.name);
    let mut lines = vec![
        format!("## Scenario {name}: {}\n", verdict_word(run.verdict)),
        format!("{}.\n", text::markdown(summary)),
    ];
    lines.extend(
        notes(run)
            .iter()
            .map(|note| format!("- {}", text::markdown(note))),
    );
    if !run.failures.is_empty() {
        lines.push("\n| Input | Grade | Contract | Evidence |\n|---|---|---|---|".to_owned());
    }
    for input in run.failures.iter().take(MAX_ROWS) {
        let [id, contract, evidence] =
            [&input.id, &input.contract, &input.message].map(|cell| text::markdown(cell));
        lines.push(format!(
            "| {id} | {} | {contract} | {evidence} |",
            input.grade
        ));
    }
    if run.failures.len() > MAX_ROWS {
        lines.push(format!("\nAnd {} more.", run.failures.len() - MAX_ROWS));
    }
    lines.join("\n") + "\n"
}
