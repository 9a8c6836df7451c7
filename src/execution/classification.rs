//! Gathers what the classifier needs from the store and the project. It runs nothing.

use super::project_files::ProjectFiles;
use super::surroundings;
use super::{TestRecord, diagnosis};
use crate::model::{FailureKind, Result, Run};
use crate::store::Store;
use crate::triage::{self, Classified, Context, RedCase};
use crate::workspace::Workspace;

/// How many earlier flips of a case are looked at.
const EARLIER_FLIPS: u32 = 20;

/// The class of each of a run's red cases.
pub fn classify(
    workspace: &Workspace,
    store: &Store,
    run: &Run,
    red: &[RedCase],
) -> Result<Vec<Classified>> {
    let surroundings = run.record::<TestRecord>()?.surroundings;
    let (project, probes) = (
        ProjectFiles::new(workspace, &surroundings),
        diagnosis::probes(store)?,
    );
    let mut cases = Vec::new();
    for case in red {
        let earlier = if case.flipped() {
            earlier_flips(store, run, case.id())?
        } else {
            Vec::new()
        };
        // A file or a build that fails has no history of its own.
        let has_history = case
            .first
            .failure
            .as_ref()
            .is_none_or(|failure| failure.kind != FailureKind::Load);
        let drift = surroundings::drift(store, run, &surroundings, has_history.then(|| case.id()))?;
        let probes: Vec<_> = probes
            .iter()
            .filter(|(id, _)| id == case.id())
            .map(|(_, probed)| probed)
            .collect();
        cases.push(triage::classify(
            case,
            &Context {
                earlier: &earlier,
                drift: drift.as_ref(),
                probes: &probes,
                project: &project,
            },
        ));
    }
    Ok(cases)
}

fn earlier_flips(store: &Store, run: &Run, case: &str) -> Result<Vec<(String, RedCase)>> {
    let earlier = store
        .earlier_passing_reruns(run, case, EARLIER_FLIPS)?
        .into_iter();
    Ok(earlier
        .filter_map(|(run_id, trials)| Some((run_id, RedCase::gather(trials).pop()?)))
        .collect())
}
