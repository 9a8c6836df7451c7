//! Rows of the `trials` and `cases` tables.

use rusqlite::{OptionalExtension, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, json_column, to_masked_json, word_column};
use crate::base::types::{CaseId, Counts, Outcome, Result, Run, RunKind, Secrets, Trial};

const SELECT: &str = "SELECT cases.id, purpose, outcome, stale, duration_ms, failure, output
                      FROM trials JOIN cases ON cases.number = case_number";
/// The same without the output, which is most of a trial's size.
const SELECT_LIGHT: &str = "SELECT cases.id, purpose, outcome, stale, duration_ms, failure, NULL
                            FROM trials JOIN cases ON cases.number = case_number";

impl Store {
    pub fn add_trials(&self, run: &Run, trials: &[Trial]) -> Result<()> {
        self.atomically(|| {
            let mut add_case = self
                .connection
                .prepare_cached("INSERT OR IGNORE INTO cases (id) VALUES (?)")?;
            let mut add_trial = self.connection.prepare_cached(
                "INSERT INTO trials (run, case_number, purpose, outcome, stale, duration_ms, failure, output)
                 VALUES (?, (SELECT number FROM cases WHERE id = ?), ?, ?, ?, ?, ?, ?)",
            )?;
            for trial in trials {
                add_case.execute([trial.case.as_str()])?;
                add_trial.execute(params![
                    run.number,
                    trial.case.as_str(),
                    trial.purpose.as_str(),
                    trial.outcome.as_str(),
                    trial.stale,
                    trial.duration_ms.and_then(|ms| i64::try_from(ms).ok()),
                    trial.failure.as_ref().map(to_masked_json),
                    Some(Secrets::own().mask(&trial.output)).filter(|output| !output.is_empty()),
                ])?;
            }
            Ok(())
        })
    }

    /// Gives a run the first trials that a suite had in an earlier one.
    pub fn copy_trials(&self, earlier: &Run, suite: &str, run: &Run) -> Result<()> {
        self.connection.execute(
            "INSERT INTO trials (run, case_number, purpose, outcome, stale, duration_ms, is_copy)
             SELECT ?1, case_number, purpose, outcome, stale, duration_ms, 1
             FROM trials JOIN cases ON cases.number = case_number
             WHERE run = ?2 AND purpose = 'first' AND substr(cases.id, 1, length(?3)) = ?3
             ORDER BY trials.number",
            params![run.number, earlier.number, CaseId::new(suite, "").as_str()],
        )?;
        Ok(())
    }

    /// Adds a trial that later runs can find by its `subject`.
    pub fn add_measured_trial(
        &self,
        run: &Run,
        trial: Trial,
        subject: &str,
        measure: &impl Serialize,
    ) -> Result<()> {
        self.atomically(|| {
            self.add_trials(run, &[trial])?;
            let sql =
                "UPDATE trials SET subject = ?, measure = ? WHERE number = last_insert_rowid()";
            self.connection
                .prepare_cached(sql)?
                .execute([subject, &to_masked_json(measure)])?;
            Ok(())
        })
    }

    /// The measures of the subjects that start with `prefix`, oldest first, stale ones aside.
    pub fn measures<M: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<M>> {
        let mut statement = self.connection.prepare_cached(
            "SELECT measure FROM trials WHERE subject >= ?1 AND subject < ?1 || char(1114111) AND NOT stale
             ORDER BY number",
        )?;
        Ok(statement
            .query_map([prefix], |row| json_column(row, 0))?
            .collect::<Result<_, _>>()?)
    }

    /// Marks every trial that the run has so far.
    pub fn mark_trials_stale(&self, run: &Run) -> Result<()> {
        self.connection
            .execute("UPDATE trials SET stale = 1 WHERE run = ?", [run.number])?;
        Ok(())
    }

    pub fn counts(&self, run: &Run) -> Result<Counts> {
        let mut statement = self.connection.prepare_cached(
            "SELECT outcome, count(*) FROM trials WHERE run = ? AND purpose = 'first' GROUP BY outcome",
        )?;
        let mut counts = Counts::default();
        let mut rows = statement.query([run.number])?;
        while let Some(row) = rows.next()? {
            counts.add(word_column(row, 0)?, row.get::<_, u32>(1)? as usize);
        }
        Ok(counts)
    }

    /// Each case's first outcome, in the order they finished.
    pub fn first_outcomes(&self, run: &Run) -> Result<Vec<(CaseId, Outcome)>> {
        let mut statement = self.connection.prepare_cached(
            "SELECT cases.id, outcome FROM trials JOIN cases ON cases.number = case_number
             WHERE run = ? AND purpose = 'first' ORDER BY trials.number",
        )?;
        let rows = statement.query_map([run.number], |row| {
            Ok((row.get::<_, String>(0)?.into(), word_column(row, 1)?))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// The red first trials and all further ones, in order and without their output.
    pub fn red_and_further_trials(&self, run: &Run) -> Result<Vec<Trial>> {
        let sql = format!(
            "{SELECT_LIGHT} WHERE run = ? AND (purpose != 'first' OR outcome IN ('fail', 'error'))
             ORDER BY trials.number"
        );
        let mut statement = self.connection.prepare_cached(&sql)?;
        Ok(statement
            .query_map([run.number], read_trial)?
            .collect::<Result<_, _>>()?)
    }

    /// One case's trials in a run, with their output.
    pub fn trials_of_case(&self, run: &Run, case: &str) -> Result<Vec<Trial>> {
        let sql = format!("{SELECT} WHERE cases.id = ? AND run = ? ORDER BY trials.number");
        let mut statement = self.connection.prepare_cached(&sql)?;
        Ok(statement
            .query_map(params![case, run.number], read_trial)?
            .collect::<Result<_, _>>()?)
    }

    /// A case's trials in the newest earlier runs in which a rerun of it passed, by run id.
    pub fn earlier_passing_reruns(
        &self,
        run: &Run,
        case: &str,
        limit: u32,
    ) -> Result<Vec<(String, Vec<Trial>)>> {
        let mut statement = self.connection.prepare_cached(
            "SELECT DISTINCT run FROM trials
             WHERE case_number = (SELECT number FROM cases WHERE id = ?)
               AND run < ? AND purpose = 'rerun' AND outcome = 'pass'
             ORDER BY run DESC LIMIT ?",
        )?;
        let numbers =
            statement.query_map(params![case, run.number, limit], |row| row.get::<_, i64>(0))?;
        let mut found = Vec::new();
        for number in numbers {
            let number = number?;
            let earlier = self.runs_before(RunKind::Tests, number + 1, 1)?.pop();
            if let Some(earlier) = earlier.filter(|earlier| earlier.number == number) {
                found.push((earlier.id.clone(), self.trials_of_case(&earlier, case)?));
            }
        }
        Ok(found)
    }

    pub fn has_seen_case(&self, case: &str) -> Result<bool> {
        let mut statement = self
            .connection
            .prepare_cached("SELECT 1 FROM cases WHERE id = ?")?;
        Ok(statement
            .query_row([case], |_| Ok(()))
            .optional()?
            .is_some())
    }
}

fn read_trial(row: &Row) -> rusqlite::Result<Trial> {
    Ok(Trial {
        case: row.get::<_, String>(0)?.into(),
        purpose: word_column(row, 1)?,
        outcome: word_column(row, 2)?,
        stale: row.get(3)?,
        duration_ms: row.get::<_, Option<i64>>(4)?.map(i64::unsigned_abs),
        failure: json_column(row, 5)?,
        output: row.get::<_, Option<String>>(6)?.unwrap_or_default(),
    })
}
