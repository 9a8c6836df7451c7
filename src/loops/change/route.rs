//! Decisions about single cases.

use std::collections::BTreeSet;

use super::approval::Review;
use super::baseline::Baseline;
use super::cycle_base::CycleBase;
use super::files::{Files, layouts_of};
use super::history::{History, outputs_of_runs};
use super::judge::suites_to_judge;
use super::judgement::Evidence;
use super::loaded_run::LoadedRun;
use super::observe::{CurrentState, Project};
use super::replay::Replayer;
use super::state::{ChangeRule, Cycle, Decision, Routed};
use super::terms::Intent;
use super::{evidence, marker, with_advice, with_honest_exit};
use crate::analysis::guard::{Cases, ids};
use crate::analysis::triage::Class;
use crate::base::store::{NewRun, Store};
use crate::base::types::{CaseId, Problem, ProblemCode, Result, RunKind, digest, text};
use crate::base::workspace::{Workspace, lock};
use crate::engine::jobs::{self, Job, JobOrAnswer, StartedJob};
use crate::engine::testing::quarantine::{self, Entry, Quarantine};
use crate::engine::testing::{classify, match_name};

const QUARANTINE_DAYS: i64 = 14;
/// How many runs back a case's name is looked for.
const MAX_RUNS_SEARCHED: u32 = 20;

#[derive(Debug)]
pub struct RouteRequest {
    /// As the caller gave it: any unique end of an id.
    pub case: String,
    pub decision: Decision,
    pub rule: Option<ChangeRule>,
    pub reason: Option<String>,
}

impl RouteRequest {
    fn validate(&self) -> Result<()> {
        let decision = self.decision;
        if self.reason.is_none() && !matches!(decision, Decision::Regression | Decision::Release) {
            let remedy = format!("{decision} needs the evidence, in a sentence.");
            return Err(Problem::bad_argument("reason", "is missing", remedy));
        }
        if self.rule.is_some() != (decision == Decision::CaseChange) {
            return Err(Problem::bad_argument(
                "rule",
                "goes with case_change, and only with that",
                "Give wrong_test or permissive_double there.",
            ));
        }
        Ok(())
    }
}

pub fn route(
    workspace: &Workspace,
    request: RouteRequest,
) -> Result<JobOrAnswer<Routed, StartedJob>> {
    request.validate()?;
    marker::recover(workspace)?;
    let store = Store::open_to_read(&workspace.state_dir())?;
    let edits_quarantine = matches!(request.decision, Decision::Quarantine | Decision::Release);
    let is_an_intent = request.decision == Decision::BehaviourChange;
    let cycle = if edits_quarantine || is_an_intent {
        Cycle::if_open(&store)?
    } else {
        Some(Cycle::open(&store)?)
    };
    let case = match resolve(workspace, &store, cycle.as_ref(), &request.case) {
        // It may be a file, or a test that only the base has. The judgement finds those.
        Err(_) if is_an_intent && !request.case.trim().is_empty() => request.case.as_str().into(),
        case => case?,
    };
    let mut routed = Routed {
        case,
        decision: request.decision,
        rule: request.rule,
        reason: request.reason,
        evidence: None,
        entry: None,
        cycle_id: cycle.as_ref().map(|cycle| cycle.id.clone()),
    };
    let store = Store::open(&workspace.state_dir())?;
    match (routed.decision, &cycle) {
        (Decision::Regression, Some(cycle)) => {
            return start_regression_proof(workspace, store, cycle.clone(), routed)
                .map(JobOrAnswer::Job);
        }
        (Decision::Quarantine, _) => {
            routed.entry = Some(entry_for_flake(workspace, &store, &routed)?)
        }
        (Decision::Release, _) => require_quarantined(workspace, &routed.case)?,
        _ => {}
    }
    // The record comes first: an entry that the cycle does not know counts as typed in.
    if let Some(cycle) = cycle {
        cycle.update(&store, |cycle| cycle.routes.push(routed.clone()))?;
    } else if is_an_intent {
        Review::update(&store, |review| review.intents.push(Intent::of(&routed)))?;
    }
    if edits_quarantine {
        update_quarantine(workspace, &routed)?;
    }
    Ok(JobOrAnswer::Answer(routed))
}

/// The full id of a case, or of a test with rows.
fn resolve(
    workspace: &Workspace,
    store: &Store,
    cycle: Option<&Cycle>,
    name: &str,
) -> Result<CaseId> {
    let known = known_cases(workspace, store, cycle)?;
    let advice = "A new test is known once run_tests has run it.";
    let matching = match_name(name, &known).map_err(|problem| with_advice(problem, advice))?;
    match matching[..] {
        [only] => Ok(only.clone()),
        [first, ..] if matching.iter().all(|id| ids::stem(id) == ids::stem(first)) => {
            Ok(ids::stem(first).into())
        }
        _ => Err(Problem::new(
            ProblemCode::AmbiguousCase,
            format!("`{name}` could be {}", text::some_of(&matching, 5)),
            "Give one test's id.",
        )),
    }
}

/// The cases of the quarantine, of recent runs and of the cycle, those that no longer run too.
fn known_cases(workspace: &Workspace, store: &Store, cycle: Option<&Cycle>) -> Result<Vec<CaseId>> {
    let quarantine = Quarantine::load(workspace)?;
    let mut known: BTreeSet<CaseId> = quarantine
        .entries
        .iter()
        .map(|entry| entry.id.as_str().into())
        .collect();
    for run in store.runs_before(RunKind::Tests, i64::MAX, MAX_RUNS_SEARCHED)? {
        known.extend(store.first_outcomes(&run)?.into_iter().map(|(id, _)| id));
    }
    if let Some(cycle) = cycle {
        known.extend(cycle.baseline(store)?.cases.into_keys());
        let own_findings = cycle
            .judgement
            .iter()
            .flat_map(|judgement| &judgement.findings);
        let absences = own_findings.filter(|finding| finding.rule.is_an_absence());
        known.extend(absences.filter_map(|finding| finding.case.clone()));
    }
    Ok(known.into_iter().collect())
}

fn require_quarantined(workspace: &Workspace, case: &CaseId) -> Result<()> {
    if Quarantine::load(workspace)?
        .entries
        .iter()
        .any(|entry| entry.id == case.as_str())
    {
        return Ok(());
    }
    let cause = format!("{case} is not in {}", quarantine::FILE);
    Err(Problem::new(
        ProblemCode::NotQuarantined,
        cause,
        "It gates already.",
    ))
}

/// A new entry replaces the one for the same failure. A release removes all of the case's entries.
fn update_quarantine(workspace: &Workspace, routed: &Routed) -> Result<()> {
    let _lock = lock(&workspace.state_dir().join("quarantine.lock"))?;
    let mut quarantine = Quarantine::load(workspace)?;
    quarantine.entries.retain(|old| {
        let is_for_another_failure = routed
            .entry
            .as_ref()
            .is_some_and(|new| new.signature != old.signature);
        old.id != routed.case.as_str() || is_for_another_failure
    });
    quarantine.entries.extend(routed.entry.clone());
    quarantine.save(workspace)
}

fn entry_for_flake(workspace: &Workspace, store: &Store, routed: &Routed) -> Result<Entry> {
    let case = &routed.case;
    let Some(run) = store.last_run_with_a_red(case)? else {
        return Err(not_a_flake(format!("{case} has not been red")));
    };
    let mut loaded = LoadedRun::reds_only(store, run)?;
    loaded.red.retain(|red| red.id() == case);
    let class = classify(workspace, store, &loaded.run, &loaded.red)?
        .pop()
        .map_or(Class::RealDefect, |classified| classified.class);
    let (Class::Flake, Some(red)) = (class, loaded.red.first()) else {
        return Err(not_a_flake(format!(
            "{case} is classified as {class} in {}",
            loaded.run.id
        )));
    };
    let failure = red.failure();
    let last_day = quarantine::today().saturating_add(jiff::Span::new().days(QUARANTINE_DAYS));
    Ok(Entry {
        id: case.as_str().into(),
        signature: Entry::signature_of(&failure),
        failure: text::clip(failure.headline().lines().next().unwrap_or_default(), 200),
        reason: routed.reason.clone().unwrap_or_default(),
        expires: last_day.to_string(),
    })
}

fn not_a_flake(cause: String) -> Problem {
    Problem::new(
        ProblemCode::NotAFlake,
        cause,
        "Only a classified flake is quarantined. diagnose_failure with `stress` gathers evidence; otherwise fix the failure.",
    )
}

fn start_regression_proof(
    workspace: &Workspace,
    store: Store,
    cycle: Cycle,
    routed: Routed,
) -> Result<StartedJob> {
    let new_run = NewRun {
        kind: RunKind::Route,
        request_key: &digest([format!("{routed:?}")]),
        record: &routed.clone(),
    };
    let job_workspace = workspace.clone();
    let ticket = jobs::start(workspace, &store, &new_run, move |job| {
        prove_regression(&job_workspace, job, &cycle, routed)
    })?;
    Ok(StartedJob { store, ticket })
}

fn prove_regression(
    workspace: &Workspace,
    job: &Job,
    cycle: &Cycle,
    mut routed: Routed,
) -> Result<()> {
    let current = CurrentState::of(Project::read(workspace)?, &[]);
    let baseline = CycleBase::load(&job.store, &current.working, cycle)?.as_started();
    routed.evidence = red_on_baseline_code(&current, job, cycle, &baseline, &routed.case)?;
    if job.is_stopped() {
        return Ok(());
    }
    let case = &routed.case;
    if routed.evidence.is_none() {
        return Err(with_honest_exit(Problem::new(
            ProblemCode::NotARegressionCase,
            format!(
                "{case} was not red before the fix, and is not shown to fail on the baseline's code"
            ),
            "Make the test fail without the fix, and pass with it.",
        )));
    }
    job.store.atomically(|| {
        cycle.update(&job.store, |cycle| {
            let own = baseline
                .cases
                .keys()
                .filter(|id| ids::is_or_is_within(id, case));
            cycle.required.extend(own.cloned());
            cycle
                .preexisting
                .retain(|id| !ids::is_or_is_within(id, case));
            cycle.routes.push(routed.clone());
        })?;
        job.finish_with(&routed)
    })
}

/// Looks in the baseline's run, then in the cycle's runs, and only then runs the case.
fn red_on_baseline_code(
    current: &CurrentState,
    job: &Job,
    cycle: &Cycle,
    baseline: &Baseline,
    case: &CaseId,
) -> Result<Option<Evidence>> {
    if let Some((id, result)) = baseline
        .red_cases()
        .find(|(id, _)| ids::is_or_is_within(id, case))
    {
        return Ok(Some(Evidence::new(
            id,
            &baseline.run_id,
            &baseline.suites,
            result.message(),
        )));
    }
    let store = &job.store;
    let history = History::of_cycle(store, cycle, current)?;
    let mut files = Files::new(store, baseline)?;
    files.declared_outputs = current.config.output_globs()?;
    files.written_by_tests = outputs_of_runs(store, Some(cycle))?;
    let suites = layouts_of(&suites_to_judge(baseline, current))?;
    let seen = history.reds_on_baseline_code(&files, baseline, &suites, &current.tree)?;
    if let Some(red) = seen
        .into_iter()
        .find(|red| ids::is_or_is_within(&red.case, case))
    {
        return Ok(Some(red));
    }

    let latest = match store.latest_run(RunKind::Tests)? {
        Some(run) => LoadedRun::whole(store, run)?.cases,
        None => Cases::new(),
    };
    let mut rows = ids::itself_or_members(case, &latest);
    if rows.is_empty() {
        rows.push(case);
    }
    let changes = files.changes(&baseline.tree, &current.tree)?;
    let mut replayer = Replayer::new(job, current);
    Ok(evidence::try_on_baseline_code(&mut replayer, baseline, &changes, &rows)?.pop())
}
