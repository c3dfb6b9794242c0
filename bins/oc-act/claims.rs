//! Carrying out a command with an id once, across crashes and across processes.
//!
//! Whoever works on an id holds a lock for it, which the kernel frees when the holder dies. So a
//! command that the ledger shows as begun, and whose lock is free, was interrupted.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use oc::ledger::{Ledger, Lock, LockName, StateOwner, slots};
use oc::sys::time::{DAY, Sweeps, Time};
use oc::wire::Notice;
use serde::{Deserialize, Serialize};

/// How long an id is remembered.
const KEPT_FOR: Duration = DAY.saturating_mul(7);

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    began: Time,
    answer: Option<Notice>,
}

/// What has become of an id before.
pub enum History {
    New,
    Interrupted { began: Time },
    Answered(Box<Notice>),
}

/// The sole right to work on one id.
pub struct Claim {
    ledger: Ledger,
    state_dir: PathBuf,
    id: String,
    lock: Lock,
    earlier: Option<Entry>,
}

impl Claim {
    /// Notes that the command has begun. While another process works on the id, this waits.
    pub fn take(state_dir: &Path, id: &str, now: Time) -> Result<Claim> {
        let ledger = Ledger::open(state_dir)?;
        let lock = Lock::wait(state_dir, &lock_name(id))?;
        let begin = |entry: &mut Option<Entry>| {
            let earlier = entry.clone();
            entry.get_or_insert(Entry {
                began: now,
                answer: None,
            });
            earlier
        };
        let earlier = ledger.amend(
            &StateOwner::Commands,
            &slots::commands::TAKEN.about(id),
            begin,
        )?;
        Ok(Claim {
            ledger,
            state_dir: state_dir.to_owned(),
            id: id.to_owned(),
            lock,
            earlier,
        })
    }

    pub fn history(&self) -> History {
        match self.earlier.clone() {
            None => History::New,
            Some(Entry {
                answer: Some(answer),
                ..
            }) => History::Answered(Box::new(answer)),
            Some(Entry { began, .. }) => History::Interrupted { began },
        }
    }

    /// Stores the answer for repeats, and now and then forgets the old ids.
    pub fn settle(self, answer: &Notice, now: Time) -> Result<()> {
        let store_answer = |entry: &mut Option<Entry>| {
            if let Some(entry) = entry {
                entry.answer.get_or_insert_with(|| answer.clone());
            }
        };
        let slot = slots::commands::TAKEN.about(&self.id);
        self.ledger
            .amend(&StateOwner::Commands, &slot, store_answer)?;
        // Once the answer is stored, it does no harm if two processes hold a lock for the id.
        self.lock.remove();
        prune(&self.ledger, &self.state_dir, now)
    }
}

fn lock_name(id: &str) -> LockName {
    LockName::Command(xxhash_rust::xxh3::xxh3_128(id.as_bytes()))
}

fn prune(ledger: &Ledger, state_dir: &Path, now: Time) -> Result<()> {
    let owner = StateOwner::Commands;
    let begin_sweep = |sweeps: &mut Sweeps| sweeps.begin(now);
    let Some(last_sweep) = ledger.amend(&owner, &slots::commands::SWEEPS, begin_sweep)? else {
        return Ok(());
    };
    for (id, entry) in ledger.recall_all::<Entry>(&owner, &slots::commands::TAKEN)? {
        if last_sweep - entry.began > KEPT_FOR
            && let Some(lock) = Lock::try_take(state_dir, &lock_name(&id))?
        {
            ledger.erase(&owner, &slots::commands::TAKEN.about(&id))?;
            lock.remove();
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Time = Time(1_800_000_000_000);

    fn answer(dir: &Path, id: &str, now: Time) {
        let claim = Claim::take(dir, id, now).unwrap();
        claim.settle(&Notice::new("Stop", "Stopped."), now).unwrap();
    }

    fn history(dir: &Path, id: &str) -> History {
        Claim::take(dir, id, START + DAY).unwrap().history()
    }

    #[test]
    fn an_id_is_new_then_interrupted_then_answered() {
        let dir = tempfile::tempdir().unwrap();
        let dir = dir.path();
        assert!(matches!(history(dir, "a/b"), History::New));
        assert!(matches!(history(dir, "a/b"), History::Interrupted { .. }));
        answer(dir, "a/b", START);
        assert!(
            matches!(history(dir, "a/b"), History::Answered(notice) if notice.text == "Stopped.")
        );
    }

    #[test]
    fn an_id_is_forgotten_after_a_week_by_two_readings_of_the_clock() {
        let dir = tempfile::tempdir().unwrap();
        let dir = dir.path();
        answer(dir, "old", START);
        answer(dir, "later", START + 8 * DAY);
        assert!(matches!(history(dir, "old"), History::Answered(_)));
        answer(dir, "latest", START + 9 * DAY);
        assert!(matches!(history(dir, "old"), History::New));
        assert!(matches!(history(dir, "later"), History::Answered(_)));
    }
}
