//! The filter: passing records on, deciding when to judge, and keeping the memory.
//!
//! Facts are saved before the records that they came from are passed on. What has been said is saved
//! after it, or by its token. So an alert that a crash loses is raised again from the facts.

use std::time::{Duration, Instant};

use anyhow::Result;
use oc::config::policy::{Policy, Rule};
use oc::config::settings::Settings;
use oc::ledger::{StateStore, StateWrite, slots};
use oc::openclaw;
use oc::sys::time::{HOUR, MINUTE, Time};
use oc::wire::{Alert, Event, Input, Level, Mark, Output, Refusals, Session};
use strum::VariantArray;

use crate::facts::Facts;
use crate::watcher::{Change, Touched, Watcher};

/// An older record is history: it is judged only once the input has caught up.
const FRESH: Duration = Duration::from_secs(120);
const TICK: Duration = Duration::from_secs(1);
/// With nothing pending, only heartbeats and budgets change with time, and those go by the minute.
const IDLE_TICK: Duration = Duration::from_secs(15);
/// How long a restart or a resume from sleep waits for what was missed, before time counts against anybody.
const RESTART_GRACE: Duration = Duration::from_secs(5);
const RESUME_GRACE: Duration = Duration::from_secs(180);

/// When an alert is remembered as said.
#[derive(Clone, Copy, PartialEq)]
pub enum Remember {
    /// Once it is written, unless the input turns out to have acks.
    OnceWritten,
    /// Once its ack comes back.
    OnceAcknowledged,
    /// The same if a feed with acks has used the name, so that a look cannot use up the feed's alerts.
    AsTheNameIsUsed,
}

struct Filter {
    watcher: Watcher,
    memory: Option<StateStore>,
    /// The pipeline has acks.
    ack: bool,
    /// A feed with acks shares the name, so only an ack may mark an alert as said.
    shares_a_feeds_name: bool,
    out: Output,
    /// The lines to pass on, once the facts are saved.
    lines: String,
    /// Writes that wait until their alerts are flushed.
    said: Vec<StateWrite>,
}

pub fn run(policy: Policy, memory: Option<StateStore>, remember: Remember) -> Result<()> {
    let watcher = Watcher::new(policy, openclaw::masker(&Settings::load()?, &[])?);
    let shares_a_feeds_name = match &memory {
        Some(memory) if remember == Remember::AsTheNameIsUsed => {
            memory.get(&slots::health::USED_WITH_ACKS)?.unwrap_or(false)
        }
        _ => false,
    };
    let out = Output::stdout()?;
    let mut filter = Filter {
        watcher,
        memory,
        ack: false,
        shares_a_feeds_name,
        out,
        lines: String::new(),
        said: Vec::new(),
    };
    if remember == Remember::OnceAcknowledged {
        filter.use_acks()?;
    }
    filter.restore()?;
    let (mut input, mut changes) = (Input::stdin(), Vec::new());
    let mut hold = Instant::now()
        + if filter.watcher.facts.is_empty() {
            Duration::ZERO
        } else {
            RESTART_GRACE
        };
    let mut ticked = Instant::now();
    let mut next_prune = Instant::now();
    let mut behind = false;
    let mut refusals = Refusals::default();
    let mut wait = TICK;
    loop {
        let asleep = Time::now();
        let ready = input.ready(std::mem::replace(&mut wait, TICK));
        let now = Time::now();
        if now - asleep > MINUTE {
            hold = Instant::now() + RESUME_GRACE;
        }
        if ready && !input.fill()? {
            break;
        }
        while let Some(record) = input.take() {
            let noted = match &*record.kind() {
                "event" => refusals.read::<Event>(&record).map(|event| {
                    event.map(|event| {
                        (
                            Some((filter.watcher.note_event(&event, now), event.ts)),
                            event.ack,
                        )
                    })
                }),
                "session" => refusals.read::<Session>(&record).map(|session| {
                    session.map(|session| {
                        (
                            Some((filter.watcher.note_session(&session, now), session.updated)),
                            session.ack,
                        )
                    })
                }),
                _ => refusals
                    .read::<Mark>(&record)
                    .map(|mark| mark.map(|mark| (None, mark.ack))),
            };
            let noted = match noted {
                Ok(noted) => noted,
                Err(undelivered) => {
                    filter.flush()?;
                    return Err(undelivered.into());
                }
            };
            let Some((noted, ack)) = noted else { continue };
            if !ack.is_empty() && !filter.ack {
                filter.use_acks()?;
            }
            if let Some((subject, time)) = noted {
                behind = time.is_some_and(|time| now - time > FRESH);
                if !behind {
                    // A session's record says how things are now, but comes before the events that led there.
                    let early = record.kind() == "session"
                        && filter
                            .watcher
                            .facts
                            .get(&subject)
                            .is_some_and(|facts| Some(facts.latest) < time);
                    filter.watcher.judge(
                        &subject,
                        if early {
                            &[Rule::Context]
                        } else {
                            Rule::VARIANTS
                        },
                        now,
                        &mut changes,
                    );
                }
                filter.say(&mut changes)?;
            }
            filter.lines.extend([&record.line, "\n"]);
        }
        if (!ready || !behind && ticked.elapsed() > 5 * TICK) && Instant::now() >= hold {
            ticked = Instant::now();
            filter.watcher.tick(now, false, &mut changes);
            filter.say(&mut changes)?;
            if filter.watcher.pending.is_empty() {
                wait = IDLE_TICK;
            }
        }
        if Instant::now() >= next_prune {
            next_prune = Instant::now() + HOUR;
            filter.prune(now)?;
        }
        filter.flush()?;
    }
    // With tokens, the end of input is a restart and the story goes on.
    filter.watcher.tick(Time::now(), !filter.ack, &mut changes);
    filter.say(&mut changes)?;
    filter.flush()
}

impl Filter {
    fn use_acks(&mut self) -> Result<()> {
        self.ack = true;
        match &mut self.memory {
            Some(memory) => memory.save(&slots::health::USED_WITH_ACKS, &true),
            None => Ok(()),
        }
    }

    fn restore(&mut self) -> Result<()> {
        let (Some(memory), watcher) = (&self.memory, &mut self.watcher) else {
            return Ok(());
        };
        for (subject, mut facts) in memory.list::<Facts>(&slots::health::FACTS)? {
            facts.restore();
            watcher.pending.insert(subject.clone());
            watcher.facts.insert(subject, facts);
        }
        watcher.sweeps = memory.get(&slots::health::SWEEPS)?.unwrap_or_default();
        watcher
            .beats
            .extend(memory.list(&slots::health::HEARTBEATS)?);
        watcher.spend.extend(memory.list(&slots::health::SPEND)?);
        for (slot, level) in memory.list::<Level>(&slots::health::RAISED)? {
            match level {
                Level::Resolved => memory.forget(&slots::health::RAISED.about(&slot))?,
                level => drop(watcher.raised.insert(slot, level)),
            }
        }
        Ok(())
    }

    fn prune(&mut self, now: Time) -> Result<()> {
        let said = self.watcher.prune(now);
        let Some(memory) = &self.memory else {
            return Ok(());
        };
        let cleared = memory
            .list::<Level>(&slots::health::RAISED)?
            .into_iter()
            .filter(|(_, level)| *level == Level::Resolved)
            .map(|(slot, _)| slot);
        cleared
            .chain(said)
            .try_for_each(|slot| memory.forget(&slots::health::RAISED.about(&slot)))
    }

    fn say(&mut self, changes: &mut Vec<Change>) -> Result<()> {
        for Change { slot, level, alert } in changes.drain(..) {
            let token = self
                .memory
                .as_mut()
                .map(|memory| memory.prepare(&slots::health::RAISED.about(&slot), &level))
                .transpose()?;
            let ack = match token {
                Some(token) if self.ack || self.shares_a_feeds_name => vec![token.encode()],
                token => {
                    self.said.extend(token);
                    Vec::new()
                }
            };
            let line = match alert {
                Some(alert) => serde_json::to_string(&Alert { ack, ..alert })?,
                None if ack.is_empty() => continue,
                None => serde_json::to_string(&Mark { ack })?,
            };
            self.lines.extend([&line, "\n"]);
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let (touched, watcher) = (std::mem::take(&mut self.watcher.touched), &self.watcher);
        if let Some(memory) = &mut self.memory {
            let mut writes = Vec::new();
            for touched in touched {
                match touched {
                    Touched::Facts(subject) => match watcher.facts.get(&subject) {
                        Some(facts) => writes
                            .push(memory.prepare(&slots::health::FACTS.about(&subject), facts)?),
                        None => memory.forget(&slots::health::FACTS.about(&subject))?,
                    },
                    Touched::Sweeps => {
                        writes.push(memory.prepare(&slots::health::SWEEPS, &watcher.sweeps)?)
                    }
                    Touched::Beats(agent) => writes.push(memory.prepare(
                        &slots::health::HEARTBEATS.about(&agent),
                        &watcher.beats.get(&agent),
                    )?),
                    Touched::Spend(scope) => writes.push(memory.prepare(
                        &slots::health::SPEND.about(&scope),
                        &watcher.spend.get(&scope),
                    )?),
                }
            }
            memory.commit(writes)?;
        }
        if let Some(lines) = std::mem::take(&mut self.lines).strip_suffix('\n') {
            self.out.line(lines)?;
            self.out.flush()?;
        }
        self.memory
            .as_ref()
            .map_or(Ok(()), |memory| memory.commit(self.said.drain(..)))
    }
}
