//! Judging the feed over time, and telling the chat and the ping server.
//!
//! The supervisor reports each death, and calls [`Watchdog::look_at_feed`] about once a second while
//! the feed runs. The findings go into the run note, for `status` and for the messenger.

use std::time::{Duration, Instant};

use oc::sys::time::Time;

use crate::alerts::Trouble;
use crate::condition;
use crate::deaths::Deaths;
use crate::flow::{Finding, Flow};
use crate::pace::Pace;
use crate::ping::Pinger;
use crate::run_note::RunNote;

/// A bad setting ends a feed within this. Only one that outlasts it shows that the monitor is back.
const BACK_AFTER: Duration = Duration::from_secs(2);

pub struct Watchdog {
    flow: Flow,
    pinger: Option<Pinger>,
    deaths: Deaths,
    last_look: Instant,
}

impl Watchdog {
    pub fn new(flow: Flow, pinger: Option<Pinger>) -> Watchdog {
        Watchdog {
            flow,
            pinger,
            deaths: Deaths::default(),
            last_look: Instant::now(),
        }
    }

    pub fn is_keepalive_due(&self, pace: Pace) -> bool {
        self.flow.is_keepalive_due(pace)
    }

    /// Takes in a feed that has run for `lived`, and the ledger's last keepalive if that was read.
    pub fn look_at_feed(&mut self, lived: Duration, keepalive: Option<Time>, note: &mut RunNote) {
        let now = Time::now();
        if lived >= BACK_AFTER {
            tell_of_absence(note, now);
        }
        let gap = self.last_look.elapsed();
        self.last_look = Instant::now();
        let finding = self.flow.look(keepalive, gap, note.pace);
        match finding {
            Finding::CameThrough => {
                note.stuck_since = None;
                let news = "The feed flows again";
                note.alerts.resolve(&Trouble::Stuck, news, now);
                if let Some(pinger) = &self.pinger {
                    pinger.hear_of_keepalive();
                }
            }
            // A loop is the cause of the silence, and has its own alert.
            Finding::Overdue { silence } if note.looping.is_none() => {
                let since = *note.stuck_since.get_or_insert(now - silence);
                let text = format!("The feed is stuck: {}", condition::stuck_text(since));
                note.alerts.raise(Trouble::Stuck, text, now);
            }
            Finding::Overdue { .. } | Finding::Nothing => {}
        }
        if lived >= note.pace.sound_after() {
            note.looping = None;
            let news = "The feed is running again";
            note.alerts.resolve(&Trouble::Looping, news, now);
            // A stuck feed may have been replaced by one that passes no keepalives.
            if !self.flow.requires_keepalives() {
                note.alerts.resolve(&Trouble::Stuck, news, now);
            }
        }
    }

    /// Takes in the death of a feed that ran for `lived`, and returns the pause before the next.
    pub fn note_death(&mut self, why: &str, lived: Duration, note: &mut RunNote) -> Duration {
        let pause = self.deaths.count(lived, note.pace);
        if self.deaths.make_a_loop() {
            let now = Time::now();
            tell_of_absence(note, now);
            note.looping = Some(why.to_owned());
            let text = format!(
                "The feed keeps dying: {why}\n\
                 Nothing is watched until that is mended. `oc-monitor logs` has more."
            );
            note.alerts.raise(Trouble::Looping, text, now);
        }
        pause
    }
}

fn tell_of_absence(note: &mut RunNote, now: Time) {
    let cause = note.stopped_by.take();
    if let Some(absence) = note.absence.take() {
        note.alerts.warn(absence.describe(cause.as_deref()), now);
    }
}
