//! Compares two sides on the same cases. Only differences within a case count, so it does not
//! matter that some cases are much harder than others.
//!
//! Each case gives a difference of means, and the variance that this would have if both sides were
//! the same. `z` weighs the cases by their numbers of trials, and serves as a test. `difference`
//! weighs them equally, and serves as an estimate with an interval.

use super::{Interval, Z_95, mean};

/// One case's scores, each from 0 to 1. A case that lacks either side is left out.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pair {
    pub candidate: Vec<f64>,
    pub baseline: Vec<f64>,
}

impl Pair {
    /// The candidate's mean less the baseline's.
    pub fn difference(&self) -> Option<f64> {
        Some(mean(self.candidate.iter().copied())? - mean(self.baseline.iter().copied())?)
    }

    /// The variance of that difference if the two sides were the same.
    fn null_variance(&self) -> f64 {
        let scores = || self.candidate.iter().chain(&self.baseline).copied();
        let pooled = mean(scores()).unwrap_or_default();
        let squares: f64 = scores().map(|score| (score - pooled).powi(2)).sum();
        squares / ((self.candidate.len() + self.baseline.len()) as f64 - 1.0) / self.weight()
    }

    /// The inverse of the factor by which a trial's variance enters the difference.
    fn weight(&self) -> f64 {
        let candidate_trials = self.candidate.len() as f64;
        let baseline_trials = self.baseline.len() as f64;
        candidate_trials * baseline_trials / (candidate_trials + baseline_trials)
    }
}

/// Below this, a variance is only rounding error.
const NO_VARIANCE: f64 = 1e-12;

/// The cases that have both sides, each with its difference.
fn compared(pairs: &[Pair]) -> impl Iterator<Item = (&Pair, f64)> {
    pairs
        .iter()
        .filter_map(|pair| Some((pair, pair.difference()?)))
}

/// How many standard errors the candidate is ahead. For passes and fails this is the
/// Cochran-Mantel-Haenszel statistic.
pub fn z(pairs: &[Pair]) -> f64 {
    let mut lead = 0.0;
    let mut variance = 0.0;
    for (pair, difference) in compared(pairs) {
        lead += pair.weight() * difference;
        variance += pair.weight().powi(2) * pair.null_variance();
    }
    if variance < NO_VARIANCE {
        0.0
    } else {
        lead / variance.sqrt()
    }
}

/// The mean difference over these cases. Its interval covers the noise between attempts, not the
/// choice of cases.
fn normal_interval(pairs: &[Pair], quantile: f64) -> Option<Interval> {
    let estimate = mean(compared(pairs).map(|(_, difference)| difference))?;
    let variance: f64 = compared(pairs).map(|(pair, _)| pair.null_variance()).sum();
    let margin = if variance < NO_VARIANCE {
        // No score varied. By the rule of three, a rate under 3/n could have gone unseen.
        let trials: usize = compared(pairs)
            .map(|(pair, _)| pair.candidate.len().min(pair.baseline.len()))
            .sum();
        3.0 / trials as f64
    } else {
        quantile * variance.sqrt() / compared(pairs).count() as f64
    };
    Some(Interval {
        estimate,
        low: (estimate - margin).max(-1.0),
        high: (estimate + margin).min(1.0),
    })
}

/// The mean difference, with its interval. Where every trial is a pass or a fail, the interval is
/// widened by half a count: with few trials the normal curve would otherwise claim too much.
pub fn difference(pairs: &[Pair]) -> Option<Interval> {
    difference_within(pairs, Z_95)
}

/// The same with a margin of `quantile` standard errors, for data that are looked at several times.
pub fn difference_within(pairs: &[Pair], quantile: f64) -> Option<Interval> {
    let interval = normal_interval(pairs, quantile)?;
    let mut scores = pairs
        .iter()
        .flat_map(|pair| pair.candidate.iter().chain(&pair.baseline));
    if scores.any(|score| score.fract() != 0.0) {
        return Some(interval);
    }
    let half_a_count = 0.5 / compared(pairs).map(|(pair, _)| pair.weight()).sum::<f64>();
    Some(Interval {
        estimate: interval.estimate,
        low: (interval.low - half_a_count).max(-1.0),
        high: (interval.high + half_a_count).min(1.0),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(passes: &[(usize, usize)]) -> Vec<Pair> {
        let of_three = |passes| (0..3).map(|attempt| f64::from(attempt < passes)).collect();
        passes
            .iter()
            .map(|&(candidate, baseline)| Pair {
                candidate: of_three(candidate),
                baseline: of_three(baseline),
            })
            .collect()
    }

    #[test]
    fn z_matches_the_worked_example_and_skips_one_sided_cases() {
        let mut pairs = pairs(&[(3, 1), (2, 2), (1, 0), (3, 2)]);
        pairs.push(Pair {
            candidate: vec![1.0; 3],
            baseline: Vec::new(),
        });
        assert!((z(&pairs) - 1.7541).abs() < 5e-5, "{}", z(&pairs));
    }

    #[test]
    fn an_interval_is_never_a_point() {
        let same = normal_interval(&pairs(&[(3, 3), (0, 0)]), Z_95).unwrap();
        assert_eq!(
            same,
            Interval {
                estimate: 0.0,
                low: -0.5,
                high: 0.5
            }
        );
        let better = normal_interval(&pairs(&[(3, 0), (3, 3)]), Z_95).unwrap();
        assert!(
            better.estimate == 0.5 && (better.low - 0.0617).abs() < 1e-3,
            "{better:?}"
        );
        assert_eq!(difference(&[]), None);
    }
}
