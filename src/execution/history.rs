//! What earlier test runs say about the next one.

use std::collections::{BTreeMap, HashSet};

use super::record::{SuiteRecord, TestRecord};
use crate::model::{Outcome, Result, Run, RunKind, is_within, split_case_id};
use crate::store::Store;

/// How many runs back the search for a comparable one goes.
const LOOK_BACK: u32 = 200;
/// How many runs remember a file as written by the tests.
const OUTPUT_MEMORY: u32 = 5;

/// Files that recent runs' tests wrote, and those that made the latest run stale: a file that
/// changes during two runs in a row is taken to be the tests' doing.
pub fn known_outputs(store: &Store) -> Result<HashSet<String>> {
    let mut known = HashSet::new();
    for (age, run) in store
        .runs_before(RunKind::Tests, i64::MAX, OUTPUT_MEMORY)?
        .iter()
        .enumerate()
    {
        let record: TestRecord = run.record()?;
        known.extend(record.written);
        known.extend(record.changed_inputs.into_iter().filter(|_| age == 0));
    }
    Ok(known)
}

/// The runs of a suite, newest first. Each is read only when it is reached.
fn runs_of<'a>(
    store: &'a Store,
    suite: &'a str,
    before: i64,
) -> impl Iterator<Item = Result<(Run, SuiteRecord)>> + 'a {
    let mut before = before;
    let runs = std::iter::from_fn(move || {
        let run = store
            .runs_before(RunKind::Tests, before, 1)
            .map(|mut runs| runs.pop())
            .transpose()?;
        before = run.as_ref().map_or(0, |run| run.number);
        Some(run)
    });
    runs.take(LOOK_BACK as usize).filter_map(move |run| {
        let part = |run: Run| {
            let part = run
                .record::<TestRecord>()?
                .suites
                .into_iter()
                .find(|part| part.name == suite);
            Ok(part.map(|part| (run, part)))
        };
        run.and_then(part).transpose()
    })
}

pub fn outcomes_of(store: &Store, run: &Run, suite: &str) -> Result<Vec<(String, Outcome)>> {
    let mut outcomes = store.first_outcomes(run)?;
    outcomes.retain(|(id, _)| split_case_id(id).0 == suite);
    Ok(outcomes)
}

/// The newest earlier run in which the suite ran to its end, whole or with the same selection.
pub fn comparable_run(
    store: &Store,
    run: &Run,
    now: &SuiteRecord,
) -> Result<Option<(Run, SuiteRecord)>> {
    let comparable = |part: &SuiteRecord| {
        part.complete && (part.selection.is_everything() || part.selection == now.selection)
    };
    let mut runs = runs_of(store, &now.name, run.number);
    runs.find(|found| found.as_ref().map_or(true, |(_, part)| comparable(part)))
        .transpose()
}

/// Each case's latest outcome, going back to the suite's last whole run.
fn latest_outcomes(store: &Store, suite: &str) -> Result<BTreeMap<String, Outcome>> {
    let mut latest = BTreeMap::new();
    for found in runs_of(store, suite, i64::MAX) {
        let (run, part) = found?;
        for (id, outcome) in outcomes_of(store, &run, suite)? {
            // A file that did not load then has loaded since, if its tests have reported.
            let members = format!("{id}::");
            let has_members = latest
                .range(members..)
                .next()
                .is_some_and(|(later, _): (&String, _)| is_within(later, &id));
            if !(has_members && outcome == Outcome::Error) {
                latest.entry(id).or_insert(outcome);
            }
        }
        if part.complete && part.selection.is_everything() {
            break;
        }
    }
    Ok(latest)
}

pub fn still_red(store: &Store, suite: &str) -> Result<Vec<String>> {
    let latest = latest_outcomes(store, suite)?.into_iter();
    Ok(latest
        .filter(|(_, outcome)| outcome.is_red())
        .map(|(id, _)| id)
        .collect())
}

pub fn last_known_ids(store: &Store, suite: &str) -> Result<Vec<String>> {
    Ok(latest_outcomes(store, suite)?.into_keys().collect())
}
