//! The pinned board, and `status`, which is the same text made once.
//!
//! A [`Picture`] is built up from records: first from the stores, and for the board from the passing
//! feed too. [`surroundings`] adds what only the gateway and the ledger know, and [`text`] words it.

mod picture;
mod surroundings;
mod text;

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use oc::ledger::{Ledger, StateOwner, slots};
use oc::openclaw::Coverage;
use oc::sys::time::{DAY, MINUTE, Time};
use oc::telegram::config::write_interval;
use oc::warn;
use oc::wire::{Notice, Record};

use crate::context::Context;
use crate::relay::Feed;
use crate::siblings::{self, Source};
use picture::Picture;
use surroundings::Surroundings;

/// The board gets one of this many writes to the chat, at most.
const SHARE_OF_WRITES: f64 = 10.2;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(5);
/// While nothing changes, the time on the board moves this often, to show that it is alive.
const LONGEST_INTERVAL: Duration = MINUTE.saturating_mul(10);
/// Records come in bursts, and an alert is in the ledger only a moment after it has passed us.
const TIME_TO_SETTLE: Duration = Duration::from_secs(1);

pub fn status(context: &Context) -> Result<Notice> {
    let now = Time::now();
    // No feed will tell of anything, so all is left to the stores.
    let picture = Mutex::new(Picture::new(now + DAY));
    let coverage = read_stores(context, &picture, now)?;
    let surroundings = Surroundings::look(context, now);
    let body = text::body(context, &lock(&picture), &surroundings, now);
    Ok(Notice::new(
        text::title(context),
        body + siblings::caveat(coverage),
    ))
}

fn lock(picture: &Mutex<Picture>) -> MutexGuard<'_, Picture> {
    picture.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Adds the sessions, and the day's events up to the picture's start.
fn read_stores(context: &Context, picture: &Mutex<Picture>, now: Time) -> Result<Coverage> {
    let listed = Source::sessions(context)?.each(|record| lock(picture).see_stored(record))?;
    let today = Source::events_since(context, now.start_of_day())?;
    match today.each(|record| lock(picture).see_stored(record))? {
        Coverage::Whole => Ok(listed),
        Coverage::Partial => Ok(Coverage::Partial),
    }
}

/// The feed's end of the board. Another thread prints it.
pub struct Board {
    picture: Arc<Mutex<Picture>>,
    changes: SyncSender<()>,
}

impl Board {
    pub fn start(context: Arc<Context>, feed: Arc<Feed>, name: &str) -> Board {
        let now = Time::now();
        let picture = Arc::new(Mutex::new(Picture::new(now)));
        let (changes, changed) = mpsc::sync_channel(1);
        let printer = Printer {
            context,
            feed,
            name: name.to_owned(),
            picture: picture.clone(),
            changed,
        };
        thread::spawn(move || printer.run(now));
        Board { picture, changes }
    }

    pub fn see(&self, record: &Record) {
        let may_change_it = matches!(
            &*record.kind(),
            "event" | "session" | "approval" | "alert" | "command"
        );
        if may_change_it {
            lock(&self.picture).see_live(record);
            // If the channel is full, the printer knows already.
            self.changes.try_send(()).ok();
        }
    }
}

struct Printer {
    context: Arc<Context>,
    feed: Arc<Feed>,
    name: String,
    picture: Arc<Mutex<Picture>>,
    changed: Receiver<()>,
}

impl Printer {
    fn run(&self, began: Time) {
        // A store that cannot be read has an alert, which the board shows.
        if let Err(error) = read_stores(&self.context, &self.picture, began) {
            warn!("the board lacks what happened before the start: {error:#}");
        }
        let interval = self.interval();
        let mut printed_at = self.note_printing(None).unwrap_or_default();
        let mut printed_body = String::new();
        loop {
            // A time ahead of the clock counts as just now.
            thread::sleep(interval.saturating_sub(Time::now() - printed_at));
            self.changed.try_recv().ok();

            let now = Time::now();
            let surroundings = Surroundings::look(&self.context, now);
            // Masking takes time, and the feed must not wait for it.
            let picture = lock(&self.picture).clone();
            let body = text::body(&self.context, &picture, &surroundings, now);
            let is_stale = now - printed_at >= LONGEST_INTERVAL || printed_at > now;
            if body != printed_body || is_stale {
                if self.feed.print(&self.notice(&body, now)).is_err() {
                    return;
                }
                // Without this, only a feed that keeps restarting would write too often.
                self.note_printing(Some(now)).ok();
                printed_at = now;
                printed_body = body;
            }

            // Time alone changes how long a run has taken, and ends a mute or an outage.
            let is_calm = picture.working(now).is_empty() && surroundings.is_calm();
            let patience = if is_calm {
                LONGEST_INTERVAL.saturating_sub(now - printed_at)
            } else {
                MINUTE
            };
            match self.changed.recv_timeout(patience) {
                Err(RecvTimeoutError::Disconnected) => return,
                Ok(()) | Err(RecvTimeoutError::Timeout) => thread::sleep(TIME_TO_SETTLE),
            }
        }
    }

    /// oc-tg reports a rate that is wrong.
    fn interval(&self) -> Duration {
        let between_writes = write_interval(&self.context.settings).unwrap_or(MINUTE);
        between_writes
            .mul_f64(SHARE_OF_WRITES)
            .max(SHORTEST_INTERVAL)
    }

    /// Stores the time of a printing, if one is given. Returns that of the last.
    fn note_printing(&self, now: Option<Time>) -> Result<Time> {
        let ledger = Ledger::open(&self.context.settings.state_dir())?;
        let slot = slots::commands::BOARD_PRINTED.about(&self.name);
        ledger.amend(&StateOwner::Commands, &slot, |printed_at: &mut Time| {
            *printed_at = now.unwrap_or(*printed_at);
            *printed_at
        })
    }

    fn notice(&self, body: &str, now: Time) -> Notice {
        let text = format!("{body}\n{}", now.local("Updated %b %-d, %R"));
        Notice {
            pin: Some(format!("board/{}/{}", self.context.host, self.name)),
            ..Notice::new(text::title(&self.context), text)
        }
    }
}
