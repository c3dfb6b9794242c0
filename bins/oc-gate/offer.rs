//! The text that a line of input offers to `--match`.
//!
//! A record of ours offers what a person would read in it, and any other line offers itself. What
//! belongs to a turn that a watcher started offers nothing, or the watcher would wake itself.

use oc::ledger::PendingAcks;
use oc::wire::self_wake::{self, SelfWakeGuard};
use oc::wire::{Alert, Event, Notice, Record, Session, SessionRef};

pub struct Offer {
    /// The session's key and a colon, or nothing. It is shown, but never matched.
    pub prefix: String,
    pub text: String,
}

impl Offer {
    /// Reads a line of input, and adds the acks that it carries to `acks`.
    pub fn read(
        record: &Record,
        guard: &mut SelfWakeGuard,
        acks: &mut PendingAcks,
    ) -> Option<Offer> {
        if !record.is_known() {
            return Offer::from_line(record);
        }
        acks.add(record.acks()?);
        let line = &record.line;
        let parsed = match &*record.kind() {
            "event" => serde_json::from_str(line).map(|event| Offer::from_event(event, guard)),
            "alert" => serde_json::from_str(line).map(|alert| Offer::from_alert(alert, guard)),
            "session" => {
                if let Ok(session) = serde_json::from_str::<Session>(line) {
                    // Asking makes the guard remember a session whose parent is a watcher's.
                    guard.is_ours(&session.session);
                }
                return None;
            }
            "mark" | "receipt" => return None,
            _ => {
                serde_json::from_str(line).map(|notice: Notice| Some(Offer::new(None, notice.text)))
            }
        };
        // A log may use one of our type names for lines of its own.
        parsed.unwrap_or_else(|_| Offer::from_line(record))
    }

    fn new(session: Option<&SessionRef>, text: String) -> Offer {
        let prefix = match session {
            Some(session) => format!("{}: ", session.handle()),
            None => String::new(),
        };
        Offer { prefix, text }
    }

    fn from_line(record: &Record) -> Option<Offer> {
        if self_wake::is_marked(&record.line) {
            return None;
        }
        Some(Offer::new(None, record.line.to_string()))
    }

    fn from_event(event: Event, guard: &mut SelfWakeGuard) -> Option<Offer> {
        if guard.is_self_caused(&event) {
            return None;
        }
        Some(Offer::new(event.session.as_deref(), event.text?.into()))
    }

    fn from_alert(alert: Alert, guard: &mut SelfWakeGuard) -> Option<Offer> {
        let session = alert.session.as_deref();
        if session.is_some_and(|session| guard.is_ours(session)) {
            return None;
        }
        let text = format!("{} {}: {}", alert.rule, alert.level.name(), alert.text);
        Some(Offer::new(session, text))
    }
}
