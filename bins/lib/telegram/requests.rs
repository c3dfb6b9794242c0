//! The Bot API's methods that oc calls.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::api::{Api, Document, Http};
use super::keyboard;
use crate::markup::Size;
use crate::outbox::sink::{
    Ability, Accepted, Answer, Content, Failure, File, Limits, Names, NewMessage, Notification,
    ServiceId, Sink,
};
use crate::text;
use crate::wire::Markup;

/// Telegram takes 50 MB, but this is about as much as a slow link uploads before the next message
/// is long overdue.
const FILE_BYTES: usize = 4 << 20;
const CAPTION_UNITS: usize = 1024;
const TOPIC_NAME_UNITS: usize = 128;
/// How long Telegram waits for a first update before it answers that there is none.
const UPDATES_WAIT_SECONDS: u32 = 10;

#[derive(Clone)]
pub struct Telegram<A = Http> {
    pub(super) api: A,
    shows_buttons: bool,
}

/// A chat as Telegram describes it.
pub struct FoundChat {
    pub id: i64,
    /// It is on one line, and safe to print.
    pub name: String,
}

impl<A: Api> Sink for Telegram<A> {
    const NAMES: Names = Names {
        service: "Telegram",
        program: "oc-tg",
        chat_setting: "CHAT_ID",
    };

    const MARKUP: Markup = Markup::Html;

    const ABILITIES: &[Ability] = &[
        Ability::Edit,
        Ability::CallFreely,
        Ability::ShowButtons,
        Ability::Upload,
        Ability::Pin,
        Ability::MakeTopics,
        Ability::Probe,
    ];

    fn limits(&self) -> Limits {
        Limits {
            message_size: Size::BLOCK.units,
            file_bytes: FILE_BYTES,
            caption_size: CAPTION_UNITS,
        }
    }

    fn size_of(text: &str) -> usize {
        text::units(text)
    }

    /// Telegram refuses what is too long, and counts more exactly than we do.
    fn fits(_text: &str, _markup: Markup) -> bool {
        true
    }

    fn without_secrets(&self, text: &str) -> String {
        self.api.without_bot_token(text)
    }

    /// Telegram takes no idempotency key, so a lost answer repeats the message.
    fn send(&mut self, chat: &str, message: &NewMessage) -> Answer {
        let mut params = self.text_params(message.content);
        add_topic(&mut params, message.topic.as_ref());
        add_reply(&mut params, message.reply_to.as_ref());
        params["disable_notification"] = json!(message.notification == Notification::Silent);
        let sent = self.call_in(chat, "sendMessage", params, None)?;
        Ok(accepted(&sent["message_id"]))
    }

    fn edit(&mut self, chat: &str, message: &ServiceId, content: Content) -> Answer {
        let mut params = self.text_params(content);
        params["message_id"] = json!(message.as_number());
        self.call_in(chat, "editMessageText", params, None)?;
        Ok(Accepted::default())
    }

    fn upload(&mut self, chat: &str, file: &File) -> Answer {
        let mut params = json!({ "caption": file.caption, "disable_notification": true });
        add_topic(&mut params, file.topic.as_ref());
        add_reply(&mut params, file.reply_to.as_ref());
        let document = Document {
            name: &file.safe_name(),
            text: file.text,
        };
        let sent = self.call_in(chat, "sendDocument", params, Some(document))?;
        Ok(accepted(&sent["message_id"]))
    }

    fn pin(&mut self, chat: &str, message: &ServiceId) -> Answer {
        let params = json!({ "message_id": message.as_number(), "disable_notification": true });
        self.call_in(chat, "pinChatMessage", params, None)?;
        Ok(Accepted::default())
    }

    fn make_topic(&mut self, chat: &str, name: &str) -> Answer {
        let one_line = text::one_line(name);
        // Telegram refuses a name that is empty or too long.
        let name = if one_line.is_empty() {
            "…"
        } else {
            text::prefix(&one_line, TOPIC_NAME_UNITS)
        };
        let topic = self.call_in(chat, "createForumTopic", json!({ "name": name }), None)?;
        Ok(accepted(&topic["message_thread_id"]))
    }

    fn probe(&mut self) -> Answer {
        self.bot_username()?;
        Ok(Accepted::default())
    }
}

impl<A: Api> Telegram<A> {
    pub fn new(api: A) -> Telegram<A> {
        Telegram {
            api,
            shows_buttons: true,
        }
    }

    pub fn hide_buttons(&mut self) {
        self.shows_buttons = false;
    }

    pub fn bot_username(&self) -> Result<String, Failure> {
        let bot = self.api.call("getMe", &json!({}), None)?;
        let username = bot["username"].as_str().unwrap_or_default();
        Ok(text::clean(username).into_owned())
    }

    pub fn describe_chat(&self, chat: &str) -> Result<FoundChat, Failure> {
        let found = self
            .api
            .call("getChat", &json!({ "chat_id": chat }), None)?;
        Ok(FoundChat {
            id: found["id"].as_i64().unwrap_or_default(),
            name: chat_name(&found),
        })
    }

    /// The chats that have lately written to the bot or added it, in the order of their ids.
    ///
    /// Telegram allows a bot one reader of updates, so this ends any other program's poll.
    pub fn recent_chats(&self) -> Result<Vec<FoundChat>, Failure> {
        // An empty list undoes the choice of kinds that an earlier listener made.
        let params = json!({ "timeout": UPDATES_WAIT_SECONDS, "allowed_updates": [] });
        let updates = self.api.call("getUpdates", &params, None)?;
        let mut chats = BTreeMap::new();
        for update in updates.as_array().into_iter().flatten() {
            for kind in ["message", "channel_post", "my_chat_member"] {
                let chat = &update[kind]["chat"];
                if let Some(id) = chat["id"].as_i64() {
                    let name = chat_name(chat);
                    chats.insert(id, FoundChat { id, name });
                }
            }
        }
        Ok(chats.into_values().collect())
    }

    fn text_params(&self, content: Content) -> Value {
        let mut params = json!({ "text": content.text });
        if content.markup == Markup::Html {
            params["parse_mode"] = json!("HTML");
        }
        // With previews on, Telegram would fetch any address that a transcript holds.
        params["link_preview_options"] = json!({ "is_disabled": true });
        // An edit without this takes the message's buttons away.
        if self.shows_buttons && !content.buttons.is_empty() {
            params["reply_markup"] = keyboard::reply_markup(content.buttons);
        }
        params
    }

    fn call_in(
        &self,
        chat: &str,
        method: &str,
        mut params: Value,
        document: Option<Document>,
    ) -> Result<Value, Failure> {
        params["chat_id"] = match chat.parse::<i64>() {
            Ok(number) => json!(number),
            Err(_) => json!(chat),
        };
        self.api.call(method, &params, document)
    }
}

fn add_reply(params: &mut Value, message: Option<&ServiceId>) {
    if let Some(message) = message {
        params["reply_parameters"] =
            json!({ "message_id": message.as_number(), "allow_sending_without_reply": true });
    }
}

fn add_topic(params: &mut Value, topic: Option<&ServiceId>) {
    if let Some(topic) = topic {
        params["message_thread_id"] = json!(topic.as_number());
    }
}

fn accepted(id: &Value) -> Accepted {
    Accepted {
        id: id.as_i64().map(ServiceId::from),
        wait: None,
    }
}

fn chat_name(chat: &Value) -> String {
    let name = ["title", "first_name", "username", "type"]
        .iter()
        .find_map(|field| chat[field].as_str());
    text::one_line(&text::clean(name.unwrap_or_default()))
}
