//! Passes results on, and remembers which cases reported and which were red.

use std::collections::HashSet;

use super::Sink;
use crate::base::types::{Result, RunnerId, RunnerTrial};

pub(super) struct RecordingSink<'a> {
    sink: &'a mut dyn Sink,
    pub reported: Reported,
}

#[derive(Default)]
pub(super) struct Reported {
    /// Each id that came, and all its parents.
    ids_and_parents: HashSet<String>,
    red: HashSet<RunnerId>,
}

impl Reported {
    /// Whether this case or a member of it reported, or a parent failed and took it along.
    pub fn accounts_for(&self, id: &RunnerId) -> bool {
        self.ids_and_parents.contains(id.as_str())
            || id
                .parents()
                .any(|parent| self.red.contains(&RunnerId::from(parent)))
    }
}

impl<'a> RecordingSink<'a> {
    pub fn new(sink: &'a mut dyn Sink) -> Self {
        Self {
            sink,
            reported: Reported::default(),
        }
    }

    pub fn has_red(&self) -> bool {
        !self.reported.red.is_empty()
    }
}

impl Sink for RecordingSink<'_> {
    fn planned(&mut self, cases: usize) {
        self.sink.planned(cases);
    }

    fn trial(&mut self, trial: RunnerTrial) {
        let known = &mut self.reported.ids_and_parents;
        known.insert(trial.case.to_string());
        known.extend(trial.case.parents().map(str::to_owned));
        if trial.outcome.is_red() {
            self.reported.red.insert(trial.case.clone());
        }
        self.sink.trial(trial);
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.flush()
    }
}
