//! Where a runner's results go.

use std::collections::HashSet;

use super::Invocation;
use crate::base::types::{Result, RunnerId, RunnerTrial, is_within};

/// Takes results as they arrive.
pub trait Sink {
    fn planned(&mut self, _cases: usize) {}
    fn trial(&mut self, trial: RunnerTrial);
    /// Called regularly, so that results so far can be stored.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Sink for Vec<RunnerTrial> {
    fn trial(&mut self, trial: RunnerTrial) {
        self.push(trial);
    }
}

/// Passes on only the cases that were asked for. A runner's own filters also match namesakes, and
/// report what they leave out as skipped.
pub(super) struct FilteredSink<'a> {
    /// Ids, files and folders. Empty means everything.
    wanted: HashSet<String>,
    sink: &'a mut dyn Sink,
    /// A case that was not asked for failed.
    pub dropped_red: bool,
}

impl<'a> FilteredSink<'a> {
    /// Keeps what the invocation selects. A path selects the ids that it leads.
    pub fn new(invocation: &Invocation, sink: &'a mut dyn Sink) -> Self {
        let mut filtered = Self::of_ids(invocation.wanted_ids(), sink);
        filtered
            .wanted
            .extend(invocation.wanted_paths().iter().cloned());
        filtered
    }

    /// Keeps these cases and their members. With no ids, it keeps everything.
    pub fn of_ids(ids: &[RunnerId], sink: &'a mut dyn Sink) -> Self {
        Self {
            wanted: ids.iter().map(RunnerId::to_string).collect(),
            sink,
            dropped_red: false,
        }
    }

    fn wants(&self, trial: &RunnerTrial) -> bool {
        self.wanted.is_empty()
            || self.wanted.contains(trial.case.as_str())
            || self.wants_a_parent_of(&trial.case)
            // A file, suite or parent test that fails takes the tests that were asked of it along.
            || trial.outcome.is_red() && self.wants_a_member_of(&trial.case)
    }

    /// Looks up each start of the id, which is quicker than comparing it with all that is wanted.
    fn wants_a_parent_of(&self, id: &RunnerId) -> bool {
        id.parents().any(|parent| self.wanted.contains(parent))
    }

    fn wants_a_member_of(&self, id: &RunnerId) -> bool {
        self.wanted.iter().any(|wanted| is_within(wanted, id))
    }
}

impl Sink for FilteredSink<'_> {
    fn planned(&mut self, cases: usize) {
        if self.wanted.is_empty() {
            self.sink.planned(cases);
        }
    }

    fn trial(&mut self, trial: RunnerTrial) {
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
