//! An optimization's steps, for a chart.

use serde::Serialize;

use super::acceptance::Action;
use super::finalize::Finalized;
use super::rollout::Rollout;
use super::state::{Optimization, Step};
use crate::analysis::stats::{Interval, around};
use crate::base::store::Store;
use crate::base::types::Result;

#[derive(Serialize)]
pub struct Timeline {
    name: String,
    stop: Option<String>,
    steps: Vec<Point>,
    /// On selection.
    score_without_skill: Option<f64>,
    result: Option<Finalized>,
}

#[derive(Serialize)]
struct Point {
    edit: String,
    action: Action,
    is_kept: bool,
    /// On selection, with Wilson's interval over its trials.
    score: Option<Interval>,
    best_score: f64,
    diff: String,
}

pub fn timelines(store: &Store) -> Result<Vec<Timeline>> {
    store
        .documents::<Optimization>()?
        .iter()
        .map(|state| timeline(store, state))
        .collect()
}

fn timeline(store: &Store, state: &Optimization) -> Result<Timeline> {
    let result = match &state.final_run {
        Some(run_id) => Some(store.run(run_id)?.record()?),
        None => None,
    };
    Ok(Timeline {
        name: state.name.clone(),
        stop: state.stop_in_words(),
        steps: state
            .steps
            .iter()
            .map(|step| point(store, state, step))
            .collect::<Result<_>>()?,
        score_without_skill: state.score_without_skill,
        result,
    })
}

fn point(store: &Store, state: &Optimization, step: &Step) -> Result<Point> {
    let measurement = &state.measurements[step.measurement];
    let rollout: Rollout = store.run(&measurement.run_id)?.record()?;
    let graded_trials = rollout.trials.saturating_sub(rollout.errored).max(1) as f64;
    let scores = measurement.scores.hard.zip(measurement.scores.soft);
    Ok(Point {
        edit: step.edit.clone(),
        action: step.action,
        is_kept: step.action.keeps(),
        score: scores.map(|(hard, soft)| around(state.metric.mix(hard, soft), graded_trials)),
        best_score: step.best_score,
        diff: step.diff.clone(),
    })
}
