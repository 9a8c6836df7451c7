//! classify_result. It reads stored trials, and runs nothing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use super::runs::{cases_named, require_test_cases, test_run};
use crate::execution::{self, RunSummary};
use crate::formats::Places;
use crate::formats::trace::Reported;
use crate::model::{
    Counts, FailureKind, Outcome, Problem, Result, Run, RunKind, RunStatus, Verdict,
};
use crate::store::Store;
use crate::triage::{Classified, RedCase};

#[derive(Deserialize, JsonSchema)]
pub struct ClassifyResult {
    /// Default: the latest test run.
    run_id: Option<String>,
    /// Classify only this case.
    case: Option<String>,
    /// A report file to import instead: JUnit XML, TRX, TAP, go test or jest JSON. It is marked unattested.
    report: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Classification {
    pub run_id: String,
    pub status: RunStatus,
    pub verdict: Option<Verdict>,
    /// False for an imported report: testloop did not see its tests run.
    pub attested: bool,
    pub counts: Counts,
    pub problems: Vec<Problem>,
    /// The red cases.
    pub cases: Vec<Classified>,
    /// The case that was asked for, if one was.
    pub case: Option<String>,
}

pub fn classify_result(call: &Call, arguments: ClassifyResult) -> Result<Classification> {
    let (store, run) = match (arguments.report, arguments.run_id) {
        (Some(_), Some(_)) => {
            return Err(Problem::bad_argument(
                "report",
                "cannot be combined with `run_id`",
                "Pass one of the two.",
            ));
        }
        (Some(report), None) => {
            let (store, ticket) = execution::start_import(call.workspace, &report)?;
            let run = call.wait_for(&store, &ticket)?;
            (store, run)
        }
        (None, run_id) => {
            let store = call.read_store()?;
            let run = test_run(&store, run_id.as_deref())?;
            (store, run)
        }
    };
    classify_run(call, &store, &run, arguments.case)
}

pub(super) fn classify_run(
    call: &Call,
    store: &Store,
    run: &Run,
    case: Option<String>,
) -> Result<Classification> {
    require_test_cases(run)?;
    let (summary, mut red) = RunSummary::with_red_cases(store, run)?;
    if let Some(name) = &case {
        let named = cases_named(store, run, name)?;
        red.retain(|case| named.iter().any(|id| id == case.id()));
    }
    red.extend(
        summary
            .problems
            .iter()
            .filter(|_| case.is_none())
            .filter_map(|problem| unbuilt(call, problem)),
    );
    Ok(Classification {
        run_id: summary.run_id,
        status: summary.status,
        verdict: summary.verdict,
        attested: run.kind != RunKind::Import,
        counts: summary.counts,
        problems: summary.problems,
        cases: execution::classify(call.workspace, store, run, &red)?,
        case,
    })
}

/// A build or a start that failed has no case, and is classified as one.
fn unbuilt(call: &Call, problem: &Problem) -> Option<RedCase> {
    let output = problem
        .message
        .split_once('\n')
        .filter(|_| ["build-failed", "runner-failed"].contains(&problem.code.as_str()))?
        .1;
    let places = Places::new(call.workspace, call.workspace.root());
    let mut trial = Reported::from_output(output).into_trial(
        format!("({})", problem.code),
        Outcome::Error,
        &places,
    );
    trial.failure.as_mut()?.kind = FailureKind::Load;
    RedCase::gather(vec![trial]).pop()
}
