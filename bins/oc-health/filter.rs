//! The filter: passing records on, deciding when to judge, and keeping the memory.
//!
//! Facts are saved before the records that they came from are passed on. What has been said is saved
//! after it, or by its token. So an alert that a crash loses is raised again from the facts.

use std::time::{Duration, Instant};

use anyhow::Result;
use oc::ledger::{Memory, Token};
use oc::mask::Masker;
use oc::policy::{Policy, Rule};
use oc::settings::Settings;
use oc::time::{HOUR, MINUTE, Time};
use oc::wire::{Alert, Event, Input, Level, Output, Session};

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

struct Filter {
    watcher: Watcher,
    memory: Option<Memory>,
    ack: bool,
    out: Output,
    /// The lines to pass on, once the facts are saved.
    lines: String,
    /// Writes that wait until their alerts are flushed.
    said: Vec<Token>,
}

pub fn run(policy: Policy, memory: Option<Memory>, ack: bool) -> Result<()> {
    let watcher = Watcher::new(policy, Masker::new(&Settings::load()?, &[])?);
    let mut filter = Filter { watcher, memory, ack, out: Output::stdout()?, lines: String::new(), said: Vec::new() };
    filter.restore()?;
    let (mut input, mut changes) = (Input::stdin(), Vec::new());
    let mut hold = Instant::now() + if filter.watcher.facts.is_empty() { Duration::ZERO } else { RESTART_GRACE };
    let mut ticked = Instant::now();
    let mut next_prune = Instant::now();
    let mut behind = false;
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
                "event" => record
                    .parse::<Event>()
                    .map(|event| (Some((filter.watcher.note_event(&event, now), event.ts)), event.ack)),
                "session" => record
                    .parse::<Session>()
                    .map(|session| (Some((filter.watcher.note_session(&session, now), session.updated)), session.ack)),
                _ => record.tokens().map(|ack| (None, ack)),
            };
            let Some((noted, ack)) = noted else { continue };
            filter.ack |= !ack.is_empty();
            if let Some((subject, time)) = noted {
                behind = time.is_some_and(|time| now - time > FRESH);
                if !behind {
                    // A session's record says how things are now, but comes before the events that led there.
                    let early = record.kind() == "session"
                        && filter.watcher.facts.get(&subject).is_some_and(|facts| Some(facts.latest) < time);
                    filter.watcher.judge(&subject, if early { &[Rule::Context] } else { Rule::ALL }, now, &mut changes);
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
    fn restore(&mut self) -> Result<()> {
        let (Some(memory), watcher) = (&self.memory, &mut self.watcher) else { return Ok(()) };
        for (subject, mut facts) in memory.list::<Facts>("facts/")? {
            facts.restore();
            watcher.pending.insert(subject.clone());
            watcher.facts.insert(subject, facts);
        }
        watcher.sweeps = memory.get("sweeps")?.unwrap_or_default();
        watcher.beats.extend(memory.list("beats/")?);
        watcher.spend.extend(memory.list("spend/")?);
        for (slot, level) in memory.list::<Level>("raised/")? {
            match level {
                Level::Resolved => memory.forget(&format!("raised/{slot}"))?,
                level => drop(watcher.raised.insert(slot, level)),
            }
        }
        Ok(())
    }

    fn prune(&mut self, now: Time) -> Result<()> {
        let said = self.watcher.prune(now);
        let Some(memory) = &self.memory else { return Ok(()) };
        let cleared = memory
            .list::<Level>("raised/")?
            .into_iter()
            .filter(|(_, level)| *level == Level::Resolved)
            .map(|(slot, _)| slot);
        cleared.chain(said).try_for_each(|slot| memory.forget(&format!("raised/{slot}")))
    }

    fn say(&mut self, changes: &mut Vec<Change>) -> Result<()> {
        for Change { slot, level, alert } in changes.drain(..) {
            let token =
                self.memory.as_mut().map(|memory| memory.token(&format!("raised/{slot}"), &level)).transpose()?;
            let ack = match token {
                Some(token) if self.ack => vec![token.encode()],
                token => {
                    self.said.extend(token);
                    Vec::new()
                }
            };
            let line = match alert {
                Some(alert) => serde_json::to_string(&Alert { ack, ..alert })?,
                None if ack.is_empty() => continue,
                None => serde_json::to_string(&oc::wire::Mark { ack })?,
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
                        Some(facts) => writes.push(memory.token(&format!("facts/{subject}"), facts)?),
                        None => memory.forget(&format!("facts/{subject}"))?,
                    },
                    Touched::Sweeps => writes.push(memory.token("sweeps", &watcher.sweeps)?),
                    Touched::Beats(agent) => {
                        writes.push(memory.token(&format!("beats/{agent}"), &watcher.beats.get(&agent))?)
                    }
                    Touched::Spend(scope) => {
                        writes.push(memory.token(&format!("spend/{scope}"), &watcher.spend.get(&scope))?)
                    }
                }
            }
            memory.commit(writes)?;
        }
        if let Some(lines) = std::mem::take(&mut self.lines).strip_suffix('\n') {
            self.out.line(lines)?;
            self.out.flush()?;
        }
        self.memory.as_ref().map_or(Ok(()), |memory| memory.commit(self.said.drain(..)))
    }
}
