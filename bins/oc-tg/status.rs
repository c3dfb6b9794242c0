//! `--status`: what waits in each chat, and what was set aside.

use std::path::Path;

use anyhow::Result;
use oc::config::settings::Settings;
use oc::ledger::Ledger;
use oc::markup::telegram::plain_text;
use oc::openclaw;
use oc::sys::cli::Format;
use oc::sys::time::Time;
use oc::text::table;
use oc::wire::{Aside, OutboxState, print_all};

fn read(ledger: &Ledger) -> Result<Vec<OutboxState>> {
    ledger.read(|db| {
        let mut aside =
            db.prepare("SELECT key, error, text, html FROM outbox WHERE chat = ? AND state = 'aside' ORDER BY id")?;
        let set_aside = |row: &rusqlite::Row| {
            let stored: String = row.get(2)?;
            Ok(Aside {
                key: row.get(0)?,
                error: row.get(1)?,
                text: if row.get(3)? { plain_text(&stored) } else { stored },
            })
        };
        let sql = "SELECT id, bot, coalesce(moved_to, chat), delivered_at, error, held_until,
                   (SELECT count(*) FROM outbox o WHERE o.chat = c.id AND state = 'waiting') FROM chats c ORDER BY id";
        let chat = |row: &rusqlite::Row| {
            Ok(OutboxState {
                bot: row.get(1)?,
                chat: row.get(2)?,
                waiting: row.get(6)?,
                set_aside: aside.query_map([row.get::<_, i64>(0)?], set_aside)?.collect::<rusqlite::Result<_>>()?,
                delivered: row.get::<_, Option<i64>>(3)?.map(Time),
                held_until: Some(Time(row.get(5)?)).filter(|until| *until > Time::now()),
                error: row.get(4)?,
            })
        };
        db.prepare(sql)?.query_map([], chat)?.collect()
    })
}

pub fn print(state_dir: &Path, format: Format) -> Result<()> {
    let chats = Ledger::existing(state_dir)?
        .map(|ledger| read(&ledger))
        .transpose()?
        .unwrap_or_default();
    if format == Format::Json {
        return print_all(chats);
    }
    let row = |chat: &OutboxState| {
        let held = chat.held_until.map(|until| until.local("paused until %T"));
        let delivered = chat
            .delivered
            .map_or("never".into(), |time| time.local("%F %T"));
        [
            chat.chat.clone(),
            chat.bot.clone(),
            chat.waiting.to_string(),
            chat.set_aside.len().to_string(),
            delivered,
            held.or(chat.error.clone()).unwrap_or_default(),
        ]
    };
    table::print(
        &openclaw::masker(&Settings::load()?, &[])?,
        [
            "CHAT",
            "BOT",
            ">WAITING",
            ">ASIDE",
            "LAST DELIVERY",
            "TROUBLE",
        ],
        chats.iter().map(row),
    )?;
    let masker = openclaw::masker(&Settings::load()?, &[])?;
    let aside: Vec<_> = chats
        .iter()
        .flat_map(|chat| &chat.set_aside)
        .map(|row| {
            [
                row.key.clone(),
                row.error.clone(),
                table::cell(&masker, &row.text, 40),
            ]
        })
        .collect();
    if !aside.is_empty() {
        table::print(
            &openclaw::masker(&Settings::load()?, &[])?,
            ["SET ASIDE", "WHY", "TEXT"],
            aside,
        )?;
    }
    Ok(())
}
