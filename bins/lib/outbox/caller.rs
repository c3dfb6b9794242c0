//! Calls to one chat: their pace, the waits after failures, and the chat's name if it changes.
//!
//! The [`Caller`] deals with the [`Transient`] failures, which say nothing about what was sent.

use std::time::Duration;

use anyhow::Result;

use super::pace::Pacer;
use super::sink::{Ability, Accepted, Answer, ErrorCause, Failure, Sink, Transient};
use crate::ledger::outbox::ChatStore;
use crate::sys::time::{self, Time};
use crate::warn;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// After this many failures in a row, each further try follows a probe.
const FAILURES_BEFORE_PROBING: u32 = 3;

pub enum Attempt {
    Accepted(Accepted),
    Refused(Failure),
    /// The service asked for a pause, or for the chat's new name.
    Postponed,
    /// There was no answer, for this reason, although the call before had one.
    Unanswered(String),
    /// There was no answer, and none to the call before.
    Outage,
}

#[derive(Clone, Copy, PartialEq)]
enum LastCall {
    Answered,
    Unanswered,
    AnsweredProbe,
    UnansweredProbe,
}

pub struct Caller<'a, S> {
    sink: S,
    store: &'a ChatStore,
    clock: &'a dyn Fn() -> Time,
    chat: String,
    pacer: Pacer,
    random: fastrand::Rng,
    /// Calls in a row that got no answer. Probes do not count either way.
    failures: u32,
    retry_at: Time,
    last_call: LastCall,
}

impl<'a, S: Sink> Caller<'a, S> {
    pub fn new(
        sink: S,
        store: &'a ChatStore,
        clock: &'a dyn Fn() -> Time,
        interval: Duration,
        random: fastrand::Rng,
    ) -> Result<Self> {
        Ok(Caller {
            sink,
            store,
            clock,
            chat: store.current_name()?,
            pacer: Pacer::new(store.pace()?, interval),
            random,
            failures: 0,
            retry_at: Time(0),
            last_call: LastCall::Answered,
        })
    }

    pub fn sink(&self) -> &S {
        &self.sink
    }

    pub fn chat(&self) -> &str {
        &self.chat
    }

    /// The time between calls.
    pub fn gap(&self) -> Duration {
        self.pacer.gap()
    }

    pub fn next_call(&mut self, now: Time) -> Result<Time> {
        // If the clock has been set back, the retry and the pace are brought back with it.
        self.retry_at = self.retry_at.min(now + LONGEST_RETRY);
        let stored_pace = self.pacer.pace();
        let due = self.pacer.next_call(now);
        if self.pacer.pace() != stored_pace {
            self.store.save_pace(self.pacer.pace())?;
        }
        Ok(due.max(self.retry_at))
    }

    pub fn needs_probe(&self) -> bool {
        let keeps_failing = self.failures >= FAILURES_BEFORE_PROBING;
        let has_just_probed = matches!(
            self.last_call,
            LastCall::AnsweredProbe | LastCall::UnansweredProbe
        );
        keeps_failing && !has_just_probed && self.sink.abilities().contains(&Ability::Probe)
    }

    /// Finds out whether the service answers at all.
    pub fn probe(&mut self) -> Result<()> {
        self.last_call = match self.paced(|sink, _| sink.probe())? {
            Ok(_) => LastCall::AnsweredProbe,
            Err(_) => LastCall::UnansweredProbe,
        };
        Ok(())
    }

    /// Makes one call. `request` is given the sink and the chat's name.
    pub fn call(&mut self, request: impl FnOnce(&mut S, &str) -> Answer) -> Result<Attempt> {
        let attempt = match self.paced(request)? {
            Ok(accepted) => Attempt::Accepted(accepted),
            Err(Failure::Transient(Transient::NoAnswer(why) | Transient::WrongServer(why))) => {
                return self.back_off(why);
            }
            Err(Failure::Transient(Transient::RateLimited(_))) => Attempt::Postponed,
            Err(Failure::Transient(Transient::ChatMoved(chat))) if chat != self.chat => {
                warn!("chat {} has become {chat}: following it", self.chat);
                self.store.move_to(&chat)?;
                self.chat = chat;
                Attempt::Postponed
            }
            Err(failure) => Attempt::Refused(failure),
        };
        if self.failures > 0 {
            warn!("{} answers again", S::NAMES.service);
        }
        self.failures = 0;
        self.last_call = LastCall::Answered;
        Ok(attempt)
    }

    /// Makes a call and keeps the pace up to date, in the ledger too.
    fn paced(&mut self, request: impl FnOnce(&mut S, &str) -> Answer) -> Result<Answer> {
        let is_paced = !self.gap().is_zero();
        // The time is stored first, so that a crash during the call cannot make the next one early.
        self.pacer.called((self.clock)());
        if is_paced {
            self.store.save_pace(self.pacer.pace())?;
        }

        let answer = request(&mut self.sink, &self.chat);

        let now = (self.clock)();
        self.pacer.called(now);
        let pace_before = self.pacer.pace();
        match &answer {
            Ok(accepted) => {
                self.pacer.succeeded();
                if let Some(wait) = accepted.wait {
                    self.pacer.hold(now, wait);
                }
            }
            Err(Failure::Transient(Transient::RateLimited(wait))) => {
                self.pacer.rate_limited(now, *wait);
            }
            Err(_) => {}
        }
        if is_paced || self.pacer.pace() != pace_before {
            self.store.save_pace(self.pacer.pace())?;
        }
        if let Err(Failure::Transient(Transient::RateLimited(wait))) = &answer {
            warn!(
                "{} asks for a pause of {}: slowing down",
                S::NAMES.service,
                time::brief(*wait)
            );
        }
        Ok(answer)
    }

    fn back_off(&mut self, why: String) -> Result<Attempt> {
        self.failures = self.failures.saturating_add(1);
        let wait = time::backoff(self.failures, FIRST_RETRY, LONGEST_RETRY, &mut self.random);
        self.retry_at = (self.clock)() + wait;

        let error = format!("no answer from {} ({why})", S::NAMES.service);
        if self.failures == 1 {
            warn!("{error}: trying again until there is one");
        }
        self.store.save_error(&error, ErrorCause::Other)?;

        let attempt = match self.last_call {
            LastCall::Answered | LastCall::AnsweredProbe => Attempt::Unanswered(why),
            LastCall::Unanswered | LastCall::UnansweredProbe => Attempt::Outage,
        };
        self.last_call = LastCall::Unanswered;
        Ok(attempt)
    }
}
