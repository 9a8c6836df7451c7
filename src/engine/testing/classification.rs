//! Gathers what the classifier needs from the store and the project. It runs nothing.

use super::project_files::ProjectFiles;
use super::{TestRecord, diagnosis, fingerprint, reported_flips};
use crate::analysis::triage::{self, Classified, Context, RedCase};
use crate::base::store::Store;
use crate::base::types::{CaseId, FailureKind, Result, Run};
use crate::base::workspace::Workspace;

/// How many earlier flips of a case are looked at.
const EARLIER_FLIPS: u32 = 20;

/// The class of each of a run's red cases.
pub fn classify(
    workspace: &Workspace,
    store: &Store,
    run: &Run,
    red: &[RedCase],
) -> Result<Vec<Classified>> {
    let record: TestRecord = run.record()?;
    let environment = record.fingerprint;
    let project = ProjectFiles::new(workspace, &environment);
    let all_probes = diagnosis::probes(store)?;
    let all_reported = reported_flips(store)?;
    let mut classified = Vec::new();
    for case in red {
        let earlier = if case.flipped() {
            earlier_flips(store, run, case.id())?
        } else {
            Vec::new()
        };
        // A file or a build that fails has no history of its own.
        let has_history = case.failure().kind != FailureKind::Load;
        let drift = fingerprint::drift(store, run, &environment, has_history.then(|| case.id()))?;
        let probes: Vec<_> = all_probes
            .iter()
            .filter(|(id, _)| id == case.id())
            .map(|(_, probed)| probed)
            .collect();
        let reported: Vec<_> = all_reported
            .iter()
            .filter(|flip| flip.is_of(case.id()))
            .collect();
        let context = Context {
            reported: &reported,
            earlier: &earlier,
            drift: drift.as_ref(),
            probes: &probes,
            project: &project,
            is_unreached: record.unreached.contains(case.id()),
        };
        classified.push(triage::classify(case, &context));
    }
    Ok(classified)
}

/// By the id of the run in which it flipped.
fn earlier_flips(store: &Store, run: &Run, case: &CaseId) -> Result<Vec<(String, RedCase)>> {
    let runs = store.earlier_passing_reruns(run, case, EARLIER_FLIPS)?;
    Ok(runs
        .into_iter()
        .filter_map(|(run_id, trials)| Some((run_id, RedCase::gather(trials).pop()?)))
        .collect())
}
