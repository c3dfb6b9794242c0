//! An agent's SQLite database, read-only.
//!
//! Every method runs its statements to their end before it returns, so no read transaction stays
//! open to stall the gateway's checkpoints. The file is never opened except through SQLite: closing
//! any other descriptor would drop SQLite's locks.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Row, StatementStatus, params};

use super::archive::{Refused, SIZE_LIMIT};
use super::errors::unreadable_database as unreadable;
use super::lineage::{Lineage, Scope};
use super::source::{self, Page, Place};
use crate::openclaw::decode::entry::LINE_LIMIT;
use crate::openclaw::{hash, hash_on};
use crate::sys::time::Time;

const NEEDED: [(&str, &[&str]); 3] = [
    ("transcript_events", &["session_id", "seq", "event_json"]),
    ("session_windows", &["session_id", "session_key"]),
    (
        "session_nodes",
        &["session_key", "current_session_id", "entry_json"],
    ),
];

/// Adding an entry to a [`Lineage`] costs about this many steps of SQLite's virtual machine.
const STEPS_PER_ENTRY: i64 = 10;

/// The state of one transcript's rows.
#[derive(Clone, Copy, PartialEq)]
pub struct Window {
    pub stamp: u64,
    pub updated: Option<Time>,
}

/// The latest times of the index entries. One from the future must not hide those written after it.
#[derive(Clone, Copy, PartialEq)]
pub struct NewestEntries {
    past: i64,
    any: i64,
}

/// A transcript that was deleted, reset or put in cold storage.
#[derive(Clone, PartialEq)]
pub struct DbArchive {
    pub name: String,
    pub cold: bool,
}

pub struct Database {
    pub path: PathBuf,
    /// `None` while it is closed.
    connection: RefCell<Option<Connection>>,
    /// The version of the schema that `columns` describes.
    schema_version: i64,
    /// As `table.column`.
    columns: HashSet<String>,
    /// The statements that depend on the columns, and run often.
    rows_sql: String,
    windows_sql: String,
    unpacker: RefCell<Option<zstd::bulk::Decompressor<'static>>>,
    lineage: RefCell<Lineage>,
    /// What the searches that `lineage` could not answer have cost since it was built.
    search_steps: Cell<i64>,
}

impl Database {
    /// Opens the file, whether or not it holds sessions.
    pub fn open(path: &Path) -> Result<Database> {
        let describe = || {
            let db = connect(path)?;
            let version = db.query_row("PRAGMA schema_version", [], |row| row.get(0))?;
            let sql = "SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c
                       WHERE t.type = 'table' AND t.rootpage > 0 AND (t.name GLOB 'session*' OR t.name GLOB 'transcript*')";
            let columns = db
                .prepare(sql)?
                .query_map([], |row| row.get(0))?
                .collect::<rusqlite::Result<_>>()?;
            Ok((db, version, columns))
        };
        let (db, schema_version, columns) = describe().map_err(|error| unreadable(path, error))?;
        let mut database = Database {
            path: path.to_owned(),
            connection: RefCell::new(Some(db)),
            schema_version,
            columns,
            rows_sql: String::new(),
            windows_sql: String::new(),
            unpacker: RefCell::default(),
            lineage: RefCell::default(),
            search_steps: Cell::default(),
        };
        database.rows_sql = format!(
            "SELECT seq, CASE WHEN octet_length(event_json) <= {LINE_LIMIT} THEN event_json END, {}, event_json IS NOT NULL
             FROM transcript_events WHERE session_id = ? AND seq >= ? AND seq < ? ORDER BY seq",
            database.column("transcript_events.event_zstd")
        );
        let generation = match database.has("transcript_rewrite_watermarks.generation") {
            true => {
                "(SELECT generation FROM transcript_rewrite_watermarks g WHERE g.session_id = w.session_id)"
            }
            false => "NULL",
        };
        database.windows_sql = format!(
            "SELECT session_id, {}, (SELECT max(seq) FROM transcript_events e WHERE e.session_id = w.session_id),
             {generation} FROM session_windows w",
            database.column("session_windows.transcript_updated_at")
        );
        Ok(database)
    }

    /// Whether sessions are kept here. 2026.7 has a database too, with no session tables.
    pub fn holds_sessions(&self) -> Result<bool> {
        let table = |column: &String| column.split('.').next().unwrap_or_default().to_owned();
        let tables: HashSet<String> = self.columns.iter().map(table).collect();
        if !tables.iter().any(|name| {
            name.starts_with("transcript")
                || NEEDED.iter().any(|(needed, _)| name == needed)
                || name == "sessions"
        }) {
            return Ok(false);
        }
        for (table, columns) in NEEDED {
            if let Some(column) = columns
                .iter()
                .find(|column| !self.has(&format!("{table}.{column}")))
            {
                let missing = if tables.contains(table) {
                    format!("column {table}.{column}")
                } else {
                    format!("table {table}")
                };
                bail!(
                    "{} has an unknown schema (no {missing}): upgrade oc, or OpenClaw if it is a beta",
                    self.path.display()
                );
            }
        }
        Ok(true)
    }

    /// Drops the connection, and with it every lock. The next query makes another.
    pub fn close(&self) {
        self.connection.take();
        self.lineage.take();
        self.search_steps.take();
    }

    fn connection(&self) -> rusqlite::Result<RefMut<'_, Connection>> {
        let mut slot = self.connection.borrow_mut();
        let connection = match slot.take() {
            Some(connection) => connection,
            None => connect(&self.path)?,
        };
        Ok(RefMut::map(slot, |slot| slot.insert(connection)))
    }

    /// False once the schema has changed, or cannot be read.
    pub fn is_current(&self) -> bool {
        self.one("PRAGMA schema_version", [], |row| row.get(0))
            .ok()
            .flatten()
            == Some(self.schema_version)
    }

    /// Changes whenever another connection commits.
    pub fn data_version(&self) -> Result<i64> {
        Ok(self
            .one("PRAGMA data_version", [], |row| row.get(0))?
            .unwrap_or(0))
    }

    fn has(&self, column: &str) -> bool {
        self.columns.contains(column)
    }

    /// A column's name, or NULL in a version that lacks it.
    fn column(&self, column: &'static str) -> &'static str {
        column
            .split_once('.')
            .filter(|_| self.has(column))
            .map_or("NULL", |(_, name)| name)
    }

    fn all<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let query = || {
            self.connection()?
                .prepare_cached(sql)?
                .query_map(values, read)?
                .collect::<rusqlite::Result<_>>()
        };
        query().map_err(|error| unreadable(&self.path, error))
    }

    fn one<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let query = || {
            self.connection()?
                .prepare_cached(sql)?
                .query_row(values, read)
                .optional()
        };
        query().map_err(|error| unreadable(&self.path, error))
    }

    /// Every transcript, or the one named.
    pub fn windows(&self, only: Option<&str>) -> Result<Vec<(String, Window)>> {
        let read = |row: &Row| {
            let (updated, last) = (row.get::<_, Option<i64>>(1)?, row.get::<_, Option<i64>>(2)?);
            let numbers = [updated, last].map(|number| number.unwrap_or(-1).to_le_bytes());
            let stamp = hash_on(
                hash(numbers.as_flattened()),
                row.get_ref(3)?.as_bytes().unwrap_or_default(),
            );
            Ok((
                row.get(0)?,
                Window {
                    stamp,
                    updated: updated.map(Time),
                },
            ))
        };
        match only {
            None => self.all(&self.windows_sql, [], read),
            Some(id) => self.all(
                &format!("{} WHERE session_id = ?", self.windows_sql),
                [id],
                read,
            ),
        }
    }

    /// The sessions of the rows added since `newest`, which it moves on.
    ///
    /// Only a hint: rowids are reused after a deletion, so the last few rows always count.
    pub fn lately_written(&self, newest: &mut i64) -> Result<Vec<String>> {
        let last = self
            .one("SELECT max(rowid) FROM transcript_events", [], |row| {
                row.get::<_, Option<i64>>(0)
            })?
            .flatten()
            .unwrap_or(0);
        let from = if last > *newest && *newest > 0 {
            *newest
        } else {
            last.saturating_sub(4)
        };
        *newest = last;
        self.all(
            "SELECT DISTINCT +session_id FROM transcript_events WHERE rowid >= ?",
            [from],
            |row| row.get(0),
        )
    }

    /// The sessions whose index entry was written since `newest`, which it moves on.
    pub fn lately_indexed(&self, newest: &mut Option<NewestEntries>) -> Result<Vec<String>> {
        if !self.has("session_nodes.updated_at") {
            return Ok(Vec::new());
        }
        let newest_until = |limit: i64| -> Result<i64> {
            let sql =
                "SELECT coalesce(max(updated_at), 0) FROM session_nodes WHERE updated_at <= ?";
            Ok(self.one(sql, [limit], |row| row.get(0))?.unwrap_or(0))
        };
        let now = Time::now().0;
        let found = NewestEntries {
            past: newest_until(now)?,
            any: newest_until(i64::MAX)?,
        };
        let Some(before) = newest.replace(found).filter(|before| *before != found) else {
            return Ok(Vec::new());
        };
        let sql =
            "SELECT current_session_id FROM session_nodes WHERE updated_at > ? AND updated_at <= ?";
        // After our own clock is set back, a time that was past can be in the future.
        let past = if before.past > now {
            found.past.saturating_sub(1)
        } else {
            before.past
        };
        let mut sessions = self.all(sql, [past, now], |row| row.get(0))?;
        sessions.extend(self.all(sql, [before.any.max(now), i64::MAX], |row| row.get(0))?);
        Ok(sessions)
    }

    /// The key that a transcript belongs to, or belonged to.
    pub fn key_of(&self, session: &str) -> Result<Option<String>> {
        for table in ["session_windows", "session_transcript_archives"] {
            let sql = format!("SELECT session_key FROM {table} WHERE session_id = ?");
            if self.has(&format!("{table}.session_key"))
                && let Some(key) = self.one(&sql, [session], |row| row.get(0))?
            {
                return Ok(Some(key));
            }
        }
        self.one(
            "SELECT session_key FROM session_nodes WHERE current_session_id = ?",
            [session],
            |row| row.get(0),
        )
    }

    /// A key's current transcript, and its index entry as JSON.
    pub fn node(&self, key: &str) -> Result<Option<(String, Vec<u8>)>> {
        let sql = "SELECT current_session_id, entry_json FROM session_nodes WHERE session_key = ?";
        self.one(sql, [key], |row| {
            Ok((
                row.get(0)?,
                row.get_ref(1)?.as_bytes().unwrap_or_default().to_vec(),
            ))
        })
    }

    /// Every key, with its current transcript. `{}` is a placeholder or a removed entry.
    pub fn keys(&self) -> Result<Vec<(String, String)>> {
        let sql = "SELECT session_key, current_session_id FROM session_nodes WHERE octet_length(entry_json) > 2";
        self.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn shelved(&self) -> Result<Vec<(String, DbArchive)>> {
        let mut shelved = Vec::new();
        for (table, cold) in [
            ("session_transcript_archives", false),
            ("session_transcript_cold_archives", true),
        ] {
            if self.has(&format!("{table}.archive_name")) {
                let sql = format!("SELECT session_id, archive_name FROM {table}");
                shelved.extend(self.all(&sql, [], |row| {
                    Ok((
                        row.get(0)?,
                        DbArchive {
                            name: row.get(1)?,
                            cold,
                        },
                    ))
                })?);
            }
        }
        Ok(shelved)
    }

    /// An archive's bytes, unless it is kept only in a file.
    pub fn blob(&self, shelved: &DbArchive) -> Result<Option<Vec<u8>>> {
        let table = if shelved.cold {
            "session_transcript_cold_archives"
        } else {
            "session_transcript_archives"
        };
        if !self.has(&format!("{table}.archive_blob")) {
            return Ok(None);
        }
        let sql = format!("SELECT length(archive_blob) FROM {table} WHERE archive_name = ?");
        let size: Option<i64> = self.one(&sql, [&shelved.name], |row| row.get(0))?.flatten();
        if size > Some(SIZE_LIMIT as i64) {
            bail!(Refused::new(
                Path::new(&shelved.name),
                format!("it is over {} MiB", SIZE_LIMIT >> 20)
            ));
        }
        let sql = format!("SELECT archive_blob FROM {table} WHERE archive_name = ?");
        Ok(self.one(&sql, [&shelved.name], |row| row.get(0))?.flatten())
    }

    /// Where an older transcript has an entry with this id.
    pub fn elsewhere(
        &self,
        session: &str,
        entry: &str,
        scope: Scope,
    ) -> Result<Option<(String, u64)>> {
        let searchable = self.has("transcript_event_identities.event_id")
            && self.has("session_windows.created_at");
        if !searchable || entry.is_empty() {
            return Ok(None);
        }
        if let Some(older) = self.lineage.borrow().older(session, entry, scope) {
            for origin in older {
                if let Some(seq) = self.seq_of(origin, entry)? {
                    return Ok(Some((origin.to_owned(), seq)));
                }
            }
            return Ok(None);
        }
        let found = self
            .search(session, entry, scope)
            .map_err(|error| unreadable(&self.path, error))?;
        let count = "SELECT coalesce(max(rowid), 0) FROM transcript_event_identities";
        let entries: i64 = self.one(count, [], |row| row.get(0))?.unwrap_or(0);
        if self.search_steps.get() > entries.saturating_mul(STEPS_PER_ENTRY) {
            self.search_steps.set(0);
            self.lineage.replace(self.read_lineage()?);
        }
        Ok(found)
    }

    /// [`elsewhere`](Self::elsewhere), by trying each older transcript.
    fn search(
        &self,
        session: &str,
        entry: &str,
        scope: Scope,
    ) -> rusqlite::Result<Option<(String, u64)>> {
        let sql = format!(
            "SELECT w.session_id, i.seq
             FROM session_windows me CROSS JOIN session_windows w CROSS JOIN transcript_event_identities i
             WHERE me.session_id = ? AND (w.created_at, w.rowid) < (me.created_at, me.rowid) {}
             AND i.session_id = w.session_id AND i.event_id = ?",
            if scope == Scope::AnyKey { "" } else { "AND w.session_key = me.session_key" }
        );
        let connection = self.connection()?;
        let mut statement = connection.prepare_cached(&sql)?;
        let found = statement.query_row([session, entry], |row| {
            Ok((row.get(0)?, row.get::<_, i64>(1)? as u64))
        });
        let steps = statement.reset_status(StatementStatus::VmStep);
        self.search_steps
            .set(self.search_steps.get() + i64::from(steps));
        found.optional()
    }

    fn read_lineage(&self) -> Result<Lineage> {
        let mut lineage = Lineage::default();
        self.all(
            "SELECT session_id, session_key FROM session_windows ORDER BY created_at, rowid",
            [],
            |row| {
                lineage.add_transcript(row.get(0)?, row.get(1).unwrap_or_default());
                Ok(())
            },
        )?;
        self.all(
            "SELECT session_id, event_id FROM transcript_event_identities",
            [],
            |row| {
                if let (Ok(transcript), Ok(entry)) =
                    (row.get_ref(0)?.as_str(), row.get_ref(1)?.as_str())
                {
                    lineage.add_entry(transcript, entry);
                }
                Ok(())
            },
        )?;
        lineage.sort();
        Ok(lineage)
    }

    /// The `seq` of an entry in one transcript.
    pub fn seq_of(&self, session: &str, entry: &str) -> Result<Option<u64>> {
        let sql =
            "SELECT seq FROM transcript_event_identities WHERE session_id = ? AND event_id = ?";
        self.one(
            sql,
            [session, entry],
            |row| Ok(row.get::<_, i64>(0)? as u64),
        )
    }

    /// About `size` bytes of the rows in `range`.
    pub fn page(
        &self,
        session: &str,
        range: Range<u64>,
        newest_first: bool,
        size: usize,
    ) -> Result<Page> {
        let [from, to] = [range.start, range.end].map(|seq| i64::try_from(seq).unwrap_or(i64::MAX));
        let mut page = Page::default();
        let mut fill = || {
            let backwards = newest_first.then(|| format!("{} DESC", self.rows_sql));
            let connection = self.connection()?;
            let mut statement =
                connection.prepare_cached(backwards.as_ref().unwrap_or(&self.rows_sql))?;
            let mut rows = statement.query(params![session, from, to])?;
            while page.bytes.len().max(page.lines.len()) < size
                && let Some(row) = rows.next()?
            {
                let (at, start) = (row.get::<_, i64>(0)? as u64, page.bytes.len());
                let problem = match (row.get_ref(1)?.as_bytes(), row.get_ref(2)?.as_bytes()) {
                    (Ok(text), _) => {
                        page.bytes.extend_from_slice(text);
                        None
                    }
                    (_, Ok(frame)) if unpacked_size(frame) > LINE_LIMIT as u64 => {
                        Some(source::TOO_LONG)
                    }
                    (_, Ok(frame)) => self
                        .unpack(frame, &mut page.bytes)
                        .err()
                        .map(|_| "its zstd frame is damaged"),
                    _ if row.get(3)? => Some(source::TOO_LONG),
                    _ => Some("it has no payload in a form that this oc knows"),
                };
                let line = &mut page.bytes[start..];
                // A newline can only be white space here, and would split a record that quotes the entry.
                while let Some(newline) = memchr::memrchr(b'\n', line) {
                    line[..=newline]
                        .iter_mut()
                        .filter(|byte| **byte == b'\n')
                        .for_each(|byte| *byte = b' ');
                }
                let place = Place {
                    at,
                    next: at + 1,
                    check: source::check(line),
                };
                page.lines
                    .push((place, problem.map_or(Ok(start..page.bytes.len()), Err)));
            }
            Ok(())
        };
        fill().map_err(|error| unreadable(&self.path, error))?;
        Ok(page)
    }

    fn unpack(&self, frame: &[u8], out: &mut Vec<u8>) -> std::io::Result<()> {
        let mut unpacker = self.unpacker.borrow_mut();
        let unpacker = match &mut *unpacker {
            Some(unpacker) => unpacker,
            empty => empty.insert(zstd::bulk::Decompressor::new()?),
        };
        out.extend_from_slice(&unpacker.decompress(frame, unpacked_size(frame) as usize)?);
        Ok(())
    }
}

fn unpacked_size(frame: &[u8]) -> u64 {
    // A frame need not state its size, but OpenClaw compresses no entry over 4 MiB.
    zstd::zstd_safe::get_frame_content_size(frame)
        .ok()
        .flatten()
        .unwrap_or(4 << 20)
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let db = Connection::open_with_flags(
        path,
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    db.busy_timeout(Duration::from_secs(2))?;
    db.execute_batch("PRAGMA query_only = ON; PRAGMA cache_size = -512")?;
    Ok(db)
}
