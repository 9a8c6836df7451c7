//! Where the project's cycles stand.

use super::judgement::Judgement;
use super::state::{Cycle, Standing};
use super::view::CycleView;
use super::{progress, receipt};
use crate::base::store::Store;
use crate::base::types::{Result, RunKind};
use crate::base::workspace::Workspace;
use crate::engine::versions::WorkingTree;

/// A cycle has a run for its start, and one for each attempt to finish.
const RUNS_FOR_EACH_VIEW: u32 = 20;

/// The open cycle, or else the latest.
pub fn status(workspace: &Workspace, store: &Store) -> Result<CycleView> {
    match store.last_document::<Cycle>()? {
        Some(cycle) if cycle.standing == Standing::Open => {
            progress::view(store, &WorkingTree::read(workspace)?, &cycle)
        }
        Some(cycle) => Ok(CycleView {
            receipt: Some(receipt::path(&cycle.id)),
            ..CycleView::of_judged(&cycle)
        }),
        None => Cycle::open(store).map(|cycle| CycleView::of_judged(&cycle)),
    }
}

/// The newest checks and cycles, the last one worked on first. A cycle is as it was last judged.
pub fn latest(store: &Store, limit: u32) -> Result<Vec<CycleView>> {
    let mut views: Vec<CycleView> = Vec::new();
    for run in store.runs_before(RunKind::Cycle, i64::MAX, limit * RUNS_FOR_EACH_VIEW)? {
        let view: CycleView = run.record()?;
        let is_new = match &view.cycle_id {
            Some(_) => views.iter().all(|known| known.cycle_id != view.cycle_id),
            None => view.judgement.verdict.is_some(),
        };
        views.extend(is_new.then_some(view));
    }
    views.truncate(limit as usize);

    let newest = store
        .last_document::<Cycle>()?
        .map_or(0, |cycle| cycle.number);
    for number in (1..=newest).rev().take(limit as usize) {
        let view = CycleView::of_judged(&Cycle::numbered(store, number)?);
        if let Some(known) = views
            .iter_mut()
            .find(|known| known.cycle_id == view.cycle_id)
        {
            *known = view;
        }
    }
    Ok(views)
}

/// Whether the latest cycle ended with findings that no person has accepted.
pub fn awaits_review(store: &Store) -> Result<bool> {
    Ok(store.last_document::<Cycle>()?.is_some_and(|cycle| {
        let has_findings = cycle
            .judgement
            .as_ref()
            .is_some_and(|judgement| !judgement.findings.is_empty());
        has_findings && !cycle.is_open() && !cycle.is_settled
    }))
}

/// When the open cycle began.
pub fn open_since(store: &Store) -> Result<Option<jiff::Timestamp>> {
    Ok(Cycle::if_open(store)?.and_then(|cycle| cycle.started.parse().ok()))
}

/// The open cycle in brief. It reads no file.
pub fn open_status(store: &Store) -> Result<Option<CycleView>> {
    Ok(Cycle::if_open(store)?.map(|cycle| match cycle.standing {
        Standing::Open => CycleView {
            next_step: "test_cycle with `status` says what is left, and `finish` judges it."
                .to_owned(),
            ..CycleView::bare(&cycle)
        },
        _ => CycleView {
            judgement: Judgement::default(),
            ..CycleView::of_judged(&cycle)
        },
    }))
}
