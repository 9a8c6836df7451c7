//! The acceptance test: is the candidate better than the incumbent, or was it luck?
//!
//! An agent's results are noisy, so one higher mean proves little. The paired test works in rounds.
//! Each round adds attempts at every selection task for both skills, and computes `z`: the mean
//! of the differences by task, in standard errors. From the second round on, a `z` of 2 confirms
//! the candidate. One that falls below a bar, which rises with each round, is rejected early to
//! save trials. After the last round, a `z` of 1 keeps the candidate provisionally. The simulation
//! in the tests below measures how often a harmful, a neutral and a good edit are kept.
//!
//! The config calls this test the `gate`. It has nothing to do with the gates loop.

use crate::analysis::stats::paired::{self, Pair};
use crate::base::types::word_enum;

pub const MAX_ROUNDS: usize = 6;
const MIN_CONFIRMED_Z: f64 = 2.0;
const MIN_PROVISIONAL_Z: f64 = 1.0;
/// Scores are sums of fractions, so exact cases land just beside their threshold.
const ROUNDING: f64 = 1e-9;

word_enum!(Action {
    Baseline = "baseline",
    /// Kept, and confirmed.
    AcceptNewBest = "accept_new_best",
    /// Kept, provisionally.
    Accept = "accept",
    Reject = "reject",
    /// Measured, and never logged.
    Abandoned = "abandoned",
});

impl Action {
    /// Whether its skill becomes the incumbent.
    pub fn keeps(self) -> bool {
        matches!(self, Self::Baseline | Self::AcceptNewBest | Self::Accept)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Decision {
    pub action: Action,
    pub rounds: usize,
    pub z: f64,
}

/// Runs rounds until one decides. `scores_after(r)` gives the candidate's scores of the first r
/// rounds, and at least as many of the incumbent's.
pub fn paired<E>(
    mut scores_after: impl FnMut(usize) -> Result<Vec<Pair>, E>,
) -> Result<Decision, E> {
    let mut rounds = 0;
    loop {
        rounds += 1;
        let z = paired::z(&scores_after(rounds)?);
        let action = action_after(rounds, z);
        tracing::debug!(
            rounds,
            z,
            ?action,
            "compared the candidate with the incumbent"
        );
        if let Some(action) = action {
            return Ok(Decision { action, rounds, z });
        }
    }
}

/// Whether the paired test keeps a candidate that has these scores after so many rounds.
pub fn keeps_after(rounds: usize, pairs: &[Pair]) -> bool {
    action_after(rounds, paired::z(pairs)).is_some_and(Action::keeps)
}

/// `None` when another round is needed.
fn action_after(rounds: usize, z: f64) -> Option<Action> {
    let z = z + ROUNDING;
    let min_z_to_continue = 0.25 * rounds as f64 - 1.0;
    match rounds {
        2.. if z >= MIN_CONFIRMED_Z => Some(Action::AcceptNewBest),
        MAX_ROUNDS if z >= MIN_PROVISIONAL_Z => Some(Action::Accept),
        MAX_ROUNDS => Some(Action::Reject),
        _ if z >= min_z_to_continue => None,
        _ => Some(Action::Reject),
    }
}

/// Keeps any candidate whose mean is higher, however slightly.
pub fn strict(pairs: &[Pair], rounds: usize) -> Decision {
    let is_higher =
        paired::difference(pairs).is_some_and(|difference| difference.estimate > ROUNDING);
    Decision {
        action: if is_higher {
            Action::AcceptNewBest
        } else {
            Action::Reject
        },
        rounds,
        z: paired::z(pairs),
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    /// Tasks that the edit fixes, breaks, or leaves passing.
    fn steady(fixed: usize, broken: usize) -> (Action, usize) {
        let outcomes = [
            vec![(1.0, 0.0); fixed],
            vec![(0.0, 1.0); broken],
            vec![(1.0, 1.0); 2],
        ]
        .concat();
        let pairs = |rounds| {
            outcomes
                .iter()
                .map(|&(new, old)| Pair {
                    candidate: vec![new; rounds],
                    baseline: vec![old; rounds],
                })
                .collect()
        };
        let Ok(decision) = paired(|rounds| Ok::<_, Infallible>(pairs(rounds)));
        (decision.action, decision.rounds)
    }

    #[test]
    fn steady_tasks_are_decided_in_the_expected_round() {
        assert_eq!(steady(1, 0), (Action::AcceptNewBest, 3));
        assert_eq!(steady(3, 0), (Action::AcceptNewBest, 2));
        assert_eq!(steady(0, 1), (Action::Reject, 1));
        assert_eq!(steady(0, 0), (Action::Reject, 5));
        assert_eq!(steady(1, 1), (Action::Reject, 5));
        assert_eq!(steady(2, 1), (Action::Accept, 6));
    }

    /// The percentages kept and confirmed, of edits with this true effect on 20 noisy tasks.
    /// A gain removes the same share of each task's failures, and a loss of its passes.
    fn simulate(effect: f64) -> (f64, f64) {
        const REPETITIONS: u32 = 20_000;
        let mut random = fastrand::Rng::with_seed(1);
        let mut kept = 0;
        let mut confirmed = 0;
        for _ in 0..REPETITIONS {
            let before: Vec<_> = (0..20).map(|_| 0.2 + 0.7 * random.f64()).collect();
            let mean = before.iter().sum::<f64>() / 20.0;
            let after = |rate: f64| {
                rate + effect
                    * if effect > 0.0 {
                        (1.0 - rate) / (1.0 - mean)
                    } else {
                        rate / mean
                    }
            };
            let mut pairs = vec![Pair::default(); 20];
            let Ok(decision) = paired(|_| {
                for (pair, &rate) in pairs.iter_mut().zip(&before) {
                    pair.candidate.push(f64::from(random.f64() < after(rate)));
                    pair.baseline.push(f64::from(random.f64() < rate));
                }
                Ok::<_, Infallible>(pairs.clone())
            });
            kept += u32::from(decision.action.keeps());
            confirmed += u32::from(decision.action == Action::AcceptNewBest);
        }
        let kept = f64::from(kept) * 100.0 / f64::from(REPETITIONS);
        let confirmed = f64::from(confirmed) * 100.0 / f64::from(REPETITIONS);
        println!("effect {effect:+}: {kept:.2}% kept, {confirmed:.2}% confirmed");
        (kept, confirmed)
    }

    #[test]
    fn simulated_edits_are_kept_by_their_true_effect() {
        let (kept, confirmed) = simulate(0.0);
        assert!(kept <= 16.0 && confirmed <= 6.0);
        assert!(simulate(-0.1).0 <= 1.0);
        assert!(simulate(0.2).0 >= 95.0);
    }
}
