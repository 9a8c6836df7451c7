//! A rollout on selection: measures a skill, and decides whether it is kept.
//!
//! The first one measures the baseline. Each later one puts the candidate and the incumbent through
//! the acceptance test. The incumbent's trials are pooled across candidates, which is enough to
//! reject one. But the agent may have been worse when they were made, as in an outage. So a candidate
//! is kept only if it also beats incumbent trials that were made alongside its own.

use super::acceptance::{self, Action, Decision, MAX_ROUNDS};
use super::config::GateRule;
use super::rollout::{GateResult, Rollout};
use super::scores::Results;
use super::sizing;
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
    let attempts = sizing::most_gate_attempts(state, state.splits.selection.len());
    if state.steps.is_empty() {
        let samples = state.limits.selection_samples.max(SATURATION_TRIALS);
        vec![(candidate(state, skill), samples)]
    } else if skill == state.incumbent() {
        Vec::new()
    } else {
        vec![
            (candidate(state, skill), attempts.max(SATURATION_TRIALS)),
            (incumbent_beside(state, skill), attempts),
        ]
    }
}

pub fn without_skill(state: &Optimization) -> Side {
    Side::new(state, "no-skill", &FileSetHashes::default())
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

/// Its key starts with the incumbent's, so its trials are in that pool too.
fn incumbent_beside(state: &Optimization, candidate: &FileSetHashes) -> Side {
    let mut side = incumbent(state);
    side.pool_key += &format!("/beside-{}", candidate.hash());
    side
}

/// Scores the agent with no skill. Nothing is decided.
pub fn measure_without_skill(
    pool: &mut TrialPool,
    state: &Optimization,
    record: &mut Rollout,
) -> Result<(), Halt> {
    let side = without_skill(state);
    let samples = state.limits.selection_samples;
    let control = match state.steps.is_empty() {
        true => candidate(state, &state.seed),
        false => incumbent(state),
    };
    pool.fill_beside(&side, &control, samples, "selection, with no skill")?;
    record.set_scores(&pool.results(&side, samples)?);
    record
        .warnings
        .extend(pool.mishaps(&side, "with no skill")?);
    record.best_score = state.best_score();
    Ok(())
}

/// Fills in `record`, and returns the measurement unless there is no verdict.
pub fn measure(
    pool: &mut TrialPool,
    state: &Optimization,
    skill: &FileSetHashes,
    record: &mut Rollout,
) -> Result<Option<Measurement>, Halt> {
    let (result, winner) = match state.incumbent_measurement() {
        None => baseline(pool, state, skill, record)?,
        Some(measurement) if measurement.skill == *skill => unchanged(state, measurement, record),
        Some(_) => challenge(pool, state, skill, record)?,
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
    state: &Optimization,
    skill: &FileSetHashes,
    record: &mut Rollout,
) -> Result<(GateResult, Option<Winner>), Halt> {
    let side = candidate(state, skill);
    let samples = state.limits.selection_samples;
    pool.fill(&side, samples, "baseline")?;
    let results = topped_up(pool, state, &side, samples)?;
    record.set_scores(&results);
    record.warnings.extend(pool.mishaps(&side, "of the seed")?);
    Ok((
        without_comparison(Action::Baseline, samples),
        winner_from(state, &results),
    ))
}

/// Compares a candidate with the incumbent. There is no winner when errors left too few trials.
fn challenge(
    pool: &mut TrialPool,
    state: &Optimization,
    skill: &FileSetHashes,
    record: &mut Rollout,
) -> Result<(GateResult, Option<Winner>), Halt> {
    let mut contest = Contest {
        state,
        new: candidate(state, skill),
        pooled: incumbent(state),
        alongside: incumbent_beside(state, skill),
        is_confirming: false,
        attempts: 0,
        pairs: Vec::new(),
    };
    let Decision { action, rounds, z } = contest.decide(pool)?;
    let old_results = contest.incumbent_results(pool)?;
    let Contest {
        new,
        alongside,
        attempts,
        pairs,
        ..
    } = contest;
    let new_results = if action.keeps() {
        topped_up(pool, state, &new, attempts)?
    } else {
        pool.results(&new, attempts)?
    };
    record.set_scores(&new_results);
    record.warnings.extend(pool.mishaps(&new, "of the edit")?);
    record
        .warnings
        .extend(pool.mishaps(&alongside, "of the incumbent")?);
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
    let is_unfair = pool.lacks_trials(&alongside) || (!action.keeps() && pool.lacks_trials(&new));
    let winner = if is_unfair || differences.is_empty() || record.scores.hard.is_none() {
        None
    } else if action.keeps() {
        winner_from(state, &new_results)
    } else {
        winner_from(state, &old_results)
    };
    Ok((result, winner))
}

/// A candidate against the incumbent.
struct Contest<'a> {
    state: &'a Optimization,
    new: Side,
    /// All of the incumbent's trials.
    pooled: Side,
    /// Those of them that were made for this candidate.
    alongside: Side,
    /// The pooled trials would keep the candidate, so now only those alongside count.
    is_confirming: bool,
    /// At each task so far.
    attempts: usize,
    pairs: Vec<Pair>,
}

impl Contest<'_> {
    /// Runs the configured acceptance test.
    fn decide(&mut self, pool: &mut TrialPool) -> Result<Decision, Halt> {
        let tasks = pool.tasks().len();
        match self.state.gate {
            GateRule::Paired => acceptance::paired(|round| {
                self.attempts = round * sizing::attempts_per_round(&self.state.limits, tasks);
                let step = format!("selection, round {round} of up to {MAX_ROUNDS}");
                self.measure(pool, &step, |pairs| acceptance::keeps_after(round, pairs))?;
                Ok(self.pairs.clone())
            }),
            GateRule::Strict => {
                let attempts = sizing::most_gate_attempts(self.state, tasks);
                self.attempts = attempts;
                let decide = |pairs: &[Pair]| acceptance::strict(pairs, attempts);
                self.measure(pool, "selection", |pairs| decide(pairs).action.keeps())?;
                Ok(decide(&self.pairs))
            }
        }
    }

    /// Brings `pairs` up to `attempts`.
    fn measure(
        &mut self,
        pool: &mut TrialPool,
        step: &str,
        would_keep: impl Fn(&[Pair]) -> bool,
    ) -> Result<(), Halt> {
        pool.fill_beside(&self.new, &self.alongside, self.attempts, step)?;
        if !self.is_confirming {
            let lacking = self.attempts.saturating_sub(self.earlier_attempts(pool)?);
            pool.fill_beside(&self.alongside, &self.new, lacking, step)?;
            self.pair_up(pool)?;
            self.is_confirming = would_keep(&self.pairs);
        }
        if self.is_confirming {
            pool.fill_beside(&self.alongside, &self.new, self.attempts, step)?;
            self.pair_up(pool)?;
        }
        Ok(())
    }

    /// The incumbent's attempts at each task from before this contest.
    fn earlier_attempts(&self, pool: &mut TrialPool) -> Result<usize, Halt> {
        let pooled = pool.results(&self.pooled, 0)?.0;
        let alongside = pool.results(&self.alongside, 0)?.0;
        let counts = pooled.values().zip(alongside.values());
        let earlier = counts.map(|(all, own)| all.len().saturating_sub(own.len()));
        Ok(earlier.min().unwrap_or_default())
    }

    fn pair_up(&mut self, pool: &mut TrialPool) -> Result<(), Halt> {
        let new = pool.results(&self.new, self.attempts)?.first(self.attempts);
        self.pairs = new.against(&self.incumbent_results(pool)?, self.state.metric);
        Ok(())
    }

    fn incumbent_results(&self, pool: &mut TrialPool) -> Result<Results, Halt> {
        Ok(match self.is_confirming {
            true => pool
                .results(&self.alongside, self.attempts)?
                .first(self.attempts),
            false => pool.results(&self.pooled, self.attempts)?,
        })
    }
}

/// The side's results. A perfect side gets enough trials to show whether it saturates.
fn topped_up(
    pool: &mut TrialPool,
    state: &Optimization,
    side: &Side,
    attempts: usize,
) -> Result<Results, Halt> {
    if pool.results(side, attempts)?.is_perfect(state.metric, 1) {
        pool.fill(side, SATURATION_TRIALS, "confirming a perfect score")?;
    }
    Ok(pool.results(side, attempts)?)
}

fn winner_from(state: &Optimization, results: &Results) -> Option<Winner> {
    Some(Winner {
        score: results.score(state.metric)?,
        saturates: results.is_perfect(state.metric, SATURATION_TRIALS),
    })
}
