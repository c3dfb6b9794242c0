//! The ledger: the one SQLite file that holds what must survive a restart.
//!
//! A [`StateStore`] is one program's part of it: positions, raised alerts, a gate's last look. A
//! [`StateWrite`] is a write to such a store that travels down the pipe as an ack, for a later stage
//! to carry out. The [`outbox`] is in the same file, so that one transaction can store a message and
//! redeem its acks. All of the ledger's SQL is in this folder.

mod ack;
mod alert_flags;
mod alert_log;
pub mod audit;
mod files;
pub mod fleet;
mod journal;
mod lock;
pub mod outbox;
mod schema;
pub mod slots;
pub mod spawns;
mod standing;
mod state;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use crate::config::host;
use crate::sys::cli::Transient;
use crate::sys::files::private_dir;
pub use ack::{PendingAcks, Redeemed, StateWrite, WriteTarget};
pub use alert_flags::AlertFlags;
pub use alert_log::AlertLog;
pub use files::Displaced;
use files::{OpenFiles, Paths};
pub use lock::{Lock, LockState};
pub use slots::{Family, LockName, Slot, StateOwner};
pub use standing::StandingAlert;
pub use state::StateStore;

pub struct Ledger {
    db: Connection,
    /// This is dropped after `db`, so we count as a user of the files until SQLite has closed them.
    files: OpenFiles,
    path: PathBuf,
    /// A random name, which tells this ledger's acks from those of any other.
    id: String,
}

impl Ledger {
    pub fn path(state_dir: &Path) -> PathBuf {
        state_dir.join("ledger.sqlite")
    }

    /// Opens the ledger, and makes it if there is none.
    pub fn open(state_dir: &Path) -> Result<Ledger> {
        private_dir(state_dir)?;
        let path = Ledger::path(state_dir);
        // The stages of a new pipeline all arrive here at once, and SQLite does not wait for its
        // lock when it changes the journal mode.
        let _opening = Lock::wait(state_dir, &LockName::Opening)?;
        let paths = Paths::prepare(state_dir, &path)?;
        let db = schema::connect(&path).map_err(|error| explain(&path, error))?;
        let id = schema::ledger_id(&db).map_err(|error| explain(&path, error.into()))?;
        // A full disk must not keep the ledger from being read. The next opening tries again.
        host::keep_first_name(state_dir).ok();
        Ok(Ledger {
            db,
            files: OpenFiles::register(paths)?,
            path,
            id,
        })
    }

    /// Opens the ledger only if there is one.
    pub fn existing(state_dir: &Path) -> Result<Option<Ledger>> {
        if !Ledger::path(state_dir).exists() {
            return Ok(None);
        }
        Ledger::open(state_dir).map(Some)
    }

    /// Fails if the ledger has been deleted, moved or replaced. It costs four calls of `stat`.
    pub fn check_in_place(&self) -> Result<(), Displaced> {
        let checked = self.files.check();
        if checked.is_err() {
            // The log's transactions go to the database that they belong to. A deleted log would
            // take them with it, and one that is left behind would damage the next database.
            self.db
                .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
                .ok();
        }
        checked
    }

    /// Reads every page, and fails if one is damaged.
    pub fn check(&self) -> Result<()> {
        let finding: String =
            self.read(|db| db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)))?;
        if finding != "ok" {
            return Err(damaged(&self.path, finding));
        }
        Ok(())
    }

    /// Runs `query`, and words its error for the user.
    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        query(&self.db).map_err(|error| explain(&self.path, error.into()))
    }

    /// Runs `change` in one transaction. Fails with [`Displaced`] if nobody could read it back.
    fn write<T>(&self, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.check_in_place()?;
        self.read(|db| {
            let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
            let result = change(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
    }
}

fn damaged(path: &Path, problem: impl Display) -> Error {
    let advice =
        "restore it, or move it away to start afresh without its positions and unsent messages";
    anyhow!("ledger {} is damaged ({problem}): {advice}", path.display())
}

/// Names the ledger in an error, and marks the errors that may pass as [`Transient`].
fn explain(path: &Path, error: Error) -> Error {
    let code = error
        .downcast_ref::<rusqlite::Error>()
        .and_then(rusqlite::Error::sqlite_error_code);
    match code {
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
