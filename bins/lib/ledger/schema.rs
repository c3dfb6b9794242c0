//! Opening the ledger's database: is it ours, which format has it, and how is SQLite to treat it?

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use rusqlite::Connection;

/// Step `n` takes a ledger from format `n` to `n + 1`. A released step is never edited.
const MIGRATIONS: [&str; 2] = [include_str!("format-1.sql"), include_str!("format-2.sql")];
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"oclg");
/// How long to wait for another program's transaction.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
const CACHED_STATEMENTS: usize = 48;

/// Opens or makes the database, and brings it to the newest format.
pub(super) fn connect(path: &Path) -> Result<Connection> {
    let mut db = Connection::open(path)?;
    db.busy_timeout(BUSY_TIMEOUT)?;
    db.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    let format = stored_format(&db)?;
    if format == 0 {
        db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")?;
    }
    // After a power cut NORMAL may undo the last transactions, but each as a whole, so their text
    // is read again. The other settings keep the memory and the log file small. On macOS only
    // `fullfsync` makes a sync reach the disk.
    db.execute_batch(
        "PRAGMA synchronous = NORMAL;
         PRAGMA fullfsync = ON;
         PRAGMA foreign_keys = ON;
         PRAGMA cache_size = -256;
         PRAGMA wal_autocheckpoint = 256;
         PRAGMA journal_size_limit = 1048576",
    )?;
    migrate(&mut db, format)?;
    Ok(db)
}

/// The random name by which a ledger knows its own acks.
pub(super) fn ledger_id(db: &Connection) -> rusqlite::Result<String> {
    db.query_row("SELECT id FROM ledger", [], |row| row.get(0))
}

/// The ledger's format, or 0 for an empty database. Any other database is refused.
fn stored_format(db: &Connection) -> Result<usize> {
    let number = |sql: &str| db.query_row(sql, [], |row| row.get::<_, i64>(0));
    let format = number("PRAGMA user_version")?;
    if format > MIGRATIONS.len() as i64 {
        bail!(
            "it has format {format}, from a newer oc: upgrade oc, or set OC_STATE_DIR to another directory"
        );
    }
    let is_ledger = format > 0 && number("PRAGMA application_id")? == i64::from(APPLICATION_ID);
    if is_ledger {
        return Ok(format as usize);
    }
    if number("SELECT count(*) FROM sqlite_schema")? > 0 {
        bail!(
            "it is some other program's database: move it away, or set OC_STATE_DIR to another directory"
        );
    }
    Ok(0)
}

fn migrate(db: &mut Connection, stored_format: usize) -> rusqlite::Result<()> {
    for (old_format, step) in MIGRATIONS.iter().enumerate().skip(stored_format) {
        let new_format = old_format + 1;
        let transaction = db.transaction()?;
        transaction.execute_batch(step)?;
        transaction.execute_batch(&format!(
            "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {new_format}"
        ))?;
        transaction.commit()?;
    }
    Ok(())
}
