//! The four rules together, and the comparison of their findings with what was last said.

use std::collections::BTreeMap;
use std::time::Duration;

use oc::config::policy::{Policy, Rule};
use oc::openclaw::gateway::status::JobName;
use oc::sys::time::Time;
use oc::text::mask::Masker;
use oc::wire::verdict::{Change, RaisedAlerts};
use oc::wire::{Level, Notice};
use serde::{Deserialize, Serialize};

use crate::observation::Observation;
use crate::rules::{self, Channels, Finding, Gateway, Jobs, Quotas};

/// If the clock is further than this from where our wait should have left it, the machine slept, the
/// clock was set, or the output was blocked: in any case we were not watching.
const LONGEST_UNEXPLAINED: Duration = Duration::from_secs(4);

/// What must survive a restart, besides the levels that were said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub version: Option<String>,
    /// When the outage that has been raised began.
    pub down_since: Option<Time>,
    /// Runs that finished by then have been reported, or are from before the first start.
    pub runs_judged_until: Time,
    /// The jobs that have an alert, so that it can be resolved by name once they are removed.
    pub troubled_jobs: Vec<JobName>,
}

#[derive(Default)]
pub struct Memory {
    pub facts: Facts,
    /// By the key of each finding.
    pub levels: BTreeMap<String, Level>,
}

/// What is to be printed and remembered, in this order.
#[derive(Default)]
pub struct Report {
    pub changes: Vec<Change>,
    pub notices: Vec<Notice>,
    /// The facts, if they have changed.
    pub facts: Option<Facts>,
}

pub struct Watcher {
    policy: Policy,
    masker: Masker,
    now: Time,
    gateway: Gateway,
    channels: Channels,
    jobs: Jobs,
    quotas: Quotas,
    raised: RaisedAlerts,
    reported_facts: Facts,
}

impl Watcher {
    pub fn new(policy: Policy, masker: Masker, memory: Memory, now: Time) -> Watcher {
        let Memory { facts, levels } = memory;
        let grace = policy.gateway_grace();
        let troubled_channels = levels
            .keys()
            .filter_map(|key| rules::subject_of(Rule::Channel, key));
        let channels = Channels::new(grace, troubled_channels, now);
        let mut raised = RaisedAlerts::default();
        for (key, level) in levels {
            raised.set(key, level);
        }
        Watcher {
            policy,
            masker,
            now,
            gateway: Gateway::new(grace, facts.version.clone(), facts.down_since),
            channels,
            jobs: Jobs::new(grace, facts.runs_judged_until, &facts.troubled_jobs, now),
            quotas: Quotas::default(),
            raised,
            reported_facts: facts,
        }
    }

    /// How long the next judgement can wait, unless an observation comes.
    pub fn time_to_spare(&self) -> Duration {
        self.gateway.time_to_spare(self.now)
    }

    /// `waited` is how long we have meant to wait since the last call.
    pub fn advance_to(&mut self, now: Time, waited: Duration) {
        let expected = self.now + waited;
        let has_jumped =
            now - expected > LONGEST_UNEXPLAINED || expected - now > LONGEST_UNEXPLAINED;
        self.now = now;
        if has_jumped {
            self.gateway.wake(now);
            self.channels.start_over(now);
            self.jobs.wake(now);
        }
    }

    pub fn observe(&mut self, mut observation: Observation) {
        let now = self.now;
        observation.tidy(&self.masker);
        match observation {
            Observation::Found(address) => self.gateway.found(address, now),
            Observation::NoGateway => self.gateway.stop_expecting(),
            Observation::Misconfigured(reason) => self.gateway.misconfigured(reason, now),
            Observation::LoggedIn(hello) => {
                self.gateway.logged_in(hello, now);
                // Channels and jobs that came due start only after the gateway does.
                self.channels.start_over(now);
                self.jobs.start_over(now);
            }
            Observation::Watching => self.gateway.watching(),
            Observation::Heard => self.gateway.heard(now),
            Observation::ShuttingDown(how) => self.gateway.shutting_down(how),
            Observation::Failed(error) => {
                self.gateway.failed(error, now);
                self.jobs.start_over(now);
            }
            Observation::Channels(channels) => self.channels.look(channels, now),
            Observation::Jobs { jobs, bad_runs } => self.jobs.look(jobs, bad_runs, now),
            Observation::Run(run) => self.jobs.note_run(run, now),
            Observation::Usage(windows) => self.quotas.note_usage(windows),
            Observation::Logins(logins) => self.quotas.note_logins(logins),
        }
    }

    pub fn judge(&mut self) -> Report {
        self.gateway.advance_to(self.now);
        let mut report = Report::default();
        let mut troubled_jobs = Vec::new();
        for finding in self.findings() {
            let key = finding.key();
            let job = finding.job.clone();
            report.changes.extend(self.compare(finding));
            if let Some(job) = job
                && self.raised.level(&key) > Level::Resolved
                && !troubled_jobs.contains(&job)
            {
                troubled_jobs.push(job);
            }
        }

        let mut remarks = self.gateway.take_remarks();
        remarks.extend(self.jobs.take_remarks());
        for remark in remarks {
            if remark.is_on(&self.policy) {
                report.notices.push(Notice {
                    title: Some(remark.title.to_owned()),
                    text: self.masker.all(&remark.text),
                    ts: Some(self.now),
                    ..Notice::default()
                });
            }
        }

        let facts = Facts {
            version: self.gateway.version(),
            down_since: self.gateway.long_outage_since(),
            runs_judged_until: self.jobs.judged_until(),
            troubled_jobs,
        };
        if facts != self.reported_facts {
            self.reported_facts = facts.clone();
            report.facts = Some(facts);
        }
        report
    }

    /// How everything stands, but for what the policy turns off.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = self.gateway.findings(self.now);
        findings.extend(self.channels.findings());
        findings.extend(self.jobs.findings(self.now));
        findings.extend(self.quotas.findings(self.now));
        findings.retain(|finding| finding.is_on(&self.policy));
        findings
    }

    fn compare(&mut self, finding: Finding) -> Option<Change> {
        let key = finding.key();
        let Finding {
            rule,
            job,
            verdict,
            cause,
            ..
        } = finding;
        let blank_alert = || rules::owner(job.as_ref()).alert(rule, self.now);
        let mut change = self.raised.update(key, verdict, blank_alert)?;
        if let Some(alert) = &mut change.alert {
            alert.text = self.masker.all(&alert.text);
            alert.cause = Some(cause.unwrap_or_else(|| change.key.clone()));
        }
        Some(change)
    }
}

#[cfg(test)]
mod tests {
    use oc::openclaw::gateway::client::GatewayError;
    use oc::sys::time::HOUR;

    use super::*;
    use crate::rules::story::{NOON, seconds};

    #[test]
    fn a_night_asleep_is_no_outage_but_the_minute_after_it_can_be() {
        let masker = Masker::new(&[], &[]).unwrap();
        let mut watcher = Watcher::new(Policy::default(), masker, Memory::default(), NOON);
        watcher.observe(Observation::Found("ws://pi:1".to_owned()));
        watcher.observe(Observation::Heard);

        let morning = NOON + 20 * HOUR;
        watcher.advance_to(morning, seconds(15));
        watcher.observe(Observation::Failed(GatewayError::Silent(seconds(15))));
        let first_alarm = (0..120).find(|second| {
            watcher.advance_to(morning + seconds(*second), seconds(1));
            !watcher.judge().changes.is_empty()
        });
        assert_eq!(first_alarm, Some(60));
    }

    #[test]
    fn long_waits_are_no_sleep_and_delay_no_alarm() {
        let masker = Masker::new(&[], &[]).unwrap();
        let mut watcher = Watcher::new(Policy::default(), masker, Memory::default(), NOON);
        watcher.observe(Observation::Found("ws://pi:1".to_owned()));
        watcher.observe(Observation::Heard);
        assert_eq!(watcher.time_to_spare(), seconds(30));

        let mut now = NOON;
        while watcher.judge().changes.is_empty() && now < NOON + HOUR {
            let wait = watcher.time_to_spare().max(seconds(1));
            now = now + wait;
            watcher.advance_to(now, wait);
        }
        assert_eq!(now - NOON, seconds(63));
    }
}
