//! Narrows any runner's results to the cases whose id holds a keyword, in any letter case.
//!
//! A red result that does not match is kept all the same when it may have kept a matching case from
//! running: a file that did not load, a hook that failed, a crash, or the parent of a match.

use crate::base::types::{FailureKind, Outcome, Result, RunnerId, RunnerTrial};
use crate::engine::runners::Sink;

pub fn matches(keyword: &str, id: &str) -> bool {
    id.to_lowercase().contains(&keyword.to_lowercase())
}

pub struct KeywordSink<'a> {
    /// With none, everything is kept.
    keyword: Option<&'a str>,
    /// The matching cases of earlier runs and of this one.
    matching: Vec<RunnerId>,
    sink: &'a mut dyn Sink,
    pub dropped_red: bool,
}

impl<'a> KeywordSink<'a> {
    pub fn new(keyword: Option<&'a str>, known: &[RunnerId], sink: &'a mut dyn Sink) -> Self {
        let is_match = |id: &&RunnerId| keyword.is_some_and(|keyword| matches(keyword, id));
        Self {
            keyword,
            matching: known.iter().filter(is_match).cloned().collect(),
            sink,
            dropped_red: false,
        }
    }

    fn could_hide_a_match(&self, trial: &RunnerTrial) -> bool {
        let kind = trial.failure_kind();
        matches!(kind, FailureKind::Load | FailureKind::Fixture)
            || kind.ends_the_process()
            || trial.outcome == Outcome::Error && trial.case.name().is_none()
            || self.matching.iter().any(|id| id.is_within(&trial.case))
    }
}

impl Sink for KeywordSink<'_> {
    fn planned(&mut self, cases: usize) {
        if self.keyword.is_none() {
            self.sink.planned(cases);
        }
    }

    fn trial(&mut self, trial: RunnerTrial) {
        let Some(keyword) = self.keyword else {
            return self.sink.trial(trial);
        };
        if matches(keyword, &trial.case) {
            self.matching.push(trial.case.clone());
            self.sink.trial(trial);
        } else if trial.outcome.is_red() && self.could_hide_a_match(&trial) {
            self.sink.trial(trial);
        } else {
            self.dropped_red |= trial.outcome.is_red();
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.flush()
    }
}
