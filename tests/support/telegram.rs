//! A fake Bot API, with faults. [`Chats`] has no sockets and no clock, so the simulation uses it too.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::http::{self, Reply};
use super::{TOKEN, until};

/// Telegram's limits on a message.
const MOST_CHARACTERS: usize = 4096;
const MOST_BYTES: usize = 32_768;
const MOST_ENTITIES: usize = 100;
const MOST_DATA_BYTES: usize = 64;
const USUAL_POLL: Duration = Duration::from_millis(500);
/// The id of the first topic that is made. A lower id is taken for a topic that exists.
const FIRST_TOPIC: usize = 100;

/// Why a call is refused, in Telegram's words.
type BadRequest = &'static str;

/// What one call meets.
#[derive(Clone)]
pub enum Fault {
    None,
    /// A status and a description.
    Error(u16, &'static str),
    /// A 429 that asks for a pause of so many seconds.
    Limit(u64),
    /// An error page from a proxy, with the status 502.
    Page,
    /// A page with another status.
    PageWith(u16),
    HangUp,
    /// The call is applied, and the answer lost.
    LoseAnswer,
    Silence,
}

#[derive(Clone, Default)]
pub struct Message {
    pub chat: i64,
    pub topic: Option<i64>,
    pub html: String,
    /// What a reader sees, or all of a file.
    pub text: String,
    pub caption: Option<String>,
    pub silent: bool,
    pub deleted: bool,
    /// The sender never learnt that it arrived.
    pub orphan: bool,
    /// What the sender believes that it says, while the answer to an edit is lost.
    pub believed: Option<String>,
    pub buttons: Vec<Button>,
    pub reply_to: Option<i64>,
    pub pinned: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Button {
    pub label: String,
    pub data: String,
}

impl Message {
    pub fn labels(&self) -> Vec<&str> {
        self.buttons.iter().map(|button| &*button.label).collect()
    }
}

pub struct Call {
    pub method: String,
    pub params: Value,
    pub at: Instant,
    pub connection: usize,
}

/// A group that has become a supergroup.
#[derive(Clone, Copy)]
pub struct Migration {
    pub from: i64,
    pub to: i64,
}

#[derive(Default)]
pub struct Chats {
    /// The first message has the id 1.
    pub messages: Vec<Message>,
    /// The names of the topics, from [`FIRST_TOPIC`] on. A deleted one has none.
    pub topics: Vec<Option<String>>,
    /// What the next calls meet.
    pub faults: VecDeque<Fault>,
    /// Every call whose method or text holds these words meets this fault.
    pub always: Vec<(&'static str, Fault)>,
    pub calls: Vec<Call>,
    pub moved: Option<Migration>,
    /// How long a poll waits for an update, if not the usual half second.
    pub longest_poll: Option<Duration>,
    /// Those that have an `update_id` go once a poll's offset has passed it.
    pub updates: Vec<Value>,
}

/// The visible text, if the tags are Telegram's, balanced, and few enough.
fn parse_html(html: &str) -> Result<String, BadRequest> {
    const TAGS: [&str; 8] = ["b", "i", "s", "u", "a", "code", "pre", "blockquote"];
    let mut pieces = html.split('<');
    let mut text = pieces.next().unwrap().to_owned();
    let mut open_tags = Vec::new();
    let mut entities = 0;
    for piece in pieces {
        let Some((tag, after_tag)) = piece.split_once('>') else {
            return Err("can't parse entities: Unclosed start tag");
        };
        let name = tag.split(' ').next().unwrap();
        match name.strip_prefix('/') {
            None if TAGS.contains(&name) => {
                open_tags.push(name);
                entities += 1;
            }
            Some(closed) if open_tags.last() == Some(&closed) => {
                open_tags.pop();
            }
            _ => return Err("can't parse entities: Unsupported start tag"),
        }
        text += after_tag;
    }
    if !open_tags.is_empty() {
        return Err("can't parse entities: Can't find end tag");
    }
    if entities > MOST_ENTITIES {
        // Telegram would drop the rest of the formatting in silence, which no test would notice.
        return Err("ENTITIES_TOO_LONG");
    }
    Ok(text
        .replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&"))
}

/// The text of a call as it was sent, with its markup.
fn raw_text(params: &Value) -> &str {
    params["text"].as_str().unwrap_or_default()
}

/// What a reader would see of the text of a call.
fn visible_text(params: &Value) -> Result<String, BadRequest> {
    let raw = raw_text(params);
    let text = if params["parse_mode"] == "HTML" {
        parse_html(raw)?
    } else {
        raw.to_owned()
    };
    if text.trim().is_empty() {
        return Err("message text is empty");
    }
    if text.chars().count() > MOST_CHARACTERS || raw.len() > MOST_BYTES {
        return Err("message is too long");
    }
    Ok(text)
}

fn buttons(params: &Value) -> Result<Vec<Button>, BadRequest> {
    let Some(markup) = params.get("reply_markup") else {
        return Ok(Vec::new());
    };
    let rows = markup["inline_keyboard"]
        .as_array()
        .ok_or("object expected as reply markup")?;
    let mut buttons = Vec::new();
    for key in rows.iter().flat_map(|row| row.as_array().unwrap()) {
        let label = key["text"].as_str().unwrap().to_owned();
        let data = key["callback_data"].as_str().unwrap().to_owned();
        if label.is_empty() || !(1..=MOST_DATA_BYTES).contains(&data.len()) {
            return Err("BUTTON_DATA_INVALID");
        }
        buttons.push(Button { label, data });
    }
    Ok(buttons)
}

fn refusal(status: u16, description: &str, parameters: Value) -> Reply {
    let body = json!({
        "ok": false,
        "error_code": status,
        "description": description,
        "parameters": parameters,
    });
    Reply::Status(status, body.to_string())
}

impl Chats {
    pub fn answer(&mut self, method: &str, params: &Value) -> Reply {
        let moved = self.refusal_if_moved(&params["chat_id"]);
        match self.next_fault(method, params) {
            Fault::Error(status, description) => refusal(status, description, json!({})),
            Fault::Limit(seconds) => {
                refusal(429, "Too Many Requests", json!({ "retry_after": seconds }))
            }
            Fault::Page => Reply::Status(502, "<html>Bad Gateway</html>".into()),
            Fault::PageWith(status) => {
                Reply::Status(status, "<html>Something is wrong</html>".into())
            }
            Fault::HangUp => Reply::HangUp,
            Fault::Silence => Reply::Silence,
            Fault::LoseAnswer => moved.unwrap_or_else(|| self.apply_and_hang_up(method, params)),
            Fault::None => moved.unwrap_or_else(|| self.apply_and_answer(method, params)),
        }
    }

    /// The refusal for a chat that has become a supergroup.
    fn refusal_if_moved(&self, chat: &Value) -> Option<Reply> {
        let migration = self.moved.filter(|migration| *chat == migration.from)?;
        Some(refusal(
            400,
            "Bad Request: group chat was upgraded to a supergroup chat",
            json!({ "migrate_to_chat_id": migration.to }),
        ))
    }

    fn next_fault(&mut self, method: &str, params: &Value) -> Fault {
        for (words, fault) in &self.always {
            if method.contains(words) || raw_text(params).contains(words) {
                return fault.clone();
            }
        }
        self.faults.pop_front().unwrap_or(Fault::None)
    }

    fn apply_and_answer(&mut self, method: &str, params: &Value) -> Reply {
        if let Some(message) = self.message_to_edit(params) {
            message.believed = None;
        }
        match self.apply(method, params) {
            Ok(result) => Reply::Status(200, json!({ "ok": true, "result": result }).to_string()),
            Err(why) => refusal(400, &format!("Bad Request: {why}"), json!({})),
        }
    }

    fn apply_and_hang_up(&mut self, method: &str, params: &Value) -> Reply {
        if let Some(message) = self.message_to_edit(params) {
            message.believed.get_or_insert(message.text.clone());
        }
        let known_messages = self.messages.len();
        self.apply(method, params).ok();
        for message in &mut self.messages[known_messages..] {
            message.orphan = true;
        }
        Reply::HangUp
    }

    fn message_to_edit(&mut self, params: &Value) -> Option<&mut Message> {
        let id = params["message_id"].as_u64()? as usize;
        self.messages.get_mut(id - 1)
    }

    fn apply(&mut self, method: &str, params: &Value) -> Result<Value, BadRequest> {
        match method {
            "getMe" => Ok(json!({ "username": "test_bot" })),
            "getChat" => {
                let id: i64 = params["chat_id"].as_str().unwrap().parse().unwrap();
                Ok(json!({ "id": id, "title": "Dev Chat" }))
            }
            "getUpdates" => Ok(self.updates_from(params["offset"].as_i64())),
            "answerCallbackQuery" | "setMyCommands" => Ok(json!(true)),
            "pinChatMessage" => {
                let message = self.message_to_edit(params);
                message.ok_or("message to pin not found")?.pinned = true;
                Ok(json!(true))
            }
            "createForumTopic" => {
                let id = FIRST_TOPIC + self.topics.len();
                self.topics.push(params["name"].as_str().map(str::to_owned));
                Ok(json!({ "message_thread_id": id }))
            }
            "editMessageText" => self.edit(params),
            _ => self.send(params),
        }
    }

    fn updates_from(&mut self, offset: Option<i64>) -> Value {
        let is_confirmed = |update: &Value| {
            let id = update["update_id"].as_i64();
            id.is_some() && id < offset
        };
        self.updates.retain(|update| !is_confirmed(update));
        json!(self.updates)
    }

    fn edit(&mut self, params: &Value) -> Result<Value, BadRequest> {
        let text = visible_text(params)?;
        let message = self
            .message_to_edit(params)
            .filter(|message| !message.deleted && params["chat_id"] == message.chat)
            .ok_or("message to edit not found")?;
        let buttons = buttons(params)?;
        if message.html == raw_text(params) && message.buttons == buttons {
            return Err(
                "message is not modified: specified new message content and reply markup are exactly the same",
            );
        }
        message.html = raw_text(params).to_owned();
        message.text = text;
        message.buttons = buttons;
        Ok(json!({ "message_id": params["message_id"] }))
    }

    /// Adds a message or a file.
    fn send(&mut self, params: &Value) -> Result<Value, BadRequest> {
        let text = match params["document"].as_str() {
            Some(file) => file.to_owned(),
            None => visible_text(params)?,
        };
        let topic = params["message_thread_id"].as_i64();
        if topic.is_some_and(|topic| self.is_deleted_topic(topic)) {
            return Err("message thread not found");
        }
        self.messages.push(Message {
            chat: params["chat_id"].as_i64().unwrap(),
            topic,
            html: raw_text(params).to_owned(),
            text,
            caption: params["caption"].as_str().map(str::to_owned),
            silent: params["disable_notification"] == true,
            buttons: buttons(params)?,
            reply_to: params["reply_parameters"]["message_id"].as_i64(),
            ..Message::default()
        });
        Ok(json!({ "message_id": self.messages.len() }))
    }

    fn is_deleted_topic(&self, topic: i64) -> bool {
        let index = (topic as usize).checked_sub(FIRST_TOPIC);
        index.is_some_and(|index| self.topics[index].is_none())
    }

    pub fn texts(&self) -> Vec<String> {
        self.messages
            .iter()
            .filter(|message| !message.deleted)
            .map(|message| message.text.clone())
            .collect()
    }
}

/// The parameters of a call, from a body that is JSON or a multipart form.
fn parse_params(body: &str) -> Value {
    if let Ok(params) = serde_json::from_str(body) {
        return params;
    }
    let boundary = body.lines().next().unwrap();
    Value::Object(body.split(boundary).filter_map(form_field).collect())
}

fn form_field(part: &str) -> Option<(String, Value)> {
    let (head, content) = part.split_once("\r\n\r\n")?;
    let name = head.split('"').nth(1)?;
    let text = content.strip_suffix("\r\n")?;
    let value = serde_json::from_str(text).unwrap_or_else(|_| json!(text));
    Some((name.to_owned(), value))
}

/// [`Chats`] behind a server on loopback.
pub struct Telegram {
    pub url: String,
    chats: Arc<Mutex<Chats>>,
    update_arrived: Arc<Condvar>,
}

impl Telegram {
    pub fn start() -> Telegram {
        let chats = Arc::new(Mutex::new(Chats::default()));
        let shared = chats.clone();
        let update_arrived = Arc::new(Condvar::new());
        let arrived = update_arrived.clone();
        let url = http::serve(move |request| {
            let Some(method) = request.path.strip_prefix(&format!("/bot{TOKEN}/")) else {
                return refusal(401, "Unauthorized", json!({}));
            };
            let params = parse_params(&request.body);
            let mut chats = shared.lock().unwrap();
            if method == "getUpdates" {
                // As Telegram does, a poll waits for an update, though not as long.
                let offset = params["offset"].as_i64();
                let longest = chats.longest_poll.unwrap_or(USUAL_POLL);
                let has_none = |chats: &mut Chats| chats.updates_from(offset) == json!([]);
                chats = (arrived
                    .wait_timeout_while(chats, longest, has_none)
                    .unwrap())
                .0;
            }
            let at = Instant::now();
            let reply = chats.answer(method, &params);
            chats.calls.push(Call {
                method: method.into(),
                params,
                at,
                connection: request.connection,
            });
            reply
        });
        Telegram {
            url,
            chats,
            update_arrived,
        }
    }

    pub fn chats(&self) -> MutexGuard<'_, Chats> {
        self.chats.lock().unwrap()
    }

    /// Queues an update, and ends the poll that waits for one.
    pub fn push_update(&self, update: Value) {
        self.chats().updates.push(update);
        self.update_arrived.notify_all();
    }

    /// The next calls meet these.
    pub fn fail(&self, faults: impl IntoIterator<Item = Fault>) {
        self.chats().faults.extend(faults);
    }

    pub fn texts(&self) -> Vec<String> {
        self.chats().texts()
    }

    /// How often the words occur in the chat.
    pub fn count(&self, words: &str) -> usize {
        self.chats()
            .messages
            .iter()
            .filter(|message| !message.deleted)
            .map(|message| message.text.matches(words).count())
            .sum()
    }

    #[track_caller]
    pub fn sees(&self, words: &str) {
        until(&format!("{words} in the chat"), || self.count(words) > 0);
    }
}
