//! Listening: what people write to the bot, and which of its buttons they press.
//!
//! Anybody can write to a bot. An [`Update`] says only who did what where; whether it counts is for
//! the caller to decide.

use serde_json::{Value, json};

use super::api::Api;
use super::requests::Telegram;
use crate::outbox::sink::Failure;
use crate::sys::time::Time;
use crate::text;

/// How long Telegram waits for an update before it answers that there is none. It allows 50.
pub(super) const POLL_SECONDS: u64 = 25;
const NAME_UNITS: usize = 40;
const NOTE_UNITS: usize = 190;
/// A message with one of these fields was not typed just now by the user whom it names: it is an
/// anonymous admin's or a channel's, a forward, an inline bot's or an edit.
const NOT_OWN_WORDS: [&str; 5] = [
    "sender_chat",
    "forward_origin",
    "is_automatic_forward",
    "via_bot",
    "edit_date",
];

pub struct Update {
    /// A poll with this offset tells Telegram that the update has been dealt with.
    pub next_offset: i64,
    /// It is `None` for anything but a person's own text, or a press.
    pub deed: Option<Deed>,
}

/// Something that a person has done.
#[derive(Clone, Debug)]
pub struct Deed {
    pub person: Person,
    pub chat: Origin,
    /// The message that was typed, or whose button was pressed.
    pub message_id: i64,
    pub topic: Option<i64>,
    pub kind: DeedKind,
}

#[derive(Clone, Debug)]
pub enum DeedKind {
    Typed(Typed),
    Pressed(Press),
}

#[derive(Clone, Debug, Default)]
pub struct Typed {
    pub text: String,
    pub date: Time,
    /// Telegram has found a command at its very start.
    pub starts_with_command: bool,
    pub replies_to: Option<RepliedTo>,
}

#[derive(Clone, Copy, Debug)]
pub struct RepliedTo {
    pub message_id: i64,
    pub author: i64,
}

#[derive(Clone, Debug)]
pub struct Press {
    pub query_id: String,
    /// The person's client chooses this, so it may be anything.
    pub data: String,
}

#[derive(Clone, Debug)]
pub struct Person {
    pub id: i64,
    /// It is on one line, and safe to print.
    pub name: String,
}

/// The chat that something happened in.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub id: i64,
    pub username: Option<String>,
}

/// A line of the menu that a `/` opens.
pub struct MenuItem {
    pub command: &'static str,
    pub description: &'static str,
}

impl Deed {
    /// A private chat has the id of its person.
    pub fn is_in_private(&self) -> bool {
        self.chat.id == self.person.id
    }
}

impl Origin {
    /// Whether this is the chat that `CHAT_ID` names by number or by `@name`.
    pub fn is_named(&self, name: &str) -> bool {
        match (name.strip_prefix('@'), &self.username) {
            (Some(name), Some(username)) => name.eq_ignore_ascii_case(username),
            _ => name.parse() == Ok(self.id),
        }
    }
}

impl<A: Api> Telegram<A> {
    /// Waits for updates. Telegram allows a bot one listener, so this ends any other program's poll.
    pub fn poll(&self, offset: Option<i64>) -> Result<Vec<Update>, Failure> {
        // The list of kinds stays in force for later callers, so it is always given.
        let mut params = json!({
            "timeout": POLL_SECONDS,
            "allowed_updates": ["message", "callback_query"],
        });
        if let Some(offset) = offset {
            params["offset"] = json!(offset);
        }
        let updates = self.api.call("getUpdates", &params, None)?;
        let updates = updates.as_array().into_iter().flatten();
        Ok(updates.filter_map(read_update).collect())
    }

    /// Tells Telegram that the updates before `offset` have been dealt with.
    pub fn confirm(&self, offset: i64) -> Result<(), Failure> {
        let params = json!({ "offset": offset, "limit": 1 });
        self.api.call("getUpdates", &params, None)?;
        Ok(())
    }

    /// Stops a button's spinner, and shows `note` to whoever pressed it.
    pub fn answer_press(&self, query_id: &str, note: &str) -> Result<(), Failure> {
        let mut params = json!({ "callback_query_id": query_id });
        if !note.is_empty() {
            params["text"] = json!(text::cut(note, NOTE_UNITS));
        }
        self.api.call("answerCallbackQuery", &params, None)?;
        Ok(())
    }

    /// Gives one person a menu in one chat. Nobody else sees it.
    pub fn set_menu(&self, menu: &[MenuItem], chat: &str, person: i64) -> Result<(), Failure> {
        let scope = match chat.parse::<i64>() {
            Ok(id) if id == person => json!({ "type": "chat", "chat_id": id }),
            Ok(id) => json!({ "type": "chat_member", "chat_id": id, "user_id": person }),
            Err(_) => json!({ "type": "chat_member", "chat_id": chat, "user_id": person }),
        };
        let line =
            |item: &MenuItem| json!({ "command": item.command, "description": item.description });
        let commands: Vec<Value> = menu.iter().map(line).collect();
        let params = json!({ "commands": commands, "scope": scope });
        self.api.call("setMyCommands", &params, None)?;
        Ok(())
    }
}

fn read_update(update: &Value) -> Option<Update> {
    let deed = read_typed(&update["message"]).or_else(|| read_press(&update["callback_query"]));
    Some(Update {
        next_offset: update["update_id"].as_i64()?.saturating_add(1),
        deed,
    })
}

fn read_typed(message: &Value) -> Option<Deed> {
    if NOT_OWN_WORDS.iter().any(|field| !message[field].is_null()) {
        return None;
    }
    let is_command_at_start =
        |entity: &Value| entity["type"] == "bot_command" && entity["offset"] == 0;
    let mut entities = message["entities"].as_array().into_iter().flatten();
    let typed = Typed {
        text: message["text"].as_str()?.to_owned(),
        date: Time(message["date"].as_i64()?.saturating_mul(1000)),
        starts_with_command: entities.any(is_command_at_start),
        replies_to: read_replied_to(&message["reply_to_message"]),
    };
    read_deed(&message["from"], message, DeedKind::Typed(typed))
}

fn read_replied_to(message: &Value) -> Option<RepliedTo> {
    // In a topic, a message that answers nothing is said to answer the topic's opening.
    if !message["forum_topic_created"].is_null() {
        return None;
    }
    Some(RepliedTo {
        message_id: message["message_id"].as_i64()?,
        author: message["from"]["id"].as_i64().unwrap_or_default(),
    })
}

/// A press names the real user, even an anonymous admin. Its message's `from` is the bot.
fn read_press(query: &Value) -> Option<Deed> {
    let press = Press {
        query_id: query["id"].as_str()?.to_owned(),
        data: query["data"].as_str().unwrap_or_default().to_owned(),
    };
    read_deed(&query["from"], &query["message"], DeedKind::Pressed(press))
}

fn read_deed(from: &Value, message: &Value, kind: DeedKind) -> Option<Deed> {
    if from["is_bot"] == true {
        return None;
    }
    let name = text::one_line(&text::clean(
        from["first_name"].as_str().unwrap_or_default(),
    ));
    // A reply in a forum's General topic has a thread id too, and nothing can be sent to that.
    let topic = if message["is_topic_message"] == true {
        message["message_thread_id"].as_i64()
    } else {
        None
    };
    Some(Deed {
        person: Person {
            id: from["id"].as_i64()?,
            name: text::cut(&name, NAME_UNITS).into_owned(),
        },
        chat: Origin {
            id: message["chat"]["id"].as_i64()?,
            username: message["chat"]["username"].as_str().map(str::to_owned),
        },
        message_id: message["message_id"].as_i64()?,
        topic,
        kind,
    })
}
