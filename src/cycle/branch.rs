//! Judges a branch as a cycle is judged, with its base revision for the baseline.

use super::files::Files;
use super::finding::{CycleVerdict, Finding, Rule};
use super::guard::{Cases, Seen};
use super::judge::{Depth, Judge};
use super::observe::Present;
use super::state::Baseline;
use super::status::CycleView;
use crate::execution::visit;
use crate::jobs::{self, Job, Ticket};
use crate::model::{Outcome, Problem, Progress, Result, RunKind, digest, is_within};
use crate::runners::{Selection, SuiteSpec, find_suites};
use crate::store::{NewRun, Store};
use crate::workspace::config::Config;
use crate::workspace::{Frozen, Snapshot, Workspace, is_scratch_file};

pub fn start_guard(workspace: &Workspace, base: &str) -> Result<(Store, Ticket)> {
    let commit = workspace.merge_base(&workspace.resolve_revision(base)?)?;
    if workspace.resolve_revision("HEAD")? == commit && workspace.changed_since(&commit)?.is_empty()
    {
        return Err(Problem::new(
            "base-is-head",
            format!("the base `{base}` holds HEAD, so no change is judged"),
            "Pass an earlier `--base`, such as the commit before the push.",
        ));
    }
    let (store, own_workspace) = (Store::open(&workspace.state_dir())?, workspace.clone());
    let key = digest([
        &commit,
        &workspace.snapshot().hash(|path| !is_scratch_file(path)),
    ]);
    let view = CycleView {
        base: Some(commit.clone()),
        ..CycleView::default()
    };
    let new = NewRun {
        kind: RunKind::Cycle,
        request_key: &key,
        record: &view.clone(),
    };
    let ticket = jobs::start(workspace, &store, &new, move |job| {
        let workspace = &own_workspace;
        let (baseline, doubts) = baseline_at(workspace, job, &commit)?;
        let present = Present::observe(workspace, job, &[], (&baseline.tree, None))?;
        let mut judge = Judge::new((workspace, job), None, &baseline, &present)?;
        if let Some(doubt) = doubts.first() {
            judge.found(Finding::new(
                Rule::ReplayUnprovable,
                format!("the base's results are not certain: {doubt}"),
            ));
        }
        let judgement = judge.judge(Depth::Verdict)?;
        let is_still_red = |id: &&String| {
            present
                .run
                .iter()
                .any(|run| run.cases.get(*id).is_some_and(|it| it.outcome.is_red()))
        };
        let red = baseline
            .cases
            .iter()
            .filter(|(_, seen)| seen.outcome.is_red())
            .map(|(id, _)| id);
        let next_step = match judgement.verdict {
            Some(CycleVerdict::NotDone) => "do what the remedies say.",
            Some(CycleVerdict::NeedsReview) => {
                "a person reads these findings. `--json` has each one's diff."
            }
            _ => "",
        };
        let preexisting = red.filter(is_still_red).cloned().collect();
        if job.is_stopped() {
            return Ok(());
        }
        job.finish_with(&CycleView {
            judgement,
            preexisting,
            next_step: next_step.to_owned(),
            ..view
        })
    })?;
    Ok((store, ticket))
}

/// Runs a commit's suites in a scratch checkout. Also returns why that may not be its own code.
fn baseline_at(workspace: &Workspace, job: &Job, commit: &str) -> Result<(Baseline, Vec<String>)> {
    job.report(Progress::at(format!("running the tests of {commit:.10}")))?;
    let scratch = workspace.check_out(commit, &job.stop)?;
    let tree = Frozen::of(&Snapshot::of_checkout(scratch.workspace.root()));
    tree.keep(&job.store, scratch.workspace.root(), tree.paths())?;
    let present = super::files::freeze(workspace, &workspace.snapshot());
    scratch.copy_ignored_files(workspace, |path| present.has(path));
    // Detection looks for the installed packages.
    for suite in find_suites(workspace, &Config::load(workspace)?)? {
        scratch.lend_packages(workspace, &suite.folder);
    }
    let config = Config::load(&scratch.workspace).map_err(|problem| crate::model::Problem {
        message: format!("in {commit:.10}, {}", problem.message),
        ..problem
    })?;
    let suites = find_suites(&scratch.workspace, &config)?;
    let suites: Vec<_> = suites
        .iter()
        .map(|suite| SuiteSpec::of(&scratch.workspace, suite))
        .collect();
    let mut baseline = Baseline {
        tree,
        coverage: config.coverage,
        mutation: config.mutation,
        ..Baseline::default()
    };
    let (mut doubts, mut unbuilt) = (Vec::new(), Cases::new());
    for spec in &suites {
        let seen = visit(
            (workspace, &scratch),
            job,
            (&spec.in_project(workspace)?, &Selection::default()),
            None,
            "base",
        )?;
        baseline.cases.extend(
            seen.trials
                .iter()
                .map(|trial| (trial.case.clone(), Seen::of(trial))),
        );
        let unloaded: Vec<_> = seen
            .trials
            .iter()
            .filter(|trial| trial.outcome == Outcome::Error)
            .collect();
        if !seen.problems.is_empty() || !unloaded.is_empty() {
            let files = Files::new(&job.store, &baseline);
            let mut declared =
                files.declared(&baseline.tree, spec, baseline.tree.paths(), &baseline.cases)?;
            declared.retain(|id, _| {
                !seen.problems.is_empty() || unloaded.iter().any(|file| is_within(id, &file.case))
            });
            unbuilt.extend(declared);
        }
        let is_about_the_copy = |it: &&crate::model::Problem| it.code != "build-failed";
        doubts.extend(
            seen.problems
                .iter()
                .filter(is_about_the_copy)
                .map(|it| it.gist()),
        );
        doubts.extend(seen.doubts);
    }
    baseline.cases.extend(unbuilt);
    Ok((Baseline { suites, ..baseline }, doubts))
}
