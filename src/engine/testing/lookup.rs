//! Finds the run and the cases that a call's arguments name.

use super::match_name;
use crate::base::store::Store;
use crate::base::types::{CaseId, Problem, ProblemCode, Result, Run, RunKind, text};

/// The run with this id, or else the latest test run.
pub fn test_run(store: &Store, run_id: Option<&str>) -> Result<Run> {
    match run_id {
        Some(run_id) => store.run(run_id),
        None => store.latest_run(RunKind::Tests)?.ok_or_else(|| {
            Problem::new(
                ProblemCode::UnknownRun,
                "no tests have been run here yet",
                "Call run_tests first, or pass the `run_id` of another kind of run.",
            )
        }),
    }
}

/// The tasks of a rollout are not shown one by one, since most are held out.
pub fn require_test_cases(run: &Run) -> Result<()> {
    match run.kind {
        RunKind::Tests | RunKind::Import => Ok(()),
        RunKind::Cycle
        | RunKind::Route
        | RunKind::Diagnosis
        | RunKind::Scenario
        | RunKind::Authoring
        | RunKind::Gates => Err(Problem::new(
            ProblemCode::NotATestRun,
            format!("{} is a {} run, which has no test cases", run.id, run.kind),
            "Leave `run_id` out for the latest test run.",
        )),
        kind => Err(Problem::new(
            ProblemCode::NotATestRun,
            format!(
                "{} is a {kind} run, whose tasks are not shown one by one",
                run.id
            ),
            "get_run with only `run_id` gives its result. Selection and test are held out; learn from train.",
        )),
    }
}

/// The cases of a run that a name, which may be shortened, stands for.
pub fn cases_named(store: &Store, run: &Run, name: &str) -> Result<Vec<CaseId>> {
    if let Some(refusal) = &run.refusal {
        return Err(refusal.clone());
    }
    let mut ids: Vec<_> = store
        .first_outcomes(run)?
        .into_iter()
        .map(|(id, _)| id)
        .collect();
    // An input of a scenario is there once for each repeat.
    ids.sort();
    ids.dedup();
    match match_name(name, &ids) {
        Ok(found) => Ok(found.into_iter().cloned().collect()),
        Err(problem) => Err(Problem {
            message: format!("in {}, {}", run.id, problem.message),
            ..problem
        }),
    }
}

pub fn one_case_named(store: &Store, run: &Run, name: &str) -> Result<CaseId> {
    match &cases_named(store, run, name)?[..] {
        [id] => Ok(id.clone()),
        ids => Err(Problem::new(
            ProblemCode::AmbiguousCase,
            format!("`{name}` could be {}", text::some_of(ids, 5)),
            "Give one case's id.",
        )),
    }
}
