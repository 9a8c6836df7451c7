//! What earlier test runs say about the next one.

use std::collections::{BTreeMap, HashSet};

use super::record::{SuiteRecord, TestRecord};
use crate::base::store::Store;
use crate::base::types::{CaseId, Outcome, Result, Run, RunKind, RunStatus, RunnerId};

/// How many runs back a search goes.
const LOOK_BACK: usize = 200;

/// The runs of a suite, newest first. Each is read only when it is reached.
struct SuiteRuns<'a> {
    store: &'a Store,
    suite: &'a str,
    /// The number of the run that was read last.
    before: i64,
    runs_left: usize,
}

impl<'a> SuiteRuns<'a> {
    fn before(store: &'a Store, suite: &'a str, before: i64) -> Self {
        Self {
            store,
            suite,
            before,
            runs_left: LOOK_BACK,
        }
    }

    fn next(&mut self) -> Result<Option<(Run, SuiteRecord)>> {
        while self.runs_left > 0 {
            let Some(run) = self
                .store
                .runs_before(RunKind::Tests, self.before, 1)?
                .pop()
            else {
                break;
            };
            self.before = run.number;
            self.runs_left -= 1;
            let record: TestRecord = run.record()?;
            let mut suites = record.suites.into_iter();
            if let Some(suite) = suites.find(|suite| suite.name == self.suite)
                && !record.updates_snapshots
            {
                return Ok(Some((run, suite)));
            }
        }
        Ok(None)
    }
}

pub fn outcomes_of(store: &Store, run: &Run, suite: &str) -> Result<Vec<(CaseId, Outcome)>> {
    let mut outcomes = store.first_outcomes(run)?;
    outcomes.retain(|(id, _)| id.suite() == suite);
    Ok(outcomes)
}

/// The newest earlier run in which the suite ran to its end, whole or with the same selection.
pub fn comparable_run(
    store: &Store,
    run: &Run,
    now: &SuiteRecord,
) -> Result<Option<(Run, SuiteRecord)>> {
    let mut runs = SuiteRuns::before(store, &now.name, run.number);
    while let Some((run, then)) = runs.next()? {
        if then.is_whole() || then.has_all_of(now) {
            return Ok(Some((run, then)));
        }
    }
    Ok(None)
}

/// Whether any of the suite has gone wrong on the files of a run, since that run. It is taken to
/// have where the search does not reach that far.
pub fn has_failed_since(
    store: &Store,
    earlier: &Run,
    suite: &str,
    is_on_its_files: impl Fn(&Run) -> Result<bool>,
) -> Result<bool> {
    let mut runs = SuiteRuns::before(store, suite, i64::MAX);
    while let Some((run, record)) = runs.next()? {
        if run.number <= earlier.number {
            return Ok(false);
        }
        let has_ended_badly = record.exit_code != Some(0) && run.status == RunStatus::Finished;
        let outcomes = outcomes_of(store, &run, suite)?;
        let has_failed = has_ended_badly || outcomes.iter().any(|(_, outcome)| outcome.is_red());
        if has_failed && is_on_its_files(&run)? {
            return Ok(true);
        }
    }
    Ok(true)
}

/// Each case's latest outcome, going back to the suite's last whole run. A case that a later run
/// should have had, and did not, is gone and left out.
fn latest_outcomes(store: &Store, suite: &str) -> Result<BTreeMap<CaseId, Outcome>> {
    let mut latest = BTreeMap::new();
    // The ids and paths of which later runs have had every case.
    let mut covered: HashSet<String> = HashSet::new();
    let mut runs = SuiteRuns::before(store, suite, i64::MAX);
    while let Some((run, record)) = runs.next()? {
        for (id, outcome) in outcomes_of(store, &run, suite)? {
            // A file that did not load then has loaded since, if its tests have reported.
            let has_loaded_since = outcome == Outcome::Error && has_members(&latest, &id);
            if !has_loaded_since && !is_covered(&covered, &id) {
                latest.entry(id).or_insert(outcome);
            }
        }
        if record.is_whole() {
            break;
        }
        // What ends in an error may not have got as far as its members.
        if record.complete && record.selection.keyword.is_none() && record.counts.errored == 0 {
            covered.extend(record.selection.paths);
            covered.extend(record.selection.ids.into_iter().map(String::from));
        }
    }
    Ok(latest)
}

fn is_covered(covered: &HashSet<String>, id: &CaseId) -> bool {
    if covered.is_empty() {
        return false;
    }
    let id = id.runner_id();
    covered.contains(id.as_str()) || id.parents().any(|parent| covered.contains(parent))
}

fn has_members(cases: &BTreeMap<CaseId, Outcome>, file: &CaseId) -> bool {
    let first_possible = CaseId::new(file, "");
    cases
        .range(first_possible..)
        .next()
        .is_some_and(|(id, _)| id.is_within(file))
}

pub fn still_red(store: &Store, suite: &str) -> Result<Vec<CaseId>> {
    let latest = latest_outcomes(store, suite)?;
    Ok(latest
        .into_iter()
        .filter(|(_, outcome)| outcome.is_red())
        .map(|(id, _)| id)
        .collect())
}

pub fn last_known_ids(store: &Store, suite: &str) -> Result<Vec<CaseId>> {
    Ok(latest_outcomes(store, suite)?.into_keys().collect())
}

pub fn known_runner_ids(store: &Store, suite: &str) -> Result<HashSet<RunnerId>> {
    let latest = latest_outcomes(store, suite)?;
    Ok(latest.keys().map(CaseId::runner_id).collect())
}
