//! The two threads: one never stops reading into the outbox, the other sends when it has the lock.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use oc::ledger::{Ledger, Lock};
use oc::text::plural;
use oc::time::{self, Time};
use oc::wire::{Ack, Input, Op, Output, Receipt, Record, Refusals};

use crate::api::Http;
use crate::config::Config;
use crate::courier::{Courier, Step};
use crate::outbox::Outbox;

/// How often the sender looks for another process's rows, and how often that one looks at them.
const IDLE_LOOK: Duration = Duration::from_secs(1);
const WAITING_LOOK: Duration = Duration::from_millis(100);

struct Shared {
    out: Output,
    /// The rows that we answer for, with the revision that we gave them.
    ours: BTreeMap<i64, i64>,
    /// We have the lock, and answer for every row.
    sending: bool,
    ended: bool,
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    fn print(&mut self, receipts: impl IntoIterator<Item = Receipt>) -> Result<()> {
        receipts.into_iter().try_for_each(|receipt| self.out.put(&receipt))?;
        Ok(self.out.flush()?)
    }
}

/// An op with its tokens, or the tokens of a mark. Anything else gets a warning.
pub fn accept(record: &Record, refusals: &mut Refusals) -> Option<(Option<Op>, Ack)> {
    match &*record.kind() {
        "op" => record.parse::<Op>().map(|mut op| (std::mem::take(&mut op.ack), op)).map(|(ack, op)| (Some(op), ack)),
        "mark" => record.tokens().map(|ack| (None, ack)),
        _ => {
            refusals.note(record, |kind| match kind {
                "block" => Some("oc-merge"),
                "event" | "session" | "alert" | "notice" => Some("oc-fmt | oc-merge"),
                _ => None,
            });
            None
        }
    }
}

pub fn run(config: Config, outbox: Outbox, read: bool, drain_timeout: Duration) -> Result<()> {
    enum Ended {
        Reading(Result<()>),
        Sending(Result<()>),
    }
    oc::cli::exit_when_unread();
    let shared =
        Arc::new(Mutex::new(Shared { out: Output::stdout()?, ours: BTreeMap::new(), sending: false, ended: false }));
    let ((wake, woken), (tell, news)) = (mpsc::sync_channel(1), mpsc::channel());
    let own = Outbox::open(Ledger::open(&config.state_dir)?, config.bot.id(), &config.chat, config.topics)?;
    let (config_too, shared_too, tell_too, wake_too) = (config.clone(), shared.clone(), tell.clone(), wake.clone());
    thread::spawn(move || {
        let result = if read {
            take_in(&config_too, &outbox, &shared_too, &wake_too)
        } else {
            outbox.waiting(i64::MAX).map(|rows| lock(&shared_too).ours.extend(rows))
        };
        tell_too.send(Ended::Reading(result)).ok()
    });
    let shared_too = shared.clone();
    thread::spawn(move || tell.send(Ended::Sending(send_out(&config, &own, &shared_too, &woken))).ok());
    match news.recv()? {
        Ended::Reading(result) => result?,
        Ended::Sending(result) => {
            // What is already in the pipe is worth keeping too.
            news.recv_timeout(Duration::from_millis(500)).ok();
            return result;
        }
    }
    lock(&shared).ended = true;
    wake.try_send(()).ok();
    match news.recv_timeout(drain_timeout.max(Duration::from_millis(200))) {
        Ok(Ended::Sending(result) | Ended::Reading(result)) => result,
        Err(_) => {
            let left = shared.try_lock().map_or(1, |shared| shared.ours.len().max(1));
            Err(anyhow!(
                "gave up after {} with {} unsent: the outbox keeps them for the next oc-tg",
                time::brief(drain_timeout),
                plural(left, "message")
            ))
        }
    }
}

fn take_in(config: &Config, outbox: &Outbox, shared: &Mutex<Shared>, wake: &SyncSender<()>) -> Result<()> {
    let (mut input, mut refusals) = (Input::stdin(), Refusals::default());
    while input.fill()? {
        let mut records = Vec::new();
        while let Some(record) = input.take() {
            records.extend(accept(&record, &mut refusals));
        }
        if records.is_empty() {
            continue;
        }
        records.iter_mut().filter_map(|(op, _)| op.as_mut()).for_each(|op| op.text = config.bot.scrub(&op.text));
        let taken = outbox.take(&records, Time::now())?;
        wake.try_send(()).ok();
        let (mut shared, mut receipts) = (lock(shared), Vec::new());
        for ((op, _), taken) in records.into_iter().zip(taken) {
            let waiting = taken.row.filter(|_| !shared.sending);
            shared.ours.extend(waiting);
            // The op is safe in our outbox, so its host need not wait for Telegram.
            if !taken.foreign.is_empty() {
                let (key, op) = op.map(|op| (op.key, op.op.name().to_owned())).unzip();
                receipts.push(Receipt { key, op, ack: taken.foreign, ..Receipt::default() });
            }
        }
        shared.print(receipts)?;
    }
    Ok(())
}

/// Waits for the lock, giving receipts for our rows as its holder sends them. `None` if it sent them all.
fn wait_for_turn(
    config: &Config,
    outbox: &Outbox,
    shared: &Mutex<Shared>,
    woken: &Receiver<()>,
) -> Result<Option<Lock>> {
    loop {
        let turn = Lock::try_take(&config.state_dir, &outbox.lock_name())?;
        let mut shared = lock(shared);
        for (id, revision) in shared.ours.clone() {
            if let Some(fate) = outbox.fate(id, revision)? {
                shared.ours.remove(&id);
                shared.print([Receipt {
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
        let pause = if shared.ours.is_empty() { IDLE_LOOK } else { WAITING_LOOK };
        drop(shared);
        woken.recv_timeout(pause).ok();
    }
}

fn send_out(config: &Config, outbox: &Outbox, shared: &Mutex<Shared>, woken: &Receiver<()>) -> Result<()> {
    let Some(_turn) = wait_for_turn(config, outbox, shared, woken)? else { return Ok(()) };
    let (mut api, mut courier) =
        (Http::new(config.bot.clone()), Courier::new(outbox, &Time::now, config.interval, fastrand::Rng::new())?);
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
        match courier.step(&mut api)? {
            Step::Did(receipts) => lock(shared).print(receipts)?,
            Step::WaitUntil(due) => drop(woken.recv_timeout((due - Time::now()).min(IDLE_LOOK))),
            Step::Idle => drop(woken.recv_timeout(IDLE_LOOK)),
        }
    }
}
