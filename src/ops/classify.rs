//! classify_result. It reads stored trials, and runs nothing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use super::runs::{cases_named, require_test_cases, test_run};
use crate::execution::surroundings::{self, ProjectFiles};
use crate::execution::{self, RunSummary, TestRecord};
use crate::formats::Places;
use crate::formats::trace::Reported;
use crate::model::{
    Counts, FailureKind, Outcome, Problem, Result, Run, RunKind, RunStatus, Verdict,
};
use crate::store::Store;
use crate::triage::{self, Classified, Context, RedCase};

/// How many earlier flips of a case are looked at.
const EARLIER_FLIPS: u32 = 20;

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
    let surroundings = run.record::<TestRecord>()?.surroundings;
    let (project, probes) =
        (ProjectFiles::new(call.workspace, &surroundings), execution::probes(store)?);
    red.extend(
        summary
            .problems
            .iter()
            .filter(|_| case.is_none())
            .filter_map(|problem| unbuilt(call, problem)),
    );
    let mut cases = Vec::new();
    for case in &red {
        let earlier =
            if case.flipped() { earlier_flips(store, run, case.id())? } else { Vec::new() };
        // A file or a build that fails has no history of its own.
        let has_history =
            case.first.failure.as_ref().is_none_or(|failure| failure.kind != FailureKind::Load);
        let drift = surroundings::drift(store, run, &surroundings, has_history.then(|| case.id()))?;
        let probes: Vec<_> =
            probes.iter().filter(|(id, _)| id == case.id()).map(|(_, probed)| probed).collect();
        cases.push(triage::classify(
            case,
            &Context {
                earlier: &earlier,
                drift: drift.as_ref(),
                probes: &probes,
                project: &project,
            },
        ));
    }
    Ok(Classification {
        run_id: summary.run_id,
        status: summary.status,
        verdict: summary.verdict,
        attested: run.kind != RunKind::Import,
        counts: summary.counts,
        problems: summary.problems,
        cases,
        case,
    })
}

fn earlier_flips(store: &Store, run: &Run, case: &str) -> Result<Vec<(String, RedCase)>> {
    let earlier = store.earlier_passing_reruns(run, case, EARLIER_FLIPS)?.into_iter();
    Ok(earlier
        .filter_map(|(run_id, trials)| Some((run_id, RedCase::gather(trials).pop()?)))
        .collect())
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
