//! skillopt.report.md.

use super::Open;
use super::edits::Diff;
use super::finalize::Finalized;
use super::scores::Results;
use crate::model::Result;
use crate::model::text::{code_block, markdown, percent, points};

pub fn write(
    open: &Open,
    result: &Finalized,
    [seed, best]: [&Results; 2],
    trials: usize,
) -> Result<String> {
    let state = &open.state;
    let recommendation = result
        .recommendation
        .map_or("none", |recommendation| recommendation.as_str());
    let difference = result
        .difference
        .map_or("not measured".to_owned(), |difference| {
            difference.in_points()
        });
    let mut lines = vec![
        format!("# Skill optimization: {}\n", markdown(&state.name)),
        format!("Recommendation: **{recommendation}**\n"),
        "The rule: `ship` when the whole interval is above zero; `discard` when no edit was kept or the best skill scored below the seed; otherwise `iterate`.\n".to_owned(),
        format!("## Test\n\nMetric `{}`, {} attempts at each task.\n", state.metric.kind, state.limits.test_samples),
        format!("Seed {}, best {}. Difference: {difference}.\n", percent(result.seed_score), percent(result.best_score)),
        "| Task | Seed | Best |\n|---|---|---|".to_owned(),
    ];
    for task in &state.splits.test {
        let [seed, best] =
            [seed, best].map(|results| percent(results.task_score(task, state.metric)));
        lines.push(format!("| {} | {seed} | {best} |", markdown(task)));
    }
    lines.push("\n## Changelog\n\n| Step | Action | Selection, hard | Incumbent | Change | Edit |\n|---|---|---|---|---|---|".to_owned());
    let mut best_before = None;
    for (number, step) in (1..).zip(&state.steps) {
        let hard = percent(state.measurements[step.measurement].scores.hard);
        let change = best_before
            .filter(|_| step.action.keeps())
            .map(|before: f64| points(step.best_score - before))
            .unwrap_or_default();
        lines.push(format!(
            "| {number} | {} | {hard} | {} | {change} | {} |",
            step.action,
            percent(Some(step.best_score)),
            markdown(&step.edit)
        ));
        best_before = Some(step.best_score);
    }
    lines.push(format!(
        "\nThe loop ended by {}.",
        state.stop_in_words().unwrap_or("request".to_owned())
    ));
    let diff = Diff::between(
        &state.seed.load(&open.store)?,
        &state.incumbent().load(&open.store)?,
    )
    .unified;
    lines.push(format!(
        "\n## Diff\n\n{}",
        if diff.is_empty() {
            "None.".to_owned()
        } else {
            code_block("diff", &diff)
        }
    ));
    lines.push(format!(
        "\n## Cost\n\n{trials} trials; {}.",
        result
            .usage
            .in_words()
            .unwrap_or("the agent reported no cost".to_owned())
    ));
    lines.push("\n## Caveats\n".to_owned());
    lines.extend(
        result
            .caveats
            .iter()
            .map(|caveat| format!("- {}", markdown(caveat))),
    );
    Ok(lines.join("\n") + "\n")
}
