//! Reads a report that testloop did not see being made.

use super::{TestRecord, proof};
use crate::analysis::formats::{Places, ReportReader};
use crate::base::store::{NewRun, Store};
use crate::base::types::{
    Problem, ProblemCode, Progress, Purpose, Result, RunKind, RunnerTrial, Trial, digest,
};
use crate::base::workspace::{Stamp, Workspace};
use crate::engine::jobs::{self, Job, StartedJob};

/// The suite in the ids of imported cases.
const SUITE: &str = "report";
/// Of a very large report, the store keeps this many red cases, and as many others. All are counted.
const MAX_STORED: usize = 10_000;
const RECORDS_PER_WRITE: usize = 20_000;

pub fn start_import(workspace: &Workspace, report: &str) -> Result<StartedJob> {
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
    let job_workspace = workspace.clone();
    let ticket = jobs::start(workspace, &store, &new, move |job| {
        import(job, &job_workspace, &path)
    })?;
    Ok(StartedJob { store, ticket })
}

fn import(job: &Job, workspace: &Workspace, path: &std::path::Path) -> Result<()> {
    let mut importer = Importer {
        job,
        waiting: Vec::new(),
        red: 0,
        others: 0,
        keeps_case: false,
    };
    let mut take = |trial| importer.take(trial);
    let mut reader = ReportReader::new(Places::new(workspace, workspace.root()), &mut take);
    let unreadable = reader.read(path);
    let records = reader.records;
    if job.is_stopped() {
        return Ok(());
    }
    job.store.add_trials(&job.run, &importer.waiting)?;
    let nothing_ran = proof::nothing_ran("the report", &records).filter(|_| importer.red == 0);
    let mut problems = Vec::from_iter(unreadable?.or(nothing_ran));
    if importer.red > MAX_STORED {
        problems.push(Problem::new(
            ProblemCode::TooManyFailures,
            format!("only the first {MAX_STORED} red cases were kept"),
            "Fix those first.",
        ));
    }
    job.finish_with(&TestRecord {
        problems,
        records: Some(records),
        first_pass_done: true,
        ..TestRecord::default()
    })
}

struct Importer<'a> {
    job: &'a Job,
    waiting: Vec<Trial>,
    red: usize,
    others: usize,
    /// Whether the latest case is stored. Its retries follow it in the report, and share its lot.
    keeps_case: bool,
}

impl Importer<'_> {
    fn take(&mut self, trial: RunnerTrial) -> Result<()> {
        if trial.purpose == Purpose::First {
            let count = if trial.outcome.is_red() {
                &mut self.red
            } else {
                &mut self.others
            };
            *count += 1;
            self.keeps_case = *count <= MAX_STORED;
        }
        if self.keeps_case {
            self.waiting.push(trial.in_suite(SUITE));
        }
        let done = self.red + self.others;
        if !done.is_multiple_of(RECORDS_PER_WRITE) {
            return Ok(());
        }
        self.job
            .store
            .add_trials(&self.job.run, &std::mem::take(&mut self.waiting))?;
        self.job.report(Progress {
            done,
            ..Progress::at("reading the report")
        })?;
        if self.job.is_stopped() {
            return Err(Problem::internal("the import was stopped"));
        }
        Ok(())
    }
}
