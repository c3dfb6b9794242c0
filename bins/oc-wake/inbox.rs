//! Which records of its input oc-wake takes, and how each is worded for the agent.
//!
//! A record about one of our own turns starts no turn, or oc-wake would wake the agent for ever.
//! Its acks still go into the queue.

use oc::sys::time::Time;
use oc::text;
use oc::text::mask::Masker;
use oc::wire::self_wake::{self, SelfWakeGuard};
use oc::wire::{Alert, Mark, Notice, Record, Refusals, Undelivered};

use crate::queue::{Priority, Queue};

/// The most UTF-16 units that are kept of a record's text, and of its title.
const MAX_TEXT_UNITS: usize = 4000;
const MAX_TITLE_UNITS: usize = 200;

pub struct Inbox {
    masker: Masker,
    guard: SelfWakeGuard,
    refusals: Refusals,
}

impl Inbox {
    pub fn new(masker: Masker) -> Inbox {
        Inbox {
            masker,
            guard: SelfWakeGuard::default(),
            refusals: Refusals::default(),
        }
    }

    pub fn take(&mut self, record: &Record, queue: &mut Queue) -> Result<(), Undelivered> {
        match &*record.kind() {
            "notice" => {
                if let Some(notice) = self.refusals.read(record)? {
                    self.take_notice(notice, queue);
                }
            }
            "alert" => {
                if let Some(alert) = self.refusals.read(record)? {
                    self.take_alert(alert, queue);
                }
            }
            "mark" => {
                if let Some(mark) = self.refusals.read::<Mark>(record)? {
                    queue.push_acks(mark.ack);
                }
            }
            _ => self.refusals.refuse(record, missing_filter)?,
        }
        Ok(())
    }

    fn take_notice(&self, notice: Notice, queue: &mut Queue) {
        if !is_worth_a_turn(&notice.text) {
            return queue.push_acks(notice.ack);
        }
        let title = notice.title.unwrap_or_default();
        let text = self.word(notice.ts, &title, &notice.text);
        queue.push(text, Priority::Notice, notice.ack);
    }

    fn take_alert(&mut self, alert: Alert, queue: &mut Queue) {
        let session = alert.session.as_deref();
        let is_about_our_turn = session.is_some_and(|session| self.guard.is_ours(session));
        if is_about_our_turn || !is_worth_a_turn(&alert.text) {
            return queue.push_acks(alert.ack);
        }
        let key = session.map_or("", |session| session.handle());
        let title = format!("{} {} {key}", alert.rule, alert.level.name());
        let text = self.word(alert.ts, &title, &alert.text);
        queue.push(text, Priority::Alert(alert.level), alert.ack);
    }

    /// A line with the time and the title, and under it the text. Both are masked and cut.
    fn word(&self, time: Option<Time>, title: &str, text: &str) -> String {
        let time = time.map(|time| time.to_string()).unwrap_or_default();
        let title = text::one_line(&self.masker.start(title, MAX_TITLE_UNITS));
        let heading = format!("{time} {title}");
        let text = self.masker.start(text, MAX_TEXT_UNITS);
        format!("{}\n{text}", heading.trim()).trim().to_owned()
    }
}

/// False for a text that is blank, or that quotes the prompt of one of our turns.
fn is_worth_a_turn(text: &str) -> bool {
    !text.trim().is_empty() && !text.contains(self_wake::WAKE_MARK)
}

/// The program that would have turned a record of this type into one that oc-wake takes.
fn missing_filter(record_type: &str) -> Option<&'static str> {
    match record_type {
        "event" | "session" => Some("oc-gate"),
        _ => None,
    }
}
