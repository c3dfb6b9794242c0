//! What following a gateway adds: acting on its events, and saying where there may be a gap.

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::followed::Followed;
use super::{Follower, NextStep};
use crate::config::policy::Policy;
use crate::ledger::{Lock, LockName, LockState, StateOwner};
use crate::openclaw::remote::{RemoteGateway, Wake};
use crate::openclaw::transcript::listing::Gap;
use crate::sys::time::HOUR;
use crate::text;
use crate::wire::{Notice, Session};

const GAP_TITLE: &str = "⚠️ Gap in the feed";
/// How many sessions a notice names.
const MOST_NAMED: usize = 5;
/// Where oc-pulse tells of a gateway that is down, we speak only if that goes on for so long.
const PATIENCE_BESIDE_PULSE: Duration = HOUR;

impl Follower {
    fn gateways(&self) -> Vec<Rc<RemoteGateway>> {
        let roots = self.roots.iter();
        roots
            .filter_map(|followed| followed.root.gateway().cloned())
            .collect()
    }

    /// Subscribes to the events of each gateway. Call it before the first scan.
    pub fn listen_to_gateways(&mut self, wake: Wake) {
        for gateway in self.gateways() {
            gateway.follow(wake.clone());
        }
        self.wake = Some(wake);
    }

    /// When [`look_at_gateways`](Self::look_at_gateways) is due even if no event comes.
    pub fn next_look_at_gateways(&self) -> Option<Instant> {
        let readable = self.stores.iter().filter(|followed| followed.is_readable());
        let polls = readable.filter_map(|followed| followed.store.listing()?.next_look());
        let gateways = self.gateways();
        let logins = gateways.iter().filter_map(|gateway| gateway.retry_at());
        polls.chain(logins).min()
    }

    /// Acts on the events that have come, and looks at the sessions that are at work.
    pub fn look_at_gateways(&mut self) -> Result<NextStep> {
        let mut next_step = NextStep::Drain;
        for gateway in self.gateways() {
            let is_login_due = gateway.retry_at().is_some_and(|at| at <= Instant::now());
            if is_login_due || self.pass_hints_on(&gateway)? == NextStep::Scan {
                next_step = NextStep::Scan;
            }
        }
        if next_step == NextStep::Scan {
            return Ok(next_step);
        }
        for followed in &mut self.stores {
            if followed.is_readable()
                && let Some(listing) = followed.store.listing_mut()
                && let Err(error) = listing.look()
            {
                followed.become_unreadable(&error);
                self.complaints.report(&error);
                next_step = NextStep::Scan;
            }
        }
        Ok(next_step)
    }

    fn pass_hints_on(&mut self, gateway: &Rc<RemoteGateway>) -> Result<NextStep> {
        let Some(hints) = gateway.take_hints() else {
            return Ok(NextStep::Scan);
        };
        let agents = hints.iter().filter_map(|hint| hint.agent.as_deref());
        if agents.filter(|agent| gateway.note_agent(agent)).count() > 0 {
            self.scan()?;
        }
        for followed in &mut self.stores {
            if let Some(listing) = followed.store.listing_mut()
                && Rc::ptr_eq(&listing.agent().gateway, gateway)
            {
                hints.iter().for_each(|hint| listing.hear(hint));
            }
        }
        Ok(NextStep::Drain)
    }

    /// How long a gateway may be away before that is an alert. One outage is to ring only once.
    pub(super) fn patience_for(&self, gateway: &RemoteGateway) -> Duration {
        let has_pulse = self.options.name.as_ref().is_some_and(|name| {
            let lock = LockName::Of(StateOwner::Pulse(name.clone()));
            !matches!(
                Lock::state(&self.settings.state_dir(), &lock),
                LockState::Free
            )
        });
        // oc-health reports a policy that is wrong.
        let policy = Policy::load(&self.settings).unwrap_or_default();
        if has_pulse && gateway.is_in_settings() {
            policy.gateway_grace().max(PATIENCE_BESIDE_PULSE)
        } else {
            policy.gateway_grace()
        }
    }

    /// Prints one notice for all the sessions that ended while no event could reach us.
    pub(super) fn report_unheard_endings(&mut self) -> Result<()> {
        let mut ended = Vec::new();
        for followed in &mut self.stores {
            ended.extend(unheard_endings(followed)?);
        }
        ended.retain(|session| self.options.wants(session));
        if let Some(notice) = endings_notice(&ended) {
            self.out.put(&notice)?;
        }
        Ok(())
    }
}

fn unheard_endings(followed: &mut Followed) -> Result<Vec<Session>> {
    let store = &mut followed.store;
    let Some(listing) = store.listing_mut() else {
        return Ok(Vec::new());
    };
    let ids = listing.take_unheard_endings();
    ids.iter().map(|id| store.session_by_row(id)).collect()
}

fn endings_notice(ended: &[Session]) -> Option<Notice> {
    let mut keys: Vec<String> = ended
        .iter()
        .take(MOST_NAMED)
        .map(|session| text::one_line(session.session.handle()))
        .collect();
    if ended.len() > MOST_NAMED {
        keys.push(format!("and {} more", ended.len() - MOST_NAMED));
    }
    let keys = keys.join(", ");
    let meanwhile = "while oc was not connected to the gateway";
    match ended {
        [] => None,
        [only] => {
            let text = format!(
                "{keys} was reset, deleted or run again {meanwhile}, so its last messages before that may be missing."
            );
            Some(about(only, text))
        }
        _ => {
            let text = format!(
                "{} sessions were reset, deleted or run again {meanwhile}, so their last messages before that may be missing: {keys}.",
                ended.len()
            );
            Some(Notice::new(GAP_TITLE, text))
        }
    }
}

pub(super) fn gap_notice(session: &Session, gap: Gap) -> Notice {
    let key = text::one_line(session.session.handle());
    let text = match gap {
        Gap::TooFarBack => format!(
            "{key} has more news than the 8 MiB that the gateway gives, so its earlier messages are missing."
        ),
        Gap::CutUnheard => format!(
            "{key} was reset or trimmed while oc was not connected to the gateway, so its last messages before that may be missing."
        ),
    };
    about(session, text)
}

fn about(session: &Session, text: String) -> Notice {
    Notice {
        session: Some(session.session.clone()),
        ..Notice::new(GAP_TITLE, text)
    }
}
