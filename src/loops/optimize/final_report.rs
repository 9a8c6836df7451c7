//! The text of skillopt.report.md.

use super::comparison::Comparison;
use super::edits::Diff;
use super::finalize::{Finalized, Recommendation};
use super::locked::LockedOptimization;
use super::state::Optimization;
use crate::base::types::Result;
use crate::base::types::text::{code_block, markdown, percent, points};

const RULE: &str = "The rule: `ship` when the whole interval is above zero; `discard` when no edit \
    was kept or the best skill scored below the seed; otherwise `iterate`.";

pub fn render(
    optimization: &LockedOptimization,
    result: &Finalized,
    compared: &Comparison,
    trials: usize,
) -> Result<String> {
    let LockedOptimization { state, store, .. } = optimization;
    let recommendation = result.recommendation.map_or("none", Recommendation::as_str);
    let ended_by = state.stop_in_words().unwrap_or("request".to_owned());
    let diff = Diff::between(&state.seed.load(store)?, &state.incumbent().load(store)?).unified;
    let diff = if diff.is_empty() {
        "None.".to_owned()
    } else {
        code_block("diff", &diff)
    };
    let cost = result
        .usage
        .in_words()
        .unwrap_or("the agent reported no cost".to_owned());
    let caveats: Vec<_> = result
        .caveats
        .iter()
        .map(|caveat| format!("- {}", markdown(caveat)))
        .collect();
    let sections = [
        format!("# Skill optimization: {}", markdown(&state.name)),
        format!("Recommendation: **{recommendation}**"),
        RULE.to_owned(),
        format!(
            "## Test\n\n{}",
            test_summary(state, result, compared.attempts)
        ),
        task_table(state, compared),
        format!("## Changelog\n\n{}", changelog(state)),
        format!("The loop ended by {ended_by}."),
        format!("## Diff\n\n{diff}"),
        format!("## Cost\n\n{trials} trials; {cost}."),
        format!("## Caveats\n\n{}", caveats.join("\n")),
    ];
    Ok(sections.join("\n\n") + "\n")
}

fn test_summary(state: &Optimization, result: &Finalized, attempts: usize) -> String {
    let difference = match result.difference {
        Some(difference) => difference.in_points(),
        None => "not measured".to_owned(),
    };
    format!(
        "Metric `{}`, {} attempts at each task.\n\nSeed {}, best {}. Difference: {difference}.",
        state.metric.kind,
        attempts,
        percent(result.seed_score),
        percent(result.best_score)
    )
}

fn task_table(state: &Optimization, compared: &Comparison) -> String {
    let Comparison {
        old: seed,
        new: best,
        ..
    } = compared;
    let mut rows = vec!["| Task | Seed | Best |\n|---|---|---|".to_owned()];
    for task in best.0.keys() {
        rows.push(format!(
            "| {} | {} | {} |",
            markdown(task),
            percent(seed.task_score(task, state.metric)),
            percent(best.task_score(task, state.metric))
        ));
    }
    rows.join("\n")
}

fn changelog(state: &Optimization) -> String {
    let mut rows = vec![
        "| Step | Action | Selection, hard | Incumbent | Change | Edit |".to_owned(),
        "|---|---|---|---|---|---|".to_owned(),
    ];
    let mut best_before: Option<f64> = None;
    for (number, step) in (1..).zip(&state.steps) {
        let hard = percent(state.measurements[step.measurement].scores.hard);
        let change = match best_before {
            Some(before) if step.action.keeps() => points(step.best_score - before),
            _ => String::new(),
        };
        rows.push(format!(
            "| {number} | {} | {hard} | {} | {change} | {} |",
            step.action,
            percent(Some(step.best_score)),
            markdown(&step.edit)
        ));
        best_before = Some(step.best_score);
    }
    rows.join("\n")
}
