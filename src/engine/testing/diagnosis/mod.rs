//! Probes of one red case: the only reruns beside those of a test run.

mod prober;

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history;
use crate::analysis::stats::Interval;
use crate::analysis::triage::Probed;
use crate::base::store::{NewRun, Store};
use crate::base::types::{
    CaseId, Outcome, Problem, ProblemCode, Result, Run, RunKind, RunnerId, digest, word_enum,
};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::Config;
use crate::engine::inputs::{Inputs, TreeWatch};
use crate::engine::jobs::{self, StartedJob};
use crate::engine::runners::{Suite, find_suites};
use prober::Prober;

/// How many probes back the classifier looks.
const REMEMBERED: u32 = 200;

word_enum!(Probe { Order = "order", Base = "base", Stress = "stress" });

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    pub case: CaseId,
    pub probe: Probe,
    /// What was found, in a sentence. Empty until it has finished.
    pub finding: String,
    /// order: the test after which the case fails.
    pub polluter: Option<CaseId>,
    /// base: null when the case has no result there.
    pub fails_on_base: Option<bool>,
    pub base: Option<String>,
    /// base: whether the old code is known to be what ran.
    pub certain: Option<bool>,
    /// stress: the share of trials that failed, with its 95% interval.
    pub failure_rate: Option<Interval>,
    /// stress: the trials that gave a result, and those of them that failed.
    pub trials: usize,
    pub failures: usize,
    pub runner_starts: usize,
    pub problems: Vec<Problem>,
    /// Identifies the failure that it saw, so that it is not taken as evidence about another.
    #[schemars(skip)]
    signature: Option<String>,
}

#[derive(Debug)]
pub struct ProbeRequest {
    pub case: CaseId,
    pub probe: Probe,
    pub base: String,
    pub runs: u32,
    pub timeout: Option<Duration>,
}

impl Diagnosis {
    fn new(request: &ProbeRequest, base: Option<String>) -> Self {
        Self {
            case: request.case.clone(),
            probe: request.probe,
            finding: String::new(),
            polluter: None,
            fails_on_base: None,
            base,
            certain: None,
            failure_rate: None,
            trials: 0,
            failures: 0,
            runner_starts: 0,
            problems: Vec::new(),
            signature: None,
        }
    }
}

/// `seen_in` is the run that gives the order of the tests.
pub fn start_probe(
    workspace: &Workspace,
    seen_in: &Run,
    request: ProbeRequest,
) -> Result<StartedJob> {
    let config = Config::load(workspace)?;
    let suite = suite_to_probe(workspace, &config, &request)?;
    let base = match request.probe {
        Probe::Base => Some(workspace.git().resolve(&request.base)?),
        Probe::Order | Probe::Stress => None,
    };
    let store = Store::open(&workspace.state_dir())?;
    let tree = workspace.snapshot();
    let request_key = digest([format!("{request:?}"), Inputs::source_key(&tree)]);
    let watch = TreeWatch::new(Inputs::load(&config, &store, RunKind::Tests)?, tree);
    let earlier_cases = cases_before(&store, seen_in, &request.case)?;
    let result = Diagnosis::new(&request, base);
    let new_run = NewRun {
        kind: RunKind::Diagnosis,
        request_key: &request_key,
        record: &result.clone(),
    };
    let job_workspace = workspace.clone();
    let ticket = jobs::start(workspace, &store, &new_run, move |job| {
        let prober = Prober {
            workspace: &job_workspace,
            job,
            suite,
            request,
            watch,
            result,
        };
        prober.run(&earlier_cases)
    })?;
    Ok(StartedJob { store, ticket })
}

fn suite_to_probe(workspace: &Workspace, config: &Config, request: &ProbeRequest) -> Result<Suite> {
    let name = request.case.suite();
    let suites = find_suites(workspace, config)?;
    let Some(suite) = suites.into_iter().find(|suite| suite.name == name) else {
        return Err(Problem::new(
            ProblemCode::UnknownSuite,
            format!("the project no longer has the suite `{name}`"),
            "Call run_tests, and take an id from its reply.",
        ));
    };
    if request.probe == Probe::Order && !suite.can_select() {
        return Err(Problem::new(
            ProblemCode::CannotSelect,
            format!("{name} can only run whole, so its tests cannot be halved"),
            "Give the suite a `rerun` template with {ids}.",
        ));
    }
    Ok(suite)
}

/// The cases of its suite that ran before `case`, in order.
fn cases_before(store: &Store, run: &Run, case: &CaseId) -> Result<Vec<RunnerId>> {
    let outcomes = history::outcomes_of(store, run, case.suite())?;
    Ok(outcomes
        .into_iter()
        .take_while(|(id, _)| id != case)
        .filter(|(_, outcome)| *outcome != Outcome::Skip)
        .map(|(id, _)| id.runner_id())
        .collect())
}

/// What the probes of each case have found, newest first.
pub fn probes(store: &Store) -> Result<Vec<(CaseId, Probed)>> {
    let mut found = Vec::new();
    for run in store.runs_before(RunKind::Diagnosis, i64::MAX, REMEMBERED)? {
        let diagnosis: Diagnosis = run.record()?;
        if diagnosis.finding.is_empty() || !diagnosis.problems.is_empty() {
            continue;
        }
        let probed = Probed {
            finding: format!("{} ({})", diagnosis.finding, run.id),
            probe: diagnosis.probe.as_str(),
            signature: diagnosis.signature,
            has_polluter: diagnosis.polluter.is_some(),
            flips_alone: (1..diagnosis.trials).contains(&diagnosis.failures),
        };
        found.push((diagnosis.case, probed));
    }
    Ok(found)
}
