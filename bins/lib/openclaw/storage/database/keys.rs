//! Session keys and their index entries.
//!
//! `session_nodes` has a row for each key. `session_windows` has one for each transcript, and a key
//! may have had many.

use anyhow::Result;
use rusqlite::named_params;

use super::Database;
use crate::openclaw::storage::index::{CurrentTranscript, IndexEntry};

/// What OpenClaw leaves as the entry of a key that is a placeholder, or has been removed.
const EMPTY_ENTRY: &str = "{}";

/// A key's row in `session_nodes`.
pub struct Node {
    current_session_id: String,
    pub entry_json: Vec<u8>,
}

impl Node {
    /// `None` for a placeholder or a removed key.
    pub fn into_entry(self) -> Option<IndexEntry> {
        if self.entry_json.len() <= EMPTY_ENTRY.len() {
            return None;
        }
        let mut entry: IndexEntry = serde_json::from_slice(&self.entry_json).unwrap_or_default();
        entry.session_id = Some(self.current_session_id);
        Some(entry)
    }
}

impl Database {
    /// The key that a transcript belongs to, or belonged to.
    pub fn key_of(&self, session: &str) -> Result<Option<String>> {
        let params = named_params! { ":session": session };
        for table in ["session_windows", "session_transcript_archives"] {
            if !self.schema.has(table, "session_key") {
                continue;
            }
            let sql = format!("SELECT session_key FROM {table} WHERE session_id = :session");
            if let Some(key) = self.value(&sql, params)? {
                return Ok(Some(key));
            }
        }
        self.value(
            "SELECT session_key FROM session_nodes WHERE current_session_id = :session",
            params,
        )
    }

    pub fn node(&self, key: &str) -> Result<Option<Node>> {
        let sql =
            "SELECT current_session_id, entry_json FROM session_nodes WHERE session_key = :key";
        self.first_row(sql, named_params! { ":key": key }, |row| {
            let entry_json = row.get_ref("entry_json")?.as_bytes().unwrap_or_default();
            Ok(Node {
                current_session_id: row.get("current_session_id")?,
                entry_json: entry_json.to_vec(),
            })
        })
    }

    pub fn current_transcripts(&self) -> Result<Vec<CurrentTranscript>> {
        let sql = "SELECT session_key, current_session_id FROM session_nodes
                   WHERE octet_length(entry_json) > :empty_length";
        let empty_length = EMPTY_ENTRY.len() as i64;
        self.all_rows(
            sql,
            named_params! { ":empty_length": empty_length },
            |row| {
                Ok(CurrentTranscript {
                    key: row.get("session_key")?,
                    id: row.get("current_session_id")?,
                })
            },
        )
    }
}
