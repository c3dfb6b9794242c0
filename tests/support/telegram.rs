//! A fake Bot API, with faults. [`Chats`] has no sockets and no clock, so the simulation uses it too.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use serde_json::{Value, json};

use super::http::{self, Reply};
use super::{TOKEN, until};

#[derive(Clone)]
pub enum Fault {
    None,
    /// A status and a description.
    Error(u16, &'static str),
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
}

pub struct Call {
    pub method: String,
    pub params: Value,
    pub at: Instant,
    pub connection: usize,
}

#[derive(Default)]
pub struct Chats {
    /// A message's id is its place here, and one.
    pub messages: Vec<Message>,
    /// The same for topics, from 100. A deleted one has no name.
    pub topics: Vec<Option<String>>,
    pub faults: VecDeque<Fault>,
    /// Every call whose method or text holds these words meets this fault.
    pub always: Vec<(&'static str, Fault)>,
    pub calls: Vec<Call>,
    pub moved: Option<(i64, i64)>,
    pub updates: Vec<Value>,
}

/// The visible text, if the tags are Telegram's, balanced, and few enough.
fn parse_html(html: &str) -> Result<String, &'static str> {
    let (mut pieces, mut open, mut entities) = (html.split('<'), Vec::new(), 0);
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (tag, rest) = piece
            .split_once('>')
            .ok_or("can't parse entities: Unclosed start tag")?;
        match tag.split(' ').next().unwrap() {
            name @ ("b" | "i" | "s" | "u" | "a" | "code" | "pre" | "blockquote") => {
                (open.push(name), entities += 1).0
            }
            name if name
                .strip_prefix('/')
                .is_some_and(|name| open.pop() == Some(name)) => {}
            _ => return Err("can't parse entities: Unsupported start tag"),
        }
        text += rest;
    }
    match (open.is_empty(), entities) {
        (false, _) => Err("can't parse entities: Can't find end tag"),
        // Telegram would drop the rest of the formatting in silence.
        (_, 101..) => Err("ENTITIES_TOO_LONG"),
        _ => Ok(text
            .replace("&lt;", "<")
            .replace("&gt;", ">")
            .replace("&amp;", "&")),
    }
}

fn refusal(status: u16, description: &str, parameters: Value) -> Reply {
    Reply::Status(
        status,
        json!({ "ok": false, "error_code": status, "description": description, "parameters": parameters }).to_string(),
    )
}

impl Chats {
    pub fn answer(&mut self, method: &str, params: &Value) -> Reply {
        let text = params["text"].as_str().unwrap_or_default();
        let fault = match self
            .always
            .iter()
            .find(|(words, _)| method.contains(words) || text.contains(words))
        {
            Some((_, fault)) => fault.clone(),
            None => self.faults.pop_front().unwrap_or(Fault::None),
        };
        let count = self.messages.len();
        match fault {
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
            _ if let Some((_, to)) = self.moved.filter(|(from, _)| params["chat_id"] == *from) => {
                refusal(
                    400,
                    "Bad Request: group chat was upgraded to a supergroup chat",
                    json!({ "migrate_to_chat_id": to }),
                )
            }
            Fault::LoseAnswer => {
                if let Some(message) = self.edited(params) {
                    message.believed.get_or_insert(message.text.clone());
                }
                self.apply(method, params).ok();
                self.messages[count..]
                    .iter_mut()
                    .for_each(|message| message.orphan = true);
                Reply::HangUp
            }
            Fault::None => {
                if let Some(message) = self.edited(params) {
                    message.believed = None;
                }
                match self.apply(method, params) {
                    Ok(result) => {
                        Reply::Status(200, json!({ "ok": true, "result": result }).to_string())
                    }
                    Err(why) => refusal(400, &format!("Bad Request: {why}"), json!({})),
                }
            }
        }
    }

    fn edited(&mut self, params: &Value) -> Option<&mut Message> {
        self.messages
            .get_mut(params["message_id"].as_u64()? as usize - 1)
    }

    fn apply(&mut self, method: &str, params: &Value) -> Result<Value, &'static str> {
        match method {
            "getMe" => return Ok(json!({ "username": "test_bot" })),
            "getChat" => {
                return Ok(
                    json!({ "id": params["chat_id"].as_str().unwrap().parse::<i64>().unwrap(), "title": "Dev Chat" }),
                );
            }
            "getUpdates" => return Ok(json!(self.updates)),
            "createForumTopic" => {
                self.topics.push(params["name"].as_str().map(str::to_owned));
                return Ok(json!({ "message_thread_id": self.topics.len() + 99 }));
            }
            _ => {}
        }
        let (html, topic) = (
            params["text"].as_str().unwrap_or_default().to_owned(),
            params["message_thread_id"].as_i64(),
        );
        let text = match params["document"].as_str() {
            Some(file) => file.to_owned(),
            None => match if params["parse_mode"] == "HTML" {
                parse_html(&html)?
            } else {
                html.clone()
            } {
                text if text.trim().is_empty() => return Err("message text is empty"),
                text if text.chars().count() > 4096 || html.len() > 32_768 => {
                    return Err("message is too long");
                }
                text => text,
            },
        };
        if method == "editMessageText" {
            let found = self
                .messages
                .get_mut(params["message_id"].as_u64().unwrap() as usize - 1);
            let message = found
                .filter(|message| !message.deleted && params["chat_id"] == message.chat)
                .ok_or("message to edit not found")?;
            if message.html == html {
                return Err(
                    "message is not modified: specified new message content and reply markup are exactly the same",
                );
            }
            (message.html, message.text) = (html, text);
            return Ok(json!({ "message_id": params["message_id"] }));
        }
        if topic.is_some_and(|topic| topic >= 100 && self.topics[topic as usize - 100].is_none()) {
            return Err("message thread not found");
        }
        let (chat, silent, caption) = (
            params["chat_id"].as_i64().unwrap(),
            params["disable_notification"] == true,
            params["caption"].as_str().map(str::to_owned),
        );
        self.messages.push(Message {
            chat,
            topic,
            html,
            text,
            caption,
            silent,
            ..Message::default()
        });
        Ok(json!({ "message_id": self.messages.len() }))
    }

    pub fn texts(&self) -> Vec<String> {
        self.messages
            .iter()
            .filter(|message| !message.deleted)
            .map(|message| message.text.clone())
            .collect()
    }
}

/// The fields of a multipart body.
fn form(body: &str) -> Value {
    let field = |part: &str| {
        let (head, value) = part.split_once("\r\n\r\n")?;
        let (name, value) = (head.split('"').nth(1)?, value.strip_suffix("\r\n")?);
        Some((
            name.to_owned(),
            serde_json::from_str(value).unwrap_or_else(|_| json!(value)),
        ))
    };
    Value::Object(
        body.split(body.lines().next().unwrap())
            .filter_map(field)
            .collect(),
    )
}

pub struct Telegram {
    pub url: String,
    chats: Arc<Mutex<Chats>>,
}

impl Telegram {
    pub fn start() -> Telegram {
        let chats = Arc::new(Mutex::new(Chats::default()));
        let shared = chats.clone();
        let url = http::serve(move |request| {
            let Some(method) = request.path.strip_prefix(&format!("/bot{TOKEN}/")) else {
                return refusal(401, "Unauthorized", json!({}));
            };
            let (params, mut chats) = (
                serde_json::from_str(&request.body).unwrap_or_else(|_| form(&request.body)),
                shared.lock().unwrap(),
            );
            let (at, reply) = (Instant::now(), chats.answer(method, &params));
            chats.calls.push(Call {
                method: method.into(),
                params,
                at,
                connection: request.connection,
            });
            reply
        });
        Telegram { url, chats }
    }

    pub fn chats(&self) -> MutexGuard<'_, Chats> {
        self.chats.lock().unwrap()
    }

    /// The next calls meet these.
    pub fn fail(&self, faults: impl IntoIterator<Item = Fault>) {
        self.chats().faults.extend(faults);
    }

    pub fn texts(&self) -> Vec<String> {
        self.chats().texts()
    }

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
