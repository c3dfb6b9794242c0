//! `--check` and `--find-chat`: asking Telegram about the bot, for setting it up.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Result, anyhow, bail};
use oc::config::settings::Settings;
use oc::openclaw::discover::secrets;
use oc::telegram::api::{Api, Http};
use oc::telegram::config::{Bot, Chat};
use oc::telegram::errors::{self, Failure};
use oc::text;
use serde_json::{Value, json};

fn ask(api: &mut Http, method: &str, params: Value) -> Result<Value> {
    match api.call(method, &params, None) {
        Err(Failure::Moved(chat)) if params["chat_id"] != chat => {
            ask(api, method, json!({ "chat_id": chat }))
        }
        answer => answer.map_err(|failure| match failure {
            Failure::Person(advice) => anyhow!(advice),
            Failure::Passing(why) => {
                anyhow!("no answer from Telegram ({why}): check the network, or set HTTPS_PROXY")
            }
            Failure::NotBotApi(status) => anyhow!(errors::not_bot_api(status)),
            other => anyhow!("Telegram refused {method}: {other:?}"),
        }),
    }
}

fn name(chat: &Value) -> String {
    let name = ["title", "first_name", "username", "type"]
        .iter()
        .find_map(|field| chat[field].as_str());
    text::one_line(&text::clean(name.unwrap_or_default()))
}

pub fn check(settings: &Settings) -> Result<()> {
    let mut api = Http::new(Bot::load(settings)?);
    let me = ask(&mut api, "getMe", json!({}))?;
    writeln!(
        io::stdout(),
        "bot @{}",
        text::clean(me["username"].as_str().unwrap_or_default())
    )?;
    if let Some(chat) = settings
        .get("CHAT_ID")
        .map(|chat| Chat::parse(&chat))
        .transpose()?
    {
        let found = ask(&mut api, "getChat", json!({ "chat_id": chat.id }))?;
        writeln!(io::stdout(), "chat {} {}", found["id"], name(&found))?;
    }
    Ok(())
}

pub fn find_chat(settings: &Settings) -> Result<()> {
    let bot = Bot::load(settings)?;
    // A second caller of getUpdates ends OpenClaw's own poll, so doubt means no.
    let held = secrets::holds_token(settings, &bot.token)
        .map_err(|error| error.context("cannot tell whether OpenClaw uses this bot"))?;
    if held {
        bail!(
            "OpenClaw uses this bot, and looking for chats would break its polling: give the chat's number instead"
        );
    }
    let (updates, mut chats) = (
        ask(&mut Http::new(bot), "getUpdates", json!({ "timeout": 10 }))?,
        BTreeMap::new(),
    );
    for update in updates.as_array().into_iter().flatten() {
        for chat in ["message", "channel_post", "my_chat_member"].map(|kind| &update[kind]["chat"])
        {
            chats.extend(chat["id"].as_i64().map(|id| (id, name(chat))));
        }
    }
    if chats.is_empty() {
        bail!("nobody has written to the bot lately: send it a message in the chat, and try again");
    }
    Ok(chats
        .iter()
        .try_for_each(|(id, name)| writeln!(io::stdout(), "{id} {name}"))?)
}
