//! A suite's latest complete green run, which need not be made again on the same files.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::environment::{Environment, Surroundings};
use super::record::SuiteRecord;
use super::{TestRun, history};
use crate::base::store::Document;
use crate::base::types::{Result, Run};
use crate::engine::inputs::WatchRecord;
use crate::engine::runners::Suite;

/// Stored under the suite's name.
#[derive(Clone, Serialize, Deserialize)]
pub struct GreenRun {
    pub run_id: String,
    pub suite: SuiteRecord,
    /// What its reply said of the suite.
    pub notes: Vec<String>,
    pub duration: Duration,
    pub environment: Environment,
}

impl Document for GreenRun {
    const KIND: &'static str = "green_run";
}

impl TestRun<'_> {
    /// The run that stands for a whole one of `suite` now, if any does.
    pub(super) fn green_run<'s>(
        &self,
        suite: &Suite,
        surroundings: impl FnOnce() -> &'s Surroundings<'s>,
    ) -> Result<Option<GreenRun>> {
        let store = &self.job.store;
        // One that another version of testloop stored is no loss.
        let Ok(Some(green)) = store.document::<GreenRun>(&suite.name) else {
            return Ok(None);
        };
        let run = store.run(&green.run_id)?;
        let is_on_these_files = |run: &Run| {
            let outputs = run.record::<WatchRecord>()?.outputs;
            let inputs = self.watch.inputs().with_outputs(&outputs);
            Ok(run.tree_hash == Some(inputs.hash(self.watch.at_start())))
        };
        let is_reusable = green.duration < self.timeout_of(suite)
            && is_on_these_files(&run)?
            && !history::has_failed_since(store, &run, &suite.name, is_on_these_files)?
            && surroundings()
                .difference(suite, &green.environment)
                .is_none();
        Ok(is_reusable.then_some(green))
    }

    /// Gives this run the results of the earlier one.
    pub(super) fn take_over(&mut self, index: usize, green: &GreenRun) -> Result<()> {
        let store = &self.job.store;
        store.copy_trials(&store.run(&green.run_id)?, &green.suite.name, &self.job.run)?;
        self.watch.adopt_outputs(&green.environment.outputs);
        self.record.notes.extend_from_slice(&green.notes);
        self.record.suites[index] = SuiteRecord {
            reused_from: Some(green.run_id.clone()),
            ..green.suite.clone()
        };
        Ok(())
    }
}
