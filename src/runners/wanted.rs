//! Passes on only the cases that were asked for. A runner's filters also match namesakes, and
//! report what they leave out as skipped.

use std::collections::HashSet;

use super::{Sink, Start};
use crate::model::{Result, Trial, is_within};

pub struct Wanted<'a> {
    /// Ids, files and folders. Empty means everything.
    wanted: HashSet<String>,
    sink: &'a mut dyn Sink,
    pub dropped_red: bool,
}

impl<'a> Wanted<'a> {
    pub fn new(start: &Start, sink: &'a mut dyn Sink) -> Self {
        let (paths, ids) = start.wanted();
        Self::these(&[paths, ids].concat(), sink)
    }

    pub fn these(ids: &[String], sink: &'a mut dyn Sink) -> Self {
        Self {
            wanted: ids.iter().cloned().collect(),
            sink,
            dropped_red: false,
        }
    }

    fn wants(&self, trial: &Trial) -> bool {
        let id = trial.case.as_str();
        let mut parents = id.match_indices([':', '/', ' ']).map(|(at, _)| &id[..at]);
        // A file, suite or parent test that fails takes the tests that were asked of it along.
        let stands_in =
            || trial.outcome.is_red() && self.wanted.iter().any(|wanted| is_within(wanted, id));
        self.wanted.is_empty()
            || self.wanted.contains(id)
            || parents.any(|parent| self.wanted.contains(parent) && is_within(id, parent))
            || stands_in()
    }
}

impl Sink for Wanted<'_> {
    fn planned(&mut self, cases: usize) {
        if self.wanted.is_empty() {
            self.sink.planned(cases);
        }
    }

    fn trial(&mut self, trial: Trial) {
        if self.wants(&trial) {
            self.sink.trial(trial);
        } else {
            self.dropped_red |= trial.outcome.is_red();
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.flush()
    }
}
