//! The rules. Each is told what was observed and what time it is, and gives a [`Finding`] for each
//! thing that it watches. None knows what has been said: the watcher compares the findings with that.

mod channels;
mod gateway;
mod jobs;
mod quotas;

use std::sync::Arc;
use std::time::Duration;

use oc::config::policy::{Policy, Rule};
use oc::openclaw::HOST;
use oc::openclaw::gateway::status::JobName;
use oc::sys::time::Time;
use oc::wire::verdict::Verdict;
use oc::wire::{Owner, SessionRef};

pub use channels::Channels;
pub use gateway::Gateway;
pub use jobs::Jobs;
pub use quotas::Quotas;

/// How one watched thing stands.
#[derive(Debug)]
pub struct Finding {
    pub rule: Rule,
    /// Which thing it is, such as a channel's name or a job's id.
    pub subject: String,
    pub aspect: Aspect,
    pub job: Option<JobName>,
    pub verdict: Verdict,
    /// Alerts with one cause share a message. `None` if the thing itself is the cause.
    pub cause: Option<String>,
}

/// One thing can be in several kinds of trouble, each raised and resolved by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aspect {
    Overall,
    /// Whether the gateway keeps restarting.
    Restarts,
    /// Whether the gateway lets us watch.
    Access,
    /// Whether a job runs when it is due.
    Punctuality,
}

impl Finding {
    fn new(rule: Rule, subject: &str, verdict: Verdict) -> Finding {
        Finding {
            rule,
            subject: subject.to_owned(),
            aspect: Aspect::Overall,
            job: None,
            verdict,
            cause: None,
        }
    }

    /// The name under which its level is remembered. These are in users' ledgers.
    pub fn key(&self) -> String {
        let aspect = match self.aspect {
            Aspect::Overall => "",
            Aspect::Restarts => "/restarts",
            Aspect::Access => "/access",
            Aspect::Punctuality => "/punctuality",
        };
        format!("{}{aspect} {}", self.rule.name(), self.subject)
    }

    pub fn is_on(&self, policy: &Policy) -> bool {
        is_on(policy, self.rule, self.job.as_ref())
    }
}

/// The subject in a key, if that is the key of one of this rule's overall findings.
pub fn subject_of(rule: Rule, key: &str) -> Option<&str> {
    key.strip_prefix(rule.name())?.strip_prefix(' ')
}

/// Something worth knowing that needs nobody to act. It becomes a notice.
#[derive(Debug)]
pub struct Remark {
    rule: Rule,
    job: Option<JobName>,
    pub title: &'static str,
    pub text: String,
}

impl Remark {
    pub fn is_on(&self, policy: &Policy) -> bool {
        is_on(policy, self.rule, self.job.as_ref())
    }
}

/// A job is matched as its session is. The rest belongs to no session, so no pattern names it.
fn is_on(policy: &Policy, rule: Rule, job: Option<&JobName>) -> bool {
    policy.is_on(
        rule,
        &job.map_or_else(SessionRef::default, JobName::session),
    )
}

pub fn watches_quota(policy: &Policy) -> bool {
    is_on(policy, Rule::Quota, None)
}

/// Whose an alert is.
pub fn owner(job: Option<&JobName>) -> Owner {
    Owner {
        host: Some(HOST.clone()),
        agent: job.map(|job| job.agent.as_str().into()),
        agent_name: None,
        session: job.map(|job| Arc::new(job.session())),
    }
}

/// The time between two looks at a gateway with which all is well.
///
/// Trouble that OpenClaw does not date is counted from the last good look. So it is never raised
/// late, and at most this much early.
pub fn look_interval(grace: Duration) -> Duration {
    (grace / 4).clamp(Duration::from_millis(500), Duration::from_secs(15))
}

/// A local time, with its date unless that is today's.
fn clock(time: Time, now: Time) -> String {
    if time.zoned().date() == now.zoned().date() {
        time.local("%H:%M")
    } else {
        time.local("%H:%M on %b %-d")
    }
}

/// What the rules' tests are written in.
#[cfg(test)]
pub mod story {
    use std::time::Duration;

    use oc::sys::time::Time;
    use oc::wire::Alert;
    use oc::wire::verdict::RaisedAlerts;

    use super::Finding;

    pub const NOON: Time = Time(1_782_907_200_000);

    pub fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    /// This many seconds after noon.
    pub fn at(second: u64) -> Time {
        NOON + seconds(second)
    }

    #[derive(Default)]
    pub struct Chat(RaisedAlerts);

    impl Chat {
        /// The alerts that these findings make, a line each, as `level: text`.
        pub fn hears(&mut self, findings: Vec<Finding>) -> String {
            let mut heard = String::new();
            for finding in findings {
                let change = self
                    .0
                    .update(finding.key(), finding.verdict, Alert::default);
                if let Some(alert) = change.and_then(|change| change.alert) {
                    heard += &format!("{}: {}\n", alert.level.name(), alert.text);
                }
            }
            heard
        }

        /// Checks that the findings make one alert, of this level and with these words.
        #[track_caller]
        pub fn expects(&mut self, findings: Vec<Finding>, level: &str, words: &str) {
            let heard = self.hears(findings);
            let is_one = heard.lines().count() == 1;
            assert!(
                is_one && heard.starts_with(level) && heard.contains(words),
                "{heard}"
            );
        }
    }
}
