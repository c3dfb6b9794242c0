//! Which records of its input oc-wake takes, and how each is worded for the agent.

use oc::sys::time::Time;
use oc::text;
use oc::text::mask::Masker;
use oc::wire::self_wake::{self, SelfWakeGuard};
use oc::wire::{Alert, Mark, Notice, Record, Refusals, Undelivered};

use crate::queue::{Priority, Queue};

/// In UTF-16 units.
const ITEM_UNITS: usize = 4000;
const TITLE_UNITS: usize = 200;

pub struct Inbox {
    masker: Masker,
    feedback: SelfWakeGuard,
    refusals: Refusals,
}

impl Inbox {
    pub fn new(masker: Masker) -> Inbox {
        Inbox {
            masker,
            feedback: SelfWakeGuard::default(),
            refusals: Refusals::default(),
        }
    }

    pub fn take(&mut self, record: &Record, queue: &mut Queue) -> Result<(), Undelivered> {
        match &*record.kind() {
            "notice" => {
                let Some(notice) = self.refusals.read::<Notice>(record)? else {
                    return Ok(());
                };
                match self.word(notice.ts, &notice.title.unwrap_or_default(), &notice.text) {
                    Some(text) => queue.push(text, Priority::Notice, notice.ack),
                    None => queue.push_acks(notice.ack),
                }
            }
            "alert" => {
                let Some(alert) = self.refusals.read::<Alert>(record)? else {
                    return Ok(());
                };
                let session = alert.session.as_deref();
                let is_about_our_turn =
                    session.is_some_and(|session| self.feedback.is_ours(session));
                let handle = session.map_or("", |session| session.handle());
                let title = format!("{} {} {handle}", alert.rule, alert.level.name());
                match self.word(alert.ts, &title, &alert.text) {
                    Some(text) if !is_about_our_turn => {
                        queue.push(text, Priority::Alert(alert.level), alert.ack)
                    }
                    _ => queue.push_acks(alert.ack),
                }
            }
            "mark" => {
                if let Some(mark) = self.refusals.read::<Mark>(record)? {
                    queue.push_acks(mark.ack);
                }
            }
            _ => self.refusals.refuse(record, |kind| {
                matches!(kind, "event" | "session").then_some("oc-gate")
            })?,
        }
        Ok(())
    }

    /// Masked and cut. `None` for text that is blank, or that quotes a turn of ours.
    fn word(&self, time: Option<Time>, title: &str, text: &str) -> Option<String> {
        if text.trim().is_empty() || text.contains(self_wake::WAKE_MARK) {
            return None;
        }
        let time = time.map(|time| time.to_string()).unwrap_or_default();
        let heading = format!(
            "{time} {}",
            text::one_line(&self.masker.start(title, TITLE_UNITS))
        );
        Some(
            format!(
                "{}\n{}",
                heading.trim(),
                self.masker.start(text, ITEM_UNITS)
            )
            .trim()
            .to_owned(),
        )
    }
}
