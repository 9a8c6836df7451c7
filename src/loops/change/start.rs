//! Opens a cycle: runs its suites, and records the baseline.

use std::sync::Arc;

use super::approval::Review;
use super::baseline::Baseline;
use super::cycle_base::CycleBase;
use super::files::{Files, layouts_of};
use super::observe::{CurrentState, Project};
use super::state::{Cycle, Decision, Kind, RunSnapshot, StoredBaseline};
use super::view::CycleView;
use super::{marker, named_tests, progress};
use crate::analysis::guard::{Comparison, Finding, ItemMatches, Rule, ids};
use crate::base::store::{NewRun, Store};
use crate::base::types::{Problem, ProblemCode, Result, RunKind, digest, text};
use crate::base::workspace::Workspace;
use crate::engine::jobs::{self, Job, StartedJob};
use crate::engine::runners::no_suites;
use crate::engine::versions::{StoredTree, WorkingTree};

/// With one of these, a run says nothing of the project as it is.
const NO_BASELINE: &[ProblemCode] = &[
    ProblemCode::Cancelled,
    ProblemCode::Interrupted,
    ProblemCode::RunnerMissing,
    ProblemCode::Stale,
    ProblemCode::UnsupportedVersion,
];

#[derive(Debug)]
pub struct StartRequest {
    pub goal: String,
    pub kind: Option<Kind>,
    pub tests: Vec<String>,
    pub suites: Vec<String>,
}

pub fn start(workspace: &Workspace, mut request: StartRequest) -> Result<StartedJob> {
    let lost = Cycle::if_open(&Store::open_to_read(&workspace.state_dir())?)?;
    if let Some(cycle) = lost.as_ref().filter(|cycle| !cycle.was_lost) {
        return Err(is_open(cycle));
    }
    let project = Project::read(workspace)?;
    request.suites = project.require(&request.suites, &request.tests)?;
    let store = Store::open(&workspace.state_dir())?;
    let new_run = NewRun {
        kind: RunKind::Cycle,
        request_key: &digest([format!("{request:?}")]),
        record: &CycleView::default(),
    };
    let ticket = jobs::start(workspace, &store, &new_run, move |job| match lost {
        Some(cycle) => take_over(job, &project, &cycle, request),
        None => open(job, project, request),
    })?;
    Ok(StartedJob { store, ticket })
}

fn is_open(cycle: &Cycle) -> Problem {
    let goal = text::clip(&cycle.goal, 200);
    let branch = cycle
        .position
        .as_ref()
        .and_then(|position| position.branch.as_ref());
    let place = branch
        .map(|branch| format!(" on {branch}"))
        .unwrap_or_default();
    Problem::new(
        ProblemCode::CycleOpen,
        format!(
            "{} is {}{place} since {:.10}: {goal}",
            cycle.id, cycle.standing, cycle.started
        ),
        "Call test_cycle with `resume` to go on, or with `discard` to drop it. check_change needs neither.",
    )
}

/// A cycle that was lost with the store goes on under the new goal, and keeps its base.
fn take_over(job: &Job, project: &Project, lost: &Cycle, request: StartRequest) -> Result<()> {
    let cycle = lost.update(&job.store, |cycle| {
        cycle.goal = request.goal;
        cycle.kind = request.kind.unwrap_or(cycle.kind);
        cycle.awaited = request.tests;
    })?;
    let baseline = StoredBaseline {
        chosen: request.suites,
        ..cycle.baseline(&job.store)?
    };
    cycle.save_baseline(&job.store, &baseline)?;
    marker::update(project.workspace(), &cycle)?;
    job.finish_with(&progress::view(&job.store, &project.working, &cycle)?)
}

fn open(job: &Job, project: Project, request: StartRequest) -> Result<()> {
    let store = &job.store;
    let working = project.working.clone();
    let workspace = &working.workspace;
    let position = working.head().map(|head| workspace.git().position(head));
    Cycle::release_files(store)?;
    // Before the tests can write to any of them.
    let kept_files = StoredTree::keep(store, &working, None)?;
    let current = CurrentState::observe(project, job, &request.suites, None)?;
    let run = current.run.as_ref().ok_or_else(no_suites)?;
    if job.is_stopped() {
        return Ok(());
    }
    let mut problems = run.summary.problems.iter();
    if let Some(problem) = problems.find(|problem| NO_BASELINE.contains(&problem.code)) {
        return Err(problem.clone());
    }
    let mut stored = StoredBaseline {
        files: kept_files,
        chosen: request.suites,
        ..current.as_baseline()
    };
    let mut baseline = Baseline::as_started(current.tree.clone(), stored.clone());
    let files = Files::new(store, &baseline)?;
    let paths: Vec<_> = current.tree.paths().collect();
    baseline.cases =
        run.cases_with_unbuilt(&files, &current.tree, &paths, &layouts_of(&current.suites)?)?;
    stored.cases.clone_from(&baseline.cases);

    let previous = store.last_document::<Cycle>()?;
    let mut cycle = Cycle {
        position,
        differs_from_head: differing_from_head(&files, &working)?,
        ..Cycle::after(previous.as_ref(), request.goal, Kind::Feature)
    };
    (cycle.required, cycle.awaited) = named_tests::in_baseline(&files, &baseline, &request.tests)?;
    if request.tests.is_empty() {
        let red = baseline.red_cases().map(|(id, _)| id);
        cycle.required = red
            .filter(|id| !run.record.quarantined.contains(*id))
            .cloned()
            .collect();
    }
    leave_other_reds(&mut cycle, &baseline);
    let default_kind = if cycle.required.is_empty() {
        Kind::Feature
    } else {
        Kind::Defect
    };
    cycle.kind = request.kind.unwrap_or(default_kind);
    cycle
        .left_by_earlier_cycles
        .extend(finding_of_a_lost_cycle(workspace, previous.as_ref()));
    store.atomically(|| {
        if let Some(other) = Cycle::if_open(store)? {
            return Err(is_open(&other));
        }
        // Another start may have released them meanwhile.
        StoredTree::keep(store, &working, None)?;
        cycle.save(store)?;
        cycle.save_baseline(store, &stored)?;
        let first = RunSnapshot {
            run_id: stored.run_id.clone(),
            files: stored.files.as_own_child(),
        };
        cycle.record_run(store, first)?;
        Review::update(store, |review| review.latest_check = None)?;
        job.finish_with(&progress::view(store, &working, &cycle)?)
    })?;
    marker::update(workspace, &cycle)
}

/// Replaces the tests that the open cycle must turn green.
pub fn narrow(workspace: &Workspace, tests: &[String]) -> Result<()> {
    let cycle = Cycle::open(&Store::open_to_read(&workspace.state_dir())?)?;
    let project = Project::read(workspace)?;
    project.require(&[], tests)?;
    let store = Store::open(&workspace.state_dir())?;
    let baseline = CycleBase::load(&store, &project.working, &cycle)?.as_started();
    let (mut required, awaited) =
        named_tests::in_baseline(&Files::new(&store, &baseline)?, &baseline, tests)?;
    let proves_the_defect = |id: &str| {
        cycle
            .routed(Decision::Regression)
            .any(|route| ids::is_or_is_within(id, &route.case))
    };
    required.extend(
        cycle
            .required
            .iter()
            .filter(|id| proves_the_defect(id))
            .cloned(),
    );
    cycle.update(&store, |cycle| {
        cycle.required = required;
        cycle.awaited = awaited;
        leave_other_reds(cycle, &baseline);
    })?;
    Ok(())
}

fn leave_other_reds(cycle: &mut Cycle, baseline: &Baseline) {
    let red = baseline.red_cases().map(|(id, _)| id);
    cycle.preexisting = red
        .filter(|id| !cycle.required.contains(*id))
        .cloned()
        .collect();
}

/// Without git, nothing is left of a cycle whose store was deleted.
fn finding_of_a_lost_cycle(workspace: &Workspace, previous: Option<&Cycle>) -> Option<Finding> {
    let id = marker::plainly_marked(workspace)
        .filter(|id| previous.is_none_or(|previous| previous.id != *id))?;
    Some(Finding {
        carried_from: Some(id),
        ..Finding::new(
            Rule::CycleLost,
            "it was open, and its baseline is no longer in the store",
        )
    })
}

/// Tests that were added, changed or removed since the last commit. Where no single test
/// differs, the file is named.
fn differing_from_head(files: &Files, working: &Arc<WorkingTree>) -> Result<Vec<String>> {
    let Some(head) = working.head() else {
        return Ok(Vec::new());
    };
    let mut differing = Vec::new();
    for change in files.changes(&working.at(head)?, &working.tree())? {
        let path = &change.path;
        if !change.touches_tests() || working.is_unlisted(path) {
            continue;
        }
        let matches = ItemMatches::of(&Comparison::of_files(std::slice::from_ref(&change)));
        let mut names: Vec<_> = matches
            .followed
            .iter()
            .filter(|pair| !pair.keeps_its_body())
            .map(|pair| &pair.old)
            .chain(&matches.added)
            .filter(|item| !item.is_helper())
            .map(|test| test.full_name())
            .collect();
        if names.is_empty() {
            names.push(path.to_string());
        }
        differing.extend(names);
    }
    Ok(differing)
}
