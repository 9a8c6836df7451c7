//! Takes from earlier runs what a request allows, and leaves what later ones can take.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use super::TestRun;
use super::affected::{Narrowed, Record};
use super::environment::{Environment, Surroundings};
use super::first_pass::FirstPassResult;
use super::green_run::GreenRun;
use super::selection::SuiteSelection;
use crate::base::types::{Result, RunnerId};
use crate::engine::runners::Granularity;

/// What a run may take from earlier ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Nothing,
    /// A suite's complete green run on the same files and environment. What does run keeps the
    /// project's order, so that it can close a change.
    GreenRuns,
    /// The results of the cases that no edit reaches. The run is then partial.
    UnaffectedCases,
}

impl TestRun<'_> {
    /// Decides for all suites before any runs, since one may write what another's environment holds.
    pub(super) fn plan_reuse(&mut self, selections: &mut [SuiteSelection]) -> Result<()> {
        let mut notes = Vec::new();
        let read_once = OnceCell::new();
        let surroundings =
            || read_once.get_or_init(|| Surroundings::read(self.workspace, &self.watch));
        for selected in selections
            .iter_mut()
            .filter(|selected| selected.selection.is_everything())
        {
            let suite = &selected.suite;
            selected.is_remembered =
                suite.config.allows_reuse() && !self.request.switches.update_snapshots;
            selected.guidance.traces = selected.is_remembered
                && suite.runner.capabilities().granularity == Granularity::Case;
            match self.request.reuse {
                Reuse::GreenRuns if selected.is_remembered => {
                    selected.green_run = self.green_run(suite, surroundings)?;
                }
                Reuse::GreenRuns => {}
                Reuse::Nothing if !self.request.switches.fail_fast => {}
                Reuse::Nothing | Reuse::UnaffectedCases => {
                    notes.extend(self.narrow_and_order(selected, surroundings)?);
                }
            }
        }
        self.record.notes.extend(notes);
        for narrowed in selections
            .iter()
            .filter_map(|selected| selected.narrowed.as_ref())
        {
            self.watch
                .adopt_outputs(&narrowed.record.environment.outputs);
            self.record.full = false;
        }
        Ok(())
    }

    /// After a first pass on files that stood still.
    pub(super) fn remember(&mut self, results: &mut [FirstPassResult]) -> Result<()> {
        let mut contradictions = Vec::new();
        let mut unreached = BTreeSet::new();
        let read_once = OnceCell::new();
        let surroundings =
            || read_once.get_or_init(|| Surroundings::read(self.workspace, &self.watch));
        for result in results {
            let suite = result.selected.suite.name.clone();
            let (earlier, reused) = match result.selected.narrowed.take() {
                Some(narrowed) if self.has_nothing_to_record(&narrowed) => continue,
                Some(Narrowed { record, reused, .. }) => (record, reused),
                None if result.red.is_empty() && !result.selected.is_remembered => continue,
                None => (
                    Record::load(self.workspace, &suite).unwrap_or_default(),
                    BTreeSet::new(),
                ),
            };
            let surprises = self.surprises(result, &earlier);
            unreached.extend(surprises.unreached);
            if let Some(contradiction) = surprises.contradiction {
                contradictions.push(contradiction);
                self.drop_record(&suite);
            } else if !result.selected.is_remembered {
                continue;
            } else if !result.is_sound || !self.watch.rewritten_sources().is_empty() {
                if result.has_problems {
                    self.distrust_record(&suite, &earlier);
                }
            } else if let Some(environment) =
                self.environment_of(result, &earlier, &reused, surroundings())
            {
                self.save_if_green(result, &environment)?;
                self.save_record(result, earlier, &reused, environment)?;
            } else {
                self.drop_record(&suite);
            }
        }
        self.record.contradictions = contradictions;
        self.record.unreached = unreached;
        Ok(())
    }

    fn environment_of(
        &self,
        result: &FirstPassResult,
        earlier: &Record,
        reused: &BTreeSet<RunnerId>,
        surroundings: &Surroundings,
    ) -> Option<Environment> {
        let mut environment = match reused.is_empty() {
            true => Environment::default(),
            false => earlier.environment.clone(),
        };
        environment.outputs.clone_from(self.watch.outputs());
        surroundings.capture(
            &result.selected.suite,
            self.began,
            environment,
            &result.trace.outside,
        )
    }

    fn save_if_green(&self, result: &FirstPassResult, environment: &Environment) -> Result<()> {
        let suite = &self.record.suites[result.index];
        if !(suite.is_whole() && result.has_kept_the_order && result.red.is_empty()) {
            return Ok(());
        }
        let green = GreenRun {
            run_id: self.job.run.id.clone(),
            suite: suite.clone(),
            notes: result.notes.clone(),
            duration: result.duration,
            environment: environment.clone(),
        };
        self.job.store.save_document(&suite.name, &green)
    }
}
