//! Taking the sound from the alerts that a mute covers.
//!
//! Silence must mean that all is well. So a muted alert is kept, and if it still stands when its mute
//! ends, it is printed again, to ring.

use std::sync::Arc;

use anyhow::Result;
use oc::ledger::{Ledger, Slot, StateOwner, slots};
use oc::sys::time::Time;
use oc::wire::{Alert, Level, key};

use crate::context::Context;
use crate::mute;

/// Past this many, the oldest is forgotten. It has been in the feed, and the others still ring.
const MOST_KEPT: usize = 100;

pub struct MutedAlerts {
    context: Arc<Context>,
    /// Where a lasting feed keeps its muted alerts across restarts.
    slot: Option<Slot>,
    ledger: Option<Ledger>,
    kept: Vec<Alert>,
}

impl MutedAlerts {
    pub fn new(context: Arc<Context>, name: Option<&str>) -> MutedAlerts {
        MutedAlerts {
            context,
            slot: name.map(|name| slots::commands::MUTED_ALERTS.about(name)),
            ledger: None,
            kept: Vec::new(),
        }
    }

    /// Takes up what an earlier run kept.
    pub fn recall(&mut self) -> Result<()> {
        if let Some(slot) = self.slot.clone()
            && let Some(ledger) = self.ledger()?
        {
            let kept = ledger.recall(&StateOwner::Commands, &slot)?;
            self.kept = kept.unwrap_or_default();
        }
        Ok(())
    }

    /// With no ledger there is no mute, and none is made just to find that out.
    fn ledger(&mut self) -> Result<Option<&Ledger>> {
        if self.ledger.is_none() {
            self.ledger = Ledger::existing(&self.context.settings.state_dir())?;
        }
        Ok(self.ledger.as_ref())
    }

    fn mutes(&mut self, now: Time) -> Result<Vec<mute::Mute>> {
        match self.ledger()? {
            Some(ledger) => mute::in_force(ledger, now),
            None => Ok(Vec::new()),
        }
    }

    /// Notes a passing alert. Returns whether it is to make no sound.
    pub fn note(&mut self, alert: &Alert, now: Time) -> Result<bool> {
        let kept_before = self.kept.len();
        self.kept.retain(|kept| !is_same_trouble(kept, alert));
        let has_replaced_one = self.kept.len() < kept_before;
        let context = self.context.clone();
        let covers_it = |mute: &mute::Mute| mute.covers(alert, &context.host);
        let is_muted = alert.level > Level::Resolved && self.mutes(now)?.iter().any(covers_it);
        if is_muted {
            if self.kept.len() == MOST_KEPT {
                self.kept.remove(0);
            }
            self.kept.push(self.as_kept(alert));
        }
        if is_muted || has_replaced_one {
            self.save()?;
        }
        Ok(is_muted)
    }

    /// The alert without its acks, which go on with the muted one, and without a secret.
    fn as_kept(&self, alert: &Alert) -> Alert {
        let mut kept = Alert {
            text: self.context.masked(&alert.text, usize::MAX),
            ack: Vec::new(),
            ..alert.clone()
        };
        if let Some(session) = &mut kept.session {
            let session = Arc::make_mut(session);
            for name in [&mut session.label, &mut session.name]
                .into_iter()
                .flatten()
            {
                *name = self.context.masked(name, usize::MAX);
            }
        }
        for button in &mut kept.actions {
            if button.command.session == alert.session {
                button.command.session.clone_from(&kept.session);
            }
        }
        kept
    }

    pub fn keeps_any(&self) -> bool {
        !self.kept.is_empty()
    }

    /// The kept alerts that no mute covers any more. Call [`save`](Self::save) once they are printed.
    pub fn take_due(&mut self, now: Time) -> Result<Vec<Alert>> {
        let mutes = self.mutes(now)?;
        let this_host = &self.context.host;
        let is_due = |alert: &mut Alert| !mutes.iter().any(|mute| mute.covers(alert, this_host));
        Ok(self.kept.extract_if(.., is_due).collect())
    }

    pub fn save(&mut self) -> Result<()> {
        let (Some(slot), Some(ledger)) = (&self.slot, &self.ledger) else {
            return Ok(());
        };
        ledger.amend(&StateOwner::Commands, slot, |stored: &mut Vec<Alert>| {
            stored.clone_from(&self.kept);
        })
    }
}

/// A session has one trouble for each rule. With no session, only the cause tells two apart.
fn is_same_trouble(one: &Alert, other: &Alert) -> bool {
    let is_same_subject = match (&one.session, &other.session) {
        (Some(one), Some(other)) => key::job_key(one.handle()) == key::job_key(other.handle()),
        (None, None) => one.agent == other.agent && one.cause == other.cause,
        _ => false,
    };
    one.rule == other.rule && one.host == other.host && is_same_subject
}
