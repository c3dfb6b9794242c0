//! From what a person has done to a command, if that person is an owner.
//!
//! Each order is stored before it is printed, under an id that the same update always gets. So an
//! update that Telegram repeats makes no second command.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use oc::ledger::audit;
use oc::ledger::outbox::{ChatStore, Order, Place, Pressed, RowState};
use oc::sys::time::{DAY, Time};
use oc::telegram::owners::Owners;
use oc::telegram::updates::{Deed, DeedKind, Person, Press, Typed};
use oc::text::mask::Masker;
use oc::warn;
use oc::wire::relay::Feed;
use oc::wire::{Action, Command, Notice, Owner, SessionRef};
use serde_json::json;

use crate::side_calls::SideCalls;
use crate::words::{self, Intent, Setting};

/// A message can be seen in the chat a moment before its sender has stored its id.
const LOOKS_FOR_NEW_MESSAGE: u32 = 20;
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
/// How many strangers get a line in the log, so that a flood cannot fill it.
const STRANGERS_LOGGED: usize = 20;
/// The most characters in a field of the audit log.
const LONGEST_FIELD: usize = 500;
const NO_FLEET: &str = "Nothing was done: orders reach another machine only in a fleet. \
                        `man oc-nats` says how to set one up.";

pub struct Intake {
    pub owners: Owners,
    pub store: ChatStore,
    pub bot_id: i64,
    pub bot_username: String,
    pub masker: Masker,
    pub state_dir: PathBuf,
    pub this_host: String,
    /// A broker is set up, so an order can be taken to another host.
    pub is_in_fleet: bool,
    pub feed: Arc<Feed>,
    pub side_calls: SideCalls,
    pub strangers: HashSet<i64>,
}

impl Intake {
    /// Prints again the orders that got no answer. oc-act knows by their ids which it has carried out.
    pub fn repeat_unanswered(&self, now: Time) -> Result<()> {
        for command in self.store.unanswered_orders(now - DAY)? {
            let has_lost_its_text =
                matches!(command.action, Action::Send | Action::Spawn) && command.text.is_none();
            if has_lost_its_text {
                let text = "A restart may have kept this from being sent. It holds a secret, so it \
                            was not kept: if the feed does not show it, send it again.";
                self.feed.print(&Notice {
                    answers: command.id,
                    failed: true,
                    ..Notice::new("Not repeated", text)
                })?;
            } else {
                self.give(&command)?;
            }
        }
        Ok(())
    }

    /// Prints a command, or else says that nothing would take it to its host.
    fn give(&self, command: &Command) -> io::Result<()> {
        match command.host_meant() {
            Some(host) if !self.is_in_fleet && !command.is_for(&self.this_host) => {
                self.log_refusal(command, host);
                self.feed.print(&Notice {
                    host: Some(host.clone()),
                    answers: command.id.clone(),
                    failed: true,
                    ..Notice::new("Out of reach", NO_FLEET)
                })
            }
            _ => self.feed.print(command),
        }
    }

    /// oc-act logs every other command, but never sees this one.
    fn log_refusal(&self, command: &Command, host: &str) {
        let tidy = |field: Option<&str>| field.map(|it| self.masker.start(it, LONGEST_FIELD));
        let line = json!({
            "ts": Time::now(),
            "action": command.action.name(),
            "outcome": "refused",
            "host": tidy(Some(host)),
            "key": tidy(command.session.as_ref().map(|session| session.handle())),
            "command": tidy(command.id.as_deref()),
            "by": tidy(command.by.as_deref()),
            "text": NO_FLEET,
        });
        if let Err(error) = audit::append(&self.state_dir, &line) {
            warn!("{error:#}");
        }
    }

    pub fn take(&mut self, deed: &Deed, now: Time) -> Result<()> {
        let Some(place) = self.admit(deed)? else {
            if let DeedKind::Pressed(press) = &deed.kind {
                self.side_calls.answer(press, "");
            }
            return Ok(());
        };
        match &deed.kind {
            DeedKind::Typed(typed) => self.take_words(deed, typed, &place, now),
            DeedKind::Pressed(press) => self.take_press(&deed.person, press, &place, now),
        }
    }

    /// Where the deed's answer goes, or `None` if it does not count.
    fn admit(&mut self, deed: &Deed) -> Result<Option<Place>> {
        let is_in_feed = deed.chat.is_named(&self.store.current_name()?);
        if !self.owners.includes(deed.person.id) {
            self.log_stranger(deed);
            return Ok(None);
        }
        let recipient = if is_in_feed {
            None
        } else if deed.is_in_private() {
            Some(deed.chat.id.to_string())
        } else {
            return Ok(None);
        };
        Ok(Some(Place {
            recipient,
            topic: deed.topic,
            message_id: deed.message_id,
        }))
    }

    /// The line tells an owner who has mistyped `OWNERS` what the id should be.
    fn log_stranger(&mut self, deed: &Deed) {
        let is_only_talk =
            matches!(&deed.kind, DeedKind::Typed(typed) if !typed.starts_with_command);
        let id = deed.person.id;
        if !is_only_talk && self.strangers.len() < STRANGERS_LOGGED && self.strangers.insert(id) {
            warn!("ignoring user {id}, who is not in OWNERS");
        }
    }

    fn take_words(&self, deed: &Deed, typed: &Typed, place: &Place, now: Time) -> Result<()> {
        let setting = Setting {
            bot_username: &self.bot_username,
            bot_id: self.bot_id,
            is_private: deed.is_in_private(),
            is_in_fleet: self.is_in_fleet,
        };
        let id = format!(
            "message-{}-{}-{}-{}",
            self.bot_id, deed.chat.id, deed.message_id, typed.date.0
        );
        let mut order = Order {
            id: &id,
            place,
            command: None,
        };
        match words::interpret(typed, &setting) {
            Intent::Nothing => {}
            Intent::Advice(text) => {
                if self.store.take_order(&order, now)? {
                    self.feed.print(&Notice {
                        answers: Some(id.clone()),
                        ..Notice::new("Help", text)
                    })?;
                }
            }
            Intent::Command(mut command) => {
                command.id = Some(id.clone());
                command.ts = Some(typed.date);
                command.by = Some(signature(&deed.person));
                if depends_on_place(&command) {
                    self.aim(&mut command, typed, place)?;
                }
                let stored = self.without_secret(&command);
                order.command = Some(&stored);
                if self.store.take_order(&order, now)? {
                    self.give(&command)?;
                }
            }
        }
        Ok(())
    }

    /// Fills in the session and the host that the words leave out, from where they were typed.
    fn aim(&self, command: &mut Command, typed: &Typed, place: &Place) -> Result<()> {
        // Hosts have sessions with equal keys, so one host's message says nothing about another.
        if command.host.is_some() {
            return Ok(());
        }
        if let Some(mut session) = self.session_meant(typed, place)? {
            command.host = session.host.take();
            // A lift is for all of a host's budgets.
            if command.action != Action::Lift {
                command.session.get_or_insert(Arc::new(session));
            }
        }
        Ok(())
    }

    /// The session of the message that is replied to, or else of the topic.
    fn session_meant(&self, typed: &Typed, place: &Place) -> Result<Option<SessionRef>> {
        if let Some(message) = typed.replies_to
            && message.author == self.bot_id
        {
            // A message that is about no one session does not borrow its topic's.
            return self.session_of_message(place, message.message_id);
        }
        let (None, Some(topic)) = (&place.recipient, place.topic) else {
            return Ok(None);
        };
        let thread = self.store.key_of_topic(topic)?.unwrap_or_default();
        let Some(mut owner) = Owner::of_thread(&thread) else {
            return Ok(None);
        };
        owner
            .host
            .take_if(|host| host.eq_ignore_ascii_case(&self.this_host));
        Ok(owner
            .session
            .map(|it| it.for_replies(owner.host.as_deref())))
    }

    fn session_of_message(&self, place: &Place, message_id: i64) -> Result<Option<SessionRef>> {
        let recipient = place.recipient.as_deref();
        for _ in 0..LOOKS_FOR_NEW_MESSAGE {
            let is_sending = self.store.count(RowState::Waiting)? > 0;
            let session = self.store.session_of_message(recipient, message_id)?;
            if session.is_some() || !is_sending {
                return Ok(session);
            }
            sleep(BETWEEN_LOOKS);
        }
        Ok(None)
    }

    /// The command as the ledger may hold it.
    fn without_secret(&self, command: &Command) -> Command {
        let mut safe = command.clone();
        safe.text.take_if(|text| self.masker.finds_secret_in(text));
        safe
    }

    fn take_press(&self, person: &Person, press: &Press, place: &Place, now: Time) -> Result<()> {
        let by = signature(person);
        let mut pressed = self.store.press(&press.data, place, &by, now)?;
        for _ in 0..LOOKS_FOR_NEW_MESSAGE {
            if pressed != Pressed::TooEarly {
                break;
            }
            sleep(BETWEEN_LOOKS);
            pressed = self.store.press(&press.data, place, &by, now)?;
        }
        let note = match pressed {
            Pressed::Taken(command) => {
                self.give(&command)?;
                under_way(&command)
            }
            Pressed::Gone => "That has been dealt with, or is over.",
            Pressed::TooEarly => "That message is not ready yet. Try again.",
            Pressed::Unknown => "That button does not work any more. Reply with a command instead.",
        };
        self.side_calls.answer(press, note);
        Ok(())
    }
}

/// A name can be changed, so the audit log needs the id too.
fn signature(person: &Person) -> String {
    format!("{} ({})", person.name, person.id).trim().to_owned()
}

/// Whether it matters which message the command replies to, or which topic it is in.
fn depends_on_place(command: &Command) -> bool {
    use Action::*;
    let is_about_all = matches!(command.action, Status | Sessions | Cost | Report | Unmute);
    !is_about_all && !command.is_for_all()
}

/// What the person sees at once. The result comes as an edit of the message.
fn under_way(command: &Command) -> &'static str {
    match command.action {
        _ if command.ask => "",
        Action::Stop => "Stopping…",
        Action::Compact => "Compacting. This can take minutes.",
        Action::Reset => "Resetting…",
        _ => "",
    }
}
