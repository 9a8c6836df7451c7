//! Reads a report that testloop did not see being made.

use super::{TestRecord, proof};
use crate::formats::{Places, ReportReader};
use crate::jobs::{self, Job, Ticket};
use crate::model::{Problem, Progress, Result, RunKind, case_id, digest};
use crate::store::{NewRun, Store};
use crate::workspace::{Stamp, Workspace};

/// The suite in the ids of imported cases.
const SUITE: &str = "report";
const TRIALS_PER_WRITE: usize = 2000;

pub fn start_import(workspace: &Workspace, report: &str) -> Result<(Store, Ticket)> {
    let path = workspace.root().join(workspace.confine("report", report)?);
    if !path.is_file() {
        let remedy = "Give the path of a report, from the project root.";
        return Err(Problem::bad_argument(
            "report",
            format!("names {report}, which is not a file"),
            remedy,
        ));
    }
    let store = Store::open(&workspace.state_dir())?;
    let new = NewRun {
        kind: RunKind::Import,
        request_key: &digest([format!("import {path:?} {:?}", Stamp::of_path(&path))]),
        record: &TestRecord::default(),
    };
    let own_workspace = workspace.clone();
    let ticket =
        jobs::start(workspace, &store, &new, move |job| import(job, &own_workspace, &path))?;
    Ok((store, ticket))
}

fn import(job: &Job, workspace: &Workspace, path: &std::path::Path) -> Result<()> {
    let mut waiting = Vec::new();
    let mut progress = Progress::at("reading the report");
    let mut reader = ReportReader::new(Places::new(workspace, workspace.root()));
    let read = reader.read(path, &mut |mut trial| {
        trial.case = case_id(SUITE, &trial.case);
        waiting.push(trial);
        if waiting.len() < TRIALS_PER_WRITE {
            return Ok(());
        }
        progress.done += waiting.len();
        job.store.add_trials(&job.run, &std::mem::take(&mut waiting))?;
        job.report(progress.clone())?;
        job.stop.reason().map_or(Ok(()), |_| Err(Problem::internal("the import was stopped")))
    });
    if job.stop.reason().is_some() {
        return Ok(());
    }
    let problem = read?;
    job.store.add_trials(&job.run, &waiting)?;
    let nothing_ran = proof::nothing_ran("the report", &job.store.counts(&job.run)?);
    let record = TestRecord {
        problems: problem.or(nothing_ran).into_iter().collect(),
        first_pass_done: true,
        ..TestRecord::default()
    };
    job.store.save_record(&job.run, &record)
}
