//! What becomes of a program's state when its files are disturbed, or the clock is wrong.

use std::fs;

use tempfile::TempDir;

use super::*;
use crate::sys::time::{DAY, MINUTE, Time};

const KEPT: Slot = slots::tail::STORES;

fn owner() -> StateOwner {
    StateOwner::Tail("n".into())
}

/// A state directory, and a running program's state there, with 1 in the slot [`KEPT`].
fn in_use() -> (TempDir, StateStore) {
    let dir = tempfile::tempdir().unwrap();
    let mut state = StateStore::claim(dir.path(), owner()).unwrap();
    state.save(&KEPT, &1).unwrap();
    (dir, state)
}

/// What a program that starts now finds in the slot.
fn kept(state_dir: &Path) -> Option<u8> {
    let ledger = Ledger::open(state_dir).unwrap();
    ledger.check().unwrap();
    ledger.recall(&owner(), &KEPT).unwrap()
}

#[test]
fn a_new_ledger_does_not_take_up_the_side_files_of_a_deleted_one() {
    let (dir, mut state) = in_use();
    fs::remove_file(Ledger::path(dir.path())).unwrap();
    let fresh = Ledger::open(dir.path()).unwrap();
    fresh.amend(&owner(), &KEPT, |value| *value = 7).unwrap();
    assert!(state.save(&KEPT, &2).unwrap_err().is::<Displaced>());
    drop(state);
    fresh.check_in_place().unwrap();
    assert_eq!(kept(dir.path()), Some(7));
}

#[test]
fn a_ledger_that_is_put_in_the_place_of_another_opens_whole() {
    for noticed_first in [false, true] {
        let (dir, state) = in_use();
        let backup = tempfile::tempdir().unwrap();
        StateStore::claim(backup.path(), owner())
            .unwrap()
            .save(&KEPT, &7)
            .unwrap();
        fs::rename(Ledger::path(backup.path()), Ledger::path(dir.path())).unwrap();
        if !noticed_first {
            assert_eq!(kept(dir.path()), Some(7));
        }
        assert!(state.check_in_place().unwrap_err().is::<Displaced>());
        drop(state);
        assert_eq!(kept(dir.path()), Some(7));
    }
}

#[test]
fn a_deleted_side_file_stops_the_writer_and_loses_nothing() {
    for name in [
        "ledger.sqlite-wal",
        "ledger.sqlite-shm",
        "locks/ledger.users",
    ] {
        let (dir, mut state) = in_use();
        fs::remove_file(dir.path().join(name)).unwrap();
        assert!(
            state.save(&KEPT, &2).unwrap_err().is::<Displaced>(),
            "{name}"
        );
        drop(state);
        assert_eq!(kept(dir.path()), Some(1), "{name}");
    }
}

#[test]
fn a_deleted_lock_is_taken_again_unless_the_name_was_used_meanwhile() {
    let (dir, mut state) = in_use();
    let lock = dir.path().join("locks/tail-n.lock");
    fs::remove_file(&lock).unwrap();
    state.save(&KEPT, &2).unwrap();
    assert_ne!(
        Lock::state(dir.path(), &LockName::Of(owner())),
        LockState::Free
    );
    fs::remove_file(&lock).unwrap();
    drop(StateStore::claim(dir.path(), owner()).unwrap());
    assert!(state.save(&KEPT, &3).unwrap_err().is::<Displaced>());
    assert_eq!(kept(dir.path()), Some(2));
}

#[test]
fn a_clock_that_is_ahead_for_a_moment_prunes_nothing() {
    let (dir, state) = in_use();
    let now = Time::now();
    for time in [
        now,
        now + 40 * DAY,
        now + 40 * DAY + MINUTE,
        now + MINUTE,
        now + DAY,
    ] {
        state.prune(&Family::ALL, time, |_| false).unwrap();
    }
    assert_eq!(kept(dir.path()), Some(1));
}

#[test]
fn what_was_first_missed_under_a_clock_that_was_ahead_is_pruned_in_a_month() {
    let (dir, state) = in_use();
    let now = Time::now();
    for days in [400, 0, 30, 31] {
        state
            .prune(&Family::ALL, now + days * DAY, |_| false)
            .unwrap();
    }
    assert_eq!(kept(dir.path()), None);
}
