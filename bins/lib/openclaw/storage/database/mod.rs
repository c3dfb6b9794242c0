//! An agent's SQLite database, read-only.
//!
//! This file has the connection. The queries are in its children, by subject: a transcript's [`rows`],
//! the index entries of session [`keys`], [`archives`], recent [`changes`], and the [`origins`] of
//! copied entries. Each asks the [`schema`] before it uses a column that some version lacks.
//!
//! Every method runs its statements to their end before it returns, so no read transaction stays
//! open to stall the gateway's checkpoints. The file is never opened except through SQLite: closing
//! any other descriptor would drop SQLite's locks.

mod archives;
mod changes;
mod keys;
mod lineage;
mod origins;
mod rows;
mod schema;

use std::cell::{RefCell, RefMut};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Row};

use super::errors::{POSTGRESQL_ADVICE, unreadable_database};
pub use archives::{ArchiveKind, DbArchive};
pub use changes::{ListedWindow, NewestEntries, Window, WindowFilter};
pub use lineage::Scope;
pub use origins::Original;
pub use rows::Order;
use schema::Schema;
pub use schema::SchemaNumber;

/// How long a query waits for a writer that has the database locked.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);
/// Rows are mostly read once, so a larger cache would only add to an idle follower's memory.
const CACHE_KIBIBYTES: u32 = 512;

pub struct Database {
    pub path: PathBuf,
    /// `None` while it is closed.
    connection: RefCell<Option<Connection>>,
    schema: Schema,
    /// The two statements that depend on the schema and run often.
    rows_sql: String,
    windows_sql: String,
    origin_search: RefCell<origins::OriginSearch>,
}

impl Database {
    /// Opens the file, whether or not it holds sessions.
    pub fn open(path: &Path) -> Result<Database> {
        let unreadable = |error| unreadable_database(path, error);
        let connection = connect(path).map_err(unreadable)?;
        let schema = Schema::read(&connection).map_err(unreadable)?;
        Ok(Database {
            path: path.to_owned(),
            connection: RefCell::new(Some(connection)),
            rows_sql: rows::select_rows(&schema),
            windows_sql: changes::select_windows(&schema),
            schema,
            origin_search: RefCell::default(),
        })
    }

    /// Whether sessions are kept here. 2026.7 has a database too, with no session tables.
    ///
    /// Session tables that lack something we need are an error.
    pub fn holds_sessions(&self) -> Result<bool> {
        if self.schema.points_to_postgresql() {
            anyhow::bail!(
                "{} only points to sessions in PostgreSQL, {POSTGRESQL_ADVICE}",
                self.path.display()
            );
        }
        if !self.schema.has_session_tables() {
            return Ok(false);
        }
        if let Some(missing) = self.schema.first_missing() {
            anyhow::bail!(
                "{} has an unknown schema (no {missing}): upgrade oc, or OpenClaw if it is a beta",
                self.path.display()
            );
        }
        Ok(true)
    }

    /// Whether this is only the file that OpenClaw leaves in place of a database in PostgreSQL.
    pub fn points_to_postgresql(&self) -> bool {
        self.schema.points_to_postgresql()
    }

    pub fn schema_number(&self) -> SchemaNumber {
        self.schema.number
    }

    /// Drops the connection, and with it every lock. The next query makes another.
    pub fn close(&self) {
        self.connection.take();
        self.origin_search.take();
    }

    /// False once the schema has changed, or cannot be read.
    pub fn is_current(&self) -> bool {
        self.value("PRAGMA schema_version", [])
            .is_ok_and(|version| version == Some(self.schema.version))
    }

    /// Changes whenever another connection commits.
    pub fn data_version(&self) -> Result<i64> {
        Ok(self.value("PRAGMA data_version", [])?.unwrap_or(0))
    }

    fn connection(&self) -> rusqlite::Result<RefMut<'_, Connection>> {
        let mut slot = self.connection.borrow_mut();
        let connection = match slot.take() {
            Some(connection) => connection,
            None => connect(&self.path)?,
        };
        Ok(RefMut::map(slot, |slot| slot.insert(connection)))
    }

    /// Runs `query` on the statement, and names the database in any error.
    fn with_statement<T>(
        &self,
        sql: &str,
        query: impl FnOnce(&mut rusqlite::Statement) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let unreadable = |error| unreadable_database(&self.path, error);
        let connection = self.connection().map_err(unreadable)?;
        let mut statement = connection.prepare_cached(sql).map_err(unreadable)?;
        query(&mut statement).map_err(unreadable)
    }

    fn all_rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.with_statement(sql, |statement| {
            statement.query_map(params, read)?.collect()
        })
    }

    fn first_row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.with_statement(sql, |statement| {
            statement.query_row(params, read).optional()
        })
    }

    /// The first column of the first row, if there is a row.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.first_row(sql, params, |row| row.get(0))
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.execute_batch(&format!(
        "PRAGMA query_only = ON; PRAGMA cache_size = -{CACHE_KIBIBYTES}"
    ))?;
    Ok(connection)
}
