//! The two chores, and the [`Job`] that each one makes when it is due.

use anyhow::Result;
use jiff::civil;
use oc::config::settings::Settings;
use oc::ledger::{Ledger, Slot, StateOwner, StateStore, slots};
use oc::openclaw;
use oc::sys::time::Time;
use oc::wire::{Acks, Mark};

use super::schedule;
use crate::fleet;
use crate::stages::{self, Stage};

pub enum Chore {
    Clean,
    Digest(Digest),
}

/// One run of a chore.
pub struct Job {
    /// The stages that make its records. The usual stages take those to the chat.
    pub sources: Vec<Stage>,
    pub completion: Option<Completion>,
}

impl Chore {
    pub fn name(&self) -> &'static str {
        match self {
            Chore::Clean => "the cleaning",
            Chore::Digest(_) => "the digest",
        }
    }

    pub fn due_job(&mut self, ledger: &Ledger, settings: &Settings) -> Result<Option<Job>> {
        match self {
            Chore::Clean => cleaning_job(ledger),
            Chore::Digest(digest) => digest.due_job(ledger, settings),
        }
    }
}

/// A time to note in a slot once a chore's message is in the outbox.
pub struct Completion {
    slot: Slot,
    time: Time,
}

impl Completion {
    /// The ack that notes it.
    fn ack(&self, settings: &Settings) -> Result<Acks> {
        let mut state = StateStore::claim(&settings.state_dir(), StateOwner::Monitor)?;
        let write = state.prepare(&self.slot, &self.time)?;
        Ok(vec![write.encode()])
    }

    pub fn is_noted(&self, ledger: &Ledger) -> Result<bool> {
        Ok(noted_time(ledger, &self.slot)? == Some(self.time))
    }

    pub fn note(&self, ledger: &Ledger) -> Result<()> {
        note_time(ledger, &self.slot, self.time)
    }
}

fn noted_time(ledger: &Ledger, slot: &Slot) -> Result<Option<Time>> {
    ledger.recall(&StateOwner::Monitor, slot)
}

fn note_time(ledger: &Ledger, slot: &Slot, time: Time) -> Result<()> {
    ledger.amend(&StateOwner::Monitor, slot, |noted| *noted = Some(time))
}

fn cleaning_job(ledger: &Ledger) -> Result<Option<Job>> {
    let now = Time::now();
    let last = noted_time(ledger, &slots::monitor::CLEANED)?;
    if !schedule::is_cleaning_due(last, now) {
        return Ok(None);
    }
    note_time(ledger, &slots::monitor::CLEANED, now)?;
    Ok(Some(Job {
        sources: vec![Stage::ours("oc-clean", &["--apply"])],
        completion: None,
    }))
}

/// The daily report of oc-report.
pub struct Digest {
    clock: civil::Time,
    /// What the ledger last said. If that ledger is lost, this keeps the digest from going twice.
    last_sent: Option<Time>,
}

impl Digest {
    pub fn daily_at(clock: civil::Time) -> Digest {
        Digest {
            clock,
            last_sent: None,
        }
    }

    fn due_job(&mut self, ledger: &Ledger, settings: &Settings) -> Result<Option<Job>> {
        self.share_last_sent(ledger)?;
        let now = Time::now();
        let sent_before = noted_time(ledger, &slots::monitor::REPORTED_BEFORE)?;
        let sent: Vec<Time> = self.last_sent.into_iter().chain(sent_before).collect();
        if !schedule::is_digest_due(self.clock, &sent, &now.zoned()) {
            return Ok(None);
        }
        // With a time on record, however old, the digest stays due past midnight.
        let previous = schedule::newest_past(&sent, now).unwrap_or_default();
        note_time(ledger, &slots::monitor::REPORTED_BEFORE, previous)?;

        // Without the broker, it would say that the hosts had done nothing.
        if fleet::outage(settings, ledger).is_some() {
            return Ok(None);
        }

        let completion = Completion {
            slot: slots::monitor::REPORTED,
            time: now,
        };
        // oc-report puts the acks of its input on the digest.
        let mark = Stage::printing(&Mark {
            ack: completion.ack(settings)?,
        })?;
        let mut sources = vec![mark];
        if openclaw::is_expected_here(settings) {
            let events = Stage::ours("oc-tail", &["--all", "--from", "48h"]);
            sources[0] = sources[0].followed_by(&events)?;
        }
        sources.extend(stages::replay(settings, "48h"));
        sources.push(Stage::ours("oc-report", &["--period", "24h", "--alerts"]));
        Ok(Some(Job {
            sources,
            completion: Some(completion),
        }))
    }

    /// Learns the time of the last digest from the ledger, or tells it to a ledger that is new.
    fn share_last_sent(&mut self, ledger: &Ledger) -> Result<()> {
        if let Some(stored) = noted_time(ledger, &slots::monitor::REPORTED)? {
            self.last_sent = Some(stored);
        } else if let Some(remembered) = self.last_sent {
            note_time(ledger, &slots::monitor::REPORTED, remembered)?;
        }
        Ok(())
    }
}
