//! What the owners have asked for.
//!
//! `oc-bot` stores an [`Order`] before it prints the command and before it confirms the update. So an
//! update that comes again is known by its id, and a command that a crash loses in the pipe is still
//! here. It is dropped in the transaction that queues its answer.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, named_params};

use super::{ChatStore, buttons};
use crate::sys::time::Time;
use crate::wire::{Action, Command};

/// Where a message is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    /// An owner's private chat, if it is not in the store's own chat.
    pub recipient: Option<String>,
    pub topic: Option<i64>,
    pub message_id: i64,
}

pub struct Order<'a> {
    pub id: &'a str,
    pub place: &'a Place,
    /// What to print again if no answer comes.
    pub command: Option<&'a Command>,
}

/// What a press of a button comes to.
#[derive(Debug, PartialEq)]
pub enum Pressed {
    /// The button is used up, and this command is stored as an order.
    Taken(Box<Command>),
    /// It has been pressed before, or what it was for is over.
    Gone,
    /// Its message is on its way, and the service has not yet told us that message's id.
    TooEarly,
    /// No such button was put under that message.
    Unknown,
}

struct StoredButton {
    row: i64,
    command: String,
    alert: Option<String>,
    is_offered: bool,
    recipient: Option<String>,
    message_id: Option<i64>,
    is_waiting: bool,
}

impl ChatStore {
    /// Stores a typed order. Returns false if it is known already.
    pub fn take_order(&self, order: &Order, now: Time) -> Result<bool> {
        self.ledger
            .write(|db| self.insert_order(db, order, None, now))
    }

    fn insert_order(
        &self,
        db: &Connection,
        order: &Order,
        button: Option<&StoredButton>,
        now: Time,
    ) -> rusqlite::Result<bool> {
        let sql = "INSERT OR IGNORE INTO orders
                       (id, chat, recipient, topic, message_id, row, alert, command, received_at)
                   VALUES (:id, :chat, :recipient, :topic, :message_id, :row, :alert, :command, :now)";
        let command = order.command.and_then(|it| serde_json::to_string(it).ok());
        let inserted = db.prepare_cached(sql)?.execute(named_params! {
            ":id": order.id,
            ":chat": self.chat,
            ":recipient": order.place.recipient,
            ":topic": order.place.topic,
            ":message_id": order.place.message_id,
            ":row": button.map(|button| button.row),
            ":alert": button.and_then(|button| button.alert.as_ref()),
            ":command": command,
            ":now": now.0,
        })?;
        Ok(inserted > 0)
    }

    /// Uses up the button with this id, if it is offered under the message at `place`, and stores its
    /// command as an order from `by`.
    pub fn press(&self, id: &str, place: &Place, by: &str, now: Time) -> Result<Pressed> {
        self.ledger.write(|db| {
            let Some(button) = self.find_button(db, id)? else {
                return Ok(Pressed::Unknown);
            };
            if button.is_waiting && button.message_id.is_none() {
                return Ok(Pressed::TooEarly);
            }
            let is_under_that_message =
                button.recipient == place.recipient && button.message_id == Some(place.message_id);
            if !is_under_that_message {
                return Ok(Pressed::Unknown);
            }
            if !button.is_offered {
                return Ok(Pressed::Gone);
            }
            let Ok(mut command) = serde_json::from_str::<Command>(&button.command) else {
                return Ok(Pressed::Unknown);
            };
            use_up(db, &button, &command)?;

            let order_id = format!("button-{id}");
            command.id = Some(order_id.clone());
            command.by = Some(by.to_owned());
            // A button that has a time of its own lapses, as any command does.
            command.ts.get_or_insert(now);
            let order = Order {
                id: &order_id,
                place,
                command: Some(&command),
            };
            self.insert_order(db, &order, Some(&button), now)?;
            Ok(Pressed::Taken(Box::new(command)))
        })
    }

    fn find_button(&self, db: &Connection, id: &str) -> rusqlite::Result<Option<StoredButton>> {
        let sql = "SELECT row, command, alert, buttons.state = 'offered' AS is_offered,
                          recipient, message_id, outbox.state = 'waiting' AS is_waiting
                   FROM buttons JOIN outbox ON outbox.id = row
                   WHERE buttons.id = :id AND chat = :chat";
        let read = |stored: &rusqlite::Row| {
            Ok(StoredButton {
                row: stored.get("row")?,
                command: stored.get("command")?,
                alert: stored.get("alert")?,
                is_offered: stored.get("is_offered")?,
                recipient: stored.get("recipient")?,
                message_id: stored.get("message_id")?,
                is_waiting: stored.get("is_waiting")?,
            })
        };
        db.query_row(sql, named_params! { ":id": id, ":chat": self.chat }, read)
            .optional()
    }

    /// The commands received since `since` whose answers have not reached the outbox, oldest first.
    pub fn unanswered_orders(&self, since: Time) -> Result<Vec<Command>> {
        let sql = "SELECT command FROM orders
                   WHERE chat = :chat AND command IS NOT NULL AND received_at >= :since
                   ORDER BY rowid";
        let values = named_params! { ":chat": self.chat, ":since": since.0 };
        let stored: Vec<String> = self.ledger.read(|db| {
            db.prepare(sql)?
                .query_map(values, |order| order.get(0))?
                .collect()
        })?;
        let commands = stored.iter().map(|json| serde_json::from_str(json));
        Ok(commands.flatten().collect())
    }
}

/// Changes the buttons of a row as a press of `button` requires.
fn use_up(db: &Connection, button: &StoredButton, command: &Command) -> rusqlite::Result<()> {
    let alert = button.alert.as_deref();
    if command.ask {
        buttons::pause(db, button.row, alert)
    } else if command.action == Action::Cancel {
        buttons::resume(db, button.row)
    } else {
        buttons::withdraw(db, button.row, alert)
    }
}
