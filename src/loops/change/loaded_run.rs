//! A stored test run, in the form that the guard reads.

use super::files::Files;
use crate::analysis::guard::{CaseResult, Cases, SuiteLayout};
use crate::analysis::triage::RedCase;
use crate::base::store::Store;
use crate::base::types::{
    CaseId, FailureKind, Outcome, ProblemCode, ProjectPath, Result, Run, Trial,
};
use crate::engine::testing::{RunSummary, TestRecord};
use crate::engine::versions::Tree;

/// What one test run saw.
pub struct LoadedRun {
    pub run: Run,
    pub summary: RunSummary,
    pub record: TestRecord,
    pub red: Vec<RedCase>,
    pub cases: Cases,
}

impl LoadedRun {
    /// Its `cases` are the red ones alone.
    pub fn reds_only(store: &Store, run: Run) -> Result<Self> {
        let (summary, red) = RunSummary::with_red_cases(store, &run)?;
        let mut cases = Cases::new();
        for case in red.iter().filter(|case| !case.first.stale) {
            let trial = Trial {
                failure: Some(case.failure().into()),
                ..case.first.clone()
            };
            cases.insert(case.id().clone(), CaseResult::of(&trial));
        }
        Ok(Self {
            record: run.record()?,
            run,
            summary,
            red,
            cases,
        })
    }

    pub fn whole(store: &Store, run: Run) -> Result<Self> {
        let mut loaded = Self::reds_only(store, run)?;
        for (id, outcome) in store.first_outcomes(&loaded.run)? {
            loaded.cases.entry(id).or_insert(CaseResult::new(outcome));
        }
        Ok(loaded)
    }

    /// The run in which a suite's cases really ran.
    pub fn origin_of(&self, suite: &str) -> &str {
        let own = self.record.suites.iter().find(|own| own.name == suite);
        own.and_then(|own| own.reused_from.as_deref())
            .unwrap_or(&self.run.id)
    }

    pub fn is_all_reused(&self) -> bool {
        self.record
            .suites
            .iter()
            .all(|suite| suite.reused_from.is_some())
    }

    pub fn has_problem(&self, code: ProblemCode) -> bool {
        self.summary
            .problems
            .iter()
            .any(|problem| problem.code == code)
    }

    /// Its cases, with the tests that some files declare in place of what did not load or build.
    pub fn cases_with_unbuilt(
        &self,
        files: &Files,
        tree: &Tree,
        paths: &[&ProjectPath],
        suites: &[SuiteLayout],
    ) -> Result<Cases> {
        let mut cases = self.cases.clone();
        for suite in suites {
            let is_complete = self
                .record
                .suites
                .iter()
                .all(|run| run.name != suite.name || run.complete);
            let unloaded: Vec<_> = self
                .red
                .iter()
                .filter(|case| {
                    case.id().suite() == suite.name && case.failure().kind == FailureKind::Load
                })
                .map(RedCase::id)
                .collect();
            if is_complete && unloaded.is_empty() {
                continue;
            }
            for (id, mut result) in
                files.unreported_cases(tree, suite, paths.iter().copied(), &self.cases)?
            {
                if let Some(file) = unloaded.iter().copied().find(|file| is_in_file(&id, file)) {
                    // The file's tests take its place, and its failure.
                    cases.remove(file);
                    if result.outcome != Outcome::Skip {
                        result.failure = self.cases.get(file).and_then(|file| file.failure.clone());
                    }
                } else if is_complete {
                    continue;
                }
                cases.insert(id, result);
            }
        }
        Ok(cases)
    }
}

fn is_in_file(id: &CaseId, file: &CaseId) -> bool {
    id.starts_with(&format!("{file}::"))
}
