//! Numbered schema changes. A released migration never changes: add another.

use rusqlite::Connection;

use crate::model::{Problem, Result};

/// The store's version is the number of these that it has had.
const MIGRATIONS: &[&str] = &[include_str!("migrations/001_runs.sql")];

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
            "store-too-new",
            format!(
                "the store in .testloop/state has version {version}, and this testloop reads up to {}",
                MIGRATIONS.len()
            ),
            "Upgrade testloop. The store was left untouched.",
        ));
    }
    Ok(version as usize)
}
