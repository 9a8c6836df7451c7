//! The state of each loop, and file contents by hash.

use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, json_column, to_json};
use crate::base::types::{Result, digest};

/// A loop's state, stored whole under a name.
pub trait Document: Serialize + DeserializeOwned {
    const KIND: &'static str;
}

impl Store {
    pub fn document<D: Document>(&self, name: &str) -> Result<Option<D>> {
        let mut statement = self
            .connection
            .prepare_cached("SELECT body FROM documents WHERE kind = ? AND name = ?")?;
        Ok(statement
            .query_row([D::KIND, name], |row| json_column(row, 0))
            .optional()?)
    }

    pub fn documents<D: Document>(&self) -> Result<Vec<D>> {
        let mut statement = self
            .connection
            .prepare_cached("SELECT body FROM documents WHERE kind = ? ORDER BY name")?;
        Ok(statement
            .query_map([D::KIND], |row| json_column(row, 0))?
            .collect::<Result<_, _>>()?)
    }

    /// The one whose name sorts last.
    pub fn last_document<D: Document>(&self) -> Result<Option<D>> {
        let sql = "SELECT body FROM documents WHERE kind = ? ORDER BY name DESC LIMIT 1";
        let mut statement = self.connection.prepare_cached(sql)?;
        Ok(statement
            .query_row([D::KIND], |row| json_column(row, 0))
            .optional()?)
    }

    pub fn save_document<D: Document>(&self, name: &str, document: &D) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO documents (kind, name, body) VALUES (?, ?, ?)";
        self.connection
            .execute(sql, [D::KIND, name, &to_json(document)])?;
        Ok(())
    }

    pub fn delete_document<D: Document>(&self, name: &str) -> Result<()> {
        self.connection.execute(
            "DELETE FROM documents WHERE kind = ? AND name = ?",
            [D::KIND, name],
        )?;
        Ok(())
    }

    pub fn delete_documents<D: Document>(&self) -> Result<()> {
        self.connection
            .execute("DELETE FROM documents WHERE kind = ?", [D::KIND])?;
        Ok(())
    }

    /// Returns the hash that finds it again.
    pub fn save_blob(&self, content: &[u8]) -> Result<String> {
        let hash = digest([content]);
        self.save_blob_as(&hash, content).map(|()| hash)
    }

    pub fn save_blob_as(&self, hash: &str, content: &[u8]) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO blobs (hash, content) VALUES (?, ?)";
        self.connection
            .prepare_cached(sql)?
            .execute(params![hash, content])?;
        Ok(())
    }

    pub fn has_blob(&self, hash: &str) -> Result<bool> {
        Ok(self
            .connection
            .prepare_cached("SELECT 1 FROM blobs WHERE hash = ?")?
            .exists([hash])?)
    }

    pub fn blob(&self, hash: &str) -> Result<Vec<u8>> {
        self.blob_if_kept(hash)?
            .ok_or_else(|| rusqlite::Error::QueryReturnedNoRows.into())
    }

    pub fn blob_if_kept(&self, hash: &str) -> Result<Option<Vec<u8>>> {
        let mut statement = self
            .connection
            .prepare_cached("SELECT content FROM blobs WHERE hash = ?")?;
        Ok(statement.query_row([hash], |row| row.get(0)).optional()?)
    }

    /// Deletes the blobs whose hashes start with `prefix`, except those that are `kept`.
    pub fn delete_blobs(&self, prefix: &str, kept: &[String]) -> Result<()> {
        let sql = "DELETE FROM blobs WHERE hash >= ?1 AND hash < ?1 || char(1114111)
            AND hash NOT IN (SELECT value FROM json_each(?2))";
        self.connection.execute(sql, [prefix, &to_json(&kept)])?;
        Ok(())
    }
}
