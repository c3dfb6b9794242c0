//! `gateway`: it is down, keeps restarting, or does not let us watch; and its version has changed.

use std::time::Duration;

use oc::config::policy::Rule;
use oc::openclaw::gateway::client::{Fault, GatewayError, Hello};
use oc::openclaw::gateway::status::Shutdown;
use oc::sys::time::{Time, brief};
use oc::wire::Level;
use oc::wire::verdict::Verdict;

use super::{Aspect, Finding, Remark};

/// This many restarts within the window are a loop. It is over after a whole window without one.
const LOOP_RESTARTS: usize = 3;
const LOOP_WINDOW: Duration = Duration::from_secs(10 * 60);
/// Added to the grace of a gateway that is merely silent, so that a question has time to be answered.
const ANSWER_TIME: Duration = Duration::from_secs(3);

enum Link {
    /// There is no address to try.
    NotExpected,
    /// The first try is under way.
    Untried {
        since: Time,
    },
    Up {
        heard: Time,
    },
    Down {
        since: Time,
        error: GatewayError,
    },
}

/// Why the gateway, though it may be running, cannot be watched.
enum Access {
    Unknown,
    Granted,
    Denied { reason: String, alarm_at: Time },
}

/// What has become of the gateway's process since it was last heard.
#[derive(PartialEq)]
enum Process {
    PresumablySame,
    /// Its port was closed, it said goodbye, or another one has answered.
    Exited,
}

struct LastLogin {
    at: Time,
    boot_id: Option<String>,
}

pub struct Gateway {
    grace: Duration,
    address: String,
    link: Link,
    access: Access,
    version: Option<String>,
    last_login: Option<LastLogin>,
    /// What the gateway announced before it went.
    farewell: Option<Shutdown>,
    process: Process,
    /// An outage that was raised before we started or slept, and is not known to be over.
    raised_outage_since: Option<Time>,
    last_outage: Duration,
    restarts: Vec<Time>,
    /// When we began to count restarts.
    counting_since: Option<Time>,
    remarks: Vec<Remark>,
}

impl Gateway {
    pub fn new(grace: Duration, version: Option<String>, down_since: Option<Time>) -> Gateway {
        Gateway {
            grace,
            address: String::new(),
            link: Link::NotExpected,
            access: Access::Unknown,
            version,
            last_login: None,
            farewell: None,
            process: Process::PresumablySame,
            raised_outage_since: down_since,
            last_outage: Duration::ZERO,
            restarts: Vec::new(),
            counting_since: None,
            remarks: Vec::new(),
        }
    }

    pub fn found(&mut self, address: String, now: Time) {
        self.address = address;
        if matches!(self.link, Link::NotExpected) {
            self.link = Link::Untried { since: now };
        }
    }

    pub fn stop_expecting(&mut self) {
        self.link = Link::NotExpected;
    }

    /// A file that is being edited may be broken for a moment, so this has the grace too.
    pub fn misconfigured(&mut self, reason: String, now: Time) {
        if !matches!(self.link, Link::Down { .. }) {
            self.link = Link::NotExpected;
        }
        self.deny(reason, now + self.grace);
    }

    pub fn heard(&mut self, now: Time) {
        let outage_since = self.raised_outage_since.take().or(self.quiet_since());
        self.last_outage = outage_since.map_or(Duration::ZERO, |since| now - since);
        // A gateway that starts after we do has not restarted.
        if self.process == Process::Exited && self.counting_since.is_some() {
            self.count_restart(now);
        }
        self.counting_since.get_or_insert(now);
        self.process = Process::PresumablySame;
        self.farewell = None;
        self.link = Link::Up { heard: now };
    }

    pub fn logged_in(&mut self, hello: Hello, now: Time) {
        // A restart can be over between two tries, and a network can drop while the gateway runs on.
        if let Some(last) = &self.last_login {
            let is_younger = hello
                .uptime
                .is_some_and(|age| age + ANSWER_TIME < now - last.at);
            let was_counted = self
                .restarts
                .last()
                .is_some_and(|restart| *restart > last.at);
            if (hello.boot_id != last.boot_id || is_younger) && !was_counted {
                self.process = Process::Exited;
            }
        }
        self.heard(now);
        self.last_login = Some(LastLogin {
            at: now,
            boot_id: hello.boot_id,
        });
        if let Some(before) = self.version.replace(hello.version.clone())
            && before != hello.version
        {
            self.remarks.push(Remark {
                rule: Rule::Gateway,
                job: None,
                title: "OpenClaw",
                text: format!("The gateway runs {}. It was {before}.", hello.version),
            });
        }
    }

    pub fn watching(&mut self) {
        self.access = Access::Granted;
    }

    pub fn shutting_down(&mut self, how: Shutdown) {
        self.farewell = Some(how);
    }

    pub fn failed(&mut self, error: GatewayError, now: Time) {
        if error.fault() == Fault::Absent {
            return self.lose(error, now);
        }
        // Whatever refuses us is running.
        self.heard(now);
        let needs_a_person = matches!(
            error,
            GatewayError::LoginRefused { .. } | GatewayError::PairingRequired { .. }
        );
        let alarm_at = if needs_a_person {
            now
        } else {
            now + self.grace
        };
        self.deny(format!("at {}, {error}", self.address), alarm_at);
    }

    /// We have not been watching, so the time until `now` counts against nobody.
    pub fn wake(&mut self, now: Time) {
        match &mut self.link {
            Link::NotExpected => {}
            Link::Untried { since } | Link::Down { since, .. } => *since = now,
            Link::Up { heard } => *heard = now,
        }
        // A gateway that slept too looks younger than the clock says.
        if let Some(last) = &mut self.last_login {
            last.at = now;
        }
        if let Access::Denied { alarm_at, .. } = &mut self.access {
            *alarm_at = now + self.grace;
        }
        self.restarts.retain(|restart| *restart <= now);
        self.counting_since = self.counting_since.map(|since| since.min(now));
    }

    fn lose(&mut self, error: GatewayError, now: Time) {
        if error == GatewayError::NotListening || self.farewell.is_some() {
            self.process = Process::Exited;
        }
        let closed_just_now = matches!(self.link, Link::Up { .. })
            && !matches!(error, GatewayError::Silent(_))
            && !self.is_past_grace(now);
        let since = match self.quiet_since() {
            Some(since) if !closed_just_now => since,
            _ => now,
        };
        self.link = Link::Down { since, error };
    }

    fn deny(&mut self, reason: String, mut alarm_at: Time) {
        if let Access::Denied { alarm_at: set, .. } = self.access {
            alarm_at = alarm_at.min(set);
        }
        self.access = Access::Denied { reason, alarm_at };
    }

    fn count_restart(&mut self, now: Time) {
        self.restarts.retain(|restart| now - *restart < LOOP_WINDOW);
        self.restarts.push(now);
    }

    fn quiet_since(&self) -> Option<Time> {
        match self.link {
            Link::NotExpected => None,
            Link::Untried { since } | Link::Down { since, .. } => Some(since),
            Link::Up { heard } => Some(heard),
        }
    }

    fn is_past_grace(&self, now: Time) -> bool {
        let allowed = match self.link {
            Link::Down { .. } => self.grace,
            _ => self.grace + ANSWER_TIME,
        };
        self.quiet_since()
            .is_some_and(|since| now - since >= allowed)
    }

    /// Fixes the beginning of an outage that has outlasted its grace, so that no sleep moves it.
    pub fn advance_to(&mut self, now: Time) {
        self.raised_outage_since.take_if(|since| *since > now);
        if self.raised_outage_since.is_none() && self.is_past_grace(now) {
            self.raised_outage_since = self.quiet_since();
        }
    }

    /// For how long time alone cannot bring trouble. It is half of what the grace allows, so that a
    /// pause of our own within it cannot pass for the gateway's silence.
    pub fn time_to_spare(&self, now: Time) -> Duration {
        match (&self.link, &self.access) {
            (_, Access::Denied { alarm_at, .. }) if now < *alarm_at => Duration::ZERO,
            (Link::Up { heard }, _) => (self.grace / 2).saturating_sub(now - *heard),
            _ => Duration::ZERO,
        }
    }

    pub fn long_outage_since(&self) -> Option<Time> {
        self.raised_outage_since
    }

    pub fn version(&self) -> Option<String> {
        self.version.clone()
    }

    pub fn take_remarks(&mut self) -> Vec<Remark> {
        std::mem::take(&mut self.remarks)
    }

    pub fn findings(&self, now: Time) -> Vec<Finding> {
        let finding = |aspect, verdict| Finding {
            aspect,
            ..Finding::new(Rule::Gateway, "", verdict)
        };
        vec![
            finding(Aspect::Overall, self.judge_link(now)),
            finding(Aspect::Restarts, self.judge_restarts(now)),
            finding(Aspect::Access, self.judge_access(now)),
        ]
    }

    fn judge_link(&self, now: Time) -> Verdict {
        if self.is_past_grace(now) {
            return Verdict::Trouble(Level::Critical, self.outage_text(now));
        }
        if !matches!(self.link, Link::Up { .. }) {
            return Verdict::Pending;
        }
        let mut text = format!("OpenClaw's gateway at {} is up", self.address);
        if self.last_outage.as_secs() > 0 {
            text += &format!(" again, after {} down", brief(self.last_outage));
        }
        Verdict::Fine(text + ".")
    }

    fn outage_text(&self, now: Time) -> String {
        let lasted = now - self.quiet_since().unwrap_or(now);
        let state = match lasted.as_secs() {
            0 => "is down".to_owned(),
            _ => format!("has been down for {}", brief(lasted)),
        };
        let cause = match (self.farewell, &self.link) {
            (Some(Shutdown::Stopping), _) => "it was told to stop".to_owned(),
            (Some(Shutdown::Restarting), _) => "it began to restart, and is not back".to_owned(),
            (None, Link::Down { error, .. }) if !matches!(error, GatewayError::Silent(_)) => {
                error.to_string()
            }
            (None, _) => "it does not answer".to_owned(),
        };
        let mut text = format!(
            "OpenClaw's gateway at {} {state}: {cause}. No agent answers and no job runs without it. \
             Try `openclaw gateway status`, then `openclaw gateway restart`.",
            self.address
        );
        if self.version.is_none() && self.counting_since.is_none() {
            text += " If it runs at another address, set OPENCLAW_GATEWAY_URL.";
        }
        text
    }

    fn judge_restarts(&self, now: Time) -> Verdict {
        let calm_since = self.restarts.last().copied().or(self.counting_since);
        let is_calm = calm_since.is_some_and(|since| now - since >= LOOP_WINDOW);
        let window = brief(LOOP_WINDOW);
        if is_calm && matches!(self.link, Link::Up { .. }) {
            Verdict::Fine(format!(
                "OpenClaw's gateway has not restarted for {window}."
            ))
        } else if !is_calm && self.restarts.len() >= LOOP_RESTARTS {
            let count = self.restarts.len();
            let text = format!(
                "OpenClaw's gateway keeps restarting: {count} times in {window}. \
                 Each restart cuts off the turns that are running. `openclaw logs` should say why."
            );
            Verdict::Trouble(Level::Critical, text)
        } else {
            Verdict::Pending
        }
    }

    fn judge_access(&self, now: Time) -> Verdict {
        match &self.access {
            Access::Granted => {
                Verdict::fine("oc has logged in to OpenClaw's gateway, and is watching it.")
            }
            Access::Denied { reason, alarm_at } if now >= *alarm_at => {
                let text = format!(
                    "oc cannot watch the channels, jobs and quotas of OpenClaw's gateway: {reason}."
                );
                Verdict::Trouble(Level::Warning, text)
            }
            Access::Denied { .. } | Access::Unknown => Verdict::Pending,
        }
    }
}

#[cfg(test)]
mod tests;
