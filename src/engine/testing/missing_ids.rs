//! Selected ids that gave no result in the first pass. They get a second start, of their parents, in
//! case their ids have changed.

use std::collections::HashSet;

use super::proof::{self, SuiteResults};
use super::selection::SuiteSelection;
use super::store_sink::StoreSink;
use super::{TestRun, changing_ids, history, keyword};
use crate::base::types::{CaseId, Counts, Result, RunnerId, text};
use crate::engine::runners::{Guidance, InvocationOutcome, Selection, Sink, Suite, Switches};

impl TestRun<'_> {
    /// Runs the successors of selected ids that gave no result, and returns the ids that have none.
    pub(super) fn seek_missing_ids(
        &mut self,
        selected: &SuiteSelection,
        outcome: &mut InvocationOutcome,
        sink: &mut StoreSink,
    ) -> Result<Vec<CaseId>> {
        let suite = &selected.suite;
        let mut missing = missing_ids(&selected.selection, &sink.order);
        let was_cut_short = outcome.finished.ending.exit_code().is_none()
            || sink.has_culprit()
            || sink.has_failed_fast()
            || proof::has_failed_to_build(outcome);
        if !missing.is_empty() && !was_cut_short {
            let found = self.run_successors(suite, &missing, outcome, sink)?;
            missing.retain(|id| !found.contains(id));
        }
        let in_suite = |id: &RunnerId| CaseId::new(&suite.name, id);
        Ok(missing.iter().map(in_suite).collect())
    }

    /// Returns those of `missing` that were found, under their own id or a new one.
    fn run_successors(
        &mut self,
        suite: &Suite,
        missing: &[RunnerId],
        outcome: &mut InvocationOutcome,
        sink: &mut StoreSink,
    ) -> Result<HashSet<RunnerId>> {
        let mut known = history::known_runner_ids(&self.job.store, &suite.name)?;
        // Any other id may be a typing error. A row's id comes from the runner's own list.
        let sought: Vec<_> = missing
            .iter()
            .filter(|id| known.contains(*id) || id.ends_with(']'))
            .filter(|id| changing_ids::can_widen(suite, id))
            .cloned()
            .collect();
        if sought.is_empty() {
            return Ok(HashSet::new());
        }
        tracing::debug!(?sought, "these gave no result, so their parents are run");
        known.extend(sink.order.iter().cloned());
        let mut trials = Vec::new();
        let selection = changing_ids::wider_selection(suite, &sought);
        let switches = Switches {
            fail_fast: false,
            ..self.request.switches
        };
        let Ok(mut wider) = self.start(
            suite,
            &selection,
            Guidance::NONE,
            switches,
            "wider",
            &mut trials,
        ) else {
            return Ok(HashSet::new());
        };

        let reported: HashSet<_> = trials.iter().map(|trial| &trial.case).collect();
        let (same, changed): (Vec<_>, Vec<_>) = sought.iter().partition(|id| reported.contains(id));
        let mut found: HashSet<_> = same.into_iter().cloned().collect();
        let mut kept = found.clone();
        for succession in changing_ids::successions(changed, &trials, &known) {
            self.record.notes.push(format!(
                "{} gave no result, so the new cases beside it ran in its place.",
                text::some_of(&succession.old, 1)
            ));
            found.extend(succession.old.into_iter().cloned());
            kept.extend(succession.new.iter().map(|trial| trial.case.clone()));
        }
        if found.is_empty() {
            return Ok(found);
        }

        let mut counts = Counts::default();
        for trial in &trials {
            counts.add(trial.outcome, 1);
        }
        if sink.order.is_empty() {
            // Some runners fail when a selection matches nothing, so only the second start counts.
            wider.red_outside_selection |= counts.red() > 0;
            *outcome = wider;
        } else {
            let results = SuiteResults::of_counts(&suite.name, counts);
            outcome.problems.extend(proof::problems(&wider, &results));
        }
        for trial in trials {
            if kept.contains(&trial.case) {
                sink.trial(trial);
            }
        }
        Ok(found)
    }
}

/// Selected ids that neither reported, nor have members or a parent that did.
fn missing_ids(selection: &Selection, reported: &[RunnerId]) -> Vec<RunnerId> {
    if selection.ids.is_empty() {
        return Vec::new();
    }
    let exact: HashSet<_> = reported.iter().map(RunnerId::as_str).collect();
    let parents: HashSet<_> = reported.iter().flat_map(RunnerId::parents).collect();
    let keyword = selection.keyword.as_deref();
    selection
        .ids
        .iter()
        .filter(|id| keyword.is_none_or(|keyword| keyword::matches(keyword, id)))
        .filter(|id| !exact.contains(id.as_str()) && !parents.contains(id.as_str()))
        .filter(|id| !id.parents().any(|parent| exact.contains(parent)))
        .cloned()
        .collect()
}
