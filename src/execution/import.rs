//! Reads a report that testloop did not see being made.

use super::{TestRecord, proof};
use crate::formats::{Places, ReportReader};
use crate::jobs::{self, Job, Ticket};
use crate::model::{Problem, Progress, Purpose, Result, RunKind, Trial, case_id, digest};
use crate::store::{NewRun, Store};
use crate::workspace::{Stamp, Workspace};

/// The suite in the ids of imported cases.
const SUITE: &str = "report";
/// Of a very large report, the store keeps this many red cases, and as many others. All are counted.
const MOST_STORED: usize = 10_000;
const RECORDS_PER_WRITE: usize = 20_000;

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
    let ticket = jobs::start(workspace, &store, &new, move |job| {
        import(job, &own_workspace, &path)
    })?;
    Ok((store, ticket))
}

fn import(job: &Job, workspace: &Workspace, path: &std::path::Path) -> Result<()> {
    let (mut waiting, mut seen, mut is_kept) = (Vec::new(), [0, 0], false);
    let mut take = |mut trial: Trial| {
        if trial.purpose == Purpose::First {
            let count = &mut seen[usize::from(trial.outcome.is_red())];
            *count += 1;
            is_kept = *count <= MOST_STORED;
        }
        if is_kept {
            trial.case = case_id(SUITE, &trial.case);
            waiting.push(trial);
        }
        let done = seen[0] + seen[1];
        if done % RECORDS_PER_WRITE != 0 {
            return Ok(());
        }
        job.store
            .add_trials(&job.run, &std::mem::take(&mut waiting))?;
        job.report(Progress {
            done,
            ..Progress::at("reading the report")
        })?;
        job.stop
            .reason()
            .map_or(Ok(()), |_| Err(Problem::internal("the import was stopped")))
    };
    let mut reader = ReportReader::new(Places::new(workspace, workspace.root()), &mut take);
    let (read, records) = (reader.read(path), reader.records);
    if job.stop.reason().is_some() {
        return Ok(());
    }
    job.store.add_trials(&job.run, &waiting)?;
    let nothing_ran = proof::nothing_ran("the report", &records).filter(|_| seen[1] == 0);
    let too_many = (seen[1] > MOST_STORED).then(|| {
        Problem::new(
            "too-many-failures",
            format!("only the first {MOST_STORED} red cases were kept"),
            "Fix those first.",
        )
    });
    let problems = read?.or(nothing_ran).into_iter().chain(too_many).collect();
    job.finish_with(&TestRecord {
        problems,
        records: Some(records),
        first_pass_done: true,
        ..TestRecord::default()
    })
}
