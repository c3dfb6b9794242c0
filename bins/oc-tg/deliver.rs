//! The two threads: one reads into the outbox, the other sends when it has the lock.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use oc::ledger::{Ledger, Lock};
use oc::sys::time::{self, Time};
use oc::telegram::api::Http;
use oc::telegram::config::Config;
use oc::text::plural;
use oc::wire::{Input, Receipt, Refusals, Undelivered};

use crate::courier::{Courier, Step};
use crate::intake;
use crate::outbox::Outbox;
use crate::receipts::Receipts;

/// How often the sender looks for another process's rows, and how often that one looks at them.
const IDLE_LOOK: Duration = Duration::from_secs(1);
const WAITING_LOOK: Duration = Duration::from_millis(100);
/// However short the drain timeout, there is time for one quick call, and for a reader to take its receipt.
const SHORTEST_DRAIN: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Shared {
    /// The rows that we answer for, with the revision that we gave them.
    ours: BTreeMap<i64, i64>,
    /// We have the lock, and answer for every row.
    sending: bool,
    ended: bool,
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn run(config: Config, outbox: Outbox, read: bool, drain_timeout: Duration) -> Result<()> {
    enum Ended {
        Reading(Result<()>),
        Sending(Result<()>),
    }
    oc::sys::cli::exit_when_unread();
    let shared = Arc::new(Mutex::new(Shared::default()));
    let receipts = Receipts::start(File::from(io::stdout().as_fd().try_clone_to_owned()?));
    let (wake, woken) = mpsc::sync_channel(1);
    let (tell, news) = mpsc::channel();
    let senders_outbox = Outbox::open(
        Ledger::open(&config.state_dir)?,
        config.bot.id(),
        &config.chat,
        config.topics,
    )?;
    thread::spawn({
        let (config, shared, receipts) = (config.clone(), shared.clone(), receipts.clone());
        let (tell, wake) = (tell.clone(), wake.clone());
        move || {
            let result = if read {
                take_in(&config, &outbox, &shared, &receipts, &wake)
            } else {
                outbox
                    .waiting(i64::MAX)
                    .map(|rows| lock(&shared).ours.extend(rows))
            };
            tell.send(Ended::Reading(result)).ok()
        }
    });
    thread::spawn({
        let (shared, receipts) = (shared.clone(), receipts.clone());
        move || {
            tell.send(Ended::Sending(send_out(
                &config,
                &senders_outbox,
                &shared,
                &receipts,
                &woken,
            )))
            .ok()
        }
    });
    let fail = |error| {
        receipts.finish(SHORTEST_DRAIN).ok();
        Err(error)
    };
    let reading = match news.recv()? {
        // What came before a refused record is still sent.
        Ended::Reading(Err(error)) if !error.is::<Undelivered>() => return fail(error),
        Ended::Reading(result) => result,
        Ended::Sending(result) => {
            // What is already in the pipe is worth keeping too.
            news.recv_timeout(Duration::from_millis(500)).ok();
            return result.or_else(fail);
        }
    };
    lock(&shared).ended = true;
    wake.try_send(()).ok();
    let ended_at = Instant::now();
    match news.recv_timeout(drain_timeout.max(SHORTEST_DRAIN)) {
        Ok(Ended::Sending(result) | Ended::Reading(result)) => result.or_else(fail)?,
        Err(_) => {
            let left = shared
                .try_lock()
                .map_or(1, |shared| shared.ours.len().max(1));
            return fail(anyhow!(
                "gave up after {} with {} unsent: the outbox keeps them for the next oc-tg",
                time::brief(drain_timeout),
                plural(left, "message")
            ));
        }
    }
    receipts.finish(
        drain_timeout
            .saturating_sub(ended_at.elapsed())
            .max(SHORTEST_DRAIN),
    )?;
    reading
}

fn take_in(
    config: &Config,
    outbox: &Outbox,
    shared: &Mutex<Shared>,
    receipts: &Receipts,
    wake: &SyncSender<()>,
) -> Result<()> {
    let mut input = Input::stdin();
    let mut refusals = Refusals::default();
    while input.fill()? {
        let mut records = Vec::new();
        let mut accepted = Ok(());
        while accepted.is_ok()
            && let Some(record) = input.take()
        {
            accepted = intake::accept(&record, &mut refusals).map(|record| records.extend(record));
        }
        for op in records.iter_mut().filter_map(|(op, _)| op.as_mut()) {
            op.text = config.bot.scrub(&op.text);
        }
        let taken = if records.is_empty() {
            Vec::new()
        } else {
            outbox.take(&records, Time::now())?
        };
        wake.try_send(()).ok();
        let mut state = lock(shared);
        if !state.sending {
            state
                .ours
                .extend(taken.iter().filter_map(|taken| taken.row));
        }
        drop(state);
        for ((op, _), taken) in records.into_iter().zip(taken) {
            // The op is safe in our outbox, so its host need not wait for Telegram.
            if !taken.foreign.is_empty() {
                let (key, op) = op.map(|op| (op.key, op.op.name().to_owned())).unzip();
                receipts.print([Receipt {
                    key,
                    op,
                    ack: taken.foreign,
                    ..Receipt::default()
                }])?;
            }
        }
        accepted?;
        receipts.wait_for_room();
    }
    Ok(())
}

/// Waits for the lock, giving receipts for our rows as its holder sends them. `None` if it sent them all.
fn wait_for_turn(
    config: &Config,
    outbox: &Outbox,
    shared: &Mutex<Shared>,
    receipts: &Receipts,
    woken: &Receiver<()>,
) -> Result<Option<Lock>> {
    loop {
        let turn = Lock::try_take(&config.state_dir, &outbox.lock_name())?;
        let mut shared = lock(shared);
        for (id, revision) in shared.ours.clone() {
            if let Some(fate) = outbox.fate(id, revision)? {
                shared.ours.remove(&id);
                receipts.print([Receipt {
                    key: Some(fate.key),
                    op: Some("send".into()),
                    message_id: fate.message_id,
                    error: fate.error,
                    ..Receipt::default()
                }])?;
            }
        }
        shared.sending = turn.is_some();
        if turn.is_some() || shared.ended && shared.ours.is_empty() {
            return Ok(turn);
        }
        let pause = if shared.ours.is_empty() {
            IDLE_LOOK
        } else {
            WAITING_LOOK
        };
        drop(shared);
        woken.recv_timeout(pause).ok();
    }
}

fn send_out(
    config: &Config,
    outbox: &Outbox,
    shared: &Mutex<Shared>,
    receipts: &Receipts,
    woken: &Receiver<()>,
) -> Result<()> {
    let Some(turn) = wait_for_turn(config, outbox, shared, receipts, woken)? else {
        return Ok(());
    };
    let (mut api, mut courier) = (
        Http::new(config.bot.clone()),
        Courier::new(outbox, &Time::now, config.interval, fastrand::Rng::new())?,
    );
    let mut last_turn = None;
    loop {
        let mut state = lock(shared);
        if state.ended {
            // Another process may add rows for ever, so only those queued by now are ours to finish.
            if last_turn.is_none() {
                state.ours = outbox.waiting(i64::MAX)?.into_iter().collect();
                last_turn = Some(outbox.last_turn()?);
            }
            while let Some((&id, &revision)) = state.ours.first_key_value()
                && outbox.fate(id, revision)?.is_some()
            {
                state.ours.remove(&id);
            }
            if state.ours.is_empty() {
                // The later pieces of a message that was split.
                state.ours.extend(outbox.waiting(last_turn.unwrap_or(0))?);
            }
            if state.ours.is_empty() {
                return Ok(());
            }
        }
        drop(state);
        // Without its file the lock keeps no second sender out.
        turn.check_in_place()
            .map_err(|displaced| oc::sys::cli::Transient(displaced.to_string()))?;
        match courier.step(&mut api)? {
            Step::Did(done) => receipts.print(done)?,
            Step::WaitUntil(due) => drop(woken.recv_timeout((due - Time::now()).min(IDLE_LOOK))),
            Step::Idle => drop(woken.recv_timeout(IDLE_LOOK)),
        }
    }
}
