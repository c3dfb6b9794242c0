//! Calls to one chat: their pace, the waits after failures, and the chat's number if it changes.

use std::time::Duration;

use anyhow::Result;
use oc::sys::time::{self, Time};
use oc::telegram::api::{Api, Document};
use oc::telegram::errors::{self, Failure};
use oc::warn;
use serde_json::{Value, json};

use super::outbox::Outbox;
use super::pace::Pace;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// After this many failures in a row, each further try follows a probe.
const FAILURES_BEFORE_PROBING: u32 = 3;

pub enum Attempt {
    Done(Value),
    Refused(Failure),
    /// Telegram asked for a pause, or for the chat's new number.
    Postponed,
    /// There was no answer, for this reason, although the call before had one.
    Unanswered(String),
    /// There was no answer, and none to the call before.
    Outage,
}

pub struct Caller<'a> {
    outbox: &'a Outbox,
    clock: &'a dyn Fn() -> Time,
    interval: Duration,
    chat: String,
    pace: Pace,
    random: fastrand::Rng,
    /// Calls without an answer since the last write that had one.
    failures: u32,
    retry_at: Time,
    last_was_answered: bool,
    last_was_probe: bool,
}

impl<'a> Caller<'a> {
    pub fn new(
        outbox: &'a Outbox,
        clock: &'a dyn Fn() -> Time,
        interval: Duration,
        random: fastrand::Rng,
    ) -> Result<Caller<'a>> {
        let (chat, pace) = outbox.destination()?;
        Ok(Caller {
            outbox,
            clock,
            interval,
            chat,
            pace,
            random,
            failures: 0,
            retry_at: Time(0),
            last_was_answered: true,
            last_was_probe: false,
        })
    }

    pub fn chat(&self) -> &str {
        &self.chat
    }

    /// The time between writes.
    pub fn gap(&self) -> Duration {
        self.pace.gap(self.interval)
    }

    pub fn next_call(&mut self, now: Time) -> Result<Time> {
        // Both times are brought back if the clock has been.
        self.retry_at = self.retry_at.min(now + LONGEST_RETRY);
        let before = self.pace;
        let due = self.pace.next(now, self.interval);
        if self.pace != before {
            self.outbox.set_pace(self.pace)?;
        }
        Ok(due.max(self.retry_at))
    }

    pub fn needs_probe(&self) -> bool {
        self.failures >= FAILURES_BEFORE_PROBING && !self.last_was_probe
    }

    /// Finds out whether Telegram answers at all, with a call that changes nothing.
    pub fn probe(&mut self, api: &mut dyn Api) -> Result<()> {
        let answer = self.paced(api, "getMe", &json!({}), None)?;
        self.last_was_probe = true;
        self.last_was_answered = answer.is_ok();
        Ok(())
    }

    /// Makes a call, and deals with the failures that say nothing about what was sent.
    pub fn call(
        &mut self,
        api: &mut dyn Api,
        method: &str,
        mut params: Value,
        document: Option<Document>,
    ) -> Result<Attempt> {
        params["chat_id"] = self
            .chat
            .parse::<i64>()
            .map_or_else(|_| json!(self.chat), Value::from);
        if let Some(fields) = params.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        self.last_was_probe = false;
        let attempt = match self.paced(api, method, &params, document)? {
            Err(Failure::Passing(why)) => return self.back_off(why),
            Err(Failure::NotBotApi(status)) => return self.back_off(errors::not_bot_api(status)),
            Err(Failure::Limited(_)) => Attempt::Postponed,
            Err(Failure::Moved(chat)) if chat != self.chat => {
                warn!("chat {} has become {chat}: following it", self.chat);
                self.outbox.move_to(&chat)?;
                self.chat = chat;
                Attempt::Postponed
            }
            Err(failure) => Attempt::Refused(failure),
            Ok(result) => Attempt::Done(result),
        };
        if self.failures > 0 {
            warn!("Telegram answers again");
        }
        self.failures = 0;
        self.last_was_answered = true;
        Ok(attempt)
    }

    fn paced(
        &mut self,
        api: &mut dyn Api,
        method: &str,
        params: &Value,
        document: Option<Document>,
    ) -> Result<Result<Value, Failure>> {
        // Saved first, so that a crash during the call cannot make the next one early.
        self.pace.called_at = (self.clock)();
        if !self.interval.is_zero() {
            self.outbox.set_pace(self.pace)?;
        }
        let answer = api.call(method, params, document);
        let now = (self.clock)();
        self.pace.called_at = now;
        let before = self.pace;
        match &answer {
            Err(Failure::Limited(wait)) => self.pace.limited(now, *wait),
            Ok(_) => self.pace.succeeded(),
            Err(_) => {}
        }
        if !self.interval.is_zero() || self.pace != before {
            self.outbox.set_pace(self.pace)?;
        }
        if let Err(Failure::Limited(wait)) = &answer {
            warn!(
                "Telegram asks for a pause of {}: slowing down",
                time::brief(*wait)
            );
        }
        Ok(answer)
    }

    fn back_off(&mut self, why: String) -> Result<Attempt> {
        self.failures = self.failures.saturating_add(1);
        self.retry_at = (self.clock)()
            + time::backoff(self.failures, FIRST_RETRY, LONGEST_RETRY, &mut self.random);
        if self.failures == 1 {
            warn!("no answer from Telegram ({why}): trying again until there is one");
        }
        self.outbox
            .set_error(&format!("no answer from Telegram ({why})"))?;
        let attempt = if self.last_was_answered {
            Attempt::Unanswered(why)
        } else {
            Attempt::Outage
        };
        self.last_was_answered = false;
        Ok(attempt)
    }
}
