//! A rollout on selection: measures a skill, and decides whether it is kept.
//!
//! The first one measures the baseline. Each later one puts the candidate and the incumbent through
//! the acceptance test. The incumbent's trials are pooled across candidates, so they are paid for
//! once.

use super::acceptance::{self, Action, Decision, MAX_ROUNDS};
use super::config::GateRule;
use super::rollout::{GateResult, Rollout};
use super::scores::Results;
use super::state::{Measurement, Optimization};
use super::trial_pool::{Halt, Side, TrialPool};
use crate::analysis::stats::paired::Pair;
use crate::base::types::{Problem, ProblemCode, text};
use crate::base::workspace::FileSetHashes;

/// Perfect trials of each task that end the loop.
const SATURATION_TRIALS: usize = 3;

/// The skill that will be the incumbent once a decision is applied.
struct Winner {
    score: f64,
    /// Whether it is perfect, so that no edit could beat it.
    saturates: bool,
}

/// The pools that a decision on `skill` draws on, with the most attempts that each may need.
pub fn sides(state: &Optimization, skill: &FileSetHashes) -> Vec<(Side, usize)> {
    let samples = state.limits.selection_samples.max(SATURATION_TRIALS);
    let attempts = if state.gate == GateRule::Paired {
        MAX_ROUNDS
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

fn candidate(state: &Optimization, skill: &FileSetHashes) -> Side {
    Side::new(state, &format!("against-{}", state.incumbent_step()), skill)
}

/// An edit that won was probably also lucky, so the trials with which it won are biased upward.
/// Under the paired test, a new incumbent therefore starts an empty pool. The baseline was not
/// chosen for its score, so its first trials stay in use.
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
    pool: &mut TrialPool,
    skill: &FileSetHashes,
    record: &mut Rollout,
) -> Result<Option<Measurement>, Halt> {
    let state = pool.state;
    let (result, winner) = match state.incumbent_measurement() {
        None => baseline(pool, skill, record)?,
        Some(measurement) if measurement.skill == *skill => unchanged(state, measurement, record),
        Some(_) => challenge(pool, skill, record)?,
    };
    let Some(winner) = winner else {
        let cause = match record.scores.hard {
            None => "every trial errored, so there is no score",
            Some(_) => "errors left too few trials to decide on",
        };
        record.problems.push(Problem::new(
            ProblemCode::NoVerdict,
            cause,
            "Repair that, then call run_rollout again. Graded trials are kept.",
        ));
        return Ok(None);
    };
    let measurement = Measurement {
        run_id: pool.job.run.id.clone(),
        skill: skill.clone(),
        against: state.incumbent_step(),
        config_hash: state.config_hash().to_owned(),
        action: result.action,
        scores: record.scores,
        confidence: result.confidence,
        best_score: winner.score,
        saturates: winner.saturates,
    };
    record.decision = Some(result);
    Ok(Some(measurement))
}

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

/// The incumbent cannot beat itself, so it is rejected without a trial.
fn unchanged(
    state: &Optimization,
    incumbent: &Measurement,
    record: &mut Rollout,
) -> (GateResult, Option<Winner>) {
    record.scores = incumbent.scores;
    record.warnings.push(format!(
        "{} is the incumbent, unchanged, so nothing was run. That is the skill to edit.",
        state.skill_folder
    ));
    let winner = state.best_score().map(|score| Winner {
        score,
        saturates: false,
    });
    (without_comparison(Action::Reject, 0), winner)
}

fn baseline(
    pool: &mut TrialPool,
    skill: &FileSetHashes,
    record: &mut Rollout,
) -> Result<(GateResult, Option<Winner>), Halt> {
    let side = candidate(pool.state, skill);
    let samples = pool.state.limits.selection_samples;
    pool.fill(&[&side], samples, "baseline")?;
    let results = topped_up(pool, &side, samples)?;
    record.set_scores(&results);
    Ok((
        without_comparison(Action::Baseline, samples),
        winner_from(pool.state, &results),
    ))
}

/// Compares a candidate with the incumbent. There is no winner when errors left too few trials.
fn challenge(
    pool: &mut TrialPool,
    skill: &FileSetHashes,
    record: &mut Rollout,
) -> Result<(GateResult, Option<Winner>), Halt> {
    let state = pool.state;
    let new = candidate(state, skill);
    let old = incumbent(state);
    let (Decision { action, rounds, z }, pairs) = decide(pool, &new, &old)?;
    let old_results = pool.results(&old, rounds)?;
    let new_results = if action.keeps() {
        topped_up(pool, &new, rounds)?
    } else {
        pool.results(&new, rounds)?
    };
    record.set_scores(&new_results);
    let differences: Vec<_> = pairs.iter().filter_map(Pair::difference).collect();
    if differences.len() < pairs.len() {
        let count = text::counted(pairs.len() - differences.len(), "task");
        record.warnings.push(format!(
            "{count} could not be compared, since the incumbent has no graded trial there."
        ));
    }
    let result = GateResult {
        action,
        rounds,
        confidence: Some(z),
        incumbent_score: old_results.score(state.metric),
        tasks_better: differences.iter().filter(|gain| **gain > 0.0).count(),
        tasks_worse: differences.iter().filter(|gain| **gain < 0.0).count(),
    };
    // Missing trials count against a candidate. It may win despite them, but not lose by them; and
    // it may not win on the tasks that remain when the incumbent's are missing.
    let is_unfair = pool.lacks_trials(&old) || (!action.keeps() && pool.lacks_trials(&new));
    let winner = if is_unfair || differences.is_empty() || record.scores.hard.is_none() {
        None
    } else if action.keeps() {
        winner_from(state, &new_results)
    } else {
        winner_from(state, &old_results)
    };
    Ok((result, winner))
}

/// Runs the configured acceptance test. Returns its decision, and the scores behind it.
fn decide(pool: &mut TrialPool, new: &Side, old: &Side) -> Result<(Decision, Vec<Pair>), Halt> {
    match pool.state.gate {
        GateRule::Paired => {
            let mut pairs = Vec::new();
            let decision = acceptance::paired(|round| {
                let step = format!("selection, round {round} of up to {MAX_ROUNDS}");
                pairs = paired_scores(pool, new, old, round, &step)?;
                Ok::<_, Halt>(pairs.clone())
            })?;
            Ok((decision, pairs))
        }
        GateRule::Strict => {
            let samples = pool.state.limits.selection_samples;
            let pairs = paired_scores(pool, new, old, samples, "selection")?;
            Ok((acceptance::strict(&pairs, samples), pairs))
        }
    }
}

fn paired_scores(
    pool: &mut TrialPool,
    new: &Side,
    old: &Side,
    attempts: usize,
    step: &str,
) -> Result<Vec<Pair>, Halt> {
    pool.fill(&[new, old], attempts, step)?;
    let mut results = pool.results(new, attempts)?;
    // A resumed rollout replays its rounds from the stored trials, and must not see later ones
    // early.
    for made in results.0.values_mut() {
        made.truncate(attempts);
    }
    Ok(results.against(&pool.results(old, attempts)?, pool.state.metric))
}

/// The side's results. A perfect side gets enough trials to show whether it saturates.
fn topped_up(pool: &mut TrialPool, side: &Side, attempts: usize) -> Result<Results, Halt> {
    if pool
        .results(side, attempts)?
        .is_perfect(pool.state.metric, 1)
    {
        pool.fill(&[side], SATURATION_TRIALS, "confirming a perfect score")?;
    }
    Ok(pool.results(side, attempts)?)
}

fn winner_from(state: &Optimization, results: &Results) -> Option<Winner> {
    Some(Winner {
        score: results.score(state.metric)?,
        saturates: results.is_perfect(state.metric, SATURATION_TRIALS),
    })
}
