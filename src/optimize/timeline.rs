//! An optimization's steps, for a chart.

use serde::Serialize;

use super::finalize::Finalized;
use super::gate::Action;
use super::rollout::Rollout;
use super::state::{Optimization, Step};
use crate::model::Result;
use crate::stats::{Interval, around};
use crate::store::Store;

#[derive(Serialize)]
pub struct Timeline {
    name: String,
    stop: Option<String>,
    steps: Vec<Point>,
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
    let timeline = |state: Optimization| {
        let point = |step: &Step| {
            let measurement = &state.measurements[step.measurement];
            let rollout: Rollout = store.run(&measurement.run_id)?.record()?;
            let trials = rollout.trials.saturating_sub(rollout.errored).max(1) as f64;
            Ok(Point {
                edit: step.edit.clone(),
                action: step.action,
                is_kept: step.action.keeps(),
                score: measurement
                    .scores
                    .hard
                    .zip(measurement.scores.soft)
                    .map(|(hard, soft)| around(state.metric.mix(hard, soft), trials)),
                best_score: step.best_score,
                diff: step.diff.clone(),
            })
        };
        let result = state
            .final_run
            .as_ref()
            .map(|id| store.run(id)?.record())
            .transpose()?;
        let steps = state.steps.iter().map(point).collect::<Result<_>>()?;
        Ok(Timeline {
            stop: state.stop_in_words(),
            name: state.name,
            steps,
            result,
        })
    };
    store
        .documents::<Optimization>()?
        .into_iter()
        .map(timeline)
        .collect()
}
