//! One program's part of the ledger: JSON values in named slots.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Family, Ledger, Lock, LockName, Slot, StateOwner, StateWrite, damaged};
use crate::sys::time::{DAY, Sweeps, Time};

pub struct StateStore {
    ledger: Ledger,
    owner: StateOwner,
    run: i64,
    serial: i64,
    /// Whether any token of the run before this one came back.
    pub was_acknowledged: bool,
    state_dir: PathBuf,
    lock: RefCell<Lock>,
}

fn take_lock(state_dir: &Path, owner: &StateOwner) -> Result<Lock> {
    let what = format!("the name {:?}", owner.name());
    let advice = "stop it, or choose another --name";
    Lock::take(state_dir, &LockName::Of(owner.clone()), &what, advice)
}

impl StateStore {
    /// Begins a run as `owner`. From now on the acks of earlier runs are void.
    pub fn claim(state_dir: &Path, owner: StateOwner) -> Result<StateStore> {
        let lock = RefCell::new(take_lock(state_dir, &owner)?);
        let ledger = Ledger::open(state_dir)?;
        let next = "INSERT INTO runs (owner, run) VALUES (?, 1)
                    ON CONFLICT DO UPDATE SET run = run + 1, redeemed_at = NULL RETURNING run";
        let was_acknowledged = ledger.is_acknowledged(&owner)?;
        let run = ledger.write(|db| db.query_row(next, [owner.to_string()], |row| row.get(0)))?;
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
        crate::warn!(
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

    /// Every slot whose name starts with `prefix`, by the rest of its name.
    pub fn list<T: DeserializeOwned>(&self, family: &Family) -> Result<Vec<(String, T)>> {
        self.ledger.recall_all(&self.owner, family)
    }

    /// A write that happens when somebody redeems it.
    pub fn prepare(&mut self, slot: &Slot, value: &impl Serialize) -> Result<StateWrite> {
        self.serial += 1;
        let (ledger, owner, value) = (
            self.ledger.id.clone(),
            self.owner.to_string(),
            serde_json::value::to_raw_value(value)?,
        );
        Ok(StateWrite {
            ledger,
            owner,
            run: self.run,
            serial: self.serial,
            slot: slot.0.to_string(),
            value,
        })
    }

    /// Carries out writes now, all or none.
    pub fn commit(&self, writes: impl IntoIterator<Item = StateWrite>) -> Result<()> {
        let mut writes = writes.into_iter().peekable();
        if writes.peek().is_none() {
            return Ok(());
        }
        self.write(|db| writes.try_for_each(|write| write.apply(db)))
    }

    pub fn save(&mut self, slot: &Slot, value: &impl Serialize) -> Result<()> {
        let write = self.prepare(slot, value)?;
        self.commit([write])
    }

    pub fn forget(&self, slot: &Slot) -> Result<()> {
        self.write(|db| {
            db.execute(
                "DELETE FROM memory WHERE owner = ? AND slot = ?",
                params![self.owner.to_string(), slot.0],
            )
            .map(drop)
        })
    }

    /// Whether any token of this run has come back.
    pub fn is_acknowledged(&self) -> Result<bool> {
        self.ledger.is_acknowledged(&self.owner)
    }

    /// Deletes the slots under `prefix` whose subject has been missing for 30 days.
    ///
    /// The wait is for a store that is away for a while, as in an upgrade or on an unmounted disk.
    pub fn prune(&self, family: &Family, now: Time, exists: impl Fn(&Slot) -> bool) -> Result<()> {
        let sweeps_slot = Family::ALL.about(format_args!("{}/{}", self.owner, family.0));
        let last_sweep =
            self.ledger
                .amend(&StateOwner::Sweeps, &sweeps_slot, |sweeps: &mut Sweeps| {
                    sweeps.begin(now)
                })?;
        self.write(|db| {
            let mut slots = db.prepare(
                "SELECT slot, gone_since FROM memory WHERE owner = ?1 AND slot >= ?2 AND slot < ?2 || char(1114111)",
            )?;
            let slots = slots.query_map(params![self.owner.to_string(), family.0], |row| {
                Ok((row.get::<_, String>(0)?, row.get::<_, Option<i64>>(1)?))
            })?;
            for (slot, gone_since) in slots.collect::<rusqlite::Result<Vec<_>>>()? {
                let missing = !exists(&Family::ALL.about(&slot));
                let dated_ahead = gone_since.is_some_and(|since| Time(since).is_ahead_of(now));
                if missing != gone_since.is_some() || dated_ahead {
                    let sql = "UPDATE memory SET gone_since = ? WHERE owner = ? AND slot = ?";
                    db.execute(sql, params![missing.then_some(now.0), self.owner.to_string(), slot])?;
                }
            }
            if let Some(last_sweep) = last_sweep {
                // The clock may be ahead, so the last sweep must have seen nearly all of the wait.
                let cutoff = (now - 30 * DAY).min(last_sweep - 28 * DAY);
                db.execute("DELETE FROM memory WHERE owner = ? AND gone_since < ?", params![self.owner.to_string(), cutoff.0])?;
            }
            Ok(())
        })
    }
}

/// Looking at a memory takes no lock.
impl Ledger {
    pub fn recall<T: DeserializeOwned>(
        &self,
        owner: &StateOwner,
        slot: &Slot,
    ) -> Result<Option<T>> {
        let sql = "SELECT value FROM memory WHERE owner = ? AND slot = ?";
        let json = self.read(|db| {
            db.prepare_cached(sql)?
                .query_row(params![owner.to_string(), slot.0], |row| {
                    row.get::<_, String>(0)
                })
                .optional()
        })?;
        json.map(|json| self.decode(&slot.0, &json)).transpose()
    }

    pub fn recall_all<T: DeserializeOwned>(
        &self,
        owner: &StateOwner,
        family: &Family,
    ) -> Result<Vec<(String, T)>> {
        let sql = "SELECT slot, value FROM memory WHERE owner = ?1 AND slot >= ?2 AND slot < ?2 || char(1114111)";
        self.read(|db| {
            let decode = |row: &rusqlite::Row| {
                let slot = row.get_ref(0)?.as_str()?;
                Ok(self
                    .decode(slot, row.get_ref(1)?.as_str()?)
                    .map(|value| (slot[family.0.len()..].to_owned(), value)))
            };
            db.prepare_cached(sql)?
                .query_map(params![owner.to_string(), family.0], decode)?
                .collect::<rusqlite::Result<Result<_>>>()
        })?
    }

    /// Changes a slot that several processes share, in one transaction.
    pub fn amend<T: Default + Serialize + DeserializeOwned, R>(
        &self,
        owner: &StateOwner,
        slot: &Slot,
        change: impl FnOnce(&mut T) -> R,
    ) -> Result<R> {
        self.write(|db| {
            let mut value = match self.recall(owner, slot) {
                Ok(value) => value.unwrap_or_default(),
                Err(error) => return Ok(Err(error)),
            };
            let result = change(&mut value);
            let json = serde_json::to_string(&value).unwrap_or_default();
            db.execute(
                "REPLACE INTO memory (owner, slot, value, run, serial) VALUES (?, ?, ?, 0, 0)",
                params![owner.to_string(), slot.0, json],
            )
            .map(|_| Ok(result))
        })?
    }

    fn is_acknowledged(&self, owner: &StateOwner) -> Result<bool> {
        let sql = "SELECT count(redeemed_at) > 0 FROM runs WHERE owner = ?";
        self.read(|db| db.query_row(sql, [owner.to_string()], |row| row.get(0)))
    }

    /// The names under which `oc-gate` has run.
    pub fn gate_names(&self) -> Result<Vec<String>> {
        let program = StateOwner::Gate(String::new()).program();
        let sql = "SELECT substr(owner, length(?1) + 2) FROM runs WHERE owner GLOB ?1 || '/*' ORDER BY owner";
        self.read(|db| {
            db.prepare(sql)?
                .query_map([program], |row| row.get(0))?
                .collect()
        })
    }

    fn decode<T: DeserializeOwned>(&self, slot: &str, json: &str) -> Result<T> {
        serde_json::from_str(json).map_err(|error| {
            damaged(
                &self.path,
                format!("{slot}: {}", crate::sys::json::reason(&error)),
            )
        })
    }
}
