//! The state of every chat's outbox, for a person to look at.

use anyhow::Result;
use rusqlite::{Connection, named_params};

use super::read_markup;
use crate::ledger::Ledger;
use crate::sys::time::Time;
use crate::wire::{Aside, Markup, OutboxState};

impl Ledger {
    /// `plain_text` takes the markup out of the messages that were set aside.
    pub fn outbox_states(
        &self,
        plain_text: fn(&str, Markup) -> String,
        now: Time,
    ) -> Result<Vec<OutboxState>> {
        let sql =
            "SELECT id, bot, coalesce(moved_to, chat) AS name, delivered_at, held_until, error,
                          (SELECT count(*) FROM outbox
                           WHERE outbox.chat = chats.id AND state = 'waiting') AS waiting
                   FROM chats ORDER BY id";
        self.read(|db| {
            let read = |chat: &rusqlite::Row| {
                let delivered_at: Option<i64> = chat.get("delivered_at")?;
                let held_until = Time(chat.get("held_until")?);
                Ok(OutboxState {
                    bot: chat.get("bot")?,
                    chat: chat.get("name")?,
                    waiting: chat.get("waiting")?,
                    set_aside: rows_set_aside(db, chat.get("id")?, plain_text)?,
                    delivered: delivered_at.map(Time),
                    held_until: if held_until > now {
                        Some(held_until)
                    } else {
                        None
                    },
                    error: chat.get("error")?,
                })
            };
            db.prepare(sql)?.query_map([], read)?.collect()
        })
    }
}

fn rows_set_aside(
    db: &Connection,
    chat: i64,
    plain_text: fn(&str, Markup) -> String,
) -> rusqlite::Result<Vec<Aside>> {
    let sql = "SELECT key, error, text, markup FROM outbox
               WHERE chat = :chat AND state = 'aside' ORDER BY id";
    let read = |stored: &rusqlite::Row| {
        let text: String = stored.get("text")?;
        Ok(Aside {
            key: stored.get("key")?,
            error: stored.get("error")?,
            text: plain_text(&text, read_markup(stored)?),
        })
    };
    db.prepare_cached(sql)?
        .query_map(named_params! { ":chat": chat }, read)?
        .collect()
}
