//! Whether one run is better than another, and by how much.
//!
//! Cases are paired by name. A side is better only when the whole 95% interval of the mean
//! difference lies on its side of zero.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Interval;
use super::paired::{self, Pair};
use crate::base::types::word_enum;

word_enum!(Standing { Better = "better", Worse = "worse", Inconclusive = "inconclusive" });

/// One side of a comparison.
#[derive(Debug, Clone, Default)]
pub struct Sample {
    /// What must be equal for two sides to be alike, by name.
    pub basis: BTreeMap<String, String>,
    /// Each case's trials, from 0 to 1.
    pub scores: BTreeMap<String, Vec<f64>>,
    pub duration_ms: Option<f64>,
    pub cost_usd: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub verdict: Standing,
    /// The candidate's pass rate less the baseline's, with its 95% interval.
    pub difference: Option<Interval>,
    pub cases: usize,
    pub regressed: Vec<String>,
    pub fixed: Vec<String>,
    /// Cases with a result on one side only.
    pub unpaired: Vec<String>,
    /// The baseline's, then the candidate's.
    pub duration_ms: [Option<f64>; 2],
    pub cost_usd: [Option<f64>; 2],
}

impl Sample {
    pub fn add(&mut self, case: &str, has_passed: bool) {
        self.scores
            .entry(case.to_owned())
            .or_default()
            .push(f64::from(has_passed));
    }

    /// The names of the parts of the basis in which two sides differ.
    pub fn unlike<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let names = self.basis.keys().chain(other.basis.keys());
        names
            .filter(|name| self.basis.get(*name) != other.basis.get(*name))
            .map(String::as_str)
            .collect()
    }
}

pub fn compare(baseline: &Sample, candidate: &Sample) -> Comparison {
    let cases: BTreeSet<_> = baseline
        .scores
        .keys()
        .chain(candidate.scores.keys())
        .collect();
    let mut pairs = Vec::new();
    let mut regressed = Vec::new();
    let mut fixed = Vec::new();
    let mut unpaired = Vec::new();
    for &case in &cases {
        let pair = Pair {
            baseline: baseline.scores.get(case).cloned().unwrap_or_default(),
            candidate: candidate.scores.get(case).cloned().unwrap_or_default(),
        };
        match pair.difference() {
            None => unpaired.push(case.clone()),
            Some(difference) if difference < 0.0 => regressed.push(case.clone()),
            Some(difference) if difference > 0.0 => fixed.push(case.clone()),
            Some(_) => {}
        }
        pairs.push(pair);
    }
    let difference = paired::difference(&pairs);
    Comparison {
        verdict: match difference {
            Some(interval) if interval.low > 0.0 => Standing::Better,
            Some(interval) if interval.high < 0.0 => Standing::Worse,
            _ => Standing::Inconclusive,
        },
        difference,
        cases: cases.len() - unpaired.len(),
        regressed,
        fixed,
        unpaired,
        duration_ms: [baseline.duration_ms, candidate.duration_ms],
        cost_usd: [baseline.cost_usd, candidate.cost_usd],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of comparisons that call two agents different, when one is ahead by `lead`.
    fn called_different(cases: usize, repeats: usize, lead: f64) -> f64 {
        const ROUNDS: usize = 4000;
        let mut random = fastrand::Rng::with_seed(7);
        let decided = (0..ROUNDS).filter(|_| {
            let mut sides = [Sample::default(), Sample::default()];
            for case in 0..cases {
                let rate = 0.2 + 0.6 * random.f64();
                for (side, rate) in sides.iter_mut().zip([rate, rate + lead]) {
                    let trials = (0..repeats).map(|_| f64::from(random.f64() < rate));
                    side.scores.insert(case.to_string(), trials.collect());
                }
            }
            compare(&sides[0], &sides[1]).verdict != Standing::Inconclusive
        });
        decided.count() as f64 / ROUNDS as f64
    }

    #[test]
    fn identical_agents_are_rarely_called_different() {
        for (cases, repeats) in [(3, 3), (10, 1), (10, 5), (50, 1), (50, 5)] {
            let rate = called_different(cases, repeats, 0.0);
            println!("{cases} inputs, {repeats} repeats: {:.1}%", rate * 100.0);
            assert!(rate <= 0.05, "{cases} x {repeats}: {rate}");
        }
        let power = called_different(30, 5, 0.2);
        println!(
            "30 inputs, 5 repeats, 20 points ahead: {:.1}%",
            power * 100.0
        );
        assert!(power > 0.9, "{power}");
    }
}
