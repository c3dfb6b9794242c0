//! Which hosts there are, and which have gone quiet. It reads no clock.
//!
//! Silence is counted in the ticks during which we were listening. So neither a broker that is away,
//! nor a collector that sleeps or is held up, makes the hosts seem dead.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use oc::config::settings::KEEPALIVES;
use oc::ledger::fleet::{Heartbeat, KnownHost, KnownHosts};
use oc::sys::time::Time;
use oc::wire::Level;
use oc::wire::verdict::Verdict;

/// A host that has missed this many heartbeats is quiet.
pub const MISSED_HEARTBEATS: u32 = 9;
const LARGEST_HEARTBEAT: usize = 32 << 10;

/// When each host was retired, by name.
pub type Retired = BTreeMap<String, Time>;

pub fn read_heartbeat(payload: &[u8]) -> Option<Heartbeat> {
    if payload.len() > LARGEST_HEARTBEAT {
        return None;
    }
    let heartbeat: Heartbeat = serde_json::from_slice(payload).ok()?;
    KEEPALIVES.contains(&heartbeat.every).then_some(heartbeat)
}

pub struct Hosts {
    known: KnownHosts,
    silences: HashMap<String, Duration>,
    /// Stands for the pace of a host that has sent no heartbeat.
    keepalive: Duration,
    /// More has changed than when they were heard.
    pub has_news: bool,
}

impl Hosts {
    pub fn new(known: KnownHosts, keepalive: Duration) -> Hosts {
        Hosts {
            known,
            silences: HashMap::new(),
            keepalive,
            has_news: false,
        }
    }

    pub fn known(&self) -> &KnownHosts {
        &self.known
    }

    /// The host that a person means, who may not have minded the case.
    pub fn find(&self, name: &str) -> Option<(&String, &KnownHost)> {
        let is_alike = |(known, _): &(&String, &KnownHost)| known.eq_ignore_ascii_case(name);
        let exact = self.known.get_key_value(name);
        exact.or_else(|| self.known.iter().find(is_alike))
    }

    /// Notes a record that the broker stored at this time. One from a backlog is no sign of life.
    pub fn hear_record(&mut self, name: &str, at: Time) {
        if self.known.get(name).is_none_or(|host| at > host.heard) {
            self.hear(name, at);
        }
    }

    pub fn hear_heartbeat(&mut self, name: &str, mut heartbeat: Heartbeat, now: Time) {
        let host = self.hear(name, now);
        if heartbeat.alerts.is_none() {
            heartbeat.alerts = host.heartbeat.as_ref().and_then(|it| it.alerts.clone());
        }
        if host.heartbeat.as_ref() != Some(&heartbeat) {
            host.heartbeat = Some(heartbeat);
            self.has_news = true;
        }
    }

    fn hear(&mut self, name: &str, at: Time) -> &mut KnownHost {
        self.silences.remove(name);
        self.has_news |= self.known.get(name).is_none_or(|host| host.is_quiet);
        let host = self.known.entry(name.to_owned()).or_default();
        host.heard = at;
        host.is_quiet = false;
        host
    }

    /// Notes that we have listened for this long.
    pub fn listen(&mut self, length: Duration) {
        for (name, host) in &mut self.known {
            let silence = self.silences.entry(name.clone()).or_default();
            *silence += length;
            let every = host
                .heartbeat
                .as_ref()
                .map_or(self.keepalive, |it| it.every);
            if !host.is_quiet && *silence > every.saturating_mul(MISSED_HEARTBEATS) {
                host.is_quiet = true;
                self.has_news = true;
            }
        }
    }

    /// Forgets the hosts that have said nothing since they were retired.
    pub fn forget(&mut self, retired: &Retired) {
        for (name, at) in retired {
            if self.known.get(name).is_some_and(|host| host.heard <= *at) {
                self.known.remove(name);
                self.silences.remove(name);
                self.has_news = true;
            }
        }
    }

    pub fn verdict(&self, name: &str, now: Time) -> Verdict {
        match self.known.get(name) {
            None => Verdict::fine("It has been retired."),
            Some(host) if host.is_quiet => {
                let text = format!(
                    "Nothing has come from it since {}, so its agents are not watched. \
                     If it is gone for good: `oc-nats retire {}`",
                    host.heard.clock_from(now),
                    shlex::try_quote(name).unwrap_or_default()
                );
                Verdict::Trouble(Level::Critical, text)
            }
            Some(_) => Verdict::fine("It is heard from again."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn quiet(hosts: &Hosts) -> Vec<&str> {
        let quiet = hosts.known().iter().filter(|(_, host)| host.is_quiet);
        quiet.map(|(name, _)| name.as_str()).collect()
    }

    #[test]
    fn each_host_is_judged_at_its_own_pace_and_a_backlog_revives_none() {
        let mut hosts = Hosts::new(KnownHosts::new(), SECOND);
        let slowly = Heartbeat {
            every: 60 * SECOND,
            ..Heartbeat::default()
        };
        hosts.hear_heartbeat("laptop", slowly, Time(1000));
        hosts.hear_record("alpha", Time(1000));
        hosts.listen(9 * SECOND);
        assert!(quiet(&hosts).is_empty());
        hosts.listen(SECOND);
        assert_eq!(quiet(&hosts), ["alpha"]);

        hosts.hear_record("alpha", Time(900));
        assert_eq!(quiet(&hosts), ["alpha"]);
        hosts.hear_record("alpha", Time(2000));
        assert!(quiet(&hosts).is_empty());

        hosts.forget(
            &["alpha", "laptop"]
                .map(|name| (name.to_owned(), Time(1500)))
                .into(),
        );
        assert_eq!(Vec::from_iter(hosts.known().keys()), ["alpha"]);
    }
}
