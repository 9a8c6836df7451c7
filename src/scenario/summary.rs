//! Reads a scenario run back as a result, at any point of its life.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::conversation::Ender;
use super::grading::{Attempt, Grade};
use crate::model::{Counts, Outcome, Problem, Progress, Result, Run, RunStatus, Verdict};
use crate::stats::comparison::Sample;
use crate::stats::{Interval, pass_hat};
use crate::store::Store;

/// What the store keeps of a run, beside its attempts.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Record {
    pub name: String,
    pub bundle_version: u32,
    pub inputs: usize,
    pub repeats: u32,
    pub turn_mode: String,
    /// What must be equal for two runs to be compared.
    #[schemars(skip)]
    pub basis: BTreeMap<String, String>,
    /// Equal for a run that may take over this one's finished trials.
    #[schemars(skip)]
    pub resume_key: String,
    /// Trials taken over from an interrupted run.
    pub resumed: usize,
    /// The run whose transcripts were graded again.
    pub regraded: Option<String>,
    /// Spent on the judge and the simulated user.
    pub model_tokens: u64,
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, JsonSchema)]
pub struct InputCounts {
    /// `errored` are the inputs on which the target crashed.
    #[serde(flatten)]
    pub cases: Counts,
    pub unscored: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ScenarioRun {
    pub run_id: String,
    pub status: RunStatus,
    pub verdict: Option<Verdict>,
    /// Of inputs. One passes when all its repeats do.
    pub counts: InputCounts,
    /// The chance that an input passes `repeats` times in a row.
    pub pass_hat_k: Option<f64>,
    /// The same for each k from 1, with its 95% interval.
    pub pass_hat: Vec<Interval>,
    /// The inputs that did not pass, the worst first.
    pub failures: Vec<FailedInput>,
    /// The inputs that pass only sometimes.
    pub flaky: Vec<String>,
    /// How many trials missed each `should`.
    pub should_missed: BTreeMap<String, usize>,
    /// How many simulated conversations each party ended.
    pub ended_by: BTreeMap<Ender, usize>,
    pub trials: usize,
    /// As the target reports it.
    pub cost_usd: Option<f64>,
    pub duration_ms: Option<i64>,
    pub progress: Option<Progress>,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FailedInput {
    pub id: String,
    /// The worst of `outcomes`.
    pub grade: Grade,
    pub outcomes: Vec<Grade>,
    pub contract: String,
    pub message: String,
    /// The other contracts that the same repeat broke.
    pub also_broken: Vec<String>,
}

pub fn attempts(store: &Store, run_id: &str) -> Result<Vec<Attempt>> {
    let mut attempts: Vec<Attempt> = store.measures(run_id)?;
    attempts.sort_by(|a, b| (&a.input, a.repeat).cmp(&(&b.input, b.repeat)));
    Ok(attempts)
}

impl Grade {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Pass => Outcome::Pass,
            Self::Unscored => Outcome::Skip,
            Self::Crash => Outcome::Error,
            Self::Fail => Outcome::Fail,
        }
    }
}

fn cost(attempts: &[Attempt]) -> Option<f64> {
    attempts
        .iter()
        .flat_map(|it| &it.transcript.turns)
        .filter_map(|turn| turn.cost_usd)
        .reduce(|a, b| a + b)
}

impl ScenarioRun {
    pub fn read(store: &Store, run: &Run) -> Result<Self> {
        run.refusal.clone().map_or(Ok(()), Err)?;
        let (record, attempts): (Record, _) = (run.record()?, attempts(store, &run.id)?);
        let (mut counts, mut failures, mut flaky, mut tallies) =
            (InputCounts::default(), Vec::new(), Vec::new(), Vec::new());
        for repeats in attempts.chunk_by(|a, b| a.input == b.input) {
            let outcomes: Vec<_> = repeats.iter().map(|attempt| attempt.grade).collect();
            let worst = repeats
                .iter()
                .min_by_key(|attempt| std::cmp::Reverse(attempt.grade))
                .unwrap_or(&repeats[0]);
            let count = |grade| outcomes.iter().filter(|it| **it == grade).count();
            tallies.push((count(Grade::Pass), outcomes.len() - count(Grade::Unscored)));
            flaky.extend(
                (count(Grade::Pass) > 0 && worst.grade > Grade::Unscored)
                    .then(|| worst.input.clone()),
            );
            match worst.grade {
                // It may yet fail.
                Grade::Pass if outcomes.len() < record.repeats as usize => {}
                Grade::Unscored => {
                    (counts.unscored, counts.cases.total) =
                        (counts.unscored + 1, counts.cases.total + 1)
                }
                grade => counts.cases.add(grade.outcome(), 1),
            }
            let broken = worst
                .notes
                .iter()
                .filter(|it| it.gates && it.grade == Grade::Fail);
            failures.extend(worst.cause().map(|note| FailedInput {
                id: worst.input.clone(),
                grade: worst.grade,
                outcomes,
                contract: note.contract.clone(),
                message: note.detail.clone(),
                also_broken: broken.skip(1).map(|note| note.contract.clone()).collect(),
            }));
        }
        failures.sort_by(|a, b| (b.grade, &a.contract).cmp(&(a.grade, &b.contract)));
        let (mut should_missed, mut ended_by) = (BTreeMap::new(), BTreeMap::new());
        for attempt in &attempts {
            for note in attempt.notes.iter().filter(|note| !note.gates) {
                let unscored = if note.grade == Grade::Unscored {
                    " (unscored)"
                } else {
                    ""
                };
                *should_missed
                    .entry(format!("{}{unscored}", note.contract))
                    .or_default() += 1;
            }
            if attempt.transcript.is_simulated {
                *ended_by.entry(attempt.transcript.ended_by).or_default() += 1;
            }
        }
        let pass_hat: Vec<_> = (1..=record.repeats as usize)
            .map_while(|k| pass_hat(&tallies, k))
            .collect();
        Ok(Self {
            run_id: run.id.clone(),
            status: run.status,
            verdict: match run.status {
                RunStatus::Running => None,
                _ if !record.problems.is_empty() => Some(Verdict::Error),
                RunStatus::Finished if counts.cases.red() > 0 => Some(Verdict::Red),
                RunStatus::Finished
                    if counts.cases.passed == record.inputs && record.inputs > 0 =>
                {
                    Some(Verdict::Green)
                }
                _ => Some(Verdict::Error),
            },
            counts,
            pass_hat_k: pass_hat
                .get(record.repeats as usize - 1)
                .map(|interval| interval.estimate),
            pass_hat,
            failures,
            flaky,
            should_missed,
            ended_by,
            trials: attempts.len(),
            cost_usd: cost(&attempts),
            duration_ms: run.duration_ms(),
            progress: (run.status == RunStatus::Running).then(|| run.progress.clone()),
            record,
        })
    }
}

/// A run as one side of a comparison, with time and cost for each trial. Returns its problems too.
pub fn sample(store: &Store, run: &Run) -> Result<(Sample, Vec<Problem>)> {
    let (record, attempts): (Record, _) = (run.record()?, attempts(store, &run.id)?);
    let took = |attempt: &Attempt| {
        attempt
            .transcript
            .turns
            .iter()
            .map(|turn| turn.latency_ms as f64)
            .sum()
    };
    let mut sample = Sample {
        basis: record.basis,
        duration_ms: crate::stats::mean(attempts.iter().map(took)),
        cost_usd: cost(&attempts).map(|cost| cost / attempts.len() as f64),
        ..Sample::default()
    };
    for attempt in attempts
        .iter()
        .filter(|attempt| attempt.grade != Grade::Unscored)
    {
        sample.add(&attempt.input, attempt.grade == Grade::Pass);
    }
    Ok((sample, record.problems))
}
