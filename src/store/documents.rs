//! The state of each loop, and file contents by hash.

use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, json_column, to_json};
use crate::model::{Result, digest};

/// A loop's state, stored whole under a name.
pub trait Document: Serialize + DeserializeOwned {
    const KIND: &'static str;
}

impl Store {
    pub fn document<D: Document>(&self, name: &str) -> Result<Option<D>> {
        let mut statement = self
            .connection
            .prepare_cached("SELECT body FROM documents WHERE kind = ? AND name = ?")?;
        Ok(statement.query_row([D::KIND, name], |row| json_column(row, 0)).optional()?)
    }

    pub fn documents<D: Document>(&self) -> Result<Vec<D>> {
        let mut statement = self
            .connection
            .prepare_cached("SELECT body FROM documents WHERE kind = ? ORDER BY name")?;
        Ok(statement.query_map([D::KIND], |row| json_column(row, 0))?.collect::<Result<_, _>>()?)
    }

    pub fn save_document<D: Document>(&self, name: &str, document: &D) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO documents (kind, name, body) VALUES (?, ?, ?)";
        self.connection.execute(sql, [D::KIND, name, &to_json(document)])?;
        Ok(())
    }

    pub fn delete_document<D: Document>(&self, name: &str) -> Result<()> {
        self.connection
            .execute("DELETE FROM documents WHERE kind = ? AND name = ?", [D::KIND, name])?;
        Ok(())
    }

    /// Returns the hash that finds it again.
    pub fn save_blob(&self, content: &[u8]) -> Result<String> {
        let hash = digest([content]);
        self.connection.execute(
            "INSERT OR IGNORE INTO blobs (hash, content) VALUES (?, ?)",
            params![hash, content],
        )?;
        Ok(hash)
    }

    pub fn blob(&self, hash: &str) -> Result<Vec<u8>> {
        let mut statement =
            self.connection.prepare_cached("SELECT content FROM blobs WHERE hash = ?")?;
        Ok(statement.query_row([hash], |row| row.get(0))?)
    }
}
