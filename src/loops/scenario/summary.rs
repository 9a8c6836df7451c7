//! Reads a scenario run back as a result, at any point of its life.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, attempts};
use crate::analysis::stats::comparison::Sample;
use crate::analysis::stats::{Interval, mean, pass_hat};
use crate::base::store::Store;
use crate::base::types::{Counts, Problem, Progress, Result, Run, RunStatus, Verdict};
use crate::engine::contracts::{Ender, Grade, Turn};
use crate::engine::inputs::WatchRecord;

/// What the store keeps of a run, beside its attempts.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScenarioRecord {
    pub name: String,
    pub bundle_version: u32,
    pub inputs: usize,
    /// Inputs of the bundle that were not chosen, so the verdict says nothing of them.
    pub left_out: usize,
    /// The files have other inputs or contracts than the bundle that ran, so it cannot be green.
    pub is_outdated: bool,
    /// The share of inputs that had to pass. Null for all.
    pub min_pass_rate: Option<f64>,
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
    #[serde(flatten)]
    #[schemars(skip)]
    pub watch: WatchRecord,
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
    /// The same.
    pub tokens: Option<u64>,
    pub duration_ms: Option<i64>,
    pub progress: Option<Progress>,
    #[serde(flatten)]
    pub record: ScenarioRecord,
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
    /// Its conversation has no proper end, so grading it again cannot help.
    #[serde(skip)]
    pub is_incomplete: bool,
}

/// The attempts at one input. There is at least one.
struct Repeats<'a>(&'a [Attempt]);

impl Repeats<'_> {
    fn count(&self, grade: Grade) -> usize {
        let grades = self.0.iter().map(|attempt| attempt.grade);
        grades.filter(|other| *other == grade).count()
    }

    /// The first of those with the worst grade.
    fn worst(&self) -> &Attempt {
        let worst = self.0.iter().min_by_key(|attempt| Reverse(attempt.grade));
        worst.unwrap_or(&self.0[0])
    }

    fn is_flaky(&self) -> bool {
        self.count(Grade::Pass) > 0 && self.worst().grade >= Grade::Crash
    }

    fn failure(&self) -> Option<FailedInput> {
        let worst = self.worst();
        let cause = worst.cause()?;
        let broken = worst.notes.iter().filter(|note| note.is_failure());
        Some(FailedInput {
            id: worst.input.clone(),
            grade: worst.grade,
            outcomes: self.0.iter().map(|attempt| attempt.grade).collect(),
            contract: cause.contract.clone(),
            message: cause.detail.clone(),
            also_broken: broken.skip(1).map(|note| note.contract.clone()).collect(),
            is_incomplete: worst.grade == Grade::Unscored
                && worst.transcript.ended_by == Ender::Model,
        })
    }
}

impl ScenarioRun {
    pub fn read(store: &Store, run: &Run) -> Result<Self> {
        if let Some(refusal) = &run.refusal {
            return Err(refusal.clone());
        }
        let record: ScenarioRecord = run.record()?;
        let repeats = record.repeats as usize;
        let attempts = attempts(store, &run.id)?;
        let inputs: Vec<_> = attempts
            .chunk_by(|a, b| a.input == b.input)
            .map(Repeats)
            .collect();
        let counts = count_inputs(&inputs, repeats);
        let pass_hat = pass_hat_by_k(&inputs, repeats);
        let mut failures: Vec<_> = inputs.iter().filter_map(Repeats::failure).collect();
        failures.sort_by(|a, b| b.grade.cmp(&a.grade).then(a.contract.cmp(&b.contract)));
        Ok(Self {
            run_id: run.id.clone(),
            status: run.status,
            verdict: verdict(run.status, &record, &counts.cases),
            counts,
            pass_hat_k: pass_hat.get(repeats - 1).map(|interval| interval.estimate),
            pass_hat,
            failures,
            flaky: inputs
                .iter()
                .filter(|input| input.is_flaky())
                .map(|input| input.worst().input.clone())
                .collect(),
            should_missed: count_missed_shoulds(&attempts),
            ended_by: count_enders(&attempts),
            trials: attempts.len(),
            cost_usd: total_cost(&attempts),
            tokens: turns(&attempts)
                .filter_map(|turn| turn.tokens)
                .reduce(u64::saturating_add),
            duration_ms: run.duration_ms(),
            progress: (run.status == RunStatus::Running).then(|| run.progress.clone()),
            record,
        })
    }
}

fn verdict(status: RunStatus, record: &ScenarioRecord, counts: &Counts) -> Option<Verdict> {
    if status == RunStatus::Running {
        return None;
    }
    let is_sound = status == RunStatus::Finished && record.problems.is_empty();
    let is_enough =
        |passed: usize| passed as f64 / record.inputs as f64 >= record.min_pass_rate.unwrap_or(1.0);
    let not_red = record.inputs.saturating_sub(counts.red());
    Some(if is_sound && counts.red() > 0 && !is_enough(not_red) {
        Verdict::Red
    } else if is_sound && !record.is_outdated && is_enough(counts.passed) {
        Verdict::Green
    } else {
        Verdict::Error
    })
}

fn count_inputs(inputs: &[Repeats], repeats: usize) -> InputCounts {
    let mut counts = InputCounts::default();
    for input in inputs {
        match input.worst().grade {
            // One of its remaining repeats may yet fail.
            Grade::Pass if input.0.len() < repeats => {}
            Grade::Unscored => {
                counts.unscored += 1;
                counts.cases.total += 1;
            }
            grade => counts.cases.add(grade.outcome(), 1),
        }
    }
    counts
}

/// From k = 1, for as long as there are enough scored trials.
fn pass_hat_by_k(inputs: &[Repeats], repeats: usize) -> Vec<Interval> {
    let passed_of_scored: Vec<_> = inputs
        .iter()
        .map(|input| {
            let scored = input.0.len() - input.count(Grade::Unscored);
            (input.count(Grade::Pass), scored)
        })
        .collect();
    (1..=repeats)
        .map_while(|k| pass_hat(&passed_of_scored, k))
        .collect()
}

fn count_missed_shoulds(attempts: &[Attempt]) -> BTreeMap<String, usize> {
    let mut missed = BTreeMap::new();
    let notes = attempts.iter().flat_map(|attempt| &attempt.notes);
    for note in notes.filter(|note| !note.gates) {
        let label = match note.grade {
            Grade::Unscored => format!("{} (unscored)", note.contract),
            _ => note.contract.clone(),
        };
        *missed.entry(label).or_default() += 1;
    }
    missed
}

fn count_enders(attempts: &[Attempt]) -> BTreeMap<Ender, usize> {
    let mut enders = BTreeMap::new();
    for attempt in attempts {
        if attempt.transcript.is_simulated {
            *enders.entry(attempt.transcript.ended_by).or_default() += 1;
        }
    }
    enders
}

fn turns(attempts: &[Attempt]) -> impl Iterator<Item = &Turn> {
    attempts
        .iter()
        .flat_map(|attempt| &attempt.transcript.turns)
}

/// `None` when the target reported no cost.
fn total_cost(attempts: &[Attempt]) -> Option<f64> {
    turns(attempts)
        .filter_map(|turn| turn.cost_usd)
        .reduce(|total, cost| total + cost)
}

/// A run as one side of a comparison, with time and cost for each trial. Returns its problems too.
pub fn sample(store: &Store, run: &Run) -> Result<(Sample, Vec<Problem>)> {
    let record: ScenarioRecord = run.record()?;
    let attempts = attempts(store, &run.id)?;
    let latencies = attempts
        .iter()
        .map(|attempt| attempt.transcript.latency_ms() as f64);
    let mut sample = Sample {
        basis: record.basis,
        duration_ms: mean(latencies),
        cost_usd: total_cost(&attempts).map(|cost| cost / attempts.len() as f64),
        ..Sample::default()
    };
    for attempt in &attempts {
        if attempt.grade != Grade::Unscored {
            sample.add(&attempt.input, attempt.grade == Grade::Pass);
        }
    }
    Ok((sample, record.problems))
}
