//! Taking the answer to an order to where the order was given.
//!
//! The answer to a press is added to the message that had the button. Any other is a reply to the
//! order, in the same chat and topic.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, named_params};

use super::buttons::{self, Origin};
use super::orders::Place;
use super::{ChatStore, Priority, Revision, read_markup, subjects};
use crate::sys::time::Time;
use crate::wire::{Button, Markup, Op};

/// Whoever pressed a button looks at it for about this long. An edit makes no sound, so bad news
/// that comes later also gets a message of its own.
const ATTENTION: Duration = Duration::from_secs(20);

/// A message whose button was pressed.
pub struct PressedMessage {
    /// All that it says, with the outcome of earlier presses.
    pub text: String,
    pub markup: Markup,
    /// The answer is about the session that the message's title names.
    pub is_about_same_session: bool,
}

/// What [`ChatStore::route_answer`] has made of an op.
pub(super) enum Routed {
    /// It answers no order of this chat's.
    Ordinary,
    /// It is to be a reply to the message at this place.
    ReplyTo(Place),
    /// It is now part of this revision of another row.
    Added(Revision),
}

struct StoredOrder {
    place: Place,
    row: Option<i64>,
    alert: Option<String>,
    is_unanswered: bool,
    received_at: Time,
}

impl ChatStore {
    /// `outcome_of` words an op for the end of a message, if there is room for it there.
    pub(super) fn route_answer(
        &self,
        db: &Connection,
        op: &Op,
        outcome_of: impl Fn(&Op, &PressedMessage) -> Option<String>,
        now: Time,
    ) -> rusqlite::Result<Routed> {
        let Some(id) = &op.answers else {
            return Ok(Routed::Ordinary);
        };
        let Some(order) = self.find_order(db, id)? else {
            return Ok(Routed::Ordinary);
        };
        db.execute(
            "UPDATE orders SET command = NULL WHERE id = :id",
            named_params! { ":id": id },
        )?;
        // Only the first part of a long answer can go into the message.
        if order.is_unanswered
            && let Some(row) = order.row
            && let Some(message) = pressed_message(db, row, op)?
        {
            let outcome = outcome_of(op, &message);
            if let Some(outcome) = &outcome {
                add_outcome(db, row, outcome)?;
                if order.alert.is_none() {
                    adopt_session(db, row, op)?;
                }
            }
            self.queue_edit(db, row, Priority::Answer)?;
            let would_go_unseen = op.urgent && now - order.received_at > ATTENTION;
            if outcome.is_some() && !would_go_unseen {
                add_buttons(db, row, &op.actions, order.alert)?;
                let sql = "SELECT id, revision FROM outbox WHERE id = :row";
                let revision = db.query_row(sql, named_params! { ":row": row }, Revision::read)?;
                return Ok(Routed::Added(revision));
            }
        }
        Ok(Routed::ReplyTo(order.place))
    }

    fn find_order(&self, db: &Connection, id: &str) -> rusqlite::Result<Option<StoredOrder>> {
        let sql = "SELECT recipient, topic, message_id, row, alert, received_at,
                          command IS NOT NULL AS is_unanswered
                   FROM orders WHERE id = :id AND chat = :chat";
        let read = |stored: &rusqlite::Row| {
            Ok(StoredOrder {
                place: Place {
                    recipient: stored.get("recipient")?,
                    topic: stored.get("topic")?,
                    message_id: stored.get("message_id")?,
                },
                row: stored.get("row")?,
                alert: stored.get("alert")?,
                is_unanswered: stored.get("is_unanswered")?,
                received_at: Time(stored.get("received_at")?),
            })
        };
        db.query_row(sql, named_params! { ":id": id, ":chat": self.chat }, read)
            .optional()
    }
}

/// Returns `None` if the row has been pruned, or its message can no longer be edited.
fn pressed_message(db: &Connection, row: i64, op: &Op) -> rusqlite::Result<Option<PressedMessage>> {
    let sql = "SELECT text || coalesce(outcome, '') AS text, markup,
                      coalesce(session ->> 'key' = :key, 0) AND session ->> 'host' IS :host
                          AS is_about_same_session
               FROM outbox WHERE id = :row AND message_id IS NOT NULL";
    let key = op.session.as_ref().map(|session| session.handle());
    let host = op.session.as_ref().and_then(|it| it.host.as_deref());
    let values = named_params! { ":row": row, ":key": key, ":host": host };
    let read = |stored: &rusqlite::Row| {
        Ok(PressedMessage {
            text: stored.get("text")?,
            markup: read_markup(stored)?,
            is_about_same_session: stored.get("is_about_same_session")?,
        })
    };
    db.query_row(sql, values, read).optional()
}

fn add_outcome(db: &Connection, row: i64, outcome: &str) -> rusqlite::Result<()> {
    db.execute(
        "UPDATE outbox SET outcome = coalesce(outcome, '') || :outcome WHERE id = :row",
        named_params! { ":outcome": outcome, ":row": row },
    )?;
    Ok(())
}

/// A message that offered a choice of sessions is from now on about the one that was chosen.
fn adopt_session(db: &Connection, row: i64, op: &Op) -> rusqlite::Result<()> {
    db.execute(
        "UPDATE outbox SET session = coalesce(session, :session) WHERE id = :row",
        named_params! { ":session": subjects::stored_form(op), ":row": row },
    )?;
    Ok(())
}

/// An answer's buttons go when the alert does whose button led to them.
fn add_buttons(
    db: &Connection,
    row: i64,
    offered: &[Button],
    alert: Option<String>,
) -> rusqlite::Result<()> {
    for button in offered {
        let button = Button {
            alert: alert.clone(),
            ..button.clone()
        };
        buttons::add(db, row, &button, Origin::Answer)?;
    }
    Ok(())
}
