//! Taking rows from the outbox to Telegram, one call a step. The clock and the API are given to it.

use std::time::Duration;

use anyhow::{Result, anyhow};
use oc::time::{self, HOUR, Time};
use oc::wire::{Receipt, Size};
use oc::{text, warn};
use serde_json::{Value, json};

use super::api::{Api, Document};
use super::catch_up;
use super::errors::Failure;
use super::outbox::{Outbox, Row};
use super::pace::Pace;

pub enum Step {
    /// Nothing waits.
    Idle,
    WaitUntil(Time),
    Did(Vec<Receipt>),
}

pub struct Courier<'a> {
    outbox: &'a Outbox,
    clock: &'a dyn Fn() -> Time,
    interval: Duration,
    chat: String,
    pace: Pace,
    random: fastrand::Rng,
    /// Passing failures in a row, and when to try again.
    failures: u32,
    retry_at: Time,
    filed_at: Time,
    /// The chat refused a file, so there are none until then.
    no_files_until: Time,
    /// Topics lost since the last delivery.
    lost_topics: u32,
    /// Rows settled since the last pruning.
    settled: usize,
}

impl<'a> Courier<'a> {
    pub fn new(
        outbox: &'a Outbox,
        clock: &'a dyn Fn() -> Time,
        interval: Duration,
        random: fastrand::Rng,
    ) -> Result<Courier<'a>> {
        let ((chat, pace), never) = (outbox.destination()?, Time(0));
        outbox.prune(clock())?;
        Ok(Courier {
            outbox,
            clock,
            interval,
            chat,
            pace,
            random,
            failures: 0,
            retry_at: never,
            filed_at: never,
            no_files_until: never,
            lost_topics: 0,
            settled: 0,
        })
    }

    /// An error is one that needs a person.
    pub fn step(&mut self, api: &mut dyn Api) -> Result<Step> {
        let now = (self.clock)();
        self.retry_at = self.retry_at.min(now + time::MINUTE);
        let due = self.pace.next(now, self.interval).max(self.retry_at);
        if now < due {
            return Ok(Step::WaitUntil(due));
        }
        let Some(row) = self.outbox.first()? else { return Ok(Step::Idle) };
        if self.settled >= 256 {
            self.settled = 0;
            self.outbox.prune(now)?;
        }
        if !row.urgent && !self.interval.is_zero() && now >= self.no_files_until {
            let (count, lines) = self.outbox.backlog()?;
            if count > 1
                && catch_up::is_due(self.pace.gap(self.interval).saturating_mul(count), lines, now - self.filed_at)
            {
                return self.file(row.topic, api).map(Step::Did);
            }
        }
        self.message(row, api).map(|receipt| Step::Did(receipt.into_iter().collect()))
    }

    /// Makes a call, and deals with the failures that say nothing about what was sent: `None`.
    fn call(
        &mut self,
        api: &mut dyn Api,
        method: &str,
        mut params: Value,
        document: Option<Document>,
    ) -> Result<Option<Result<Value, Failure>>> {
        params["chat_id"] = self.chat.parse::<i64>().map_or_else(|_| json!(self.chat), Value::from);
        params.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        // Saved first, so that a crash during the call cannot make the next one early.
        self.pace.called_at = (self.clock)();
        if !self.interval.is_zero() {
            self.outbox.set_pace(self.pace)?;
        }
        let (answer, now, before) = (api.call(method, &params, document), (self.clock)(), self.pace);
        self.pace.called_at = now;
        match &answer {
            Err(Failure::Limited(wait)) => self.pace.limited(now, *wait),
            Ok(_) => self.pace.succeeded(),
            Err(_) => {}
        }
        if !self.interval.is_zero()
            || self.pace.slowdown != before.slowdown
            || self.pace.held_until != before.held_until
        {
            self.outbox.set_pace(self.pace)?;
        }
        if !matches!(answer, Err(Failure::Passing(_))) && std::mem::take(&mut self.failures) > 0 {
            warn!("Telegram answers again");
        }
        match answer {
            Err(Failure::Passing(why)) => {
                self.failures = self.failures.saturating_add(1);
                self.retry_at = now
                    + time::backoff(
                        self.failures,
                        Duration::from_millis(500),
                        Duration::from_secs(30),
                        &mut self.random,
                    );
                if self.failures == 1 {
                    warn!("no answer from Telegram ({why}): trying again until there is one");
                }
                self.outbox.set_error(&format!("no answer from Telegram ({why})"))?;
            }
            Err(Failure::Limited(wait)) => warn!("Telegram asks for a pause of {}: slowing down", time::brief(wait)),
            Err(Failure::Moved(chat)) if chat != self.chat => {
                warn!("chat {} has become {chat}: following it", self.chat);
                self.outbox.move_to(&chat)?;
                self.chat = chat;
            }
            answer => return Ok(Some(answer)),
        }
        Ok(None)
    }

    fn stop<T>(&self, advice: String) -> Result<T> {
        self.outbox.set_error(&advice)?;
        Err(anyhow!(advice))
    }

    fn file(&mut self, topic: Option<i64>, api: &mut dyn Api) -> Result<Vec<Receipt>> {
        let rows = self.outbox.oldest(topic, catch_up::FILE_BYTES)?;
        let ((text, caption), now) = (catch_up::compose(&rows), (self.clock)());
        let name = now.local("catch-up-%Y%m%d-%H%M%S.txt");
        let params = json!({ "caption": caption, "disable_notification": true, "message_thread_id": topic });
        match self.call(api, "sendDocument", params, Some(Document { name: &name, text: &text }))? {
            Some(Ok(sent)) => {
                self.outbox.settle(&rows, None, true, now)?;
                (self.filed_at, self.settled) = (now, self.settled + rows.len());
                Ok(rows.iter().map(|row| receipt(row, "file", sent["message_id"].as_i64(), None)).collect())
            }
            // If the fault is the chat's, the next message finds it too.
            Some(Err(_)) => {
                warn!("the chat does not take a catch-up file: sending the messages one by one");
                self.no_files_until = now + HOUR;
                Ok(Vec::new())
            }
            None => Ok(Vec::new()),
        }
    }

    fn message(&mut self, row: Row, api: &mut dyn Api) -> Result<Option<Receipt>> {
        let (verb, now) = (if row.message_id.is_some() { "edit" } else { "send" }, (self.clock)());
        let Some(text) = row.filed.rest(&row.text) else {
            return self.outbox.settle(std::slice::from_ref(&row), row.message_id, false, now).map(|()| None);
        };
        let mut params = json!({
            "text": text, "parse_mode": row.html.then_some("HTML"), "link_preview_options": { "is_disabled": true },
        });
        let method = match (row.message_id, &row.own_topic) {
            (Some(id), _) => {
                params["message_id"] = id.into();
                "editMessageText"
            }
            (None, Some((key, name))) if self.outbox.topic_id(key)?.is_none() => {
                return self.make_topic(key, name, api).map(|()| None);
            }
            (None, own) => {
                params["message_thread_id"] =
                    own.as_ref().map_or(Ok(row.topic), |(key, _)| self.outbox.topic_id(key))?.into();
                params["disable_notification"] = (!row.urgent).into();
                "sendMessage"
            }
        };
        let (message_id, error) = match self.call(api, method, params, None)? {
            None => return Ok(None),
            Some(Ok(sent)) => (row.message_id.or(sent["message_id"].as_i64()), None),
            Some(Err(Failure::Unchanged)) => (row.message_id, None),
            Some(Err(Failure::Empty)) if !row.html || text::strip_html(&text).trim().is_empty() => {
                (row.message_id, Some("the text is empty".to_owned()))
            }
            Some(Err(failure)) => return self.mend(&row, &text, verb, failure),
        };
        self.outbox.settle(std::slice::from_ref(&row), message_id, false, now)?;
        (self.lost_topics, self.settled) = (0, self.settled + 1);
        Ok(Some(receipt(&row, verb, message_id, error)))
    }

    /// Changes a refused row so that its next turn may succeed, or else sets it aside.
    fn mend(&mut self, row: &Row, text: &str, verb: &str, failure: Failure) -> Result<Option<Receipt>> {
        let plain = if row.html { text::defuse(&text::strip_html(text)) } else { text.to_owned() };
        let now = (self.clock)();
        match failure {
            Failure::Person(advice) => self.stop(advice)?,
            Failure::MessageGone if row.message_id.is_some() => self.outbox.detach(row, row.topic)?,
            Failure::TopicGone(why) => {
                self.lost_topics += 1;
                match &row.own_topic {
                    Some((key, _)) if self.lost_topics <= 3 => self.outbox.set_topic(key, None)?,
                    None if row.topic != self.outbox.topic || row.message_id.is_some() => {}
                    _ => self.stop(format!("chat {}: {why}: reopen the topic, or correct it in CHAT_ID", self.chat))?,
                }
                self.outbox.detach(row, self.outbox.topic)?;
            }
            Failure::TooLong if text::units(&plain) > 200 => {
                let (room, mut rest, mut pieces) =
                    (Size::BLOCK.units.min(text::units(&plain) * 2 / 3), plain.as_str(), Vec::new());
                while !rest.is_empty() {
                    pieces.push(text::fitting(rest, room));
                    rest = &rest[text::fitting(rest, room).len()..];
                }
                self.outbox.rewrite(row, &pieces, now)?;
            }
            _ if row.html => {
                warn!("Telegram refused the markup of {}: sending it as plain text", text::cut(&row.key, 60));
                self.outbox.rewrite(row, &[&plain], now)?;
            }
            failure => {
                let why = if let Failure::Refused(why) = failure { why } else { format!("{failure:?}") };
                warn!("set aside {} ({why}): see `oc-tg --status`, then `oc-tg --retry`", text::cut(&row.key, 60));
                self.outbox.set_aside(row, &why)?;
                return Ok(Some(receipt(row, verb, None, Some(why))));
            }
        }
        Ok(None)
    }

    fn make_topic(&mut self, key: &str, name: &str, api: &mut dyn Api) -> Result<()> {
        let name = text::one_line(name);
        let name = if name.is_empty() { "…" } else { text::prefix(&name, 128) };
        match self.call(api, "createForumTopic", json!({ "name": name }), None)? {
            Some(Ok(topic)) if topic["message_thread_id"].is_i64() => {
                self.outbox.set_topic(key, topic["message_thread_id"].as_i64())
            }
            Some(Err(Failure::Person(advice))) => self.stop(advice),
            Some(other) => {
                self.stop(format!("chat {}: cannot make a topic ({other:?}): do without --topics", self.chat))
            }
            None => Ok(()),
        }
    }
}

fn receipt(row: &Row, verb: &str, message_id: Option<i64>, error: Option<String>) -> Receipt {
    Receipt { key: Some(row.key.clone()), op: Some(verb.to_owned()), message_id, error, ..Receipt::default() }
}
