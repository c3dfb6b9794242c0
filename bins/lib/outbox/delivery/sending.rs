//! The thread that waits for the chat's lock, and then sends the outbox.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;

use super::{InputState, Progress, Role, Shared};
use crate::ledger::Lock;
use crate::ledger::outbox::{ChatStore, Revision};
use crate::outbox::sender::receipt_with_id;
use crate::outbox::{Outbox, Sender, Sink, Step};
use crate::sys::cli::Transient;
use crate::sys::time::Time;
use crate::wire::Receipt;

/// How often the sender looks for rows that another process has stored.
const IDLE_POLL: Duration = Duration::from_secs(1);
/// An idle sender checks its lock after this many polls. It always does before it sends.
const POLLS_BETWEEN_CHECKS: usize = 4;
/// How often that other process looks whether its rows have gone out.
const WATCHING_POLL: Duration = Duration::from_millis(100);

/// A message on `woken` cuts a pause short.
pub(super) fn run<S: Sink>(
    sink: S,
    outbox: &Outbox,
    shared: &Shared,
    woken: &Receiver<()>,
) -> Result<()> {
    let store = outbox.store();
    let Some(lock) = wait_for_lock(store, shared, woken)? else {
        return Ok(());
    };
    let interval = shared.options.interval;
    let mut sender = Sender::new(sink, outbox, &Time::now, interval, fastrand::Rng::new())?;
    sender.quiet_hours = shared.options.quiet_hours;
    let mut drain = Drain::default();
    while !drain.is_complete(store, &mut shared.progress())? {
        // If the lock's file was deleted, another process could take the lock too.
        lock.check_in_place()
            .map_err(|displaced| Transient(displaced.to_string()))?;
        if drain.has_begun() {
            sender.stop_gathering();
        }
        let version = store.version()?;
        match sender.step()? {
            Step::Worked(receipts) => shared.receipts.print(receipts)?,
            Step::WaitUntil(due) => pause(woken, (due - Time::now()).min(IDLE_POLL)),
            Step::Idle => wait_for_change(store, version, woken)?,
        }
    }
    Ok(())
}

/// Waits for a message on `woken`, for another process's write, or until the lock is due a check.
fn wait_for_change(store: &ChatStore, version: i64, woken: &Receiver<()>) -> Result<()> {
    for _ in 0..POLLS_BETWEEN_CHECKS {
        let is_woken = woken.recv_timeout(IDLE_POLL) != Err(RecvTimeoutError::Timeout);
        if is_woken || store.version()? != version {
            break;
        }
    }
    Ok(())
}

fn pause(woken: &Receiver<()>, longest: Duration) {
    woken.recv_timeout(longest).ok();
}

/// Returns `None` if the input has ended and the lock's holder has sent all of our rows.
fn wait_for_lock(store: &ChatStore, shared: &Shared, woken: &Receiver<()>) -> Result<Option<Lock>> {
    loop {
        let lock = Lock::try_take(&shared.options.state_dir, &store.lock_name())?;
        let mut progress = shared.progress();
        report_finished_rows(store, &mut progress, shared)?;
        if lock.is_some() {
            progress.role = Role::Sending;
            return Ok(lock);
        }
        let poll = match (progress.awaited.is_empty(), &progress.input) {
            (true, InputState::Ended) => return Ok(None),
            (true, InputState::Open) => IDLE_POLL,
            (false, _) => WATCHING_POLL,
        };
        drop(progress);
        pause(woken, poll);
    }
}

/// Prints a receipt for each of our rows that another process has sent or set aside.
fn report_finished_rows(store: &ChatStore, progress: &mut Progress, shared: &Shared) -> Result<()> {
    let awaited: Vec<Revision> = progress.awaited.values().copied().collect();
    for revision in awaited {
        let Some(result) = store.delivery_result(revision)? else {
            continue;
        };
        progress.awaited.remove(&revision.row);
        shared.receipts.print([Receipt {
            key: Some(result.key),
            op: Some("send".into()),
            error: result.error,
            ..receipt_with_id(result.message_id.as_ref())
        }])?;
    }
    Ok(())
}

/// The sending after the end of the input. Other processes may add rows for ever, so only those
/// that were queued by then have to go out.
#[derive(Default)]
struct Drain {
    /// A turn is a row's place in the queue. This is the last that was taken when the input ended.
    last_turn: Option<i64>,
}

impl Drain {
    fn has_begun(&self) -> bool {
        self.last_turn.is_some()
    }

    /// The first call after the end of the input fixes which rows must go out. Each call strikes
    /// off those that have, and says whether none is left.
    fn is_complete(&mut self, store: &ChatStore, progress: &mut Progress) -> Result<bool> {
        if progress.input == InputState::Open {
            return Ok(false);
        }
        let last_turn = match self.last_turn {
            Some(last_turn) => last_turn,
            None => {
                // From here on we wait for every row, not only for those of our own input.
                progress.awaited.clear();
                progress.wait_for(store.all_waiting()?);
                *self.last_turn.insert(store.last_turn()?)
            }
        };
        while let Some(first) = progress.awaited.first_entry()
            && store.delivery_result(*first.get())?.is_some()
        {
            first.remove();
        }
        if progress.awaited.is_empty() {
            // A message that was split has left its later pieces in new rows, which share its turn.
            progress.wait_for(store.waiting_up_to(last_turn)?);
        }
        Ok(progress.awaited.is_empty())
    }
}
