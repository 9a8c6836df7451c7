//! How many trials it takes to find a gain, and what gain a number of trials can find.
//!
//! Both assume the noisiest case: tasks that pass half of the time. Steadier tasks show a gain sooner,
//! and the gate and the final test then stop early.

use schemars::JsonSchema;
use serde::Serialize;

use super::acceptance::MAX_ROUNDS;
use super::config::GateRule;
use super::scores::Usage;
use super::state::{Limits, Optimization};
use crate::analysis::stats::Z_95;
use crate::base::types::text;

/// A gain of so many standard errors passes the gate, or the final test, about 6 times in 7.
const GAIN_FOR_THE_GATE: f64 = 2.5;
const GAIN_FOR_THE_TEST: f64 = 3.2;
/// Of the difference between two trials that each pass half of the time.
const VARIANCE: f64 = 0.5;
/// O'Brien and Fleming's margins for four evenly spaced looks, in standard errors. All four
/// intervals hold at once 95 times in 100.
const MARGINS: [f64; 4] = [4.049, 2.863, 2.337, 2.024];

/// A point at which a comparison may end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Look {
    /// At each task, by then.
    pub attempts: usize,
    /// Of its interval, in standard errors.
    pub margin: f64,
}

/// The attempts at each task in each of `parts` equal parts.
fn attempts_to_find(gain: f64, standard_errors: f64, tasks: usize, parts: usize) -> usize {
    let trials = VARIANCE * (standard_errors / gain).powi(2);
    (trials.round() as usize).div_ceil(tasks.max(1) * parts)
}

fn gain_found_by(trials: usize, standard_errors: f64) -> f64 {
    standard_errors * (VARIANCE / trials as f64).sqrt()
}

/// The attempts that each round of the paired gate adds at each of so many tasks.
pub fn attempts_per_round(limits: &Limits, tasks: usize) -> usize {
    let sized = |gain| attempts_to_find(gain, GAIN_FOR_THE_GATE, tasks, MAX_ROUNDS);
    limits.min_gain.map_or(1, sized)
}

/// The most attempts that a decision makes at each selection task, for each skill.
pub fn most_gate_attempts(state: &Optimization, tasks: usize) -> usize {
    let limits = &state.limits;
    let in_all_rounds = MAX_ROUNDS * attempts_per_round(limits, tasks);
    match state.gate {
        GateRule::Paired => in_all_rounds,
        GateRule::Strict if limits.min_gain.is_some() => {
            in_all_rounds.max(limits.selection_samples)
        }
        GateRule::Strict => limits.selection_samples,
    }
}

/// The most that the baseline, a train rollout and one decision can take.
pub fn trials_for_a_first_edit(state: &Optimization) -> usize {
    let tasks = state.splits.selection.len();
    let attempts = state.limits.selection_samples + 2 * most_gate_attempts(state, tasks);
    attempts * tasks + state.splits.train.len()
}

/// One look after `samples` attempts, unless `min_gain` needs more than those.
pub fn looks(samples: usize, min_gain: Option<f64>, tasks: usize) -> Vec<Look> {
    let step = min_gain
        .filter(|gain| gain_found_by(samples * tasks, GAIN_FOR_THE_TEST) > *gain)
        .map(|gain| attempts_to_find(gain, GAIN_FOR_THE_TEST, tasks, MARGINS.len()));
    let Some(step) = step else {
        return vec![Look {
            attempts: samples,
            margin: Z_95,
        }];
    };
    let look = |(number, margin)| Look {
        attempts: number * step,
        margin,
    };
    (1..).zip(MARGINS).map(look).collect()
}

/// What a config can show, and the most that it may cost, retries aside.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Outlook {
    /// A true gain of this size usually ends in `ship`. Null when none would.
    pub detectable_gain: Option<f64>,
    /// For one edit: a train rollout, and the gate.
    pub trials_per_edit: usize,
    pub test_trials: usize,
    /// For the whole loop, within its limits.
    pub most_trials: usize,
    /// At the mean cost of the trials so far.
    pub most_cost_usd: Option<f64>,
}

impl Outlook {
    /// `spent` is the number of trials so far, and their cost.
    pub fn of(state: &Optimization, spent: (usize, Usage)) -> Self {
        let limits = &state.limits;
        let [train, selection, test] = [
            &state.splits.train,
            &state.splits.selection,
            &state.splits.test,
        ]
        .map(Vec::len);
        let gate_trials = selection * most_gate_attempts(state, selection);
        let looks = looks(limits.test_samples, limits.min_gain, test);
        let test_trials = test * looks.last().map_or(0, |look| look.attempts);
        let gain = gain_found_by(gate_trials, GAIN_FOR_THE_GATE)
            .max(gain_found_by(test_trials, GAIN_FOR_THE_TEST));
        let trials_per_edit = train + 2 * gate_trials;
        let edits = limits.max_steps as usize - 1;
        let loop_trials = selection * limits.selection_samples + edits * trials_per_edit;
        let budget = limits.max_trials.map_or(usize::MAX, |most| most as usize);
        let most_trials = loop_trials.min(budget) + 2 * test_trials;
        let (trials, usage) = spent;
        let cost_of_all = |cost| cost / trials as f64 * most_trials as f64;
        Self {
            detectable_gain: Some(gain).filter(|gain| *gain <= 1.0),
            trials_per_edit,
            test_trials: 2 * test_trials,
            most_trials,
            most_cost_usd: usage.cost_usd.map(cost_of_all),
        }
    }

    pub fn in_words(&self, min_gain: Option<f64>) -> String {
        let gain = match self.detectable_gain {
            Some(gain) => format!("a gain of about {:.0} points or more", gain * 100.0),
            None => "hardly any gain".to_owned(),
        };
        let remedy = match min_gain {
            None => "; set `minGain` in the config to find a smaller one",
            Some(_) => "",
        };
        let cost = self
            .most_cost_usd
            .map(|cost| format!(" (about ${cost:.2})"));
        format!(
            "On noisy tasks it can show {gain}{remedy}. It costs up to {} an edit, {} for the final test, and {} \
            in all{}.",
            text::counted(self.trials_per_edit, "trial"),
            self.test_trials,
            self.most_trials,
            cost.unwrap_or_default()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_smaller_gain_or_fewer_tasks_take_more_attempts() {
        let attempts = |min_gain, tasks| -> Vec<_> {
            let looks = looks(3, min_gain, tasks);
            looks.iter().map(|look| look.attempts).collect()
        };
        assert_eq!(attempts(None, 4), [3]);
        assert_eq!(attempts(Some(0.2), 4), [8, 16, 24, 32]);
        assert_eq!(attempts(Some(0.1), 4), [32, 64, 96, 128]);
        assert_eq!(attempts(Some(0.2), 16), [2, 4, 6, 8]);
        assert_eq!(attempts(Some(0.2), 50), [3]);
    }
}
