//! Statistics that the loops share.

pub mod comparison;
pub mod paired;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::types::text;

/// The normal quantile of a two-sided 95% interval.
pub const Z_95: f64 = 1.959_964;

/// An estimate with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// For a difference of shares: `+12 points (95% interval +3 to +21)`.
    pub fn in_points(&self) -> String {
        let [estimate, low, high] = [self.estimate, self.low, self.high].map(text::points);
        format!("{estimate} points (95% interval {low} to {high})")
    }
}

/// A rate with Wilson's interval, which holds near 0 and 1 too.
pub fn wilson(hits: usize, trials: usize) -> Interval {
    around(hits as f64 / trials as f64, trials as f64)
}

/// The chance that a case passes `k` times in a row, from each case's passes and trials. A case
/// that only passed, fewer than `k` times, cannot say. The interval takes the cases as a sample.
pub fn pass_hat(cases: &[(usize, usize)], k: usize) -> Option<Interval> {
    let chances: Vec<_> = cases
        .iter()
        .filter_map(|&(passes, trials)| chance_of_only_passes(passes, trials, k))
        .collect();
    let estimate = mean(chances.iter().copied())?;
    Some(around(estimate, chances.len() as f64))
}

/// The chance that `k` of a case's trials, drawn without replacement, are all passes.
fn chance_of_only_passes(passes: usize, trials: usize, k: usize) -> Option<f64> {
    if trials < k && passes >= trials {
        return None;
    }
    let draws = (0..k.min(trials))
        .map(|drawn| passes.saturating_sub(drawn) as f64 / (trials - drawn) as f64);
    Some(draws.product())
}

/// Wilson's interval for any share from 0 to 1.
pub fn around(estimate: f64, n: f64) -> Interval {
    let pull = Z_95 * Z_95 / n;
    let centre = (estimate + pull / 2.0) / (1.0 + pull);
    let margin = Z_95 * (estimate * (1.0 - estimate) / n + pull / (4.0 * n)).sqrt() / (1.0 + pull);
    Interval {
        estimate,
        low: (centre - margin).clamp(0.0, estimate),
        high: (centre + margin).clamp(estimate, 1.0),
    }
}

/// `None` when there is nothing to average.
pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut sum = 0.0;
    let mut count = 0_u32;
    for value in values {
        sum += value;
        count += 1;
    }
    (count > 0).then(|| sum / f64::from(count))
}

#[cfg(test)]
mod tests {
    #[test]
    fn pass_hat_draws_without_replacement() {
        let estimate = |cases: &[_], k| {
            super::pass_hat(cases, k).map(|interval| (interval.estimate * 1000.0).round())
        };
        assert_eq!(estimate(&[(8, 10)], 3), Some(467.0));
        assert_eq!(estimate(&[(3, 3), (2, 3), (1, 2), (2, 2)], 3), Some(333.0));
        assert_eq!(estimate(&[(0, 0)], 1), None);
    }
}
