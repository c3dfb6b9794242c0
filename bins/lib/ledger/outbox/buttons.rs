//! The buttons under a row's message.
//!
//! The chat sees only a button's label and its random id. What it does stays here, so a press can do
//! nothing that was not offered. A button is offered, paused while its message asks "are you sure?",
//! or gone. One that is gone stays in the table, so that a later edit cannot offer it again.

use rusqlite::{Connection, named_params};

use super::{ChatStore, Priority};
use crate::wire::Button;

/// What the chat is given of a button.
#[derive(Clone, Debug, PartialEq)]
pub struct OfferedButton {
    pub id: String,
    pub label: String,
}

/// What brought a button to its row.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// An op that sends or edits the row.
    Op,
    /// The answer to a press of another of its buttons.
    Answer,
}

pub(super) fn offered(db: &Connection, row: i64) -> rusqlite::Result<Vec<OfferedButton>> {
    let sql =
        "SELECT id, label FROM buttons WHERE row = :row AND state = 'offered' ORDER BY number";
    let read = |stored: &rusqlite::Row| {
        Ok(OfferedButton {
            id: stored.get("id")?,
            label: stored.get("label")?,
        })
    };
    db.prepare_cached(sql)?
        .query_map(named_params! { ":row": row }, read)?
        .collect()
}

pub(super) fn add(
    db: &Connection,
    row: i64,
    button: &Button,
    origin: Origin,
) -> rusqlite::Result<()> {
    let sql = "INSERT INTO buttons (row, label, command, alert, in_answer)
               VALUES (:row, :label, :command, :alert, :in_answer)";
    db.prepare_cached(sql)?.execute(named_params! {
        ":row": row,
        ":label": button.label,
        ":command": meaning(button),
        ":alert": button.alert,
        ":in_answer": origin == Origin::Answer,
    })?;
    Ok(())
}

fn meaning(button: &Button) -> String {
    serde_json::to_string(&button.command).unwrap_or_default()
}

/// Gives a row the buttons of its newest op. One that it had before keeps its id and its state.
pub(super) fn replace(db: &Connection, row: i64, buttons: &[Button]) -> rusqlite::Result<()> {
    let relabel = "UPDATE buttons SET label = :label
                   WHERE row = :row AND command = :command AND NOT in_answer";
    let withdraw = "UPDATE buttons SET state = 'gone'
                    WHERE row = :row AND NOT in_answer
                      AND command NOT IN (SELECT value FROM json_each(:commands))";
    let commands: Vec<String> = buttons.iter().map(meaning).collect();
    db.prepare_cached(withdraw)?.execute(named_params! {
        ":row": row,
        ":commands": serde_json::to_string(&commands).unwrap_or_default(),
    })?;
    for (button, command) in buttons.iter().zip(&commands) {
        let values = named_params! { ":label": button.label, ":row": row, ":command": command };
        if db.prepare_cached(relabel)?.execute(values)? == 0 {
            add(db, row, button, Origin::Op)?;
        }
    }
    Ok(())
}

/// Takes away a row's buttons for one alert, or all of them if no other alert has any there.
pub(super) fn withdraw(db: &Connection, row: i64, alert: Option<&str>) -> rusqlite::Result<()> {
    let sql = "UPDATE buttons SET state = 'gone'
               WHERE row = :row AND (alert = :alert OR NOT EXISTS (
                   SELECT 1 FROM buttons WHERE row = :row AND state != 'gone' AND alert != :alert
               ))";
    db.prepare_cached(sql)?
        .execute(named_params! { ":row": row, ":alert": alert })?;
    Ok(())
}

/// Hides a row's buttons while it asks a question.
pub(super) fn pause(db: &Connection, row: i64, alert: Option<&str>) -> rusqlite::Result<()> {
    let sql = "UPDATE buttons SET state = iif(in_answer, 'gone', 'paused')
               WHERE row = :row AND state = 'offered' AND (:alert IS NULL OR alert IS NULL OR alert = :alert)";
    db.execute(sql, named_params! { ":row": row, ":alert": alert })?;
    Ok(())
}

/// Takes the question away, and offers the paused buttons again. Their new ids keep a late copy of
/// the first press from counting.
pub(super) fn resume(db: &Connection, row: i64) -> rusqlite::Result<()> {
    let values = named_params! { ":row": row };
    db.execute(
        "UPDATE buttons SET state = 'gone' WHERE row = :row AND in_answer",
        values,
    )?;
    db.execute(
        "UPDATE buttons SET state = 'offered', id = lower(hex(randomblob(12)))
         WHERE row = :row AND state = 'paused'",
        values,
    )?;
    Ok(())
}

impl ChatStore {
    /// Takes away the buttons of an alert that is over, and queues the edits that show it.
    pub(super) fn withdraw_buttons_of(&self, db: &Connection, alert: &str) -> rusqlite::Result<()> {
        let sql = "SELECT DISTINCT row FROM buttons JOIN outbox ON outbox.id = row
                   WHERE alert = :alert AND buttons.state != 'gone' AND chat = :chat";
        let values = named_params! { ":alert": alert, ":chat": self.chat };
        let rows: Vec<i64> = db
            .prepare_cached(sql)?
            .query_map(values, |found| found.get(0))?
            .collect::<rusqlite::Result<_>>()?;
        for row in rows {
            withdraw(db, row, Some(alert))?;
            self.queue_edit(db, row, Priority::Update)?;
        }
        Ok(())
    }

    /// Makes a new revision of a row whose buttons or outcome have changed. One that has yet to go
    /// out keeps its priority, and one that has no message any more is left alone.
    pub(super) fn queue_edit(
        &self,
        db: &Connection,
        row: i64,
        priority: Priority,
    ) -> rusqlite::Result<()> {
        let sql = "UPDATE outbox
                   SET revision = revision + 1, lines = 0, state = 'waiting',
                       urgent = iif(state = 'waiting', max(urgent, :priority), :priority),
                       turn = iif(state = 'waiting', turn, :back_of_queue)
                   WHERE id = :row AND (state = 'waiting' OR message_id IS NOT NULL)";
        db.prepare_cached(sql)?.execute(named_params! {
            ":priority": priority.number(),
            ":back_of_queue": self.next_turn(db)?,
            ":row": row,
        })?;
        Ok(())
    }
}
