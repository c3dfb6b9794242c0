//! `--status`: what waits in each chat, and what was set aside.

use std::path::Path;

use anyhow::Result;

use crate::config::service::Service;
use crate::ledger::Ledger;
use crate::markup;
use crate::sys::time::Time;
use crate::text::mask::Masker;
use crate::text::table;
use crate::wire::OutboxState;

const CHAT_HEADER: [&str; 6] = [
    "CHAT",
    "BOT",
    ">WAITING",
    ">ASIDE",
    "LAST DELIVERY",
    "TROUBLE",
];
const ASIDE_HEADER: [&str; 3] = ["SET ASIDE", "WHY", "TEXT"];
/// How much of a message that was set aside the table shows.
const TEXT_UNITS_SHOWN: usize = 40;

/// The state of each chat of a service. Where there is no ledger, none is made.
pub fn read(state_dir: &Path, service: Service) -> Result<Vec<OutboxState>> {
    let Some(ledger) = Ledger::existing(state_dir)? else {
        return Ok(Vec::new());
    };
    let mut chats = ledger.outbox_states(markup::visible_text, Time::now())?;
    chats.retain(|chat| Service::of_bot(&chat.bot) == service);
    Ok(chats)
}

/// Prints a table of the chats, and one of the messages that were set aside if there are any.
pub fn print_tables(chats: &[OutboxState], masker: &Masker) -> Result<()> {
    table::print(masker, CHAT_HEADER, chats.iter().map(chat_cells))?;

    let mut set_aside = Vec::new();
    for message in chats.iter().flat_map(|chat| &chat.set_aside) {
        let start = table::cell(masker, &message.text, TEXT_UNITS_SHOWN);
        set_aside.push([message.key.clone(), message.error.clone(), start]);
    }
    if !set_aside.is_empty() {
        table::print(masker, ASIDE_HEADER, set_aside)?;
    }
    Ok(())
}

fn chat_cells(chat: &OutboxState) -> [String; 6] {
    let last_delivery = match chat.delivered {
        Some(time) => time.local("%F %T"),
        None => "never".to_owned(),
    };
    let trouble = match chat.held_until {
        Some(until) => until.local("paused until %T"),
        None => chat.error.clone().unwrap_or_default(),
    };
    [
        chat.chat.clone(),
        chat.bot.clone(),
        chat.waiting.to_string(),
        chat.set_aside.len().to_string(),
        last_delivery,
        trouble,
    ]
}
