//! What becomes of a memory when its files are disturbed, or the clock is wrong.

use std::fs;

use tempfile::TempDir;

use super::*;
use crate::sys::time::{DAY, MINUTE, Time};

const KEPT: Slot = slots::tail::STORES;

fn owner() -> StateOwner {
    StateOwner::Tail("n".into())
}

/// A state directory, and a running program's memory there with the slot `kept`.
fn in_use() -> (TempDir, StateStore) {
    let dir = tempfile::tempdir().unwrap();
    let mut memory = StateStore::claim(dir.path(), owner()).unwrap();
    memory.save(&KEPT, &1).unwrap();
    (dir, memory)
}

fn kept(state_dir: &Path) -> Option<u8> {
    let ledger = Ledger::open(state_dir).unwrap();
    ledger.check().unwrap();
    ledger.recall(&owner(), &KEPT).unwrap()
}

#[test]
fn a_new_ledger_does_not_take_up_the_side_files_of_a_deleted_one() {
    let (dir, mut memory) = in_use();
    fs::remove_file(Ledger::path(dir.path())).unwrap();
    let fresh = Ledger::open(dir.path()).unwrap();
    fresh.amend(&owner(), &KEPT, |value| *value = 7).unwrap();
    assert!(memory.save(&KEPT, &2).unwrap_err().is::<Displaced>());
    drop(memory);
    fresh.check_in_place().unwrap();
    assert_eq!(kept(dir.path()), Some(7));
}

#[test]
fn a_ledger_that_is_put_in_the_place_of_another_opens_whole() {
    for noticed_first in [false, true] {
        let (dir, memory) = in_use();
        let backup = tempfile::tempdir().unwrap();
        StateStore::claim(backup.path(), owner())
            .unwrap()
            .save(&KEPT, &7)
            .unwrap();
        fs::rename(Ledger::path(backup.path()), Ledger::path(dir.path())).unwrap();
        if !noticed_first {
            assert_eq!(kept(dir.path()), Some(7));
        }
        assert!(memory.check_in_place().unwrap_err().is::<Displaced>());
        drop(memory);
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
        let (dir, mut memory) = in_use();
        fs::remove_file(dir.path().join(name)).unwrap();
        assert!(
            memory.save(&KEPT, &2).unwrap_err().is::<Displaced>(),
            "{name}"
        );
        drop(memory);
        assert_eq!(kept(dir.path()), Some(1), "{name}");
    }
}

#[test]
fn a_deleted_lock_is_taken_again_unless_the_name_was_used_meanwhile() {
    let (dir, mut memory) = in_use();
    let lock = dir.path().join("locks/tail-n.lock");
    fs::remove_file(&lock).unwrap();
    memory.save(&KEPT, &2).unwrap();
    assert!(Lock::holder(dir.path(), &LockName::Of(owner())).is_some());
    fs::remove_file(&lock).unwrap();
    drop(StateStore::claim(dir.path(), owner()).unwrap());
    assert!(memory.save(&KEPT, &3).unwrap_err().is::<Displaced>());
    assert_eq!(kept(dir.path()), Some(2));
}

#[test]
fn a_clock_that_is_ahead_for_a_moment_prunes_nothing() {
    let (dir, memory) = in_use();
    let now = Time::now();
    for time in [
        now,
        now + 40 * DAY,
        now + 40 * DAY + MINUTE,
        now + MINUTE,
        now + DAY,
    ] {
        memory.prune(&Family::ALL, time, |_| false).unwrap();
    }
    assert_eq!(kept(dir.path()), Some(1));
}

#[test]
fn what_was_first_missed_under_a_clock_that_was_ahead_is_pruned_in_a_month() {
    let (dir, memory) = in_use();
    let now = Time::now();
    for days in [400, 0, 30, 31] {
        memory
            .prune(&Family::ALL, now + days * DAY, |_| false)
            .unwrap();
    }
    assert_eq!(kept(dir.path()), None);
}
