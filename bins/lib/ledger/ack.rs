//! Tokens: writes to a [`StateStore`](super::StateStore) that travel down the pipe.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::value::RawValue;

use super::Ledger;
use crate::sys::time::Time;
use crate::wire::Acks;

const PREFIX: &str = "oc1.";

pub struct StateWrite {
    pub(super) ledger: String,
    pub(super) owner: String,
    pub(super) run: i64,
    pub(super) serial: i64,
    pub(super) slot: String,
    pub(super) value: Box<RawValue>,
}

impl StateWrite {
    pub fn encode(&self) -> String {
        let fields = (
            &self.ledger,
            &self.owner,
            self.run,
            self.serial,
            &self.slot,
            &self.value,
        );
        let mut text = PREFIX.to_owned();
        BASE64.encode_string(serde_json::to_vec(&fields).unwrap_or_default(), &mut text);
        text
    }

    pub fn decode(text: &str) -> Option<StateWrite> {
        let json = BASE64.decode(text.strip_prefix(PREFIX)?).ok()?;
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
        db.prepare_cached(
            "INSERT INTO memory (owner, slot, value, run, serial) VALUES (?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE
             SET value = excluded.value, run = excluded.run, serial = excluded.serial, gone_since = NULL
             WHERE (excluded.run, excluded.serial) > (run, serial)",
        )?
        .execute(params![self.owner, self.slot, self.value.get(), self.run, self.serial])?;
        Ok(())
    }
}

/// Tokens that wait for their text to go out, in memory that does not grow with the wait.
#[derive(Default)]
pub struct PendingAcks {
    ack: Acks,
    /// How many there were when the needless ones were last dropped.
    needed: usize,
}

impl PendingAcks {
    pub fn len(&self) -> usize {
        self.ack.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ack.is_empty()
    }

    pub fn add(&mut self, ack: Acks) {
        self.ack.extend(ack);
        if self.ack.len() > 2 * self.needed + 256 {
            self.ack = self.take();
            self.needed = self.ack.len();
        }
    }

    /// The tokens, but for those that a later one makes needless.
    pub fn take(&mut self) -> Acks {
        let mut seen = std::collections::HashSet::new();
        let needed = |text: &String| {
            StateWrite::decode(text)
                .is_none_or(|token| seen.insert((token.ledger, token.owner, token.run, token.slot)))
        };
        let mut ack: Acks = std::mem::take(self)
            .ack
            .into_iter()
            .rev()
            .filter(needed)
            .collect();
        ack.reverse();
        ack
    }
}

/// What became of one record's tokens.
#[derive(Default)]
pub struct Redeemed {
    /// They were all from runs that a newer one has replaced, and that one reads the text again.
    pub superseded: bool,
    /// Those that are not this ledger's.
    pub foreign: Acks,
}

impl Ledger {
    /// Whether a newer run will bring again what these tokens cover.
    pub fn is_superseded(&self, ack: &[String]) -> anyhow::Result<bool> {
        let void = |db: &Connection, token: StateWrite| {
            db.query_row(
                "SELECT count(*) = 0 FROM runs WHERE owner = ? AND run = ?",
                params![token.owner, token.run],
                |row| row.get(0),
            )
        };
        let ours = |text: &String| StateWrite::decode(text).filter(|token| token.ledger == self.id);
        self.read(|db| {
            ack.iter().try_fold(!ack.is_empty(), |all, text| {
                Ok(all && ours(text).map_or(Ok(false), |token| void(db, token))?)
            })
        })
    }

    /// Puts every transaction so far on the disk. Call it before printing another ledger's acks.
    ///
    /// A power cut may undo this ledger's last transactions. Its own acks are undone with them, so
    /// their text is read again, but another ledger that has had its acks would not go back.
    pub fn sync(&self) -> anyhow::Result<()> {
        self.read(|db| db.pragma_update(None, "synchronous", "FULL"))?;
        // SQLite syncs its log only for a transaction that writes a page, as this one always does.
        let synced = self.write(|db| {
            let format: i64 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
            db.pragma_update(None, "user_version", format)
        });
        self.read(|db| db.pragma_update(None, "synchronous", "NORMAL"))?;
        synced
    }

    /// Redeems acks in a transaction of their own.
    pub fn redeem_acks(&self, acks: &[String]) -> anyhow::Result<Redeemed> {
        self.write(|db| self.redeem(db, acks))
    }

    /// Redeems tokens inside a transaction from [`Ledger::write`].
    pub fn redeem(&self, db: &Connection, ack: &[String]) -> rusqlite::Result<Redeemed> {
        let (mut foreign, mut latest) = (Acks::new(), Vec::<StateWrite>::new());
        for text in ack {
            let Some(token) = StateWrite::decode(text).filter(|token| token.ledger == self.id)
            else {
                foreign.push(text.clone());
                continue;
            };
            // Most are for one transcript in a row, and only the last of those matters.
            latest.pop_if(|last| {
                (&last.owner, &last.slot, last.run) == (&token.owner, &token.slot, token.run)
                    && last.serial < token.serial
            });
            latest.push(token);
        }
        let mut superseded = !ack.is_empty() && foreign.is_empty();
        for token in latest {
            let mut current = db.prepare_cached(
                "UPDATE runs SET redeemed_at = ? WHERE owner = ? AND run = ? RETURNING 1",
            )?;
            if current
                .query_row(params![Time::now().0, token.owner, token.run], |_| Ok(()))
                .optional()?
                .is_some()
            {
                token.apply(db)?;
                superseded = false;
            }
        }
        Ok(Redeemed {
            superseded,
            foreign,
        })
    }
}
