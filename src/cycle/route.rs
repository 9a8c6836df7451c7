//! Decisions about single cases.

use std::collections::BTreeSet;

use super::files::freeze;
use super::guard::{Seen, ids};
use super::judge::Judge;
use super::observe::{Observed, Present};
use super::state::{ChangeRule, Cycle, Decision, Routed};
use crate::execution::quarantine::{self, Entry, Quarantine};
use crate::execution::{classify, match_name};
use crate::jobs::{self, Job, Ticket};
use crate::model::{Outcome, Problem, Result, RunKind, digest, text};
use crate::runners::{SuiteSpec, find_suites};
use crate::store::{NewRun, Store};
use crate::triage::Class;
use crate::workspace::config::Config;
use crate::workspace::{Workspace, lock};

const QUARANTINE_DAYS: i64 = 14;

#[derive(Debug)]
pub struct RouteRequest {
    pub case: String,
    pub decision: Decision,
    pub rule: Option<ChangeRule>,
    pub reason: Option<String>,
}

pub enum Routing {
    Recorded(Box<Routed>),
    /// The case must first be tried on the baseline's code.
    Trying(Store, Ticket),
}

pub fn route(workspace: &Workspace, request: RouteRequest) -> Result<Routing> {
    let RouteRequest {
        case,
        decision,
        rule,
        reason,
    } = request;
    let reason = reason.filter(|reason| !reason.trim().is_empty());
    if reason.is_none() && ![Decision::Regression, Decision::Release].contains(&decision) {
        return Err(Problem::bad_argument(
            "reason",
            "is missing",
            format!("{decision} needs the evidence, in a sentence."),
        ));
    }
    if rule.is_some() != (decision == Decision::CaseChange) {
        return Err(Problem::bad_argument(
            "rule",
            "goes with case_change, and only with that",
            "Give wrong_test or permissive_double there.",
        ));
    }
    let store = Store::open_to_read(&workspace.state_dir())?;
    let needs_a_cycle = ![Decision::Quarantine, Decision::Release].contains(&decision);
    let cycle = if needs_a_cycle {
        Some(Cycle::open(&store)?)
    } else {
        Cycle::if_open(&store)?
    };
    let case = resolve(workspace, &store, cycle.as_ref(), &case)?;
    let cycle_id = cycle.as_ref().map(|cycle| cycle.id.clone());
    let mut routed = Routed {
        case,
        decision,
        rule,
        reason,
        evidence: None,
        entry: None,
        cycle_id,
    };
    let store = Store::open(&workspace.state_dir())?;
    match (decision, &cycle) {
        (Decision::Regression, Some(cycle)) => {
            let (cycle, own_workspace) = (cycle.clone(), workspace.clone());
            let key = digest([format!("{routed:?}")]);
            let new = NewRun {
                kind: RunKind::Route,
                request_key: &key,
                record: &routed.clone(),
            };
            let ticket = jobs::start(workspace, &store, &new, move |job| {
                prove_regression(&own_workspace, job, &cycle, routed)
            })?;
            return Ok(Routing::Trying(store, ticket));
        }
        (Decision::Quarantine, _) => {
            routed.entry = Some(entry_for_flake(workspace, &store, &routed)?)
        }
        (Decision::Release, _)
            if Quarantine::load(workspace)?
                .entries
                .iter()
                .all(|it| it.id != routed.case) =>
        {
            let cause = format!("{} is not in {}", routed.case, quarantine::FILE);
            return Err(Problem::new("not-quarantined", cause, "It gates already."));
        }
        _ => {}
    }
    // The record comes first: an entry that the cycle does not know counts as typed in.
    if let Some(cycle) = cycle {
        cycle.update(&store, |cycle| cycle.routes.push(routed.clone()))?;
    }
    if !needs_a_cycle {
        let _turn = lock(&workspace.state_dir().join("quarantine.lock"))?;
        let mut quarantine = Quarantine::load(workspace)?;
        let is_replaced = |old: &Entry| {
            routed
                .entry
                .as_ref()
                .is_none_or(|new| new.signature == old.signature)
        };
        quarantine
            .entries
            .retain(|entry| entry.id != routed.case || !is_replaced(entry));
        quarantine.entries.extend(routed.entry.clone());
        quarantine.save(workspace)?;
    }
    Ok(Routing::Recorded(routed.into()))
}

/// The full id of a case, or of a test with rows, that the cycle or a recent run knows.
fn resolve(
    workspace: &Workspace,
    store: &Store,
    cycle: Option<&Cycle>,
    name: &str,
) -> Result<String> {
    let mut known: BTreeSet<_> = Quarantine::load(workspace)?
        .entries
        .into_iter()
        .map(|it| it.id)
        .collect();
    for run in store.runs_before(RunKind::Tests, i64::MAX, 20)? {
        known.extend(store.first_outcomes(&run)?.into_iter().map(|(id, _)| id));
    }
    if let Some(cycle) = cycle {
        known.extend(cycle.baseline(store)?.cases.into_keys());
        let findings = cycle
            .judgement
            .iter()
            .flat_map(|it| &it.findings)
            .chain(&cycle.carried);
        known.extend(
            findings
                .filter(|it| it.rule.is_an_absence())
                .filter_map(|it| it.case.clone()),
        );
    }
    let known = Vec::from_iter(known);
    let remedy = |it: &Problem| {
        format!(
            "{} A new test is known once run_tests has run it.",
            it.remedy
        )
    };
    match &match_name(name, &known).map_err(|it| Problem {
        remedy: remedy(&it),
        ..it
    })?[..]
    {
        [only] => Ok((*only).clone()),
        rows if rows.iter().all(|id| ids::stem(id) == ids::stem(rows[0])) => {
            Ok(ids::stem(rows[0]).to_owned())
        }
        several => Err(Problem::new(
            "ambiguous-case",
            format!("`{name}` could be {}", text::some_of(several, 5)),
            "Give one test's id.",
        )),
    }
}

fn entry_for_flake(workspace: &Workspace, store: &Store, routed: &Routed) -> Result<Entry> {
    let refuse = |cause: String| {
        let remedy = "Only a classified flake is quarantined. diagnose_failure with `stress` gathers evidence; otherwise fix the failure.";
        Problem::new("not-a-flake", format!("{} {cause}", routed.case), remedy)
    };
    let run = store
        .last_run_with_a_red(&routed.case)?
        .ok_or_else(|| refuse("has not been red".to_owned()))?;
    let mut observed = Observed::read(store, run, false)?;
    observed.red.retain(|case| case.id() == routed.case);
    let class = classify(workspace, store, &observed.run, &observed.red)?
        .pop()
        .map_or(Class::RealDefect, |it| it.class);
    let failure = observed
        .red
        .first()
        .filter(|_| class == Class::Flake)
        .map(|case| case.failure());
    let failure = failure
        .ok_or_else(|| refuse(format!("is classified as {class} in {}", observed.run.id)))?;
    Ok(Entry {
        id: routed.case.clone(),
        signature: Entry::signature_of(&failure),
        failure: text::clip(failure.headline().lines().next().unwrap_or_default(), 200),
        reason: routed.reason.clone().unwrap_or_default(),
        expires: quarantine::today()
            .saturating_add(jiff::Span::new().days(QUARANTINE_DAYS))
            .to_string(),
    })
}

fn prove_regression(
    workspace: &Workspace,
    job: &Job,
    cycle: &Cycle,
    mut routed: Routed,
) -> Result<()> {
    let (store, baseline) = (&job.store, cycle.baseline(&job.store)?);
    let (config, tree) = (
        Config::load(workspace)?,
        freeze(workspace, &workspace.snapshot()),
    );
    tree.keep(store, workspace.root(), baseline.tree.differences(&tree))?;
    let suites = find_suites(workspace, &config)?
        .iter()
        .map(|it| SuiteSpec::of(workspace, it))
        .collect();
    let present = Present {
        tree,
        config,
        suites,
        run: None,
    };
    let judge = Judge::new((workspace, job), Some(cycle), &baseline, &present)?;
    let is_it = |id: &str| id == routed.case || crate::model::is_within(id, &routed.case);

    let at_start = baseline
        .cases
        .iter()
        .find(|(id, seen)| is_it(id) && seen.outcome.is_red());
    let seen = judge.history.reds_on_baseline_code(
        &judge.files,
        &baseline,
        &judge.suites,
        &present.tree,
    )?;
    let mut evidence = at_start
        .map(|(id, seen)| baseline.evidence(id, seen))
        .or(seen.into_iter().find(|it| is_it(&it.case)));
    if evidence.is_none() {
        let latest = store
            .latest_run(RunKind::Tests)?
            .map(|run| Observed::read(store, run, true))
            .transpose()?;
        let cases = latest.map(|run| run.cases).unwrap_or_default();
        let mut rows = ids::counterparts(&routed.case, &Seen::new(Outcome::Pass), &cases);
        rows.extend(rows.is_empty().then_some(routed.case.as_str()));
        evidence = judge
            .reds_on_baseline_code(&judge.files.changes(&baseline.tree, &present.tree)?, &rows)?
            .pop();
    }
    if job.is_stopped() {
        return Ok(());
    }
    routed.evidence = Some(evidence.ok_or_else(|| {
        super::with_honest_exit(Problem::new(
            "not-a-regression-case",
            format!(
                "{} was not red before the fix, and is not shown to fail on the baseline's code",
                routed.case
            ),
            "Make the test fail without the fix, and pass with it.",
        ))
    })?);
    store.atomically(|| {
        cycle.update(store, |cycle| {
            cycle
                .required
                .extend(baseline.cases.keys().filter(|id| is_it(id)).cloned());
            cycle.preexisting.retain(|id| !is_it(id));
            cycle.routes.push(routed.clone());
        })?;
        job.finish_with(&routed)
    })
}
