//! Numbered schema changes. A released migration never changes: add another.

use rusqlite::Connection;

use crate::base::types::{Problem, ProblemCode, Result};

/// The store's version is the number of these that it has had.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001_runs.sql"),
    include_str!("migrations/002_measured_trials.sql"),
    include_str!("migrations/003_bases_in_git.sql"),
];

pub fn are_pending(connection: &Connection) -> Result<bool> {
    Ok(version(connection)? < MIGRATIONS.len())
}

/// Call inside a write transaction: the version is read again, as another process may have won.
pub fn apply(connection: &Connection) -> Result<()> {
    for migration in &MIGRATIONS[version(connection)?..] {
        connection.execute_batch(migration)?;
    }
    Ok(connection.pragma_update(None, "user_version", MIGRATIONS.len() as i64)?)
}

fn version(connection: &Connection) -> Result<usize> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version as usize > MIGRATIONS.len() {
        return Err(Problem::new(
            ProblemCode::StoreTooNew,
            format!(
                "the store in .testloop/state has version {version}, and this testloop reads up to {}",
                MIGRATIONS.len()
            ),
            "Upgrade testloop. The store was left untouched.",
        ));
    }
    Ok(version as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_of_any_earlier_version_is_brought_up_to_date_with_its_rows() {
        for earlier in 1..MIGRATIONS.len() {
            let connection = Connection::open_in_memory().unwrap();
            connection
                .execute_batch(&MIGRATIONS[..earlier].concat())
                .unwrap();
            connection
                .pragma_update(None, "user_version", earlier as i64)
                .unwrap();
            connection
                .execute("INSERT INTO cases (id) VALUES ('kept')", [])
                .unwrap();
            apply(&connection).unwrap();
            assert!(!are_pending(&connection).unwrap());
            let id: String = connection
                .query_row("SELECT id FROM cases", [], |row| row.get(0))
                .unwrap();
            assert_eq!(id, "kept");
        }
    }
}
