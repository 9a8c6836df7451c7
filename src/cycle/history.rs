//! The runs of a cycle, and the tests that they pinned.

use std::collections::{BTreeMap, BTreeSet};

use super::files::Files;
use super::guard::{Cases, FileChange};
use super::observe::Observed;
use super::state::{Baseline, Cycle, Evidence};
use crate::model::Result;
use crate::runners::SuiteSpec;
use crate::store::Store;
use crate::workspace::Frozen;

/// The runs that saw something wrong, oldest first. The baseline's is among them.
#[derive(Default)]
pub struct History {
    pub moments: Vec<Moment>,
    written: BTreeSet<String>,
}

pub struct Moment {
    pub tree: Frozen,
    /// With its red cases only.
    pub run: Observed,
}

/// Cases that were seen red with tests other than the baseline's.
pub struct Pin {
    pub run_id: String,
    pub tree: Frozen,
    pub cases: Cases,
    /// The last red of a case is replayed. Its first is only compared, since a test's first
    /// draft may be broken in itself.
    pub is_latest: bool,
}

impl History {
    pub fn read(store: &Store, cycle: &Cycle, baseline: &Baseline) -> Result<Self> {
        let mut history = Self::default();
        for sighting in cycle.sightings(store)?.0 {
            let run = store.run(&sighting.run_id)?;
            if run.refusal.is_some() {
                continue;
            }
            let run = Observed::read(store, run, false)?;
            history.written.extend(run.record.written.iter().cloned());
            let did_not_build = run
                .summary
                .problems
                .iter()
                .any(|it| it.code == "build-failed");
            if run.record.changed_inputs.is_empty() && (did_not_build || !run.red.is_empty()) {
                history.moments.push(Moment {
                    tree: sighting.tree(&baseline.tree),
                    run,
                });
            }
        }
        Ok(history)
    }

    pub fn written(&self) -> BTreeSet<String> {
        self.written.clone()
    }

    pub fn pins(
        &self,
        files: &Files,
        baseline: &Baseline,
        suites: &[SuiteSpec],
    ) -> Result<Vec<Pin>> {
        let mut seen: Vec<Cases> = Vec::new();
        let mut first_and_last: BTreeMap<String, (usize, usize)> = BTreeMap::new();
        for (index, moment) in self.moments.iter().enumerate() {
            seen.push(moment.new_reds(files, baseline, suites)?.0);
            for id in seen[index].keys() {
                first_and_last.entry(id.clone()).or_insert((index, index)).1 = index;
            }
        }
        let mut pins = Vec::new();
        for (index, (moment, cases)) in self.moments.iter().zip(seen).enumerate() {
            let (latest, mut earlier): (Cases, Cases) = cases
                .into_iter()
                .partition(|(id, _)| first_and_last[id].1 == index);
            earlier.retain(|id, _| first_and_last[id].0 == index);
            for (cases, is_latest) in [(latest, true), (earlier, false)]
                .into_iter()
                .filter(|(it, _)| !it.is_empty())
            {
                pins.push(Pin {
                    run_id: moment.run.run.id.clone(),
                    tree: moment.tree.clone(),
                    cases,
                    is_latest,
                });
            }
        }
        Ok(pins)
    }

    /// The cases that were red before the code was touched, with tests that are still the same.
    pub fn reds_on_baseline_code(
        &self,
        files: &Files,
        baseline: &Baseline,
        suites: &[SuiteSpec],
        present: &Frozen,
    ) -> Result<Vec<Evidence>> {
        let mut evidence = Vec::new();
        for moment in self.moments.iter().rev() {
            let (cases, changes) = moment.new_reds(files, baseline, suites)?;
            if changes.iter().any(FileChange::touches_product)
                || files
                    .changes(&moment.tree, present)?
                    .iter()
                    .any(FileChange::touches_tests)
            {
                continue;
            }
            let has_flipped = |id: &str| {
                moment
                    .run
                    .red
                    .iter()
                    .any(|case| case.id() == id && case.flipped())
            };
            evidence.extend(cases.into_iter().filter(|(id, _)| !has_flipped(id)).map(
                |(case, seen)| Evidence {
                    run_id: moment.run.run.id.clone(),
                    command: baseline.command_of(&case),
                    failure: seen.message().to_owned(),
                    case,
                },
            ));
        }
        Ok(evidence)
    }
}

impl Moment {
    /// Its red cases, if its tests were not the baseline's; and how it differed from the baseline.
    fn new_reds(
        &self,
        files: &Files,
        baseline: &Baseline,
        suites: &[SuiteSpec],
    ) -> Result<(Cases, Vec<FileChange>)> {
        let changes = files.changes(&baseline.tree, &self.tree)?;
        let tests = changes.iter().filter(|change| change.touches_tests());
        let paths: BTreeSet<_> = tests.map(|change| change.path.as_str()).collect();
        if paths.is_empty() {
            return Ok((Cases::new(), changes));
        }
        let mut cases = self.run.with_unbuilt(files, (&self.tree, &paths), suites)?;
        let is_judged = |id: &str| {
            suites
                .iter()
                .any(|it| it.name == crate::model::split_case_id(id).0)
        };
        cases.retain(|id, seen| {
            let earlier = super::guard::ids::counterparts(id, seen, &baseline.cases);
            let is_old_news = match seen.is_parsed {
                true => !earlier.is_empty(),
                false => earlier
                    .iter()
                    .any(|old| *old != id || baseline.cases[*old].outcome.is_red()),
            };
            // A file that did not load and declares no test pins nothing.
            let is_a_test = crate::model::split_case_id(id).1.contains("::")
                || seen.outcome == crate::model::Outcome::Fail;
            seen.outcome.is_red() && is_judged(id) && is_a_test && !is_old_news
        });
        Ok((cases, changes))
    }
}
