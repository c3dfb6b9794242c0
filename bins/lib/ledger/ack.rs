//! Acks: writes to a [`StateStore`](super::StateStore) that travel down the pipe.
//!
//! A program encodes a [`StateWrite`], such as its new position in a transcript, as an ack and puts
//! it on a record. The last stage redeems the ack once the record is safe, and only then does the
//! write happen. [`PendingAcks`] holds acks in the meantime.

use std::collections::HashSet;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use rusqlite::{Connection, named_params};
use serde_json::value::RawValue;

use super::Ledger;
use crate::sys::time::Time;
use crate::wire::Acks;

const PREFIX: &str = "oc1.";
/// Fewer acks than this are not worth thinning out.
const FEW_ACKS: usize = 256;

/// A new value for one slot.
pub struct StateWrite {
    pub(super) ledger: String,
    pub(super) owner: String,
    pub(super) run: i64,
    pub(super) serial: i64,
    pub(super) slot: String,
    pub(super) value: Box<RawValue>,
}

/// The slot that a write is for, in whichever ledger.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct WriteTarget {
    ledger: String,
    owner: String,
    slot: String,
}

impl StateWrite {
    pub fn target(self) -> WriteTarget {
        WriteTarget {
            ledger: self.ledger,
            owner: self.owner,
            slot: self.slot,
        }
    }

    /// The write as an ack: a prefix, then its fields as a JSON array in Base64.
    pub fn encode(&self) -> String {
        let fields = (
            &self.ledger,
            &self.owner,
            self.run,
            self.serial,
            &self.slot,
            &self.value,
        );
        let json = serde_json::to_vec(&fields).unwrap_or_default();
        let mut ack = PREFIX.to_owned();
        BASE64.encode_string(json, &mut ack);
        ack
    }

    /// Returns `None` for an ack that no oc program made.
    pub fn decode(ack: &str) -> Option<StateWrite> {
        let json = BASE64.decode(ack.strip_prefix(PREFIX)?).ok()?;
        let (ledger, owner, run, serial, slot, value) = serde_json::from_slice(&json).ok()?;
        Some(StateWrite {
            ledger,
            owner,
            run,
            serial,
            slot,
            value,
        })
    }

    /// Carries out the write, unless the slot has had a later one.
    pub(super) fn apply(&self, db: &Connection) -> rusqlite::Result<()> {
        let sql = "INSERT INTO memory (owner, slot, value, run, serial)
                   VALUES (:owner, :slot, :value, :run, :serial)
                   ON CONFLICT DO UPDATE
                   SET value = excluded.value, run = excluded.run, serial = excluded.serial,
                       gone_since = NULL
                   WHERE (excluded.run, excluded.serial) > (run, serial)";
        db.prepare_cached(sql)?.execute(named_params! {
            ":owner": self.owner,
            ":slot": self.slot,
            ":value": self.value.get(),
            ":run": self.run,
            ":serial": self.serial,
        })?;
        Ok(())
    }

    fn overwrites(&self, earlier: &StateWrite) -> bool {
        let same_slot = self.owner == earlier.owner && self.slot == earlier.slot;
        let later_in_same_run = self.run == earlier.run && self.serial > earlier.serial;
        same_slot && later_in_same_run
    }

    /// Whether no newer run of its owner has begun.
    fn is_of_current_run(&self, db: &Connection) -> rusqlite::Result<bool> {
        db.prepare_cached("SELECT 1 FROM runs WHERE owner = :owner AND run = :run")?
            .exists(named_params! { ":owner": self.owner, ":run": self.run })
    }

    /// Carries out the write and notes that an ack came back, unless a newer run has begun.
    fn redeem(&self, db: &Connection) -> rusqlite::Result<Standing> {
        let sql = "UPDATE runs SET redeemed_at = :now WHERE owner = :owner AND run = :run";
        let current_runs = db.prepare_cached(sql)?.execute(named_params! {
            ":now": Time::now().0,
            ":owner": self.owner,
            ":run": self.run,
        })?;
        if current_runs == 0 {
            return Ok(Standing::Superseded);
        }
        self.apply(db)?;
        Ok(Standing::Current)
    }
}

/// Acks that wait for their text to go out, in memory that does not grow with the wait.
#[derive(Default)]
pub struct PendingAcks {
    acks: Acks,
    /// How many were left when the needless ones were last dropped.
    len_after_thinning: usize,
}

impl PendingAcks {
    pub fn len(&self) -> usize {
        self.acks.len()
    }

    pub fn is_empty(&self) -> bool {
        self.acks.is_empty()
    }

    pub fn add(&mut self, acks: Acks) {
        self.acks.extend(acks);
        // Thinning only when the number has doubled keeps the cost for each ack constant.
        if self.acks.len() > 2 * self.len_after_thinning + FEW_ACKS {
            self.acks = self.take();
            self.len_after_thinning = self.acks.len();
        }
    }

    /// Takes the acks in their order, without those that a later write to the same slot makes needless.
    pub fn take(&mut self) -> Acks {
        let all = std::mem::take(self).acks;
        let mut slots_written = HashSet::new();
        let mut needed = Acks::new();
        for ack in all.into_iter().rev() {
            let is_needed = match StateWrite::decode(&ack) {
                Some(write) => {
                    slots_written.insert((write.ledger, write.owner, write.run, write.slot))
                }
                None => true,
            };
            if is_needed {
                needed.push(ack);
            }
        }
        needed.reverse();
        needed
    }
}

/// Whether the record that carried some acks still counts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Current,
    /// Its acks are all from runs that a newer one has replaced, which reads the text again.
    Superseded,
}

/// What became of one record's acks.
pub struct Redeemed {
    pub(super) standing: Standing,
    /// The acks that are not this ledger's. They have to be passed on.
    pub foreign: Acks,
}

impl Ledger {
    /// Redeems acks in a transaction of their own.
    pub fn redeem_acks(&self, acks: &[String]) -> Result<Redeemed> {
        self.write(|db| self.redeem(db, acks))
    }

    /// Whether a newer run will bring again all that these acks cover.
    pub fn is_superseded(&self, acks: &[String]) -> Result<bool> {
        for ack in acks {
            let Some(write) = self.decode_own(ack) else {
                return Ok(false);
            };
            if self.read(|db| write.is_of_current_run(db))? {
                return Ok(false);
            }
        }
        Ok(!acks.is_empty())
    }

    /// Puts every transaction so far on the disk. Call it before printing another ledger's acks.
    ///
    /// A power cut may undo this ledger's last transactions. Its own acks are undone with them, so
    /// their text is read again, but another ledger that has had its acks would not go back.
    pub fn sync(&self) -> Result<()> {
        self.read(|db| db.pragma_update(None, "synchronous", "FULL"))?;
        // SQLite syncs its log only for a transaction that writes a page, as this one always does.
        let synced = self.write(|db| {
            let format: i64 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
            db.pragma_update(None, "user_version", format)
        });
        self.read(|db| db.pragma_update(None, "synchronous", "NORMAL"))?;
        synced
    }

    /// Redeems acks inside a transaction from [`Ledger::write`].
    pub(super) fn redeem(&self, db: &Connection, acks: &[String]) -> rusqlite::Result<Redeemed> {
        let mut foreign = Acks::new();
        let mut writes: Vec<StateWrite> = Vec::new();
        for ack in acks {
            match self.decode_own(ack) {
                Some(write) => {
                    // Most acks come in a row for one transcript, and only the last of those matters.
                    writes.pop_if(|previous| write.overwrites(previous));
                    writes.push(write);
                }
                None => foreign.push(ack.clone()),
            }
        }

        // Only acks of this ledger can show that a record is out of date.
        let all_are_ours = !acks.is_empty() && foreign.is_empty();
        let mut standing = if all_are_ours {
            Standing::Superseded
        } else {
            Standing::Current
        };
        for write in writes {
            if write.redeem(db)? == Standing::Current {
                standing = Standing::Current;
            }
        }
        Ok(Redeemed { standing, foreign })
    }

    fn decode_own(&self, ack: &str) -> Option<StateWrite> {
        StateWrite::decode(ack).filter(|write| write.ledger == self.id)
    }
}
