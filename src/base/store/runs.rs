//! Rows of the `runs` table, and the lock that shows whether a run's process is alive.

use std::fs::{File, TryLockError};

use rusqlite::{OptionalExtension, Row, params};
use serde::Serialize;

use super::{Store, json_column, to_masked_json, word_column};
use crate::base::types::{
    IoContext, Problem, ProblemCode, Progress, Result, Run, RunKind, RunStatus, random_hex,
};

const COLUMNS: &str =
    "number, id, kind, status, tree_hash, started_ms, finished_ms, progress, refusal, record";
/// Runs keep their log folder while they are among this many newest.
const RUNS_WITH_LOGS: u32 = 50;

pub struct NewRun<'a, R> {
    pub kind: RunKind,
    pub request_key: &'a str,
    pub record: &'a R,
}

impl Store {
    /// Adds a running run. It reads as running for as long as the returned lock is held: the
    /// system drops that lock when its process dies, and no reused process id can fake it.
    pub fn begin_run(&self, new: &NewRun<impl Serialize>) -> Result<(Run, File)> {
        let id = format!("run-{}", random_hex(5));
        let folder = self.run_dir(&id);
        std::fs::create_dir_all(&folder).doing("create", &folder)?;
        let lock = File::create(folder.join("lock")).doing("create a lock in", &folder)?;
        lock.lock().doing("take the lock in", &folder)?;
        let starting = Progress::at("starting");
        self.connection.execute(
            "INSERT INTO runs (id, kind, status, request_key, started_ms, progress, record)
             VALUES (?, ?, 'running', ?, ?, ?, ?)",
            params![
                id,
                new.kind.as_str(),
                new.request_key,
                now_ms(),
                to_masked_json(&starting),
                to_masked_json(new.record)
            ],
        )?;
        Ok((self.run(&id)?, lock))
    }

    pub fn run(&self, id: &str) -> Result<Run> {
        match self.stored_run(id)? {
            Some(run) => self.with_true_status(run),
            None => Err(Problem::new(
                ProblemCode::UnknownRun,
                format!(
                    "this project has no run `{}`",
                    crate::base::types::text::clip(id, 80)
                ),
                "Pass a `run_id` from an earlier reply. project_status shows the latest run.",
            )),
        }
    }

    /// The newest runs of a kind that began before run number `before`, refused ones aside.
    pub fn runs_before(&self, kind: RunKind, before: i64, limit: u32) -> Result<Vec<Run>> {
        self.select_runs(
            "kind = ? AND number < ? AND refusal IS NULL ORDER BY number DESC LIMIT ?",
            params![kind.as_str(), before, limit],
        )
    }

    pub fn latest_run(&self, kind: RunKind) -> Result<Option<Run>> {
        Ok(self.runs_before(kind, i64::MAX, 1)?.pop())
    }

    pub fn running_runs(&self) -> Result<Vec<Run>> {
        let mut runs = self.select_runs("status = 'running' ORDER BY number", [])?;
        runs.retain(|run| run.status == RunStatus::Running);
        Ok(runs)
    }

    pub fn running_run_for(&self, request_key: &str) -> Result<Option<Run>> {
        let runs = self.select_runs("status = 'running' AND request_key = ?", [request_key])?;
        Ok(runs
            .into_iter()
            .find(|run| run.status == RunStatus::Running))
    }

    pub fn save_progress(&self, run: &Run, progress: &Progress) -> Result<()> {
        self.set_run_column(run, "progress", &to_masked_json(progress))
    }

    pub fn save_record(&self, run: &Run, record: &impl Serialize) -> Result<()> {
        self.set_run_column(run, "record", &to_masked_json(record))
    }

    pub fn save_tree_hash(&self, run: &Run, tree_hash: &str) -> Result<()> {
        self.set_run_column(run, "tree_hash", tree_hash)
    }

    pub fn end_run(&self, run: &Run, status: RunStatus, refusal: Option<&Problem>) -> Result<()> {
        self.connection.execute(
            "UPDATE runs SET status = ?, finished_ms = ?, refusal = ? WHERE number = ? AND status = 'running'",
            params![status.as_str(), now_ms(), refusal.map(to_masked_json), run.number],
        )?;
        Ok(())
    }

    /// Records the runs whose process died, and removes the logs of old runs. Trials stay.
    pub fn tidy(&self) -> Result<()> {
        for run in self.select_runs("status = 'running'", [])? {
            if run.status == RunStatus::Interrupted {
                self.set_run_column(&run, "status", run.status.as_str())?;
            }
        }
        let old =
            "has_logs = 1 AND status != 'running' AND number <= (SELECT max(number) FROM runs) - ?";
        for run in self.select_runs(old, [RUNS_WITH_LOGS])? {
            let folder = self.run_dir(&run.id);
            if std::fs::remove_dir_all(&folder).is_ok() || !folder.exists() {
                self.connection.execute(
                    "UPDATE runs SET has_logs = 0 WHERE number = ?",
                    [run.number],
                )?;
            }
        }
        Ok(())
    }

    fn set_run_column(&self, run: &Run, column: &'static str, value: &str) -> Result<()> {
        let sql = format!("UPDATE runs SET {column} = ? WHERE number = ?");
        self.connection
            .prepare_cached(&sql)?
            .execute(params![value, run.number])?;
        Ok(())
    }

    fn stored_run(&self, id: &str) -> Result<Option<Run>> {
        let sql = format!("SELECT {COLUMNS} FROM runs WHERE id = ?");
        Ok(self
            .connection
            .prepare_cached(&sql)?
            .query_row([id], read_run)
            .optional()?)
    }

    fn select_runs(
        &self,
        condition: &'static str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<Run>> {
        let sql = format!("SELECT {COLUMNS} FROM runs WHERE {condition}");
        let mut statement = self.connection.prepare_cached(&sql)?;
        let runs: Vec<_> = statement
            .query_map(values, read_run)?
            .collect::<Result<_, _>>()?;
        runs.into_iter()
            .map(|run| self.with_true_status(run))
            .collect()
    }

    fn with_true_status(&self, run: Run) -> Result<Run> {
        if run.status != RunStatus::Running || self.is_locked(&run.id) {
            return Ok(run);
        }
        // The job may have ended between reading its row and trying its lock.
        let mut run = self.stored_run(&run.id)?.unwrap_or(run);
        if run.status == RunStatus::Running {
            run.status = RunStatus::Interrupted;
        }
        Ok(run)
    }

    fn is_locked(&self, run_id: &str) -> bool {
        File::open(self.run_dir(run_id).join("lock"))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

fn read_run(row: &Row) -> rusqlite::Result<Run> {
    Ok(Run {
        number: row.get(0)?,
        id: row.get(1)?,
        kind: word_column(row, 2)?,
        status: word_column(row, 3)?,
        tree_hash: row.get(4)?,
        started_ms: row.get(5)?,
        finished_ms: row.get(6)?,
        progress: json_column(row, 7)?,
        refusal: json_column(row, 8)?,
        record: row.get(9)?,
    })
}

fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
