//! The ways in which a cycle ends, or pauses.

use super::carried_findings::{self, Carried, add_new_subjects};
use super::files::{Files, store_current_tree};
use super::judge::{Depth, Judge};
use super::observe::{CurrentState, edited_meanwhile, tree_key};
use super::state::{Cycle, Judgement, Standing};
use super::view::CycleView;
use super::{progress, receipt, static_checks};
use crate::analysis::guard::{CycleVerdict, Finding, Rule};
use crate::base::store::{NewRun, Store};
use crate::base::types::{Problem, ProblemCode, Result, RunKind, digest};
use crate::base::workspace::Workspace;
use crate::engine::jobs::{self, Job, StartedJob};

/// A project with no open cycle is refused before a store is created for it.
fn open_cycle(workspace: &Workspace) -> Result<(Store, Cycle)> {
    let cycle = Cycle::open(&Store::open_to_read(&workspace.state_dir())?)?;
    Ok((Store::open(&workspace.state_dir())?, cycle))
}

pub fn start_finish(workspace: &Workspace) -> Result<StartedJob> {
    let (store, cycle) = open_cycle(workspace)?;
    let key = digest([
        &cycle.id,
        &cycle.routes.len().to_string(),
        &tree_key(workspace, &store)?,
    ]);
    let new_run = NewRun {
        kind: RunKind::Cycle,
        request_key: &key,
        record: &CycleView {
            cycle_id: Some(cycle.id.clone()),
            ..CycleView::default()
        },
    };
    let job_workspace = workspace.clone();
    let ticket = jobs::start(workspace, &store, &new_run, move |job| {
        finish(&job_workspace, job, &cycle)
    })?;
    Ok(StartedJob { store, ticket })
}

fn finish(workspace: &Workspace, job: &Job, cycle: &Cycle) -> Result<()> {
    let baseline = cycle.baseline(&job.store)?;
    let current = CurrentState::observe(
        workspace,
        job,
        &baseline.chosen,
        &baseline.tree,
        Some(cycle),
    )?;
    let mut judgement = Judge::new(workspace, job, Some(cycle), &baseline, &current)?
        .judge(Depth::Verdict, Vec::new())?;

    let mut carried =
        carried_findings::recheck(workspace, job, &cycle.open_cycle_numbers, &current)?;
    carried.findings.extend(cycle.findings_of_lost_cycles());
    cycle.apply_decisions(&mut carried.findings);
    judgement
        .findings
        .retain(|finding| !cycle.has_undone(finding, &carried.findings));
    add_new_subjects(&mut judgement.findings, &carried.findings);

    let config = &current.config;
    let measures = [
        &baseline.coverage,
        &baseline.mutation,
        &config.coverage,
        &config.mutation,
    ];
    let may_have_measured = measures.iter().any(|measure| measure.is_some());
    if current.was_edited_since(workspace, &job.store, may_have_measured)? {
        let problem = edited_meanwhile();
        let finding = Finding::new(Rule::RunUntrusted, problem.message);
        judgement
            .findings
            .insert(0, finding.with_remedy(problem.remedy));
    }
    if job.is_stopped() {
        return Ok(());
    }
    job.store.atomically(|| {
        refuse_if_changed(&job.store, cycle)?;
        let cycle = cycle.update(&job.store, |cycle| {
            record_judgement(cycle, judgement, carried)
        })?;
        job.finish_with(&leave_receipt(workspace, &cycle)?)
    })
}

fn refuse_if_changed(store: &Store, judged: &Cycle) -> Result<()> {
    let now = Cycle::open(store)?;
    let has_changed = now.standing != judged.standing || now.routes.len() != judged.routes.len();
    if now.id == judged.id && has_changed {
        return Err(Problem::new(
            ProblemCode::Stale,
            "the cycle was blocked, resumed or given a decision while it was being judged",
            "Call `status`, then `finish` again.",
        ));
    }
    Ok(())
}

fn record_judgement(cycle: &mut Cycle, mut judgement: Judgement, carried: Carried) {
    let verdict = judgement.verdict_of_findings();
    judgement.verdict = Some(verdict);
    cycle.judgement = Some(judgement);
    cycle.open_findings = carried.findings;
    cycle.reason = None;
    if verdict == CycleVerdict::NotDone {
        // An open cycle goes on rechecking all earlier ones, since a reverted edit may be made again.
        cycle.standing = Standing::Open;
    } else {
        cycle.standing = Standing::Closed;
        cycle
            .open_cycle_numbers
            .retain(|number| carried.cycle_numbers.contains(number));
    }
}

/// Brings the cycle's files up to date, and returns its view.
fn leave_receipt(workspace: &Workspace, cycle: &Cycle) -> Result<CycleView> {
    let mut view = CycleView::of_judged(cycle);
    if cycle.standing != Standing::Open {
        view.receipt = Some(receipt::write(workspace, cycle, &view.judgement)?);
    }
    receipt::update_marker(workspace, cycle)?;
    Ok(view)
}

pub fn resume(workspace: &Workspace) -> Result<CycleView> {
    let (store, cycle) = open_cycle(workspace)?;
    let cycle = cycle.update(&store, |cycle| {
        cycle.standing = Standing::Open;
        cycle.reason = None;
    })?;
    progress::view(workspace, &store, &cycle)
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

/// Runs nothing. It records what the files show, and which were touched, for the next cycle.
pub fn discard(workspace: &Workspace, reason: Option<String>) -> Result<CycleView> {
    let (store, cycle) = open_cycle(workspace)?;
    let baseline = cycle.baseline(&store)?;
    let tree = store_current_tree(workspace, &store, &workspace.snapshot(), &baseline.tree)?;
    let snapshots = cycle.run_snapshots(&store)?.0;
    let changed_in_runs = snapshots
        .iter()
        .flat_map(|snapshot| snapshot.changed.keys());
    let touched = baseline
        .tree
        .differences(&tree)
        .into_iter()
        .chain(changed_in_runs)
        .cloned()
        .collect();
    let mut findings =
        static_checks::check_files_alone(&Files::new(&store, &baseline)?, &baseline, &tree)?;
    findings.extend(cycle.open_findings.iter().cloned());
    store.atomically(|| {
        let cycle = cycle.update(&store, |cycle| {
            cycle.standing = Standing::Discarded;
            cycle.reason = reason;
            cycle.touched = touched;
            let judgement = cycle.judgement.get_or_insert_default();
            judgement.verdict = None;
            let judged = &mut judgement.findings;
            judged.retain(|finding| {
                finding.rule.outlives_a_cycle() && finding.carried_from.is_none()
            });
            findings.retain(|new| {
                judged
                    .iter()
                    .all(|old| old.case != new.case || old.path != new.path)
            });
            judged.extend(findings);
        })?;
        leave_receipt(workspace, &cycle)
    })
}

/// A person accepts the findings that the latest cycle has shown, or left behind.
pub fn approve(workspace: &Workspace) -> Result<CycleView> {
    latest_cycle(&Store::open_to_read(&workspace.state_dir())?)?;
    let store = Store::open(&workspace.state_dir())?;
    store.atomically(|| {
        let mut cycle = latest_cycle(&store)?;
        let mut approved = std::mem::take(&mut cycle.open_findings);
        if let Some(judgement) = &mut cycle.judgement {
            let for_a_person = judgement.findings.extract_if(.., |finding| {
                finding.rule.outlives_a_cycle() || finding.verdict == CycleVerdict::NeedsReview
            });
            approved.extend(for_a_person.filter(|finding| finding.carried_from.is_none()));
        }
        let awaits_a_recheck = !cycle.open_cycle_numbers.is_empty()
            || !cycle.is_open() && !cycle.cycles_to_recheck().is_empty();
        if approved.is_empty() && !awaits_a_recheck {
            return Err(nothing_to_approve());
        }
        cycle.approved.extend(approved);
        cycle.open_cycle_numbers.clear();
        cycle.findings_at_start.clear();
        cycle.is_settled = !cycle.is_open();
        cycle.save(&store)?;
        let view = leave_receipt(workspace, &cycle)?;
        if cycle.standing == Standing::Open {
            progress::view(workspace, &store, &cycle)
        } else {
            Ok(view)
        }
    })
}

fn latest_cycle(store: &Store) -> Result<Cycle> {
    store.last_document()?.ok_or_else(nothing_to_approve)
}

fn nothing_to_approve() -> Problem {
    Problem::new(
        ProblemCode::NothingToApprove,
        "no cycle has an open finding",
        "`testloop cycle status` shows the latest one.",
    )
}
