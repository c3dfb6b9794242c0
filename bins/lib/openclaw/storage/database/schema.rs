//! Which of the tables and columns that we know a database has.
//!
//! OpenClaw changes its schema in most releases, mostly in ways that do not concern us. So we look for
//! columns, and the schema's number only tells a person whether we have seen its like.

use std::collections::{HashMap, HashSet};

use rusqlite::Connection;

/// Each table without which nothing can be read, with the columns that it must have.
const NEEDED: [(&str, &[&str]); 3] = [
    ("transcript_events", &["session_id", "seq", "event_json"]),
    ("session_windows", &["session_id", "session_key"]),
    (
        "session_nodes",
        &["session_key", "current_session_id", "entry_json"],
    ),
];

/// The only table of the file that OpenClaw leaves in place of a database that is in PostgreSQL.
const ENGINE_ANCHOR: &str = "openclaw_engine_anchor";

/// OpenClaw's own number for the schema of an agent's database.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct SchemaNumber(pub i64);

impl SchemaNumber {
    /// The last one whose changes have been compared with what we read.
    pub const NEWEST_KNOWN: SchemaNumber = SchemaNumber(45);
}

pub struct Schema {
    pub number: SchemaNumber,
    /// SQLite's own count of changes to the schema.
    pub version: i64,
    /// The columns of each table that is about sessions or transcripts.
    tables: HashMap<String, HashSet<String>>,
}

impl Schema {
    pub fn read(connection: &Connection) -> rusqlite::Result<Schema> {
        let version = connection.query_row("PRAGMA schema_version", [], |row| row.get(0))?;
        let number = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
        // A virtual table has no root page, and listing its columns may need an extension that we lack.
        let mut statement = connection.prepare(
            "SELECT t.name AS table_name, c.name AS column_name
             FROM sqlite_schema t, pragma_table_info(t.name) c
             WHERE t.type = 'table' AND t.rootpage > 0
               AND (t.name GLOB 'session*' OR t.name GLOB 'transcript*' OR t.name = ?)",
        )?;
        let mut tables: HashMap<String, HashSet<String>> = HashMap::new();
        let mut rows = statement.query([ENGINE_ANCHOR])?;
        while let Some(row) = rows.next()? {
            let columns = tables.entry(row.get("table_name")?).or_default();
            columns.insert(row.get("column_name")?);
        }
        Ok(Schema {
            number: SchemaNumber(number),
            version,
            tables,
        })
    }

    pub fn has(&self, table: &str, column: &str) -> bool {
        self.tables
            .get(table)
            .is_some_and(|columns| columns.contains(column))
    }

    /// A column's name for a `SELECT`, or `NULL` in a version that lacks it.
    pub fn column_or_null(&self, table: &str, column: &'static str) -> &'static str {
        if self.has(table, column) {
            column
        } else {
            "NULL"
        }
    }

    /// Whether any table looks as if it held sessions, in a layout that we know or in another.
    pub fn has_session_tables(&self) -> bool {
        self.tables.keys().any(|name| {
            let is_needed = NEEDED.iter().any(|(table, _)| name == table);
            is_needed || name.starts_with("transcript") || name == "sessions"
        })
    }

    pub fn points_to_postgresql(&self) -> bool {
        self.tables.contains_key(ENGINE_ANCHOR) && !self.has_session_tables()
    }

    /// The first needed table or column that is not there, in words.
    pub fn first_missing(&self) -> Option<String> {
        for (table, needed_columns) in NEEDED {
            let Some(columns) = self.tables.get(table) else {
                return Some(format!("table {table}"));
            };
            if let Some(column) = needed_columns
                .iter()
                .find(|&&column| !columns.contains(column))
            {
                return Some(format!("column {table}.{column}"));
            }
        }
        None
    }
}
