//! Changing a session so that nothing is lost: back it up, have the gateway change it, look for proof.
//!
//! A session is changed only if it is idle and its backup holds all of it. An agent may write at any
//! moment, so both are checked again after the backup, just before the change.

mod confirm;
mod save;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::gateway::control::{Identity, OpenClaw, Owner, Standing};
use super::transcript::backup;
use super::{Store, hash};
use crate::config::policy::Policy;
use crate::config::settings::Settings;
use crate::ledger::{Lock, LockName};
use crate::wire::Session;

use confirm::Claim;
pub use confirm::Cleaned;
use save::NewBackup;

/// What OpenClaw is asked to do to a session.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Compact,
    Trim { kept_lines: u64 },
    Reset,
    Delete,
}

/// Why a session was left alone. Another time it may work.
#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("it is busy")]
    Busy,
    #[error("another program is cleaning it")]
    BeingCleaned,
    #[error("it has changed since the plan was made")]
    ChangedSincePlan,
    #[error("it has changed since the backup")]
    ChangedSinceBackup,
}

pub fn backups_dir(settings: &Settings) -> PathBuf {
    settings.state_dir().join("backups")
}

/// A session that has been backed up, and that no other program of ours changes meanwhile.
pub struct BackedUp<'a> {
    store: &'a mut Store,
    session: &'a Session,
    openclaw: OpenClaw,
    backup: NewBackup,
    _lock: Lock,
}

impl<'a> BackedUp<'a> {
    /// Finds the session's gateway, and backs the session up if its transcript still has this stamp.
    ///
    /// The error may be an [`Obstacle`].
    pub fn make(
        settings: &Settings,
        store: &'a mut Store,
        session: &'a Session,
        stamp: Option<u64>,
    ) -> Result<BackedUp<'a>> {
        let place = format!(
            "{} in {}",
            session.session.handle(),
            store.location.path.display()
        );
        let lock_name = LockName::Session(hash(place.as_bytes()));
        let lock = Lock::try_take(&settings.state_dir(), &lock_name)?;
        let lock = lock.ok_or(Obstacle::BeingCleaned)?;

        let Owner { openclaw, standing } = OpenClaw::owning(settings, store, session)?;
        store.scan()?;
        match standing {
            Standing::Idle(_) if store.stamp(&session.session.id) == stamp => {}
            Standing::Idle(_) | Standing::Changed => bail!(Obstacle::ChangedSincePlan),
            Standing::Busy => bail!(Obstacle::Busy),
        }
        let backup = save::save(&backups_dir(settings), store, session)
            .context("no backup, so nothing was changed")?;
        Ok(BackedUp {
            store,
            session,
            openclaw,
            backup,
            _lock: lock,
        })
    }

    pub fn path(&self) -> &Path {
        &self.backup.path
    }

    /// Where the backup is and what it lacks, for a person.
    pub fn describe(&self) -> String {
        let line = format!("Backup: {}", self.path().display());
        match backup::lacks(self.store) {
            Some(lacks) => format!("{line}\nIt was made through the gateway, so it lacks {lacks}."),
            None => line,
        }
    }

    /// Makes the change, if the backup still holds all of the session. The error may be an [`Obstacle`].
    ///
    /// `about_to_ask` is called once the last check has passed.
    pub fn change(
        self,
        change: Change,
        policy: &Policy,
        about_to_ask: impl FnOnce() -> Result<()>,
    ) -> Result<Cleaned> {
        // Asking can take seconds, so it comes before the last look at the transcript.
        let identity = match self.openclaw.standing(self.store, self.session)? {
            Standing::Idle(identity) => identity,
            Standing::Busy => bail!(Obstacle::Busy),
            Standing::Changed => bail!(Obstacle::ChangedSinceBackup),
        };
        self.store.scan()?;
        let digest = backup::digest(self.store, &self.session.session.id);
        if !digest.is_ok_and(|digest| digest == self.backup.digest) {
            bail!(Obstacle::ChangedSinceBackup);
        }

        about_to_ask()?;
        let claim = Claim {
            change,
            before: self.session,
            lines_before: self.backup.digest.lines,
            tokens_left: request(&self.openclaw, &identity, change)?,
        };
        claim.confirm(self.store, policy)
    }
}

/// Returns the tokens left, if OpenClaw says.
fn request(openclaw: &OpenClaw, session: &Identity, change: Change) -> Result<Option<u64>> {
    match change {
        Change::Compact => return openclaw.compact(session),
        Change::Trim { kept_lines } => return openclaw.trim(session, kept_lines),
        Change::Reset => openclaw.reset(session)?,
        Change::Delete => openclaw.delete(session)?,
    }
    Ok(None)
}
