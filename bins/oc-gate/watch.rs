//! Looking at a command, once or again and again, with the state in the ledger.
//!
//! Two slots record what has been said: `BELIEVED` and `ALERTED`. They are written only after the
//! record that says it has been printed, or with `--ack` only after it has been delivered, so a
//! change that nobody heard of is said again. `TEXTS` holds the outputs by hash, so an ack has to
//! carry only a hash.

use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use oc::ledger::{Slot, StateStore, StateWrite, slots};
use oc::warn;
use oc::wire::{Acks, Level};
use serde::Serialize;
use serde::de::IgnoredAny;

use crate::change;
use crate::judge::{self, Belief, Failure, Gate};
use crate::printer::{Mode, Printer};
use crate::probe::{Look, MAX_KEPT_BYTES, Probe};
use crate::stats::Stats;

#[derive(Clone, Copy, PartialEq)]
pub enum Schedule {
    Once,
    Every(Duration),
}

/// When a notice or an alert counts as said.
#[derive(Clone, Copy)]
pub enum SaidWhen {
    Printed,
    /// A later program has redeemed its ack.
    Acked,
}

pub struct Watcher {
    probe: Probe,
    schedule: Schedule,
    said_when: SaidWhen,
    printer: Printer,
    state: StateStore,
    gate: Gate,
    stats: Stats,
    /// The writes to make once this look's records have been printed.
    writes: Vec<StateWrite>,
}

impl Watcher {
    pub fn new(
        probe: Probe,
        schedule: Schedule,
        said_when: SaidWhen,
        printer: Printer,
        state: StateStore,
    ) -> Result<Watcher> {
        let mut gate: Gate = state.get(&slots::gate::LOOKS)?.unwrap_or_default();
        gate.believed = state.get(&slots::gate::BELIEVED)?;
        gate.failures_at_alert = state.get(&slots::gate::ALERTED)?.unwrap_or(0);
        probe.prime(&mut gate);
        let stats = state.get(&slots::gate::STATS)?.unwrap_or_default();
        Ok(Watcher {
            probe,
            schedule,
            said_when,
            printer,
            state,
            gate,
            stats,
            writes: Vec::new(),
        })
    }

    /// Returns only if the schedule is [`Schedule::Once`].
    pub fn run(mut self) -> Result<ExitCode> {
        loop {
            let began = Instant::now();
            match self.probe.look() {
                Ok(look) => self.on_output(&look)?,
                Err(reason) => self.on_failure(&reason)?,
            }
            self.printer.flush()?;
            self.save()?;
            match self.schedule {
                Schedule::Every(interval) => sleep(interval.saturating_sub(began.elapsed())),
                Schedule::Once => return Ok(self.exit_status()),
            }
        }
    }

    /// A payload says a failure in its text, and exits 0 so that OpenClaw delivers that text.
    fn exit_status(&self) -> ExitCode {
        let look_worked = self.gate.failures == 0;
        if look_worked || self.printer.mode() == Mode::Payload {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        }
    }

    fn on_output(&mut self, look: &Look) -> Result<()> {
        let verdict = self.gate.saw(&look.hash, self.probe.confirm);
        if verdict.has_recovered {
            let acks = self.write_when_said(&slots::gate::ALERTED, 0)?;
            self.printer
                .alert(Level::Resolved, judge::RECOVERY_TEXT, acks)?;
        }
        match verdict.belief {
            Belief::Unchanged => Ok(()),
            Belief::First => {
                self.store_text(look, None)?;
                self.state.save(&slots::gate::BELIEVED, &look.hash)
            }
            Belief::Changed { old_hash } => self.on_change(look, &old_hash),
        }
    }

    fn on_change(&mut self, look: &Look, old_hash: &str) -> Result<()> {
        self.stats.changes += 1;
        let old_text: Option<String> = self.state.get(&slots::gate::TEXTS.about(old_hash))?;
        self.store_text(look, Some(old_hash))?;
        let description = self
            .probe
            .describe(old_text.as_deref(), look, MAX_KEPT_BYTES);
        let acks = self.write_when_said(&slots::gate::BELIEVED, &look.hash)?;
        self.printer.notice(description, acks)?;
        Ok(())
    }

    fn on_failure(&mut self, reason: &str) -> Result<()> {
        self.stats.failures += 1;
        let failure = self.gate.failed();
        if failure == Failure::Alert {
            let acks = self.write_when_said(&slots::gate::ALERTED, self.gate.failures_at_alert)?;
            self.printer
                .alert(Level::Critical, &self.gate.alert_text(reason), acks)?;
        }
        // A payload has neither an exit status nor standard error to say it with.
        if failure == Failure::First && self.printer.mode() == Mode::Payload {
            self.printer
                .notice(format!("The probe failed: {reason}"), Acks::new())?;
        }
        if self.should_warn(failure) {
            warn!("{}", self.printer.with_name(reason));
        }
        Ok(())
    }

    /// Whether a failure goes to standard error.
    fn should_warn(&self, failure: Failure) -> bool {
        match (self.printer.mode(), self.schedule) {
            (Mode::Payload, _) => false,
            (_, Schedule::Once) => true,
            // OpenClaw's stream schedule would wake the agent for each line on standard error.
            (Mode::Text, Schedule::Every(_)) => false,
            (_, Schedule::Every(_)) => failure != Failure::Repeated,
        }
    }

    /// Arranges for a slot to be written once the next record counts as said. Returns the acks
    /// that the record must carry.
    fn write_when_said(&mut self, slot: &Slot, value: impl Serialize) -> Result<Acks> {
        let write = self.state.prepare(slot, &value)?;
        match self.said_when {
            SaidWhen::Acked => Ok(vec![write.encode()]),
            SaidWhen::Printed => {
                self.writes.push(write);
                Ok(Acks::new())
            }
        }
    }

    /// Stores an output, and deletes all others but the one before it and the one last said.
    fn store_text(&mut self, look: &Look, old_hash: Option<&str>) -> Result<()> {
        let last_said: Option<String> = self.state.get(&slots::gate::BELIEVED)?;
        for hash in self
            .state
            .list::<IgnoredAny>(&slots::gate::TEXTS)?
            .into_keys()
        {
            let is_needed = [last_said.as_deref(), old_hash].contains(&Some(&hash));
            if !is_needed {
                self.state.forget(&slots::gate::TEXTS.about(&hash))?;
            }
        }
        let text = change::kept_part(&look.text, MAX_KEPT_BYTES);
        self.state
            .save(&slots::gate::TEXTS.about(&look.hash), &text)
    }

    /// Counts the look, and makes all of its writes in one transaction.
    fn save(&mut self) -> Result<()> {
        self.stats.looks += 1;
        // What has been said is in slots of its own, which an ack may write later.
        let mut unsaid = self.gate.clone();
        unsaid.believed = None;
        unsaid.failures_at_alert = 0;
        self.writes
            .push(self.state.prepare(&slots::gate::LOOKS, &unsaid)?);
        self.writes
            .push(self.state.prepare(&slots::gate::STATS, &self.stats)?);
        self.state.commit(self.writes.drain(..))
    }
}
