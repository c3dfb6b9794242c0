//! The collector's own alerts: a host that has gone quiet, and a broker that is out of reach.
//!
//! Each is remembered as said by its ack, so one that a crash loses is raised again.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use oc::ledger::{StateStore, slots};
use oc::sys::time::Time;
use oc::wire::verdict::{RaisedAlerts, Verdict};
use oc::wire::{Alert, Level};

use super::hosts::Hosts;
use crate::adopt::{BROKER_RULE, HOST_RULE};
use crate::broker::Fault;

/// A broker that is back within this many keepalives makes no sound.
const KEEPALIVES_OF_GRACE: u32 = 3;

enum Connection {
    Opening,
    Open,
    Lost { why: Fault, since: Duration },
}

pub struct Troubles {
    raised: RaisedAlerts,
    connection: Connection,
    grace: Duration,
}

impl Troubles {
    pub fn recall(state: &StateStore, keepalive: Duration) -> Result<Troubles> {
        let mut raised = RaisedAlerts::default();
        for (key, level) in state.list(&slots::nats::RAISED)? {
            raised.set(key, level);
        }
        Ok(Troubles {
            raised,
            connection: Connection::Opening,
            grace: keepalive * KEEPALIVES_OF_GRACE,
        })
    }

    pub fn has_broker(&self) -> bool {
        matches!(self.connection, Connection::Open)
    }

    pub fn find_broker(&mut self) {
        self.connection = Connection::Open;
    }

    pub fn lose_broker(&mut self, why: Fault) {
        let since = match self.connection {
            Connection::Lost { since, .. } => since,
            Connection::Opening | Connection::Open => Duration::ZERO,
        };
        self.connection = Connection::Lost { why, since };
    }

    /// The alerts that are due, one `tick` after the last call.
    pub fn judge(
        &mut self,
        hosts: &Hosts,
        tick: Duration,
        state: &mut StateStore,
    ) -> Result<Vec<Alert>> {
        let now = Time::now();
        let mut changes = Vec::new();
        let verdict = self.judge_broker(tick);
        let blank = || blank_alert(BROKER_RULE, now);
        changes.extend(self.raised.update(BROKER_RULE.to_owned(), verdict, blank));
        for name in self.hosts_in_question(hosts) {
            // With one cause, the hosts that go quiet together share a message.
            let blank = || Alert {
                host: Some(name.as_str().into()),
                cause: Some("quiet".to_owned()),
                ..blank_alert(HOST_RULE, now)
            };
            let key = format!("{HOST_RULE} {name}");
            changes.extend(self.raised.update(key, hosts.verdict(&name, now), blank));
        }

        let mut alerts = Vec::new();
        for change in changes {
            if let Some(mut alert) = change.alert {
                let slot = slots::nats::RAISED.about(&change.key);
                alert
                    .ack
                    .push(state.prepare(&slot, &change.level)?.encode());
                alerts.push(alert);
            }
        }
        Ok(alerts)
    }

    /// Those that are quiet, or were said to be.
    fn hosts_in_question(&self, hosts: &Hosts) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for key in self.raised.keys() {
            names.extend(key.split_once(' ').map(|(_rule, name)| name.to_owned()));
        }
        let quiet = hosts.known().iter().filter(|(_, host)| host.is_quiet);
        names.extend(quiet.map(|(name, _)| name.clone()));
        names
    }

    fn judge_broker(&mut self, tick: Duration) -> Verdict {
        match &mut self.connection {
            Connection::Opening => Verdict::Unchanged,
            Connection::Open => Verdict::fine("What the hosts have kept meanwhile follows."),
            Connection::Lost { why, since } => {
                *since += tick;
                if *since < self.grace {
                    return Verdict::Pending;
                }
                let text = format!("No host is heard, and their records wait: {why}");
                Verdict::Trouble(Level::Critical, text)
            }
        }
    }
}

fn blank_alert(rule: &str, now: Time) -> Alert {
    Alert {
        rule: rule.to_owned(),
        ts: Some(now),
        ..Alert::default()
    }
}
