//! Storing ops as rows, in the transaction that redeems their acks.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, named_params};

use super::answers::Routed;
use super::{
    ChatStore, OwnTopic, Place, PressedMessage, Priority, Revision, SentPrefix, ServiceId, buttons,
    subjects,
};
use crate::ledger::ack::Standing;
use crate::sys::time::Time;
use crate::wire::{Acks, Op, Verb};

/// An op with its acks, or the acks of a mark.
pub struct Incoming {
    pub op: Option<Op>,
    pub acks: Acks,
}

/// What became of an [`Incoming`] record.
pub struct Stored {
    /// A mark has none, and neither has an op that a newer run will bring again.
    pub revision: Option<Revision>,
    /// The acks that are another ledger's.
    pub foreign_acks: Acks,
}

/// The choices about an op that are not the ledger's to make.
pub trait Placement {
    /// The topic of its own that a new row gets.
    fn own_topic(&self, op: &Op) -> Option<OwnTopic>;

    /// What to add to a message for this answer to a press of its button, if there is room.
    fn outcome(&self, answer: &Op, message: &PressedMessage) -> Option<String>;
}

/// The row that an edit is for.
struct EditTarget {
    row: i64,
    shown: SentPrefix,
    priority: Priority,
    has_gone_out: bool,
    message_id: Option<ServiceId>,
}

impl EditTarget {
    /// An alert's message rings once, and not at all if its trouble ends first.
    fn priority_after(&self, op: &Op) -> Priority {
        if op.pin.is_some() && self.has_gone_out {
            Priority::Update
        } else if op.level.is_none() || self.priority == Priority::Answer {
            self.priority.max(Priority::of(op))
        } else if !self.has_gone_out {
            Priority::of(op)
        } else if self.message_id.is_some() {
            Priority::Update
        } else {
            Priority::Ordinary
        }
    }
}

impl ChatStore {
    /// Stores the ops and redeems the acks, all in one transaction. Once this returns, other
    /// ledgers' acks may be passed on.
    pub fn take_in(
        &self,
        records: &[Incoming],
        placement: &impl Placement,
        now: Time,
    ) -> Result<Vec<Stored>> {
        let stored = self.ledger.write(|db| {
            let mut stored = Vec::with_capacity(records.len());
            for record in records {
                let redeemed = self.ledger.redeem(db, &record.acks)?;
                let revision = match (&record.op, redeemed.standing) {
                    (Some(op), Standing::Current) => Some(self.put(db, op, placement, now)?),
                    _ => None,
                };
                stored.push(Stored {
                    revision,
                    foreign_acks: redeemed.foreign,
                });
            }
            Ok(stored)
        })?;
        if stored.iter().any(|record| !record.foreign_acks.is_empty()) {
            self.ledger.sync()?;
        }
        Ok(stored)
    }

    /// An edit of an unknown key makes a new row, as a send does.
    fn put(
        &self,
        db: &Connection,
        op: &Op,
        placement: &impl Placement,
        now: Time,
    ) -> rusqlite::Result<Revision> {
        let outcome_of = |op: &Op, message: &PressedMessage| placement.outcome(op, message);
        match self.route_answer(db, op, outcome_of, now)? {
            Routed::Added(revision) => return Ok(revision),
            Routed::ReplyTo(place) => return self.insert_reply(db, op, &place, now),
            Routed::Ordinary => {}
        }
        let target = match op.op {
            Verb::Send => None,
            Verb::Edit => self.latest_with_key(db, &op.key)?,
        };
        let revision = match &target {
            Some(target) => self.revise(db, target, op, now)?,
            None => self.insert(db, op, placement.own_topic(op), now)?,
        };
        let has_gone_out = target.is_some_and(|target| target.has_gone_out);
        if op.level.is_some() && !has_gone_out {
            self.set_unsent_alerts(db, revision.row, &op.reports)?;
            // An alert that others have joined belongs in no one session's topic.
            self.refile(db, revision.row, op, placement.own_topic(op))?;
        }
        self.end_alerts(db, &op.ends)?;
        Ok(revision)
    }

    fn insert_reply(
        &self,
        db: &Connection,
        op: &Op,
        order: &Place,
        now: Time,
    ) -> rusqlite::Result<Revision> {
        let revision = self.insert(db, op, None, now)?;
        let sql = "UPDATE outbox SET recipient = :recipient, topic = :topic, reply_to = :reply_to
                   WHERE id = :row";
        db.prepare_cached(sql)?.execute(named_params! {
            ":recipient": order.recipient,
            ":topic": order.topic,
            ":reply_to": order.message_id,
            ":row": revision.row,
        })?;
        Ok(revision)
    }

    fn refile(
        &self,
        db: &Connection,
        row: i64,
        op: &Op,
        own_topic: Option<OwnTopic>,
    ) -> rusqlite::Result<()> {
        let sql = "UPDATE outbox
                   SET thread = :thread, topic_key = :topic_key, topic_name = :topic_name
                   WHERE id = :row";
        db.prepare_cached(sql)?.execute(named_params! {
            ":thread": op.thread,
            ":topic_key": own_topic.as_ref().map(|topic| &topic.key),
            ":topic_name": own_topic.as_ref().map(|topic| &topic.name),
            ":row": row,
        })?;
        Ok(())
    }

    fn latest_with_key(&self, db: &Connection, key: &str) -> rusqlite::Result<Option<EditTarget>> {
        let sql = "SELECT id, shown, shown_hash, urgent, delivered > 0 AS has_gone_out, message_id
                   FROM outbox
                   WHERE id = (SELECT max(id) FROM outbox WHERE chat = :chat AND key = :key)";
        let read = |stored: &rusqlite::Row| {
            Ok(EditTarget {
                row: stored.get("id")?,
                shown: SentPrefix::read(stored, "shown", "shown_hash")?,
                priority: Priority::read(stored)?,
                has_gone_out: stored.get("has_gone_out")?,
                message_id: stored.get("message_id")?,
            })
        };
        db.prepare_cached(sql)?
            .query_row(named_params! { ":chat": self.chat, ":key": key }, read)
            .optional()
    }

    /// A row that still waits keeps its place in the queue. Any other goes to the back.
    fn revise(
        &self,
        db: &Connection,
        target: &EditTarget,
        op: &Op,
        now: Time,
    ) -> rusqlite::Result<Revision> {
        // Only new lines count towards a backlog, or a few long messages would pass for a flood.
        let new_lines = match target.shown.rest(&op.text) {
            Some(rest) => rest.lines().count() as i64,
            None => 0,
        };
        let sql = "UPDATE outbox
                   SET text = :text, markup = :markup, lines = :lines, urgent = :urgent,
                       session = :session, outcome = iif(markup = :markup, outcome, NULL),
                       revision = revision + 1, changed_at = :now, error = NULL,
                       turn = iif(state = 'waiting', turn, :back_of_queue), state = 'waiting'
                   WHERE id = :row
                   RETURNING id, revision";
        let values = named_params! {
            ":text": op.text,
            ":markup": op.format.name(),
            ":lines": new_lines,
            ":session": subjects::stored_form(op),
            ":urgent": target.priority_after(op).number(),
            ":now": now.0,
            ":back_of_queue": self.next_turn(db)?,
            ":row": target.row,
        };
        buttons::replace(db, target.row, &op.actions)?;
        db.prepare_cached(sql)?.query_row(values, Revision::read)
    }

    fn insert(
        &self,
        db: &Connection,
        op: &Op,
        own_topic: Option<OwnTopic>,
        now: Time,
    ) -> rusqlite::Result<Revision> {
        let sql = "INSERT INTO outbox (chat, key, thread, state, turn, urgent, markup, lines,
                                       topic, topic_key, topic_name, changed_at, text,
                                       session, pin, file_name, file_text)
                   VALUES (:chat, :key, :thread, 'waiting', :turn, :urgent, :markup, :lines,
                           :topic, :topic_key, :topic_name, :now, :text,
                           :session, :pin, :file_name, :file_text)
                   RETURNING id, revision";
        let values = named_params! {
            ":chat": self.chat,
            ":key": op.key,
            ":thread": op.thread,
            ":turn": self.next_turn(db)?,
            ":urgent": Priority::of(op).number(),
            ":markup": op.format.name(),
            ":lines": op.text.lines().count() as i64,
            ":topic": self.default_topic,
            ":topic_key": own_topic.as_ref().map(|topic| &topic.key),
            ":topic_name": own_topic.as_ref().map(|topic| &topic.name),
            ":now": now.0,
            ":text": op.text,
            ":session": subjects::stored_form(op),
            ":pin": op.pin.as_ref().map(|_| "wanted"),
            ":file_name": op.file.as_ref().map(|file| &file.name),
            ":file_text": op.file.as_ref().map(|file| &file.text),
        };
        let revision = db.prepare_cached(sql)?.query_row(values, Revision::read)?;
        for button in &op.actions {
            buttons::add(db, revision.row, button, buttons::Origin::Op)?;
        }
        Ok(revision)
    }
}
