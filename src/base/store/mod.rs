//! The project's SQLite store, shared by every server and CLI call. All SQL lives here.

mod documents;
mod history;
mod migrations;
mod runs;
mod trials;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use documents::Document;
pub use history::Flips;
pub use runs::NewRun;

use crate::base::types::{IoContext, Problem, ProblemCode, Result, Secrets};

const FILE_NAME: &str = "store.sqlite";
/// How long a writer waits for its turn.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const MIN_BYTES_TO_FREE: i64 = 1 << 20;

pub struct Store {
    connection: Connection,
    state_dir: PathBuf,
}

impl Store {
    /// Opens the store for writing, creating it when there is none.
    pub fn open(state_dir: &Path) -> Result<Self> {
        create_state_dir(state_dir)?;
        Self::connect(Connection::open(state_dir.join(FILE_NAME))?, state_dir)
    }

    /// Opens the store for reading. A project that has none reads as empty, and gets none.
    pub fn open_to_read(state_dir: &Path) -> Result<Self> {
        let path = state_dir.join(FILE_NAME);
        let connection = if path.exists() {
            Connection::open(path)?
        } else {
            Connection::open_in_memory()?
        };
        Self::connect(connection, state_dir)
    }

    fn connect(connection: Connection, state_dir: &Path) -> Result<Self> {
        connection.busy_timeout(BUSY_TIMEOUT)?;
        // Closing would otherwise sync the disk on each call, and write to a store that is refused.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let store = Self {
            connection,
            state_dir: state_dir.to_owned(),
        };
        if migrations::are_pending(&store.connection)? {
            store.switch_to_wal()?;
            store.atomically(|| migrations::apply(&store.connection))?;
        }
        // In WAL mode this survives the death of any process; only a power cut can lose a commit.
        store
            .connection
            .pragma_update(None, "synchronous", "NORMAL")?;
        store.connection.pragma_update(None, "foreign_keys", true)?;
        Ok(store)
    }

    /// SQLite does not wait for the lock that this needs, so simultaneous first starts retry.
    fn switch_to_wal(&self) -> Result<()> {
        let give_up_at = Instant::now() + BUSY_TIMEOUT;
        loop {
            match self.connection.pragma_update(None, "journal_mode", "WAL") {
                Err(error) if is_busy(&error) && Instant::now() < give_up_at => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                result => return Ok(result?),
            }
        }
    }

    /// Makes all of `work`'s writes or none, while other writers wait. Calls may nest.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.connection.is_autocommit() {
            return work();
        }
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let value = work()?;
        transaction.commit()?;
        Ok(value)
    }

    /// Gives the room of deleted rows back to the disk, once that is worth rewriting the file. While
    /// another process uses the store it may not succeed, and is tried again the next time.
    pub fn shrink(&self) -> Result<()> {
        let sql = "SELECT freelist_count * page_size, page_count * page_size
            FROM pragma_freelist_count, pragma_page_count, pragma_page_size";
        let (free, total): (i64, i64) = self
            .connection
            .query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
        if free < MIN_BYTES_TO_FREE || free < total / 4 {
            return Ok(());
        }
        match self
            .connection
            .execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
        {
            Err(error) if !is_busy(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Reads the whole store, and returns how many runs it has.
    pub fn check_integrity(&self) -> Result<usize> {
        let found: String = self
            .connection
            .query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if found != "ok" {
            let damaged = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
            return Err(rusqlite::Error::SqliteFailure(damaged, Some(found)).into());
        }
        Ok(self
            .connection
            .query_row("SELECT count(*) FROM runs", [], |row| row.get::<_, u32>(0))?
            as usize)
    }

    /// An open store goes on working when its file is gone, and would acknowledge what is lost.
    pub fn require_not_deleted(&self) -> Result<()> {
        if self.state_dir.join(FILE_NAME).exists() {
            return Ok(());
        }
        Err(Problem::new(
            ProblemCode::StateDeleted,
            ".testloop/state was deleted during the call, with the history and any open cycle or optimization",
            "Make the call again. It starts a new history.",
        ))
    }

    /// The folder for a run's logs and scratch files.
    pub fn run_dir(&self, run_id: &str) -> PathBuf {
        self.state_dir.join("runs").join(run_id)
    }
}

/// Creates the state folder, which keeps itself out of git.
pub fn create_state_dir(state_dir: &Path) -> Result<()> {
    let ignore_file = state_dir.join(".gitignore");
    if !ignore_file.exists() {
        std::fs::create_dir_all(state_dir).doing("create", state_dir)?;
        std::fs::write(&ignore_file, "*\n").doing("write", &ignore_file)?;
    }
    Ok(())
}

fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Self {
        let remedy = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                "Move .testloop/state aside to start a new history."
            }
            Some(ErrorCode::DiskFull) => "Free some disk space, then try again.",
            Some(ErrorCode::DatabaseBusy) => "Another process holds it. Try again.",
            _ => "Check that this user may write to .testloop/state, then try again.",
        };
        let message = format!("could not use .testloop/state/{FILE_NAME}: {error}");
        Problem::new(ProblemCode::StoreError, message, remedy)
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have string keys")
}

/// For what holds a child's output.
fn to_masked_json(value: &impl Serialize) -> String {
    Secrets::own().mask(&to_json(value)).into_owned()
}

fn conversion_error(column: usize, error: serde_json::Error) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
}

/// Reads a column that holds JSON, or null.
fn json_column<T: DeserializeOwned>(row: &rusqlite::Row, column: usize) -> rusqlite::Result<T> {
    let text = row.get_ref(column)?.as_str_or_null()?.unwrap_or("null");
    serde_json::from_str(text).map_err(|error| conversion_error(column, error))
}

/// Reads a column that holds an enum's word.
fn word_column<T: DeserializeOwned>(row: &rusqlite::Row, column: usize) -> rusqlite::Result<T> {
    let word = serde::de::value::StrDeserializer::new(row.get_ref(column)?.as_str()?);
    T::deserialize(word).map_err(|error| conversion_error(column, error))
}
