//! The ways in which a cycle ends, or pauses.

use super::approval::Review;
use super::assess::assess;
use super::cycle_base::CycleBase;
use super::files::Files;
use super::observe::Project;
use super::state::{Cycle, Standing};
use super::terms::{Purpose, Terms};
use super::view::CycleView;
use super::{marker, progress, receipt, static_checks};
use crate::analysis::guard::{CycleVerdict, Finding};
use crate::base::store::{NewRun, Store};
use crate::base::types::{Problem, ProblemCode, Result, RunKind, digest};
use crate::base::workspace::Workspace;
use crate::engine::jobs::{self, Job, StartedJob};
use crate::engine::versions::WorkingTree;

/// A project with no open cycle is refused before a store is created for it.
fn open_cycle(workspace: &Workspace) -> Result<(Store, Cycle)> {
    let cycle = Cycle::open(&Store::open_to_read(&workspace.state_dir())?)?;
    Ok((Store::open(&workspace.state_dir())?, cycle))
}

pub fn start_finish(workspace: &Workspace) -> Result<StartedJob> {
    let (store, cycle) = open_cycle(workspace)?;
    let project = Project::read(workspace)?;
    let new_run = NewRun {
        kind: RunKind::Cycle,
        request_key: &digest([&cycle.id, &cycle.terms_key(), &project.key(&store)?]),
        record: &CycleView {
            cycle_id: Some(cycle.id.clone()),
            ..CycleView::default()
        },
    };
    let ticket = jobs::start(workspace, &store, &new_run, move |job| {
        finish(job, project, &cycle)
    })?;
    Ok(StartedJob { store, ticket })
}

fn finish(job: &Job, project: Project, cycle: &Cycle) -> Result<()> {
    let store = &job.store;
    let workspace = project.workspace().clone();
    let base = CycleBase::load(store, &project.working, cycle)?;
    let terms = Terms {
        kind: Some(cycle.kind),
        suites: base.stored.chosen.clone(),
        required: cycle.required.clone(),
        requires_all_red: cycle.was_lost && cycle.awaited.is_empty(),
        named: cycle.awaited.clone(),
        ..Terms::new(Purpose::Cycle)
    };
    let base = base.into_base(store, &project.working, cycle)?;
    let assessment = assess(
        job,
        project,
        base,
        Some(cycle),
        terms.with_decisions_of(cycle),
    )?;
    if job.is_stopped() {
        return Ok(());
    }
    let is_done = assessment.judgement.verdict != Some(CycleVerdict::NotDone);
    store.atomically(|| {
        refuse_if_changed(store, cycle)?;
        let cycle = cycle.update(store, |cycle| {
            cycle.standing = if is_done {
                Standing::Closed
            } else {
                Standing::Open
            };
            cycle.judgement = Some(assessment.judgement);
            cycle.preexisting = assessment.preexisting;
            cycle.reason = None;
            cycle.hands_on_findings = false;
        })?;
        Review::update(store, |review| {
            review.latest_check = None;
            review.intents.retain(|_| !is_done);
        })?;
        Cycle::release_files(store)?;
        job.finish_with(&CycleView {
            base: assessment.base,
            ..leave_receipt(&workspace, &cycle)?
        })
    })
}

fn refuse_if_changed(store: &Store, judged: &Cycle) -> Result<()> {
    let now = Cycle::open(store)?;
    if now.id == judged.id
        && (now.standing != judged.standing || now.terms_key() != judged.terms_key())
    {
        return Err(Problem::new(
            ProblemCode::Stale,
            "the cycle was blocked, resumed or given a decision while it was being judged",
            "Call `status`, then `finish` again.",
        ));
    }
    Ok(())
}

/// Brings the cycle's files up to date, and returns its view.
pub fn leave_receipt(workspace: &Workspace, cycle: &Cycle) -> Result<CycleView> {
    let mut view = CycleView::of_judged(cycle);
    if cycle.standing != Standing::Open {
        view.receipt = Some(receipt::write_for_cycle(workspace, cycle, &view)?);
    }
    marker::update(workspace, cycle)?;
    Ok(view)
}

pub fn resume(workspace: &Workspace) -> Result<CycleView> {
    let (store, cycle) = open_cycle(workspace)?;
    let cycle = cycle.update(&store, |cycle| {
        cycle.standing = Standing::Open;
        cycle.reason = None;
    })?;
    progress::view(&store, &WorkingTree::read(workspace)?, &cycle)
}

pub fn block(workspace: &Workspace, reason: String) -> Result<CycleView> {
    let (store, cycle) = open_cycle(workspace)?;
    store.atomically(|| {
        let cycle = cycle.update(&store, |cycle| {
            cycle.standing = Standing::Blocked;
            cycle.reason = Some(reason);
        })?;
        leave_receipt(workspace, &cycle)
    })
}

/// Runs nothing. It records what the files show, for the next judgement to list.
pub fn discard(workspace: &Workspace, reason: Option<String>) -> Result<CycleView> {
    let (store, cycle) = open_cycle(workspace)?;
    // A cycle whose commit git has lost must still be able to end.
    let mut findings = match findings_in_files(workspace, &store, &cycle) {
        Err(problem) if matches!(problem.code, ProblemCode::GitFailed | ProblemCode::NoGit) => {
            Vec::new()
        }
        findings => findings?,
    };
    store.atomically(|| {
        let cycle = cycle.update(&store, |cycle| {
            cycle.standing = Standing::Discarded;
            cycle.reason = reason;
            cycle.hands_on_findings = true;
            let judgement = cycle.judgement.get_or_insert_default();
            judgement.verdict = None;
            let judged = &mut judgement.findings;
            judged.retain(|finding| {
                finding.rule.is_about_the_means() && finding.carried_from.is_none()
            });
            findings.retain(|new| {
                judged
                    .iter()
                    .all(|old| old.case != new.case || old.path != new.path)
            });
            judged.extend(findings);
        })?;
        Cycle::release_files(&store)?;
        leave_receipt(workspace, &cycle)
    })
}

fn findings_in_files(workspace: &Workspace, store: &Store, cycle: &Cycle) -> Result<Vec<Finding>> {
    let working = WorkingTree::read(workspace)?;
    let baseline = CycleBase::load(store, &working, cycle)?.as_started();
    static_checks::check_files_alone(&Files::new(store, &baseline)?, &baseline, &working.tree())
}
