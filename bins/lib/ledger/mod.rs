//! The ledger: the one SQLite file that holds what must survive a restart.
//!
//! [`StateStore`] is a program's own part of it: positions, raised alerts, a gate's last look. A
//! [`StateWrite`] is a write to such a memory that a later stage carries out. `oc-tg` keeps its outbox
//! in the same file, so that it can store a message and redeem its tokens in one transaction.

mod ack;
mod files;
mod lock;
pub mod slots;
mod state;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Error, Result, anyhow, bail};
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use crate::sys::cli::Transient;
use crate::sys::files::private_dir;
pub use ack::{PendingAcks, Redeemed, StateWrite};
pub use files::Displaced;
use files::{OpenFiles, Paths};
pub use lock::{Lock, LockState};
pub use slots::{Family, LockName, Slot, StateOwner};
pub use state::StateStore;

/// Step `n` takes a ledger from format `n` to `n + 1`. A released step is never edited.
const MIGRATIONS: [&str; 1] = [include_str!("format-1.sql")];
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"oclg");

pub struct Ledger {
    db: Connection,
    /// After `db`, so that we count as a user of the files until SQLite has closed them.
    files: OpenFiles,
    path: PathBuf,
    id: String,
}

impl Ledger {
    pub fn path(state_dir: &Path) -> PathBuf {
        state_dir.join("ledger.sqlite")
    }

    pub fn open(state_dir: &Path) -> Result<Ledger> {
        private_dir(state_dir)?;
        let path = Ledger::path(state_dir);
        // The stages of a new pipeline all arrive here at once, and SQLite does not wait for its
        // lock when it changes the journal mode.
        let _turn = Lock::wait(state_dir, &LockName::Opening)?;
        let paths = Paths::prepare(state_dir, &path)?;
        let (db, id) = connect(&path).map_err(|error| explain(&path, error))?;
        Ok(Ledger {
            db,
            files: OpenFiles::register(paths)?,
            path,
            id,
        })
    }

    /// Opens the ledger only if there is one.
    pub fn existing(state_dir: &Path) -> Result<Option<Ledger>> {
        Ledger::path(state_dir)
            .exists()
            .then(|| Ledger::open(state_dir))
            .transpose()
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        query(&self.db).map_err(|error| explain(&self.path, error.into()))
    }

    /// Fails if the ledger has been deleted, moved or replaced. It costs four calls of `stat`.
    pub fn check_in_place(&self) -> Result<(), Displaced> {
        self.files.check().inspect_err(|_| {
            // The log's transactions go to the database that they belong to. A deleted log would
            // take them with it, and one that is left behind would damage the next database.
            let _ = self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        })
    }

    /// Runs `change` in one transaction. Fails with [`Displaced`] if nobody could read it back.
    pub fn write<T>(&self, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.check_in_place()?;
        self.read(|db| {
            let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
            let result = change(&transaction)?;
            transaction.commit().map(|()| result)
        })
    }

    /// Reads every page, and fails if one is damaged.
    pub fn check(&self) -> Result<()> {
        match self
            .read(|db| db.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0)))?
            .as_str()
        {
            "ok" => Ok(()),
            problem => Err(damaged(&self.path, problem)),
        }
    }
}

fn connect(path: &Path) -> Result<(Connection, String)> {
    let mut db = Connection::open(path)?;
    db.busy_timeout(Duration::from_secs(60))?;
    db.set_prepared_statement_cache_capacity(32);
    let number = |sql: &str| db.query_row(sql, [], |row| row.get::<_, i64>(0));
    let format = number("PRAGMA user_version")?;
    if format > MIGRATIONS.len() as i64 {
        bail!(
            "it has format {format}, from a newer oc: upgrade oc, or set OC_STATE_DIR to another directory"
        );
    }
    let ours = format > 0 && number("PRAGMA application_id")? == i64::from(APPLICATION_ID);
    if !ours && number("SELECT count(*) FROM sqlite_schema")? > 0 {
        bail!(
            "it is some other program's database: move it away, or set OC_STATE_DIR to another directory"
        );
    }
    let done = if ours { format as usize } else { 0 };
    if done == 0 {
        db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")?;
    }
    // After a power cut NORMAL may undo the last transactions, but each whole: they are read again.
    db.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -256; PRAGMA wal_autocheckpoint = 256;
         PRAGMA journal_size_limit = 1048576",
    )?;
    for (step, format) in MIGRATIONS.iter().zip(1..).skip(done) {
        let transaction = db.transaction()?;
        transaction.execute_batch(step)?;
        transaction.execute_batch(&format!(
            "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {format}"
        ))?;
        transaction.commit()?;
    }
    let id = db.query_row("SELECT id FROM ledger", [], |row| row.get(0))?;
    Ok((db, id))
}

fn damaged(path: &Path, problem: impl std::fmt::Display) -> Error {
    let advice =
        "restore it, or move it away to start afresh without its positions and unsent messages";
    anyhow!("ledger {} is damaged ({problem}): {advice}", path.display())
}

fn explain(path: &Path, error: Error) -> Error {
    match error
        .downcast_ref::<rusqlite::Error>()
        .and_then(rusqlite::Error::sqlite_error_code)
    {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => damaged(path, error),
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => Transient(format!(
            "ledger {}: the disk is full or failing ({error}): free some space and start again",
            path.display()
        ))
        .into(),
        Some(ErrorCode::DatabaseBusy) => {
            Transient(format!("ledger {}: {error}", path.display())).into()
        }
        _ => anyhow!("ledger {}: {error}", path.display()),
    }
}
