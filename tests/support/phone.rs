//! A person with a phone, who types in the fake Telegram and presses its buttons.

use std::sync::atomic::{AtomicI64, Ordering};

use oc::sys::time::Time;
use serde_json::{Value, json};

use super::store::with;
use super::telegram::{Message, Telegram};
use super::{CHAT, TOKEN, until};

pub const OWNER: i64 = 1001;
pub const STRANGER: i64 = 2002;

/// Numbers the updates and what people type, apart from the bot's messages.
static NEXT_ID: AtomicI64 = AtomicI64::new(50_000);

fn next_id() -> i64 {
    NEXT_ID.fetch_add(1, Ordering::Relaxed)
}

#[derive(Clone, Copy)]
pub struct Phone<'a> {
    pub telegram: &'a Telegram,
    pub user: i64,
    pub chat: i64,
}

/// One of the bot's messages, as it was when somebody looked.
pub struct Seen {
    pub id: i64,
    pub message: Message,
}

impl Seen {
    pub fn data(&self, label: &str) -> String {
        let mut buttons = self.message.buttons.iter();
        let button = buttons.find(|button| button.label == label);
        button.expect("no such button").data.clone()
    }

    /// What makes a typed message a reply to this one.
    pub fn as_replied_to(&self) -> Value {
        let bot: i64 = TOKEN.split(':').next().unwrap().parse().unwrap();
        json!({ "reply_to_message": { "message_id": self.id, "from": { "id": bot } } })
    }
}

impl Phone<'_> {
    /// The owner, in the feed's chat.
    pub fn of_owner(telegram: &Telegram) -> Phone<'_> {
        Phone {
            telegram,
            user: OWNER,
            chat: CHAT,
        }
    }

    fn person(&self) -> Value {
        json!({ "id": self.user, "is_bot": false, "first_name": "Mina" })
    }

    /// A message as Telegram would describe it, with `fields` laid over it.
    pub fn message(&self, text: &str, fields: Value) -> Value {
        let mut message = json!({
            "message_id": next_id(),
            "from": self.person(),
            "chat": { "id": self.chat },
            "date": Time::now().0 / 1000,
            "text": text,
        });
        if text.starts_with('/') {
            message["entities"] = json!([{ "type": "bot_command", "offset": 0 }]);
        }
        with(message, fields)
    }

    pub fn deliver(&self, kind: &str, content: Value) {
        self.telegram
            .push_update(json!({ "update_id": next_id(), kind: content }));
    }

    /// Returns the message's id.
    pub fn types(&self, text: &str) -> i64 {
        self.types_with(text, json!({}))
    }

    pub fn types_with(&self, text: &str, fields: Value) -> i64 {
        let message = self.message(text, fields);
        let id = message["message_id"].as_i64().unwrap();
        self.deliver("message", message);
        id
    }

    /// Sends any data as a press under any message. Returns the query's id.
    pub fn sends_press(&self, message_id: i64, data: &str) -> String {
        let id = next_id().to_string();
        let message = json!({ "message_id": message_id, "chat": { "id": self.chat } });
        let query = json!({ "id": id, "from": self.person(), "message": message, "data": data });
        self.deliver("callback_query", query);
        id
    }

    /// Waits for a message with this button, and presses it.
    #[track_caller]
    pub fn presses(&self, label: &str) -> Seen {
        let seen = self.finds(label, |message| message.labels().contains(&label));
        self.sends_press(seen.id, &seen.data(label));
        seen
    }

    /// Waits for the answer to a press, and returns the note that it shows.
    #[track_caller]
    pub fn is_told(&self, query: &str) -> String {
        let mut note = None;
        until("the answer to a press", || {
            let chats = self.telegram.chats();
            let mut calls = chats.calls.iter();
            let answer = calls.find(|call| call.params["callback_query_id"] == query);
            note = answer.map(|call| call.params["text"].as_str().unwrap_or_default().to_owned());
            note.is_some()
        });
        note.unwrap()
    }

    /// Waits for a message with these words in its text or caption.
    #[track_caller]
    pub fn reads(&self, words: &str) -> Seen {
        self.finds(words, |message| {
            let caption = message.caption.as_deref().unwrap_or_default();
            message.text.contains(words) || caption.contains(words)
        })
    }

    /// Types a command, and waits for the reply to it.
    #[track_caller]
    pub fn asks(&self, text: &str) -> Seen {
        self.answer_to(self.types(text))
    }

    #[track_caller]
    pub fn answer_to(&self, typed: i64) -> Seen {
        self.finds("a reply", |message| message.reply_to == Some(typed))
    }

    /// Waits for a message in this chat that is as `wanted`, and returns the newest.
    #[track_caller]
    pub fn finds(&self, what: &str, wanted: impl Fn(&Message) -> bool) -> Seen {
        let mut seen = None;
        until(&format!("{what} on the phone"), || {
            let chats = self.telegram.chats();
            let is_it = |message: &Message| message.chat == self.chat && wanted(message);
            seen = chats.messages.iter().rposition(is_it).map(|index| Seen {
                id: index as i64 + 1,
                message: chats.messages[index].clone(),
            });
            seen.is_some()
        });
        seen.unwrap()
    }
}
