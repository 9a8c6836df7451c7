//! The ways in which a cycle ends, or pauses.

use super::files::{Files, freeze};
use super::finding::{CycleVerdict, Finding, Rule};
use super::judge::{Depth, Judge};
use super::observe::{Present, moved};
use super::state::{Cycle, Standing};
use super::status::CycleView;
use super::{carry, receipt};
use crate::jobs::{self, Job, Ticket};
use crate::model::{Problem, Result, RunKind, digest};
use crate::store::{NewRun, Store};
use crate::workspace::{Workspace, is_scratch_file, is_source_file};

fn open_cycle(workspace: &Workspace) -> Result<(Store, Cycle)> {
    let cycle = Cycle::open(&Store::open_to_read(&workspace.state_dir())?)?;
    Ok((Store::open(&workspace.state_dir())?, cycle))
}

pub fn start_finish(workspace: &Workspace) -> Result<(Store, Ticket)> {
    let (store, cycle) = open_cycle(workspace)?;
    let key = digest([
        &cycle.id,
        &cycle.routes.len().to_string(),
        &workspace.snapshot().hash(|path| !is_scratch_file(path)),
    ]);
    let record = CycleView {
        cycle_id: Some(cycle.id.clone()),
        ..CycleView::default()
    };
    let (new, own_workspace) = (
        NewRun {
            kind: RunKind::Cycle,
            request_key: &key,
            record: &record,
        },
        workspace.clone(),
    );
    let ticket = jobs::start(workspace, &store, &new, move |job| {
        finish(&own_workspace, job, &cycle)
    })?;
    Ok((store, ticket))
}

fn finish(workspace: &Workspace, job: &Job, cycle: &Cycle) -> Result<()> {
    let baseline = cycle.baseline(&job.store)?;
    let present = Present::observe(
        workspace,
        job,
        &baseline.chosen,
        (&baseline.tree, Some(cycle)),
    )?;
    let mut judgement =
        Judge::new((workspace, job), Some(cycle), &baseline, &present)?.judge(Depth::Verdict)?;
    let (inherited, mut carried) =
        carry::open_findings((workspace, job), cycle.inherited.iter().copied(), &present)?;
    carried.extend(
        cycle
            .carried
            .iter()
            .filter(|it| it.rule == Rule::CycleLost)
            .cloned(),
    );
    cycle.excuse(&mut carried);
    judgement
        .findings
        .retain(|finding| !cycle.has_undone(finding, &carried));
    let is_news = |it: &&Finding| {
        judgement
            .findings
            .iter()
            .all(|own| own.subject() != it.subject())
    };
    let news: Vec<_> = carried.iter().filter(is_news).cloned().collect();
    judgement.findings.extend(news);

    // With nothing run since the tests, the run's own watch on the files is enough.
    let took_long = job.dir.read_dir().is_ok_and(|mut files| {
        files.any(|it| it.is_ok_and(|it| it.path().extension().is_some_and(|end| end == "log")))
    });
    let written = |path: &str| {
        present
            .run
            .iter()
            .any(|run| run.record.written.contains(path))
    };
    if took_long
        && freeze(workspace, &workspace.snapshot())
            .differences(&present.tree)
            .iter()
            .any(|it| is_source_file(it) && !written(it))
    {
        judgement.findings.insert(
            0,
            Finding {
                remedy: moved().remedy,
                ..Finding::new(Rule::RunUntrusted, moved().message)
            },
        );
    }
    if job.is_stopped() {
        return Ok(());
    }
    let verdict = judgement.verdict_of_findings();
    judgement.verdict = Some(verdict);
    job.store.atomically(|| {
        let now = Cycle::open(&job.store)?;
        if now.id == cycle.id
            && (now.standing, now.routes.len()) != (cycle.standing, cycle.routes.len())
        {
            let cause =
                "the cycle was blocked, resumed or given a decision while it was being judged";
            return Err(Problem::new(
                "stale",
                cause,
                "Call `status`, then `finish` again.",
            ));
        }
        let cycle = cycle.update(&job.store, |cycle| {
            cycle.standing = if verdict == CycleVerdict::NotDone {
                Standing::Open
            } else {
                Standing::Closed
            };
            (cycle.judgement, cycle.carried, cycle.reason) = (Some(judgement), carried, None);
            // While it is open, what was undone can still be done again.
            cycle
                .inherited
                .retain(|number| verdict == CycleVerdict::NotDone || inherited.contains(number));
        })?;
        job.finish_with(&leave_receipt(workspace, &cycle)?)
    })
}

/// Brings the cycle's files up to date, and returns its view.
fn leave_receipt(workspace: &Workspace, cycle: &Cycle) -> Result<CycleView> {
    let mut view = CycleView::of_judged(cycle);
    if cycle.standing != Standing::Open {
        view.receipt = Some(receipt::write(workspace, cycle, &view)?);
    }
    receipt::mark_as_open(workspace, cycle.is_open().then_some(&cycle.id))?;
    Ok(view)
}

pub fn resume(workspace: &Workspace) -> Result<CycleView> {
    let (store, cycle) = open_cycle(workspace)?;
    let cycle = cycle.update(&store, |cycle| {
        (cycle.standing, cycle.reason) = (Standing::Open, None)
    })?;
    CycleView::of_open(workspace, &store, &cycle)
}

pub fn block(workspace: &Workspace, reason: String) -> Result<CycleView> {
    let (store, cycle) = open_cycle(workspace)?;
    store.atomically(|| {
        let cycle = cycle.update(&store, |cycle| {
            (cycle.standing, cycle.reason) = (Standing::Blocked, Some(reason))
        })?;
        leave_receipt(workspace, &cycle)
    })
}

pub fn discard(workspace: &Workspace, reason: Option<String>) -> Result<CycleView> {
    let (store, cycle) = open_cycle(workspace)?;
    let (baseline, tree) = (
        cycle.baseline(&store)?,
        freeze(workspace, &workspace.snapshot()),
    );
    let changed = baseline.tree.differences(&tree);
    tree.keep(&store, workspace.root(), changed.iter().copied())?;
    let seen = cycle
        .sightings(&store)?
        .0
        .into_iter()
        .flat_map(|sighting| sighting.changed.into_keys());
    let touched = changed.into_iter().map(str::to_owned).chain(seen).collect();
    let mut findings =
        super::status::visible_findings(&Files::new(&store, &baseline), &baseline, &tree)?;
    findings.extend(cycle.carried.iter().cloned());
    store.atomically(|| {
        let cycle = cycle.update(&store, |cycle| {
            (cycle.standing, cycle.reason, cycle.touched) = (Standing::Discarded, reason, touched);
            let judgement = cycle.judgement.get_or_insert_default();
            judgement
                .findings
                .retain(|it| it.rule.outlives_a_cycle() && it.carried_from.is_none());
            findings.retain(|it| {
                judgement
                    .findings
                    .iter()
                    .all(|known| known.case != it.case || known.path != it.path)
            });
            judgement.findings.extend(findings);
            judgement.verdict = None;
        })?;
        leave_receipt(workspace, &cycle)
    })
}

/// A person accepts the findings that the latest cycle has shown, or left behind.
pub fn approve(workspace: &Workspace) -> Result<CycleView> {
    let nothing = || {
        Problem::new(
            "nothing-to-approve",
            "no cycle has an open finding",
            "`testloop cycle status` shows the latest one.",
        )
    };
    Store::open_to_read(&workspace.state_dir())?
        .last_document::<Cycle>()?
        .ok_or_else(nothing)?;
    let store = Store::open(&workspace.state_dir())?;
    store.atomically(|| {
        let mut cycle = store.last_document::<Cycle>()?.ok_or_else(nothing)?;
        let mut approved = std::mem::take(&mut cycle.carried);
        if let Some(judgement) = &mut cycle.judgement {
            let is_for_a_person = |it: &mut Finding| {
                it.rule.outlives_a_cycle() || it.verdict == CycleVerdict::NeedsReview
            };
            approved.extend(
                judgement
                    .findings
                    .extract_if(.., is_for_a_person)
                    .filter(|it| it.carried_from.is_none()),
            );
        }
        if approved.is_empty()
            && (cycle.is_open() || cycle.legacy().is_empty())
            && cycle.inherited.is_empty()
        {
            return Err(nothing());
        }
        cycle.approved.extend(approved);
        cycle.inherited.clear();
        cycle.came_with.clear();
        cycle.is_settled = !cycle.is_open();
        cycle.save(&store)?;
        let view = leave_receipt(workspace, &cycle)?;
        if cycle.standing == Standing::Open {
            CycleView::of_open(workspace, &store, &cycle)
        } else {
            Ok(view)
        }
    })
}
