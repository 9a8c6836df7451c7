//! Measures a skill on the selection tasks, and decides.

use super::bench::{Bench, Halt, Side};
use super::config::GateRule;
use super::gate::{self, Action, Decision};
use super::rollout::{GateResult, Rollout};
use super::scores::Results;
use super::state::{Measurement, Optimization};
use crate::model::Problem;
use crate::stats::paired::Pair;
use crate::workspace::Manifest;

/// Perfect trials of each task that end the loop.
const SATURATION_TRIALS: usize = 3;

/// The pools that a decision on `skill` draws on, with the most attempts that each may need.
pub fn sides(state: &Optimization, skill: &Manifest) -> Vec<(Side, usize)> {
    let samples = state.limits.selection_samples.max(SATURATION_TRIALS);
    let attempts = if state.gate == GateRule::Paired {
        gate::ROUNDS
    } else {
        samples
    };
    if state.steps.is_empty() {
        vec![(candidate(state, skill), samples)]
    } else if skill == state.incumbent() {
        Vec::new()
    } else {
        vec![
            (candidate(state, skill), attempts),
            (incumbent(state), attempts),
        ]
    }
}

fn candidate(state: &Optimization, skill: &Manifest) -> Side {
    Side::new(state, &format!("against-{}", state.incumbent_step()), skill)
}

/// The trials with which an edit won are biased upward, so under the paired gate a new incumbent
/// starts with none. The baseline won nothing, and keeps its own.
fn incumbent(state: &Optimization) -> Side {
    let step = state.incumbent_step();
    let role = match state.gate {
        GateRule::Paired if step > 1 => format!("incumbent-{step}"),
        _ => format!(
            "against-{}",
            state.measurements[state.steps[step - 1].measurement].against
        ),
    };
    Side::new(state, &role, state.incumbent())
}

/// Fills in `record`, and returns the measurement unless there is no verdict.
pub fn measure(
    bench: &mut Bench,
    skill: &Manifest,
    record: &mut Rollout,
) -> Result<Option<Measurement>, Halt> {
    let state = bench.state;
    let is_unchanged = !state.steps.is_empty() && skill == state.incumbent();
    let (result, best) = if is_unchanged {
        record.scores =
            state.measurements[state.steps[state.incumbent_step() - 1].measurement].scores;
        record.warnings.push(format!(
            "{} is the incumbent, unchanged, so nothing was run. That is the skill to edit.",
            state.skill_folder
        ));
        (
            without_comparison(Action::Reject, 0),
            state.best_score().map(|score| (score, false)),
        )
    } else if state.steps.is_empty() {
        baseline(bench, skill, record)?
    } else {
        challenge(bench, skill, record)?
    };
    let Some((best_score, saturates)) = best else {
        let cause = match record.scores.hard {
            None => "every trial errored, so there is no score",
            Some(_) => "errors left too few trials to decide on",
        };
        record.problems.push(Problem::new(
            "no-verdict",
            cause,
            "Repair that, then call run_rollout again. Graded trials are kept.",
        ));
        return Ok(None);
    };
    let measurement = Measurement {
        run_id: bench.job.run.id.clone(),
        skill: skill.clone(),
        against: state.incumbent_step(),
        setting: state.setting().to_owned(),
        action: result.action,
        scores: record.scores,
        confidence: result.confidence,
        best_score,
        saturates,
    };
    record.decision = Some(result);
    Ok(Some(measurement))
}

/// The score of the skill that will be the incumbent, and whether it saturates.
type Best = Option<(f64, bool)>;

fn without_comparison(action: Action, rounds: usize) -> GateResult {
    GateResult {
        action,
        rounds,
        confidence: None,
        incumbent_score: None,
        tasks_better: 0,
        tasks_worse: 0,
    }
}

fn baseline(
    bench: &mut Bench,
    skill: &Manifest,
    record: &mut Rollout,
) -> Result<(GateResult, Best), Halt> {
    let (side, samples) = (
        candidate(bench.state, skill),
        bench.state.limits.selection_samples,
    );
    bench.fill(&[&side], samples, "baseline")?;
    let results = topped_up(bench, &side, samples)?;
    record.set_scores(&results);
    Ok((
        without_comparison(Action::Baseline, samples),
        standing(bench, &results),
    ))
}

fn challenge(
    bench: &mut Bench,
    skill: &Manifest,
    record: &mut Rollout,
) -> Result<(GateResult, Best), Halt> {
    let state = bench.state;
    let (new, old) = (candidate(state, skill), incumbent(state));
    let mut pairs = Vec::new();
    let mut scores_after = |attempts: usize, step: String| -> Result<Vec<Pair>, Halt> {
        bench.fill(&[&new, &old], attempts, &step)?;
        let mut results = bench.results(&new, attempts)?;
        // A resumed rollout replays its rounds from the stored trials.
        results
            .0
            .values_mut()
            .for_each(|made| made.truncate(attempts));
        pairs = results.against(&bench.results(&old, attempts)?, state.metric);
        Ok(pairs.clone())
    };
    let Decision { action, rounds, z } = match state.gate {
        GateRule::Paired => gate::paired(|round| {
            scores_after(
                round,
                format!("selection, round {round} of up to {}", gate::ROUNDS),
            )
        })?,
        GateRule::Strict => {
            let samples = state.limits.selection_samples;
            gate::strict(&scores_after(samples, "selection".to_owned())?, samples)
        }
    };
    let old_results = bench.results(&old, rounds)?;
    let new_results = if action.keeps() {
        topped_up(bench, &new, rounds)?
    } else {
        bench.results(&new, rounds)?
    };
    record.set_scores(&new_results);
    let differences: Vec<_> = pairs.iter().filter_map(Pair::difference).collect();
    if differences.len() < pairs.len() {
        let count = crate::model::text::counted(pairs.len() - differences.len(), "task");
        record.warnings.push(format!(
            "{count} could not be compared, since the incumbent has no graded trial there."
        ));
    }
    let result = GateResult {
        action,
        rounds,
        confidence: Some(z),
        incumbent_score: old_results.score(state.metric),
        tasks_better: differences
            .iter()
            .filter(|difference| **difference > 0.0)
            .count(),
        tasks_worse: differences
            .iter()
            .filter(|difference| **difference < 0.0)
            .count(),
    };
    // Missing trials count against a candidate. It may win despite them, but not lose by them; and
    // it may not win on the tasks that remain when the incumbent's are missing.
    let is_unfair = bench.lacks_trials(&old) || !action.keeps() && bench.lacks_trials(&new);
    let is_decided = !is_unfair && !differences.is_empty() && record.scores.hard.is_some();
    let best = standing(
        bench,
        if action.keeps() {
            &new_results
        } else {
            &old_results
        },
    );
    Ok((result, best.filter(|_| is_decided)))
}

/// The side's results. A perfect side gets enough trials to show whether it saturates.
fn topped_up(bench: &mut Bench, side: &Side, attempts: usize) -> Result<Results, Halt> {
    if bench
        .results(side, attempts)?
        .is_perfect(bench.state.metric, 1)
    {
        bench.fill(&[side], SATURATION_TRIALS, "confirming a perfect score")?;
    }
    Ok(bench.results(side, attempts)?)
}

fn standing(bench: &Bench, results: &Results) -> Best {
    let metric = bench.state.metric;
    Some((
        results.score(metric)?,
        results.is_perfect(metric, SATURATION_TRIALS),
    ))
}
