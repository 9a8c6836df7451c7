//! Questions about a case across runs.

use rusqlite::{OptionalExtension, params};
use schemars::JsonSchema;
use serde::Serialize;

use super::Store;
use crate::base::types::{Result, Run};

/// An older pass says little of what has changed, and a case that never passed would be read whole.
const LOOK_BACK: u32 = 200;

/// A case that both passed and failed on one tree.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Flips {
    pub id: String,
    /// On how many trees it did.
    pub trees: u32,
    /// Its trials on those trees, and how many of them were red.
    pub trials: u32,
    pub red: u32,
    /// It failed again in the original order each time that was tried.
    pub order_dependent: bool,
    /// False for what only imported reports show. Their trees are commits, and the id is theirs.
    pub attested: bool,
}

impl Store {
    /// The newest earlier test run in which this case passed at once, or with no case, any did.
    pub fn last_run_with_a_pass(&self, before: &Run, case: Option<&str>) -> Result<Option<Run>> {
        let of_case = if case.is_some() {
            "case_number = (SELECT number FROM cases WHERE id = ?1)"
        } else {
            "?1 IS NULL"
        };
        self.newest_run_where(
            &format!("{of_case} AND outcome = 'pass' AND run < ?2 AND run >= ?2 - ?3"),
            params![case, before.number, LOOK_BACK],
        )
    }

    pub fn last_run_with_a_red(&self, case: &str) -> Result<Option<Run>> {
        self.newest_run_where("case_number = (SELECT number FROM cases WHERE id = ?) AND outcome IN ('fail', 'error')", [case])
    }

    fn newest_run_where(
        &self,
        condition: &str,
        values: impl rusqlite::Params,
    ) -> Result<Option<Run>> {
        let sql = format!(
            "SELECT runs.id FROM trials JOIN runs ON runs.number = run
             WHERE {condition} AND purpose = 'first' AND NOT stale AND kind = 'tests' ORDER BY run DESC LIMIT 1"
        );
        let id: Option<String> = self
            .connection
            .prepare_cached(&sql)?
            .query_row(values, |row| row.get(0))
            .optional()?;
        id.map(|id| self.run(&id)).transpose()
    }

    pub fn flips(&self) -> Result<Vec<Flips>> {
        let mut statement = self.connection.prepare(
            "SELECT id, count(*), sum(tried), sum(red), sum(red_in_order) > 0 AND sum(passed_in_order) = 0
             FROM (
                 SELECT case_number, count(*) AS tried, sum(outcome != 'pass') AS red,
                        sum(purpose = 'original_order' AND outcome != 'pass') AS red_in_order,
                        sum(purpose = 'original_order' AND outcome = 'pass') AS passed_in_order
                 FROM trials JOIN runs ON runs.number = run
                 WHERE kind IN ('tests', 'diagnosis') AND status = 'finished' AND NOT stale AND NOT is_copy AND outcome != 'skip'
                 GROUP BY case_number, tree_hash HAVING red BETWEEN 1 AND tried - 1
             ) JOIN cases ON cases.number = case_number
             GROUP BY id ORDER BY count(*) DESC, sum(red) DESC, id",
        )?;
        let read = |row: &rusqlite::Row| {
            Ok(Flips {
                id: row.get(0)?,
                trees: row.get(1)?,
                trials: row.get(2)?,
                red: row.get(3)?,
                order_dependent: row.get(4)?,
                attested: true,
            })
        };
        Ok(statement.query_map([], read)?.collect::<Result<_, _>>()?)
    }
}
