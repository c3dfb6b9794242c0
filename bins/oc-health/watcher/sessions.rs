//! Applying the rules to one session.

use oc::config::policy::Rule;
use oc::sys::time::Time;
use oc::wire::verdict::Verdict;
use oc::wire::{Alert, Level, SessionRef};

use super::{StatePart, Watcher, alert_key};
use crate::facts::Facts;
use crate::rules::{Case, Outlook};

/// What one rule has found in a session.
struct Finding {
    rule: Rule,
    verdict: Verdict,
    /// The cause of the trouble, if other sessions may share it.
    cause: Option<String>,
    may_change_without_a_record: bool,
}

impl Watcher {
    pub(super) fn settle_stop_if_due(&mut self, subject: &str, now: Time, outlook: Outlook) {
        let Some(facts) = self.state.facts.get_mut(subject) else {
            return;
        };
        let is_due = outlook != Outlook::MoreMayCome || facts.has_waited_for_aborted_reply(now);
        if facts.stopped_at.is_some() && is_due {
            self.stops.extend(facts.settle_stop());
            self.unsaved.insert(StatePart::Facts(subject.to_owned()));
        }
    }

    /// Drops the error of a run whose job is unknown, if `oc-pulse` is reporting this host's jobs.
    fn leave_unknown_job_to_pulse(&mut self, subject: &str) {
        let all = &mut self.state.facts;
        let Some(run) = all.get(subject).filter(|run| run.has_error_without_key()) else {
            return;
        };
        let is_raised = self.raised.level(&alert_key(Rule::Failure, subject)) > Level::Resolved;
        let host_prefix = run.owner.thread_of("agent:");
        let is_reported = all
            .iter()
            .any(|(job, facts)| facts.job_alerted_at.is_some() && job.starts_with(&host_prefix));
        if is_reported
            && !is_raised
            && let Some(run) = all.get_mut(subject)
        {
            run.failure = None;
            self.unsaved.insert(StatePart::Facts(subject.to_owned()));
        }
    }

    pub(super) fn judge_session(
        &mut self,
        subject: &str,
        rules: &[Rule],
        now: Time,
        outlook: Outlook,
    ) {
        self.leave_unknown_job_to_pulse(subject);
        let Some(facts) = self.state.facts.get(subject) else {
            return;
        };
        let session = facts.session();
        let case = self.case(facts, &session, now, outlook);
        let findings: Vec<Finding> = rules
            .iter()
            .filter_map(|&rule| self.apply(rule, &case, subject))
            .collect();

        let has_rules_left = rules != Rule::OF_TRANSCRIPTS;
        let waits_on_time = facts.stopped_at.is_some()
            || findings
                .iter()
                .any(|finding| finding.may_change_without_a_record);
        if has_rules_left || waits_on_time {
            self.pending.insert(subject.to_owned());
        } else {
            self.pending.remove(subject);
        }
        for finding in findings {
            self.report(subject, finding, now);
        }
    }

    pub(super) fn case<'a>(
        &'a self,
        facts: &'a Facts,
        session: &'a SessionRef,
        now: Time,
        outlook: Outlook,
    ) -> Case<'a> {
        let parent = match &session.parent {
            Some(parent_key) => self.state.facts.get(&facts.owner.thread_of(parent_key)),
            None => None,
        };
        Case {
            facts,
            session,
            parent,
            policy: &self.policy,
            now,
            outlook,
        }
    }

    /// `None` for trouble that is no news.
    fn apply(&self, rule: Rule, case: &Case, subject: &str) -> Option<Finding> {
        let verdict = case.verdict(rule, self.raised.level(&alert_key(rule, subject)));
        let mut cause = None;
        if matches!(verdict, Verdict::Trouble(..)) {
            let is_dormant = self.watch.finds_dormant(case.facts, case.outlook);
            if is_dormant || self.listed.have_replaced(case.facts) {
                return None;
            }
            cause = case.cause(rule);
        }
        Some(Finding {
            rule,
            may_change_without_a_record: case.may_change_without_a_record(rule, &verdict),
            verdict,
            cause,
        })
    }

    /// Makes a change of a finding, if it differs from what was last said.
    fn report(&mut self, subject: &str, finding: Finding, now: Time) {
        let Some(facts) = self.state.facts.get(subject) else {
            return;
        };
        let rule = finding.rule;
        let key = alert_key(rule, subject);
        let blank_alert = || facts.owner.alert(rule, now);
        let Some(mut change) = self.raised.update(key, finding.verdict, blank_alert) else {
            return;
        };
        match &mut change.alert {
            Some(alert) if alert.level == Level::Resolved => {
                alert.cause = facts.causes.get(rule.name()).cloned();
            }
            Some(alert) => {
                alert.cause = finding.cause.clone();
                self.add_remedy(alert, rule, facts, now);
                if let Some(cause) = finding.cause {
                    self.remember_cause(subject, rule, cause);
                }
            }
            None => {}
        }
        self.changes.push(change);
    }

    fn add_remedy(&self, alert: &mut Alert, rule: Rule, facts: &Facts, now: Time) {
        match rule {
            Rule::Context => {
                let as_of = facts.last_known_at().unwrap_or(now);
                self.remedies.offer_to_free(alert, as_of);
            }
            Rule::Loop | Rule::Spend => {
                let as_of = facts.last_known_at().unwrap_or(now);
                self.tell_of_stop_or_offer_one(alert, rule, facts, as_of);
            }
            // A run may begin long after the message that waits for it, and is stalled as of now.
            Rule::Stall => self.remedies.offer_to_stop(alert, now),
            _ => {}
        }
    }

    fn remember_cause(&mut self, subject: &str, rule: Rule, cause: String) {
        if let Some(facts) = self.state.facts.get_mut(subject) {
            facts.causes.insert(rule.name().to_owned(), cause);
            self.unsaved.insert(StatePart::Facts(subject.to_owned()));
        }
    }
}
