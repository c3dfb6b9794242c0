//! Asking a gateway for the last messages of a session.
//!
//! `sessions.get` gives them as they are stored. It has no paging, so a caller who needs older ones
//! asks for more, until the answer starts at the first message or stops growing at 8 MiB.
//! `chat.history` gives them as they are displayed, and serves where the other cannot.

use anyhow::Result;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::connection::is_refusal;
use super::{Message, RemoteAgent};
use crate::sys::time::Time;
use crate::wire::key;

const FIRST_LIMIT: usize = 16;
const LIMIT_GROWTH: usize = 8;
/// More messages than fit in any answer.
const NO_LIMIT: usize = 1_000_000;
/// The most that `chat.history` takes, in messages and in the characters of each.
const HISTORY_LIMIT: usize = 1000;
const HISTORY_CHARS: usize = 500_000;
/// How many windows of `chat.history` are read on the way to a reset.
const MOST_WINDOWS: usize = 20;

/// How far back a session is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Nothing,
    Last(usize),
    Since(Time),
    Whole,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Form {
    #[default]
    Stored,
    /// Without silent replies and exit codes.
    Displayed,
}

/// The end of a session's active branch, oldest first.
#[derive(Default)]
pub struct Page {
    pub messages: Vec<Message>,
    /// There are older messages since the session's start or last reset.
    pub has_older: bool,
    pub form: Form,
}

#[derive(Deserialize)]
struct Answer {
    messages: Vec<Box<RawValue>>,
}

impl Page {
    pub fn reaches(&self, depth: Depth) -> bool {
        match depth {
            Depth::Nothing | Depth::Last(_) => true,
            Depth::Since(since) => !self.has_older || starts_before(&self.messages, since),
            Depth::Whole => !self.has_older,
        }
    }
}

fn starts_before(messages: &[Message], time: Time) -> bool {
    let first = messages.first().and_then(|message| message.time);
    first.is_some_and(|first| first < time)
}

impl RemoteAgent {
    /// The page may fall short of `reach`, as [`Page::reaches`] tells.
    pub fn page(&self, key: &str, depth: Depth) -> Result<Page> {
        match depth {
            Depth::Nothing => Ok(Page::default()),
            Depth::Last(count) => self.last_messages(key, count),
            Depth::Since(since) => self.page_until(key, |found| starts_before(found, since)),
            Depth::Whole => self.last_messages(key, NO_LIMIT),
        }
    }

    /// Asks for ever more messages, until they are enough or no more are to be had.
    pub fn page_until(&self, key: &str, is_enough: impl Fn(&[Message]) -> bool) -> Result<Page> {
        let mut limit = FIRST_LIMIT;
        let mut count_before = 0;
        loop {
            let page = self.last_messages(key, limit)?;
            let can_grow = page.has_older && page.messages.len() > count_before && limit < NO_LIMIT;
            if !can_grow || is_enough(&page.messages) {
                return Ok(page);
            }
            count_before = page.messages.len();
            limit *= LIMIT_GROWTH;
        }
    }

    fn last_messages(&self, key: &str, limit: usize) -> Result<Page> {
        let params = self.beside(key, json!({ "key": key, "limit": limit }));
        let (messages, form, limit) = match self.gateway.call::<Answer>("sessions.get", &params) {
            Ok(answer) => (answer.parse().collect(), Form::Stored, limit),
            // OpenClaw does not list the method, so a later release may drop it.
            Err(error) if is_refusal(&error) => {
                let limit = limit.min(HISTORY_LIMIT);
                let displayed = self.history(key, json!({ "limit": limit }));
                (displayed.map_err(|_| error)?, Form::Displayed, limit)
            }
            Err(error) => return Err(error),
        };
        let has_older = match messages.first().and_then(|first| first.number) {
            Some(number) => number > 1,
            None => messages.len() >= limit,
        };
        Ok(Page {
            messages,
            has_older,
            form,
        })
    }

    /// The messages around the entry `known`, and from there up to the next reset, as displayed.
    ///
    /// Only 2026.9 keeps what came before a reset. With another release, or an entry that is gone,
    /// there are none.
    pub fn up_to_reset(&self, key: &str, known: &str) -> Result<Vec<Message>> {
        let mut messages: Vec<Message> = Vec::new();
        let mut middle = known.to_owned();
        for _ in 0..MOST_WINDOWS {
            let params = json!({ "messageId": middle, "limit": HISTORY_LIMIT });
            let mut window = match self.history(key, params) {
                Err(error) if is_refusal(&error) => break,
                window => window?,
            };
            let is_middle = |message: &Message| message.id.as_ref() == Some(&middle);
            let Some(middle_index) = window.iter().position(is_middle) else {
                break;
            };
            if !messages.is_empty() {
                window.drain(..=middle_index);
            }
            let last = window.last().cloned();
            messages.append(&mut window);
            match last {
                Some(last) if !last.is_reset && !is_middle(&last) => {
                    middle = last.id.unwrap_or_default();
                }
                _ => break,
            }
        }
        Ok(messages)
    }

    fn history(&self, key: &str, mut params: Value) -> Result<Vec<Message>> {
        params["sessionKey"] = key.into();
        params["maxChars"] = HISTORY_CHARS.into();
        let answer: Answer = self
            .gateway
            .call("chat.history", &self.beside(key, params))?;
        let mut messages: Vec<Message> = Vec::new();
        for row in answer.parse() {
            match messages.last_mut() {
                Some(last) if last.id.is_some() && last.id == row.id => {
                    last.absorb(&row);
                }
                _ => messages.push(row),
            }
        }
        Ok(messages)
    }

    /// Every agent may have a key such as `global`, which then needs the agent beside it.
    fn beside(&self, key: &str, mut params: Value) -> Value {
        if key::parse(key).agent.is_none() {
            params["agentId"] = self.id.as_str().into();
        }
        params
    }
}

impl Answer {
    fn parse(&self) -> impl Iterator<Item = Message> {
        self.messages.iter().filter_map(|raw| Message::parse(raw))
    }
}
