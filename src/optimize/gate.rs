//! The paired sequential gate: is the candidate better than the incumbent, or was it luck?

use crate::model::word_enum;
use crate::stats::paired::{self, Pair};

pub const ROUNDS: usize = 6;
const CONFIRMED_FROM: f64 = 2.0;
const PROVISIONAL_FROM: f64 = 1.0;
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

/// Runs rounds until one decides. `scores_after(r)` gives each task's first r candidate scores,
/// and at least r of the incumbent's.
pub fn paired<E>(
    mut scores_after: impl FnMut(usize) -> Result<Vec<Pair>, E>,
) -> Result<Decision, E> {
    let mut rounds = 0;
    loop {
        rounds += 1;
        let z = paired::z(&scores_after(rounds)?);
        let reaches = |threshold| z + ROUNDING >= threshold;
        let action = match rounds {
            2.. if reaches(CONFIRMED_FROM) => Action::AcceptNewBest,
            ROUNDS if reaches(PROVISIONAL_FROM) => Action::Accept,
            ROUNDS => Action::Reject,
            // The bar for going on rises with each round.
            _ if !reaches(0.25 * rounds as f64 - 1.0) => Action::Reject,
            _ => continue,
        };
        return Ok(Decision { action, rounds, z });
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
        let (mut kept, mut confirmed) = (0, 0);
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
        let percent = |count| f64::from(count) * 100.0 / f64::from(REPETITIONS);
        println!(
            "effect {effect:+}: {:.2}% kept, {:.2}% confirmed",
            percent(kept),
            percent(confirmed)
        );
        (percent(kept), percent(confirmed))
    }

    #[test]
    fn simulated_edits_are_kept_by_their_true_effect() {
        let (kept, confirmed) = simulate(0.0);
        assert!(kept <= 16.0 && confirmed <= 6.0);
        assert!(simulate(-0.1).0 <= 1.0);
        assert!(simulate(0.2).0 >= 95.0);
    }
}
