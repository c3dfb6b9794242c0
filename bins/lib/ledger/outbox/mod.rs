//! The outbox's tables: `chats`, `topics`, and `outbox` with a row for each message. Beside them
//! are what the way back from the chat needs: [`buttons`], [`subjects`] and [`orders`].
//!
//! A [`ChatStore`] reads and changes one chat's part of them. It decides nothing about sending:
//! that is the work of [`crate::outbox`]. A [`Row`] holds only the newest [`Revision`] of its message,
//! and is in one [`RowState`]. Rows wait in the order of their `turn`, a number that each chat
//! counts up, after those of a higher [`Priority`].

mod alerts;
mod answers;
mod buttons;
mod chat;
mod delivery;
mod id;
mod intake;
mod orders;
mod prefix;
mod priority;
mod queue;
mod retention;
mod status;
mod subjects;

use anyhow::Result;
use rusqlite::{Connection, named_params};

use super::{Ledger, LockName, StateOwner};
use crate::wire::{Attachment, Markup};
pub use answers::PressedMessage;
pub use buttons::OfferedButton;
pub use chat::{ChatAddress, ErrorCause, Pace, StrandedChat};
pub use delivery::{DeliveryResult, LaterText};
pub use id::ServiceId;
pub use intake::{Incoming, Placement, Stored};
pub use orders::{Order, Place, Pressed};
pub use prefix::SentPrefix;
pub use priority::Priority;
pub use queue::BacklogSize;
pub use retention::Retention;

/// One chat's rows in the ledger.
pub struct ChatStore {
    ledger: Ledger,
    /// The chat's row in `chats`.
    chat: i64,
    default_topic: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum RowState {
    Waiting,
    /// The row has lost its text, and is kept so that a later edit finds its message.
    Sent,
    /// The chat would not take it. It stays until somebody retries it.
    Aside,
}

impl RowState {
    fn name(self) -> &'static str {
        self.into()
    }
}

/// One version of a row's text. Each edit makes a new one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Revision {
    pub row: i64,
    pub number: i64,
}

impl Revision {
    fn read(stored: &rusqlite::Row) -> rusqlite::Result<Revision> {
        Ok(Revision {
            row: stored.get("id")?,
            number: stored.get("revision")?,
        })
    }
}

/// The topic that a thread has to itself. It is made when its first message goes out.
pub struct OwnTopic {
    pub key: String,
    pub name: String,
}

/// How far a message is on its way to being pinned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pin {
    Unwanted,
    Wanted,
    /// It is pinned, or the chat would not have it.
    Tried,
}

/// A message that waits.
pub struct Row {
    pub revision: Revision,
    pub key: String,
    pub text: String,
    pub markup: Markup,
    pub priority: Priority,
    pub turn: i64,
    /// The message in the chat that shows an earlier revision.
    pub message_id: Option<ServiceId>,
    /// Where it goes if it has no topic of its own.
    pub topic: Option<i64>,
    pub own_topic: Option<OwnTopic>,
    /// What has gone out in a form that cannot be edited, such as a file. No message repeats it.
    pub fixed: SentPrefix,
    /// What has gone out in any form. No file repeats it.
    pub shown: SentPrefix,
    /// An owner's private chat, if it goes there.
    pub recipient: Option<String>,
    /// The message that it answers.
    pub reply_to: Option<i64>,
    pub buttons: Vec<OfferedButton>,
    pub pin: Pin,
    pub file: Option<Attachment>,
}

impl Row {
    /// The start of a query whose results [`Row::read`] takes.
    const SELECT: &str = "SELECT id, revision, key, thread, turn, markup, urgent, message_id,
                                 text || coalesce(outcome, '') AS text,
                                 topic, topic_key, topic_name, filed, filed_hash, shown, shown_hash,
                                 recipient, reply_to, pin, file_name, file_text
                          FROM outbox";

    pub fn id(&self) -> i64 {
        self.revision.row
    }

    pub fn own_topic_key(&self) -> Option<&str> {
        self.own_topic.as_ref().map(|topic| &*topic.key)
    }

    /// Whether it is only text for the feed's chat, so that a catch-up file can stand in for it.
    pub fn is_plain_feed(&self) -> bool {
        let has_extras = !self.buttons.is_empty() || self.file.is_some();
        !has_extras && self.pin == Pin::Unwanted && self.recipient.is_none()
    }

    fn read(db: &Connection, stored: &rusqlite::Row) -> rusqlite::Result<Row> {
        let file = match (stored.get("file_name")?, stored.get("file_text")?) {
            (Some(name), Some(text)) => Some(Attachment { name, text }),
            _ => None,
        };
        let pin = match stored.get_ref("pin")?.as_str_or_null()? {
            None => Pin::Unwanted,
            Some("wanted") => Pin::Wanted,
            Some(_) => Pin::Tried,
        };
        let own_topic = match (stored.get("topic_key")?, stored.get("topic_name")?) {
            (Some(key), Some(name)) => Some(OwnTopic { key, name }),
            _ => None,
        };
        Ok(Row {
            revision: Revision::read(stored)?,
            key: stored.get("key")?,
            text: stored.get("text")?,
            markup: read_markup(stored)?,
            priority: Priority::read(stored)?,
            turn: stored.get("turn")?,
            message_id: stored.get("message_id")?,
            topic: stored.get("topic")?,
            own_topic,
            fixed: SentPrefix::read(stored, "filed", "filed_hash")?,
            shown: SentPrefix::read(stored, "shown", "shown_hash")?,
            recipient: stored.get("recipient")?,
            reply_to: stored.get("reply_to")?,
            buttons: buttons::offered(db, stored.get("id")?)?,
            pin,
            file,
        })
    }
}

fn read_markup(stored: &rusqlite::Row) -> rusqlite::Result<Markup> {
    let name: String = stored.get("markup")?;
    Ok(name.parse().unwrap_or_default())
}

impl ChatStore {
    /// The topic that the user named along with the chat.
    pub fn default_topic(&self) -> Option<i64> {
        self.default_topic
    }

    /// The lock that the chat's one sender holds.
    pub fn lock_name(&self) -> LockName {
        LockName::Of(self.owner())
    }

    /// A name that no other revision in any ledger has: digits, letters and `-`.
    pub fn unique_name(&self, revision: Revision) -> String {
        format!("{}-{}-{}", self.ledger.id, revision.row, revision.number)
    }

    fn owner(&self) -> StateOwner {
        StateOwner::Chat(self.chat)
    }

    /// Runs one statement in a transaction of its own. Returns how many rows it changed.
    fn execute(&self, sql: &str, values: impl rusqlite::Params) -> Result<usize> {
        self.ledger
            .write(|db| db.prepare_cached(sql)?.execute(values))
    }

    /// Gives out the place at the back of the queue.
    fn next_turn(&self, db: &Connection) -> rusqlite::Result<i64> {
        db.prepare_cached("UPDATE chats SET turns = turns + 1 WHERE id = :chat RETURNING turns")?
            .query_row(named_params! { ":chat": self.chat }, |chat| chat.get(0))
    }
}
