//! What the board shows that no record tells: the gateway, the alerts that stand, and the mutes.

use anyhow::Result;
use oc::ledger::{Ledger, Lock, LockName, LockState, StandingAlert};
use oc::openclaw::gateway::client::{self, Endpoint};
use oc::sys::time::Time;

use crate::context::Context;
use crate::mute::{self, Mute};

#[derive(Clone, Copy, PartialEq)]
pub enum Gateway {
    Up,
    Down,
    Unknown,
}

pub struct Surroundings {
    pub gateway: Gateway,
    /// `None` if the ledger cannot be read.
    pub remembered: Option<Remembered>,
}

#[derive(Default)]
pub struct Remembered {
    pub alerts: Vec<StandingAlert>,
    pub mutes: Vec<Mute>,
}

impl Surroundings {
    pub fn look(context: &Context, now: Time) -> Surroundings {
        let gateway = match Endpoint::find(&context.settings) {
            Ok(Some(endpoint)) if client::probe(&endpoint).is_ok() => Gateway::Up,
            Ok(Some(_)) => Gateway::Down,
            Ok(None) | Err(_) => Gateway::Unknown,
        };
        Surroundings {
            gateway,
            remembered: recall(context, now).ok(),
        }
    }

    /// Whether it will stay as it is until some record says otherwise.
    pub fn is_calm(&self) -> bool {
        let has_no_mute = |remembered: &Remembered| remembered.mutes.is_empty();
        self.gateway != Gateway::Down && self.remembered.as_ref().is_some_and(has_no_mute)
    }
}

fn recall(context: &Context, now: Time) -> Result<Remembered> {
    let Some(ledger) = Ledger::existing(&context.settings.state_dir())? else {
        return Ok(Remembered::default());
    };
    Ok(Remembered {
        alerts: ledger.standing_alerts(feed_name(context))?,
        mutes: mute::in_force(&ledger, now)?,
    })
}

/// Whose alerts count: our own feed's, or else the running monitor's, or else an unnamed feed's.
fn feed_name(context: &Context) -> &str {
    if let Some(name) = &context.feed_name {
        return name;
    }
    match Lock::state(&context.settings.state_dir(), &LockName::Monitor) {
        LockState::Free => "default",
        LockState::TakenBy(_) | LockState::TakenUnsigned => "monitor",
    }
}
