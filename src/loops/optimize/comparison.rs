//! Two skills on the same tasks, side by side, with an interval for their difference.

use super::scores::{Metric, Results};
use super::sizing;
use super::trial_pool::{Halt, Side, TrialPool};
use crate::analysis::stats::{Interval, paired};

/// How much is measured.
pub struct Plan {
    pub metric: Metric,
    pub samples: usize,
    pub min_gain: Option<f64>,
}

#[derive(Default)]
pub struct Comparison {
    pub new: Results,
    pub old: Results,
    /// New less old.
    pub difference: Option<Interval>,
    /// At each task.
    pub attempts: usize,
    /// Errors left too few trials.
    pub is_incomplete: bool,
}

/// It ends at the first look that shows a gain, or rules out one of `min_gain`.
pub fn compare(
    pool: &mut TrialPool,
    [new, old]: [&Side; 2],
    plan: &Plan,
    step: &str,
) -> Result<Comparison, Halt> {
    let tasks = pool.tasks().len();
    // The sides take turns, so that an outage or a drift of the model meets both.
    let turn = (pool.backend.rollout().concurrency as usize / tasks.max(1)).max(1);
    let mut compared = Comparison::default();
    for look in sizing::looks(plan.samples, plan.min_gain, tasks) {
        while compared.attempts < look.attempts {
            compared.attempts = look.attempts.min(compared.attempts + turn);
            let step = format!("{step}, attempt {}", compared.attempts);
            pool.fill_beside(old, new, compared.attempts, &step)?;
            pool.fill_beside(new, old, compared.attempts, &step)?;
        }
        compared.new = pool.results(new, look.attempts)?.first(look.attempts);
        compared.old = pool.results(old, look.attempts)?.first(look.attempts);
        let pairs = compared.new.against(&compared.old, plan.metric);
        compared.difference = paired::difference_within(&pairs, look.margin);
        compared.is_incomplete = pool.lacks_trials(new)
            || pool.lacks_trials(old)
            || compared.difference.is_none() && tasks > 0;
        let shows_a_gain = compared.difference.is_some_and(|gain| gain.low > 0.0);
        let at_best = paired::difference(&pairs).map(|gain| gain.high);
        if compared.is_incomplete || shows_a_gain || at_best < plan.min_gain {
            break;
        }
    }
    Ok(compared)
}
