//! The loop of a sending program, in two threads, so that a slow service never holds up the pipe.
//!
//! The [`reading`] thread stores the input in the outbox. The [`sending`] thread sends the outbox,
//! once it has the chat's lock: several processes may write to one chat, but only one sends, for all
//! of them. The threads share their [`Progress`], and both print [`Receipts`]. [`run`] waits for them.

mod reading;
mod receipts;
mod sending;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::{Outbox, Sink, Topics};
use crate::config::policy::Hours;
use crate::ledger::outbox::{ChatAddress, Revision};
use crate::sys::{cli, time};
use crate::text::plural;
use crate::wire::Undelivered;
use receipts::Receipts;

/// However short the drain timeout, there is time for one quick call, and for a reader to take its receipt.
const SHORTEST_DRAIN: Duration = Duration::from_millis(200);
/// Once the sending has failed, the reading gets this long to store what is already in the pipe.
const LAST_READ: Duration = Duration::from_millis(500);

pub struct Options {
    pub state_dir: PathBuf,
    pub address: ChatAddress,
    pub topics: Topics,
    /// The time between calls.
    pub interval: Duration,
    pub quiet_hours: Option<Hours>,
    /// How long to go on sending after the end of the input.
    pub drain_timeout: Duration,
}

impl Options {
    pub fn open_outbox(&self) -> Result<Outbox> {
        Outbox::open(&self.state_dir, &self.address, self.topics)
    }
}

/// Where the messages come from.
#[derive(Clone, Copy)]
pub enum Source {
    Stdin,
    /// Nothing is read, and what already waits is sent.
    OutboxOnly,
}

#[derive(Default, PartialEq)]
enum Role {
    /// Another process sends. We watch our own rows, to print their receipts.
    #[default]
    Watching,
    /// We have the lock, and print a receipt for every row.
    Sending,
}

#[derive(Default, PartialEq)]
enum InputState {
    #[default]
    Open,
    Ended,
}

#[derive(Default)]
struct Progress {
    /// The revisions that have to go out before this process ends, by row.
    awaited: BTreeMap<i64, Revision>,
    role: Role,
    input: InputState,
}

impl Progress {
    fn wait_for(&mut self, revisions: impl IntoIterator<Item = Revision>) {
        for revision in revisions {
            self.awaited.insert(revision.row, revision);
        }
    }
}

/// What the threads have in common.
struct Shared {
    options: Options,
    progress: Mutex<Progress>,
    receipts: Arc<Receipts>,
    wake_calls: SyncSender<()>,
}

impl Shared {
    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// If the channel is full, the sending thread is about to wake anyway.
    fn wake_sender(&self) {
        self.wake_calls.try_send(()).ok();
    }
}

enum ThreadEnd {
    Reading(Result<()>),
    Sending(Result<()>),
}

/// How far [`run`] came, when nothing made it stop early.
struct Drained {
    /// The input may have ended in a record that was refused.
    reading: Result<()>,
    /// What is left of the drain timeout.
    time_left: Duration,
}

/// Delivers until the source has ended and its messages have gone out.
pub fn run<S>(sink: S, outbox: Outbox, source: Source, options: Options) -> Result<()>
where
    S: Sink + Clone + Send + 'static,
{
    cli::exit_when_unread();
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (wake_calls, woken) = mpsc::sync_channel(1);
    let (report_end, ends) = mpsc::channel();
    // Each thread needs its own connection to the ledger.
    let senders_outbox = options.open_outbox()?;
    let shared = Arc::new(Shared {
        options,
        progress: Mutex::default(),
        receipts: Receipts::start(stdout),
        wake_calls,
    });

    thread::spawn({
        let sink = sink.clone();
        let shared = shared.clone();
        let report_end = report_end.clone();
        move || {
            let result = reading::run(source, &sink, &outbox, &shared);
            report_end.send(ThreadEnd::Reading(result)).ok();
        }
    });
    thread::spawn({
        let shared = shared.clone();
        move || {
            let result = sending::run(sink, &senders_outbox, &shared, &woken);
            report_end.send(ThreadEnd::Sending(result)).ok();
        }
    });

    let program = S::NAMES.program;
    match wait_for_threads(&ends, &shared, program) {
        Ok(drained) => {
            shared
                .receipts
                .finish(drained.time_left.max(SHORTEST_DRAIN), program)?;
            drained.reading
        }
        Err(error) => {
            // The error that stopped the delivery matters more than one about its receipts.
            shared.receipts.finish(SHORTEST_DRAIN, program).ok();
            Err(error)
        }
    }
}

fn wait_for_threads(ends: &Receiver<ThreadEnd>, shared: &Shared, program: &str) -> Result<Drained> {
    let reading = match ends.recv()? {
        // What came before a refused record is still sent. Any other error ends the delivery.
        ThreadEnd::Reading(Err(error)) if !error.is::<Undelivered>() => return Err(error),
        ThreadEnd::Reading(result) => result,
        // While the input is open, only an error ends the sending.
        ThreadEnd::Sending(result) => {
            ends.recv_timeout(LAST_READ).ok();
            result?;
            return Ok(Drained {
                reading: Ok(()),
                time_left: Duration::ZERO,
            });
        }
    };
    shared.progress().input = InputState::Ended;
    shared.wake_sender();

    let input_ended_at = Instant::now();
    let timeout = shared.options.drain_timeout;
    match ends.recv_timeout(timeout.max(SHORTEST_DRAIN)) {
        Ok(ThreadEnd::Sending(result) | ThreadEnd::Reading(result)) => result?,
        Err(_) => return Err(gave_up(shared, program)),
    }
    Ok(Drained {
        reading,
        time_left: timeout.saturating_sub(input_ended_at.elapsed()),
    })
}

fn gave_up(shared: &Shared, program: &str) -> anyhow::Error {
    // The sending thread may be stuck while it has the mutex.
    let unsent = match shared.progress.try_lock() {
        Ok(progress) => progress.awaited.len().max(1),
        Err(_) => 1,
    };
    anyhow!(
        "gave up after {} with {} unsent: the outbox keeps them for the next {program}",
        time::brief(shared.options.drain_timeout),
        plural(unsent, "message")
    )
}
