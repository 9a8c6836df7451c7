//! Judges a branch as a cycle is judged, with its base revision for the baseline.

use super::files::{Files, current_tree, layout_of};
use super::judge::{Depth, Judge};
use super::observe::{CurrentState, tree_key};
use super::state::Baseline;
use super::view::CycleView;
use crate::analysis::guard::{CaseResult, Cases, CycleVerdict, Finding, NO_CASES, Rule};
use crate::base::store::{NewRun, Store};
use crate::base::types::{Outcome, Problem, ProblemCode, Progress, Result, RunKind, digest};
use crate::base::workspace::config::Config;
use crate::base::workspace::{Snapshot, StoredTree, Workspace};
use crate::engine::checkout::Checkout;
use crate::engine::jobs::{self, Job, StartedJob};
use crate::engine::runners::{Selection, SuiteSpec, Survey};
use crate::engine::testing::{CheckoutRequest, CheckoutRun, run_in_checkout};

pub fn start_guard(workspace: &Workspace, base: &str) -> Result<StartedJob> {
    let git = workspace.git();
    let commit = git.merge_base(&git.resolve(base)?)?;
    if git.resolve("HEAD")? == commit && git.changed_since(&commit)?.is_empty() {
        return Err(Problem::new(
            ProblemCode::BaseIsHead,
            format!("the base `{base}` holds HEAD, so no change is judged"),
            "Pass an earlier `--base`, such as the commit before the push.",
        ));
    }
    let store = Store::open(&workspace.state_dir())?;
    let new_run = NewRun {
        kind: RunKind::Cycle,
        request_key: &digest([&commit, &tree_key(workspace, &store)?]),
        record: &CycleView {
            base: Some(commit.clone()),
            ..CycleView::default()
        },
    };
    let job_workspace = workspace.clone();
    let ticket = jobs::start(workspace, &store, &new_run, move |job| {
        judge_branch(&job_workspace, job, commit)
    })?;
    Ok(StartedJob { store, ticket })
}

fn judge_branch(workspace: &Workspace, job: &Job, commit: String) -> Result<()> {
    let (baseline, doubts) = baseline_at(workspace, job, &commit)?;
    let current = CurrentState::observe(workspace, job, &[], &baseline.tree, None)?;
    let mut findings = Vec::new();
    if let Some(doubt) = doubts.first() {
        let message = format!("the base's results are not certain: {doubt}");
        findings.push(Finding::new(Rule::ReplayUnprovable, message));
    }
    let judgement =
        Judge::new(workspace, job, None, &baseline, &current)?.judge(Depth::Verdict, findings)?;
    if job.is_stopped() {
        return Ok(());
    }
    let after = current.run.as_ref().map_or(&NO_CASES, |run| &run.cases);
    let still_red = baseline
        .red_cases()
        .map(|(id, _)| id.clone())
        .filter(|id| after.get(id).is_some_and(|now| now.outcome.is_red()));
    let next_step = match judgement.verdict {
        Some(CycleVerdict::NotDone) => "do what the remedies say.",
        Some(CycleVerdict::NeedsReview) => {
            "a person reads these findings. `--json` has each one's diff."
        }
        Some(CycleVerdict::Green) | None => "",
    };
    job.finish_with(&CycleView {
        base: Some(commit),
        judgement,
        preexisting: still_red.collect(),
        next_step: next_step.to_owned(),
        ..CycleView::default()
    })
}

/// Runs a commit's suites in a checkout. Also returns why the results may not be that commit's own.
fn baseline_at(workspace: &Workspace, job: &Job, commit: &str) -> Result<(Baseline, Vec<String>)> {
    job.report(Progress::at(format!("running the tests of {commit:.10}")))?;
    let checkout = Checkout::of_commit(workspace, commit)?;
    let tree = StoredTree::of(&Snapshot::of_checkout(checkout.root()));
    tree.keep(&job.store, checkout.root(), tree.paths())?;
    let current = current_tree(workspace, &workspace.snapshot());
    checkout.copy_ignored_files(|path| current.has(path));
    // Detection looks for the installed packages.
    let today = Survey::of(workspace, &Config::load(workspace)?)?;
    for suite in &today.suites {
        checkout.link_dependencies(&suite.folder);
    }
    let config = Config::load(&checkout.workspace).map_err(|problem| Problem {
        message: format!("in {commit:.10}, {}", problem.message),
        ..problem
    })?;
    let survey = Survey::of(&checkout.workspace, &config)?;
    // A suite that starts today and not in the checkout must leave a doubt, and not a gap.
    let only_unstartable_there = survey
        .set_aside
        .iter()
        .map(|(suite, _)| suite)
        .filter(|suite| !today.has_set_aside(&suite.name));
    let suites: Vec<_> = survey
        .suites
        .iter()
        .chain(only_unstartable_there)
        .map(|suite| SuiteSpec::of(&checkout.workspace, suite))
        .collect();
    let mut baseline = Baseline {
        tree,
        coverage: config.coverage,
        mutation: config.mutation,
        ..Baseline::default()
    };
    let mut doubts = Vec::new();
    for spec in &suites {
        let request = CheckoutRequest {
            suite: &spec.in_project(workspace)?,
            selection: &Selection::default(),
            timeout: None,
            step: "base",
        };
        let run = run_in_checkout(&checkout, job, &request)?;
        for trial in &run.trials {
            baseline
                .cases
                .insert(trial.case.clone(), CaseResult::of(trial));
        }
        let unbuilt = unbuilt_cases(&job.store, &baseline, spec, &run)?;
        baseline.cases.extend(unbuilt);
        // A failed build is the commit's own doing. Any other problem may be the checkout's.
        let problems = run
            .problems
            .iter()
            .filter(|problem| problem.code != ProblemCode::BuildFailed);
        doubts.extend(problems.map(Problem::gist));
        doubts.extend(run.isolation_warnings);
    }
    Ok((Baseline { suites, ..baseline }, doubts))
}

/// The tests that a suite would have run, had it built and loaded.
fn unbuilt_cases(
    store: &Store,
    baseline: &Baseline,
    suite: &SuiteSpec,
    run: &CheckoutRun,
) -> Result<Cases> {
    let unloaded: Vec<_> = run
        .trials
        .iter()
        .filter(|trial| trial.outcome == Outcome::Error)
        .collect();
    if run.problems.is_empty() && unloaded.is_empty() {
        return Ok(Cases::new());
    }
    let tree = &baseline.tree;
    let files = Files::new(store, baseline)?;
    let mut cases =
        files.unreported_cases(tree, &layout_of(suite)?, tree.paths(), &baseline.cases)?;
    if run.problems.is_empty() {
        cases.retain(|id, _| unloaded.iter().any(|file| id.is_within(&file.case)));
    }
    Ok(cases)
}
