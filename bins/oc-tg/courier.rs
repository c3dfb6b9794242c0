//! Taking rows from the outbox to Telegram, one call a step. The clock and the API are given to it.

use std::time::Duration;

use anyhow::{Result, anyhow};
use oc::markup::telegram::Size;
use oc::sys::time::{self, MINUTE, Time};
use oc::telegram::api::{Api, Document};
use oc::telegram::errors::Failure;
use oc::wire::Receipt;
use oc::{text, warn};
use serde_json::json;

use super::blame::{Blame, RefusalStreak, Unanswered, Verdict};
use super::caller::{Attempt, Caller};
use super::catch_up::{self, Backlog, CatchUp};
use super::outbox::{Outbox, Row};

/// How many rows are sent or set aside between prunings.
const PRUNE_EVERY: usize = 256;
/// How long messages do without new topics once making one has kept failing.
const TOPIC_PAUSE: Duration = MINUTE.saturating_mul(10);

pub enum Step {
    /// Nothing waits.
    Idle,
    WaitUntil(Time),
    Did(Vec<Receipt>),
}

pub struct Courier<'a> {
    outbox: &'a Outbox,
    clock: &'a dyn Fn() -> Time,
    caller: Caller<'a>,
    catch_up: CatchUp,
    unanswered: Unanswered,
    refusals: RefusalStreak,
    /// The row whose next try is as plain text. The outbox keeps its markup, which may not be at fault.
    plain_row: Option<i64>,
    topics_paused_at: Option<Time>,
    /// Topics lost since the last delivery.
    lost_topics: u32,
    /// Rows sent or set aside since the last pruning.
    settled: usize,
}

impl<'a> Courier<'a> {
    pub fn new(
        outbox: &'a Outbox,
        clock: &'a dyn Fn() -> Time,
        interval: Duration,
        random: fastrand::Rng,
    ) -> Result<Courier<'a>> {
        let refusals = outbox.refusal_streak()?;
        if refusals.blames_chat() {
            // The last run may have been killed before it could do this.
            outbox.queue_again(&refusals.rows)?;
        }
        outbox.prune(clock())?;
        Ok(Courier {
            outbox,
            clock,
            caller: Caller::new(outbox, clock, interval, random)?,
            catch_up: CatchUp::default(),
            unanswered: Unanswered::default(),
            refusals,
            plain_row: None,
            topics_paused_at: None,
            lost_topics: 0,
            settled: 0,
        })
    }

    /// An error is one that needs a person.
    pub fn step(&mut self, api: &mut dyn Api) -> Result<Step> {
        let now = (self.clock)();
        let due = self.caller.next_call(now)?;
        if now < due {
            return Ok(Step::WaitUntil(due));
        }
        let Some(row) = self.next_row()? else {
            return Ok(Step::Idle);
        };
        if self.settled >= PRUNE_EVERY {
            self.settled = 0;
            self.outbox.prune(now)?;
        }
        if self.caller.needs_probe() {
            self.caller.probe(api)?;
            return Ok(Step::Did(Vec::new()));
        }
        let gap = self.caller.gap();
        if !row.urgent && !gap.is_zero() && self.catch_up.may_upload(now) {
            let (messages, lines) = self.outbox.backlog()?;
            let backlog = Backlog {
                messages,
                lines,
                wait: gap.saturating_mul(messages),
            };
            if self.catch_up.is_due(backlog, now) {
                return self.file(row.topic, backlog, api).map(Step::Did);
            }
        }
        self.message(row, api)
            .map(|receipt| Step::Did(receipt.into_iter().collect()))
    }

    fn next_row(&self) -> Result<Option<Row>> {
        let passed_over = self.unanswered.passed_over();
        match self.outbox.first(&passed_over)? {
            None if !passed_over.is_empty() => self.outbox.first(&[]),
            row => Ok(row),
        }
    }

    fn stop<T>(&self, advice: String) -> Result<T> {
        self.outbox.set_error(&advice)?;
        Err(anyhow!(advice))
    }

    fn file(
        &mut self,
        topic: Option<i64>,
        backlog: Backlog,
        api: &mut dyn Api,
    ) -> Result<Vec<Receipt>> {
        let rows = self.outbox.oldest(topic, catch_up::FILE_BYTES)?;
        let (text, caption) = catch_up::compose(&rows);
        let name = (self.clock)().local("catch-up-%Y%m%d-%H%M%S.txt");
        let params =
            json!({ "caption": caption, "disable_notification": true, "message_thread_id": topic });
        let attempt = self.caller.call(
            api,
            "sendDocument",
            params,
            Some(Document {
                name: &name,
                text: &text,
            }),
        )?;
        let now = (self.clock)();
        match attempt {
            Attempt::Done(sent) => {
                self.outbox.settle(&rows, None, true, now)?;
                self.catch_up.filed(backlog, now);
                self.note_delivery(&rows)?;
                return Ok(rows
                    .iter()
                    .map(|row| receipt(row, "file", sent["message_id"].as_i64(), None))
                    .collect());
            }
            // If the fault is the chat's, the next message finds it too.
            Attempt::Refused(_) => {
                warn!("the chat does not take a catch-up file: sending the messages one by one");
                self.catch_up.upload_refused(now);
            }
            Attempt::Outage | Attempt::Unanswered(_) => self.catch_up.upload_failed(now),
            Attempt::Postponed => {}
        }
        Ok(Vec::new())
    }

    fn message(&mut self, mut row: Row, api: &mut dyn Api) -> Result<Option<Receipt>> {
        let now = (self.clock)();
        let Some(mut text) = row.filed.rest(&row.text) else {
            return self
                .outbox
                .settle(std::slice::from_ref(&row), row.message_id, false, now)
                .map(|()| None);
        };
        if row.html && self.plain_row == Some(row.id) {
            text = without_markup(&text);
            row.html = false;
        }
        let mut params = json!({
            "text": text, "parse_mode": row.html.then_some("HTML"), "link_preview_options": { "is_disabled": true },
        });
        let method = match row.message_id {
            Some(id) => {
                params["message_id"] = id.into();
                "editMessageText"
            }
            None => {
                let mut topic = row.topic;
                if let Some((key, name)) = &row.own_topic {
                    match self.outbox.topic_id(key)? {
                        Some(own) => topic = Some(own),
                        None if self.are_topics_paused(now) => row.own_topic = None,
                        None => return self.make_topic(row.id, key, name, api).map(|()| None),
                    }
                }
                params["message_thread_id"] = topic.into();
                params["disable_notification"] = (!row.urgent).into();
                "sendMessage"
            }
        };
        let (message_id, error) = match self.caller.call(api, method, params, None)? {
            Attempt::Postponed | Attempt::Outage => return Ok(None),
            Attempt::Unanswered(why) => {
                return match self.unanswered.strike(row.id) {
                    Verdict::GiveUp => self.set_aside(&row, why).map(Some),
                    Verdict::TryAgain | Verdict::TryOthersFirst => Ok(None),
                };
            }
            Attempt::Done(sent) => (row.message_id.or(sent["message_id"].as_i64()), None),
            Attempt::Refused(Failure::Unchanged) => (row.message_id, None),
            Attempt::Refused(Failure::Empty)
                if !row.html || oc::markup::telegram::plain_text(&text).trim().is_empty() =>
            {
                (row.message_id, Some("the text is empty".to_owned()))
            }
            Attempt::Refused(failure) => return self.mend(&row, &text, failure),
        };
        let delivered = std::slice::from_ref(&row);
        self.outbox.settle(delivered, message_id, false, now)?;
        self.catch_up.message_delivered();
        self.lost_topics = 0;
        self.note_delivery(delivered)?;
        Ok(Some(receipt(&row, verb(&row), message_id, error)))
    }

    fn note_delivery(&mut self, rows: &[Row]) -> Result<()> {
        self.settled += rows.len();
        self.plain_row = None;
        for row in rows {
            self.unanswered.delivered(row.id);
        }
        if !self.refusals.rows.is_empty() {
            self.refusals = RefusalStreak::default();
            self.outbox.set_refusal_streak(&self.refusals)?;
        }
        Ok(())
    }

    /// Changes a refused row so that its next turn may succeed, or else sets it aside.
    fn mend(&mut self, row: &Row, text: &str, failure: Failure) -> Result<Option<Receipt>> {
        let plain = if row.html {
            without_markup(text)
        } else {
            text.to_owned()
        };
        match failure {
            Failure::Person(advice) => self.stop(advice)?,
            Failure::MessageGone if row.message_id.is_some() => {
                self.outbox.detach(row, row.topic)?
            }
            Failure::TopicGone(why) => {
                self.lost_topics += 1;
                match &row.own_topic {
                    Some((key, _)) if self.lost_topics <= 3 => self.outbox.set_topic(key, None)?,
                    None if row.topic != self.outbox.topic || row.message_id.is_some() => {}
                    _ => {
                        let chat = self.caller.chat();
                        self.stop(format!(
                            "chat {chat}: {why}: reopen the topic, or correct it in CHAT_ID"
                        ))?
                    }
                }
                self.outbox.detach(row, self.outbox.topic)?;
            }
            Failure::TooLong if text::units(&plain) > 200 => {
                self.outbox.rewrite(row, &split(&plain), (self.clock)())?
            }
            _ if row.html => {
                warn!(
                    "Telegram refused {} with its markup: sending it as plain text",
                    text::cut(&row.key, 60)
                );
                self.plain_row = Some(row.id);
            }
            Failure::Refused(why) => return self.give_up(row, why).map(Some),
            other => return self.give_up(row, format!("{other:?}")).map(Some),
        }
        Ok(None)
    }

    /// Sets a refused row aside, unless the refusal turns out to be the chat's fault.
    fn give_up(&mut self, row: &Row, why: String) -> Result<Receipt> {
        let blame = self
            .refusals
            .add(row.id, &why, self.outbox.count_waiting()?);
        self.outbox.set_refusal_streak(&self.refusals)?;
        match blame {
            Blame::Message => self.set_aside(row, why),
            Blame::Chat => {
                self.outbox.queue_again(&self.refusals.rows)?;
                let advice =
                    "check the bot's rights there, and CHAT_ID; the outbox keeps the messages";
                self.stop(format!(
                    "chat {} refuses every message ({why}): {advice}",
                    self.caller.chat()
                ))
            }
        }
    }

    fn set_aside(&mut self, row: &Row, why: String) -> Result<Receipt> {
        warn!(
            "set aside {} ({why}): see `oc-tg --status`, then `oc-tg --retry`",
            text::cut(&row.key, 60)
        );
        self.outbox.set_aside(row, &why, (self.clock)())?;
        self.unanswered.forget(row.id);
        self.plain_row = None;
        self.settled += 1;
        Ok(receipt(row, verb(row), None, Some(why)))
    }

    fn are_topics_paused(&self, now: Time) -> bool {
        self.topics_paused_at
            .is_some_and(|paused_at| paused_at <= now && now - paused_at < TOPIC_PAUSE)
    }

    fn make_topic(&mut self, row: i64, key: &str, name: &str, api: &mut dyn Api) -> Result<()> {
        let name = text::one_line(name);
        let name = if name.is_empty() {
            "…"
        } else {
            text::prefix(&name, 128)
        };
        let problem =
            match self
                .caller
                .call(api, "createForumTopic", json!({ "name": name }), None)?
            {
                Attempt::Done(topic) => match topic["message_thread_id"].as_i64() {
                    Some(id) => return self.outbox.set_topic(key, Some(id)),
                    None => "the answer names none".to_owned(),
                },
                Attempt::Refused(Failure::Person(advice)) => return self.stop(advice),
                Attempt::Refused(Failure::Refused(why)) => why,
                Attempt::Refused(other) => format!("{other:?}"),
                Attempt::Unanswered(why) => {
                    if self.unanswered.strike(row) != Verdict::TryAgain {
                        warn!(
                            "cannot make a topic ({why}): doing without new ones for {}",
                            time::brief(TOPIC_PAUSE)
                        );
                        self.topics_paused_at = Some((self.clock)());
                        self.unanswered.forget(row);
                    }
                    return Ok(());
                }
                Attempt::Outage | Attempt::Postponed => return Ok(()),
            };
        self.stop(format!(
            "chat {}: cannot make a topic ({problem}): do without --topics",
            self.caller.chat()
        ))
    }
}

fn without_markup(html: &str) -> String {
    oc::markup::telegram::defuse(&oc::markup::telegram::plain_text(html))
}

/// Cuts text that was too long into at least two pieces.
fn split(plain: &str) -> Vec<&str> {
    let room = Size::BLOCK.units.min(text::units(plain) * 2 / 3);
    let mut pieces = Vec::new();
    let mut rest = plain;
    while !rest.is_empty() {
        let piece = text::fitting(rest, room);
        pieces.push(piece);
        rest = &rest[piece.len()..];
    }
    pieces
}

fn verb(row: &Row) -> &'static str {
    if row.message_id.is_some() {
        "edit"
    } else {
        "send"
    }
}

fn receipt(row: &Row, verb: &str, message_id: Option<i64>, error: Option<String>) -> Receipt {
    Receipt {
        key: Some(row.key.clone()),
        op: Some(verb.to_owned()),
        message_id,
        error,
        ..Receipt::default()
    }
}
