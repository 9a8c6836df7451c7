//! Statistics that the loops share.

pub mod paired;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The normal quantile of a two-sided 95% interval.
const Z_95: f64 = 1.959_964;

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
        let [estimate, low, high] =
            [self.estimate, self.low, self.high].map(crate::model::text::points);
        format!("{estimate} points (95% interval {low} to {high})")
    }
}

/// A rate with Wilson's interval, which holds near 0 and 1 too.
pub fn wilson(hits: usize, trials: usize) -> Interval {
    let (estimate, n) = (hits as f64 / trials as f64, trials as f64);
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
    let (sum, count) =
        values.into_iter().fold((0.0, 0_u32), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}
