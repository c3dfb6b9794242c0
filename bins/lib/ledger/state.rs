//! One program's part of the ledger: JSON values in named slots.
//!
//! A [`StateStore`] is for the one process that acts as an owner. It writes at once, or prepares a
//! [`StateWrite`] that travels down the pipe as an ack. Anybody may read a slot through the [`Ledger`].

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use rusqlite::{Connection, OptionalExtension, named_params, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Family, Ledger, Lock, LockName, Slot, StateOwner, StateWrite, damaged};
use crate::sys::json;
use crate::sys::time::{DAY, Sweeps, Time};
use crate::warn;

/// How long a slot is kept after its subject has gone.
const KEPT_WHEN_GONE: Duration = DAY.saturating_mul(30);
/// How much of that wait must have been over at the sweep before, in case the clock is ahead.
const GONE_AT_LAST_SWEEP: Duration = DAY.saturating_mul(28);

/// Selects the slots of `:owner` that start with `:prefix`. A range can use the index, as LIKE
/// cannot, and 1114111 is the last character of Unicode.
const IN_FAMILY: &str = "owner = :owner AND slot >= :prefix AND slot < :prefix || char(1114111)";

pub struct StateStore {
    ledger: Ledger,
    owner: StateOwner,
    /// Counts the owner's runs.
    run: i64,
    /// Counts the writes of this run, so that an older one never replaces a newer.
    serial: i64,
    /// Whether any ack of the run before this one came back.
    pub was_acknowledged: bool,
    state_dir: PathBuf,
    lock: RefCell<Lock>,
}

fn take_lock(state_dir: &Path, owner: &StateOwner) -> Result<Lock> {
    let lock = LockName::Of(owner.clone());
    match owner.chosen_name() {
        Some(name) => {
            let what = format!("the name {name:?}");
            let advice = "stop it, or choose another --name";
            Lock::take(state_dir, &lock, &what, advice)
        }
        None => {
            let what = format!("the state of oc-{}", owner.program());
            let advice = "wait until it has finished, or stop it";
            Lock::take(state_dir, &lock, &what, advice)
        }
    }
}

impl StateStore {
    /// Begins a run as `owner`. From now on the acks of earlier runs are void.
    pub fn claim(state_dir: &Path, owner: StateOwner) -> Result<StateStore> {
        let lock = RefCell::new(take_lock(state_dir, &owner)?);
        let ledger = Ledger::open(state_dir)?;
        let begin_run = "INSERT INTO runs (owner, run) VALUES (?, 1)
                    ON CONFLICT DO UPDATE SET run = run + 1, redeemed_at = NULL RETURNING run";
        let was_acknowledged = ledger.is_acknowledged(&owner)?;
        let run =
            ledger.write(|db| db.query_row(begin_run, [owner.to_string()], |row| row.get(0)))?;
        Ok(StateStore {
            ledger,
            owner,
            run,
            serial: 0,
            was_acknowledged,
            state_dir: state_dir.to_owned(),
            lock,
        })
    }

    /// Fails if the ledger has been deleted, moved or replaced, or if another process has the name.
    ///
    /// Every write checks this. It costs a few calls of `stat`, so an idle program can call it too.
    pub fn check_in_place(&self) -> Result<()> {
        self.ledger.check_in_place()?;
        self.keep_lock()
    }

    /// Takes the lock again if its file has gone, unless somebody has used the name meanwhile.
    fn keep_lock(&self) -> Result<()> {
        let Err(displaced) = self.lock.borrow().check_in_place() else {
            return Ok(());
        };
        // The whole directory may have gone, and then it is not ours to make again.
        self.ledger.check_in_place()?;
        let lock = take_lock(&self.state_dir, &self.owner)?;
        let sql = "SELECT run FROM runs WHERE owner = ?";
        let latest_run: i64 = self
            .ledger
            .read(|db| db.query_row(sql, [self.owner.to_string()], |row| row.get(0)))?;
        if latest_run != self.run {
            bail!(displaced);
        }
        warn!(
            "{} was deleted, moved or replaced; the lock is taken again",
            displaced.path.display()
        );
        self.lock.replace(lock);
        Ok(())
    }

    fn write<T>(&self, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.keep_lock()?;
        self.ledger.write(change)
    }

    pub fn get<T: DeserializeOwned>(&self, slot: &Slot) -> Result<Option<T>> {
        self.ledger.recall(&self.owner, slot)
    }

    /// The values of a family's slots, each with what it is about.
    pub fn list<T: DeserializeOwned>(&self, family: &Family) -> Result<BTreeMap<String, T>> {
        self.ledger.recall_all(&self.owner, family)
    }

    /// A write that happens when somebody redeems it.
    pub fn prepare(&mut self, slot: &Slot, value: &impl Serialize) -> Result<StateWrite> {
        self.serial += 1;
        Ok(StateWrite {
            ledger: self.ledger.id.clone(),
            owner: self.owner.to_string(),
            run: self.run,
            serial: self.serial,
            slot: slot.0.to_string(),
            value: serde_json::value::to_raw_value(value)?,
        })
    }

    /// Carries out writes now, all or none.
    pub fn commit(&self, writes: impl IntoIterator<Item = StateWrite>) -> Result<()> {
        let mut writes = writes.into_iter().peekable();
        if writes.peek().is_none() {
            return Ok(());
        }
        self.write(|db| {
            for write in writes {
                write.apply(db)?;
            }
            Ok(())
        })
    }

    /// Writes a slot now.
    pub fn save(&mut self, slot: &Slot, value: &impl Serialize) -> Result<()> {
        let write = self.prepare(slot, value)?;
        self.commit([write])
    }

    pub fn forget(&self, slot: &Slot) -> Result<()> {
        self.keep_lock()?;
        self.ledger.erase(&self.owner, slot)
    }

    /// Whether any ack of this run has come back.
    pub fn is_acknowledged(&self) -> Result<bool> {
        self.ledger.is_acknowledged(&self.owner)
    }

    /// Deletes a family's slots whose subject has been missing for 30 days.
    ///
    /// The wait is for a store that is away for a while, as in an upgrade or on an unmounted disk.
    pub fn prune(&self, family: &Family, now: Time, exists: impl Fn(&Slot) -> bool) -> Result<()> {
        let sweeps_slot = Family::ALL.about(format_args!("{}/{}", self.owner, family.0));
        let begin_sweep = |sweeps: &mut Sweeps| sweeps.begin(now);
        let last_sweep = self
            .ledger
            .amend(&StateOwner::Sweeps, &sweeps_slot, begin_sweep)?;
        self.write(|db| {
            self.date_the_missing(db, family, now, exists)?;
            if let Some(last_sweep) = last_sweep {
                let cutoff = Time::min(now - KEPT_WHEN_GONE, last_sweep - GONE_AT_LAST_SWEEP);
                let sql = "DELETE FROM memory WHERE owner = ? AND gone_since < ?";
                db.execute(sql, params![self.owner.to_string(), cutoff.0])?;
            }
            Ok(())
        })
    }

    /// Notes when each slot's subject was first missed, and clears that for one that is back.
    fn date_the_missing(
        &self,
        db: &Connection,
        family: &Family,
        now: Time,
        exists: impl Fn(&Slot) -> bool,
    ) -> rusqlite::Result<()> {
        let owner = self.owner.to_string();
        let select = format!("SELECT slot, gone_since FROM memory WHERE {IN_FAMILY}");
        let slots: Vec<(String, Option<i64>)> = db
            .prepare(&select)?
            .query_map(
                named_params! { ":owner": owner, ":prefix": family.0 },
                |row| Ok((row.get("slot")?, row.get("gone_since")?)),
            )?
            .collect::<rusqlite::Result<_>>()?;
        for (slot, noted) in slots {
            let gone_since = match noted {
                _ if exists(&Family::ALL.about(&slot)) => None,
                Some(since) if !Time(since).is_ahead_of(now) => Some(since),
                _ => Some(now.0),
            };
            if gone_since != noted {
                let update = "UPDATE memory SET gone_since = ? WHERE owner = ? AND slot = ?";
                db.execute(update, params![gone_since, owner, slot])?;
            }
        }
        Ok(())
    }
}

/// What any process may do with an owner's state, without that owner's lock.
impl Ledger {
    /// The value in a slot.
    pub fn recall<T: DeserializeOwned>(
        &self,
        owner: &StateOwner,
        slot: &Slot,
    ) -> Result<Option<T>> {
        let sql = "SELECT value FROM memory WHERE owner = ? AND slot = ?";
        let stored: Option<String> = self.read(|db| {
            db.prepare_cached(sql)?
                .query_row(params![owner.to_string(), slot.0], |row| row.get(0))
                .optional()
        })?;
        match stored {
            Some(stored) => self.decode(&slot.0, &stored).map(Some),
            None => Ok(None),
        }
    }

    /// The values of a family's slots, each with what it is about.
    pub fn recall_all<T: DeserializeOwned>(
        &self,
        owner: &StateOwner,
        family: &Family,
    ) -> Result<BTreeMap<String, T>> {
        let sql = format!("SELECT slot, value FROM memory WHERE {IN_FAMILY}");
        let owner = owner.to_string();
        // The outer error is SQLite's, and the inner one is that of a value which cannot be read.
        self.read(|db| {
            let mut statement = db.prepare_cached(&sql)?;
            let mut rows =
                statement.query(named_params! { ":owner": owner, ":prefix": family.0 })?;
            let mut members = BTreeMap::new();
            while let Some(row) = rows.next()? {
                let slot = row.get_ref("slot")?.as_str()?;
                let subject = slot[family.0.len()..].to_owned();
                match self.decode(slot, row.get_ref("value")?.as_str()?) {
                    Ok(value) => {
                        members.insert(subject, value);
                    }
                    Err(damage) => return Ok(Err(damage)),
                }
            }
            Ok(Ok(members))
        })?
    }

    /// Changes a slot that several processes share, in one transaction.
    pub fn amend<T: Default + Serialize + DeserializeOwned, R>(
        &self,
        owner: &StateOwner,
        slot: &Slot,
        change: impl FnOnce(&mut T) -> R,
    ) -> Result<R> {
        let sql = "REPLACE INTO memory (owner, slot, value, run, serial) VALUES (?, ?, ?, 0, 0)";
        // The outer error is that of the write, and the inner one that of reading the old value.
        self.write(|db| {
            let mut value = match self.recall(owner, slot) {
                Ok(value) => value.unwrap_or_default(),
                Err(error) => return Ok(Err(error)),
            };
            let result = change(&mut value);
            let stored = serde_json::to_string(&value).unwrap_or_default();
            db.execute(sql, params![owner.to_string(), slot.0, stored])?;
            Ok(Ok(result))
        })?
    }

    /// Deletes a slot that several processes share.
    pub fn erase(&self, owner: &StateOwner, slot: &Slot) -> Result<()> {
        let sql = "DELETE FROM memory WHERE owner = ? AND slot = ?";
        self.write(|db| db.execute(sql, params![owner.to_string(), slot.0]))?;
        Ok(())
    }

    /// Whether any ack of the owner's latest run has come back.
    fn is_acknowledged(&self, owner: &StateOwner) -> Result<bool> {
        let sql = "SELECT count(redeemed_at) > 0 FROM runs WHERE owner = ?";
        self.read(|db| db.query_row(sql, [owner.to_string()], |row| row.get(0)))
    }

    /// The names under which a program has run, such as [`StateOwner::Gate`].
    pub fn names_of(&self, program: fn(String) -> StateOwner) -> Result<Vec<String>> {
        let prefix = program(String::new()).to_string();
        let sql = "SELECT substr(owner, length(:prefix) + 1) FROM runs
                   WHERE owner GLOB :prefix || '*' ORDER BY owner";
        self.read(|db| {
            db.prepare(sql)?
                .query_map(named_params! { ":prefix": prefix }, |row| row.get(0))?
                .collect()
        })
    }

    fn decode<T: DeserializeOwned>(&self, slot: &str, stored: &str) -> Result<T> {
        serde_json::from_str(stored).map_err(|error| {
            let problem = format!("{slot}: {}", json::reason(&error));
            damaged(&self.path, problem)
        })
    }
}
