//! All that is known, and what has been said about it.
//!
//! The [`Watcher`] notes records in its [`State`], applies the rules, and collects the changes that
//! their verdicts make. Time is an argument, and there is no I/O.
//!
//! A *subject* names a session across its resets and, for a job, across its runs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use oc::config::policy::{Policy, Rule};
use oc::sys::time::{DAY, Sweeps, Time};
use oc::text::mask::Masker;
use oc::wire::verdict::{Change, RaisedAlerts, Verdict};
use oc::wire::{Alert, Event, Level, Owner, Session, SessionRef, Usage};

use crate::dormancy::Watch;
use crate::facts::{Facts, Novelty};
use crate::rules::heartbeat::{self, Heartbeats};
use crate::rules::spend::{self, Budget, Spend};
use crate::rules::{Case, Outlook};

/// A session is forgotten after this long without a record.
const KEEP_QUIET_SESSION: Duration = Duration::from_hours(3 * 24);
/// One with an alert is kept longer, so that the alert can still be resolved.
const KEEP_TROUBLED_SESSION: Duration = Duration::from_hours(90 * 24);

/// What the rules judge.
#[derive(Default)]
pub struct State {
    /// By subject.
    pub facts: HashMap<String, Facts>,
    /// By agent.
    pub heartbeats: BTreeMap<String, Heartbeats>,
    /// By the scope of a budget.
    pub spend: BTreeMap<String, Spend>,
    pub sweeps: Sweeps,
}

/// A part of the [`State`] that is saved by itself.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum StatePart {
    Facts(String),
    Heartbeats(String),
    Spend(String),
    Sweeps,
}

pub struct Watcher {
    pub state: State,
    pub raised: RaisedAlerts,
    pub watch: Watch,
    policy: Policy,
    budgets: Vec<Budget>,
    masker: Masker,
    /// The subjects to judge at the next [`Watcher::tick`].
    pending: BTreeSet<String>,
    unsaved: BTreeSet<StatePart>,
    changes: Vec<Change>,
    /// An event for each stop that its transcript does not show.
    stops: Vec<Event>,
    /// The clock's last reading in this run.
    clock: Option<Time>,
}

/// The key under which an alert's level is kept. It is stored in the ledger.
fn alert_key(rule: Rule, subject: &str) -> String {
    format!("{} {subject}", rule.name())
}

fn subject_in(alert_key: &str) -> Option<&str> {
    alert_key.split_once(' ').map(|(_, subject)| subject)
}

impl Watcher {
    pub fn new(policy: Policy, masker: Masker, now: Time) -> Watcher {
        Watcher {
            state: State::default(),
            raised: RaisedAlerts::default(),
            watch: Watch::FirstRun(now),
            budgets: spend::budgets(&policy),
            policy,
            masker,
            pending: BTreeSet::new(),
            unsaved: BTreeSet::new(),
            changes: Vec::new(),
            stops: Vec::new(),
            clock: None,
        }
    }

    /// Takes up what an earlier run knew of a session. Its alerts may have been lost, so it is pending.
    pub fn restore_facts(&mut self, subject: String, mut facts: Facts) {
        facts.restore();
        self.pending.insert(subject.clone());
        self.state.facts.insert(subject, facts);
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    pub fn take_stops(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.stops)
    }

    pub fn take_unsaved(&mut self) -> BTreeSet<StatePart> {
        std::mem::take(&mut self.unsaved)
    }

    /// Brings back the times that are in the future, at the first reading and whenever the clock goes back.
    fn read_clock(&mut self, now: Time) {
        let last_reading = self.clock.replace(now);
        if last_reading.is_some_and(|last| last <= now) {
            return;
        }
        for (subject, facts) in &mut self.state.facts {
            if facts.rewind(now) {
                self.pending.insert(subject.clone());
                self.unsaved.insert(StatePart::Facts(subject.clone()));
            }
        }
        for (agent, heartbeats) in &mut self.state.heartbeats {
            if heartbeats.rewind(now) {
                self.unsaved.insert(StatePart::Heartbeats(agent.clone()));
            }
        }
        for (scope, spend) in &mut self.state.spend {
            if spend.rewind(now) {
                self.unsaved.insert(StatePart::Spend(scope.clone()));
            }
        }
    }

    /// A record has come for this subject, so it must be judged and saved.
    fn note_record(&mut self, subject: &str, now: Time) {
        self.read_clock(now);
        self.pending.insert(subject.to_owned());
        self.unsaved.insert(StatePart::Facts(subject.to_owned()));
    }

    /// Returns the session's subject.
    pub fn note_session(&mut self, session: &Session, now: Time) -> String {
        let subject = self
            .subject_of_deleted(session)
            .unwrap_or_else(|| Owner::of_session(session).thread());
        self.note_record(&subject, now);
        let facts = self.state.facts.entry(subject.clone()).or_default();
        facts.last_record_at = now;
        facts.note_session(session, now);
        subject
    }

    /// The troubled session whose transcript this is, if deleting it took its key from the index.
    fn subject_of_deleted(&self, session: &Session) -> Option<String> {
        if !session.archived || session.session.key.is_some() {
            return None;
        }
        let has_this_transcript = |facts: &Facts| {
            let is_same_agent =
                facts.owner.host == session.host && facts.owner.agent == session.agent;
            is_same_agent && facts.session().id == session.session.id
        };
        self.raised
            .keys()
            .filter_map(subject_in)
            .find(|subject| {
                self.state
                    .facts
                    .get(*subject)
                    .is_some_and(has_this_transcript)
            })
            .map(str::to_owned)
    }

    /// Returns the subject of the event's session.
    pub fn note_event(&mut self, event: &Event, now: Time) -> String {
        let owner = Owner::of_event(event);
        let subject = owner.thread();
        self.note_record(&subject, now);
        let facts = self.state.facts.entry(subject.clone()).or_default();
        facts.last_record_at = now;
        if facts.goes_on_after_stop(event) {
            self.stops.extend(facts.settle_stop());
        }
        let novelty = facts.note_event(event, now, &self.masker);
        facts.event_read_at = Some(now);

        let at = event.ts.unwrap_or(now);
        let session = event.session.clone().unwrap_or_default();
        if heartbeat::is_heartbeat(event, &session) && !at.is_ahead_of(now) {
            self.note_heartbeat(owner, at);
        }
        if let Some(usage) = &event.usage
            && novelty == Novelty::New
        {
            self.note_spend(usage, &session, at, now);
        }
        subject
    }

    /// Notes an alert of an earlier stage, if it is about a scheduled job.
    pub fn note_alert(&mut self, alert: &Alert, now: Time) {
        if alert.rule != Rule::Cron.name() || alert.session.is_none() {
            return;
        }
        let owner = Owner {
            host: alert.host.clone(),
            agent: alert.agent.clone(),
            agent_name: alert.agent_name.clone(),
            session: alert.session.clone(),
        };
        let subject = owner.thread();
        self.note_record(&subject, now);
        let facts = self.state.facts.entry(subject).or_default();
        facts.last_record_at = now;
        facts.note_job_alert(alert.level, now);
    }

    fn note_heartbeat(&mut self, owner: Owner, at: Time) {
        // A subject without a session names the agent.
        let agent = owner.thread_of("");
        let heartbeats = self.state.heartbeats.entry(agent.clone()).or_default();
        heartbeats.note(owner, at);
        self.unsaved.insert(StatePart::Heartbeats(agent));
    }

    fn note_spend(&mut self, usage: &Usage, session: &SessionRef, at: Time, now: Time) {
        let is_too_old_for_any_budget = now - at >= DAY;
        if is_too_old_for_any_budget || !self.policy.is_on(Rule::Spend, session) {
            return;
        }
        for scope in spend::scopes_covering(&self.policy, session) {
            let spend = self.state.spend.entry(scope.clone()).or_default();
            spend.note(usage, at, now);
            self.unsaved.insert(StatePart::Spend(scope));
        }
    }

    /// Judges the session of an event that has just been noted, and the spend of all.
    pub fn judge_after_event(&mut self, subject: &str, now: Time) {
        self.judge_session(subject, Rule::OF_TRANSCRIPTS, now, Outlook::MoreMayCome);
        self.judge_spend(now);
    }

    /// The same for a `session` record.
    ///
    /// Such a record says how things are now, but comes before the events that led there. Until they
    /// have come, only the size of the context can be judged.
    pub fn judge_after_session(&mut self, subject: &str, session: &Session, now: Time) {
        let latest_event_at = self.state.facts.get(subject).map(Facts::latest_event_at);
        let events_will_follow = latest_event_at < session.updated;
        let rules = if events_will_follow {
            &[Rule::Context]
        } else {
            Rule::OF_TRANSCRIPTS
        };
        self.judge_session(subject, rules, now, Outlook::MoreMayCome);
        self.judge_spend(now);
    }

    /// Judges all that history or time may have changed.
    pub fn tick(&mut self, now: Time, outlook: Outlook) {
        self.read_clock(now);
        for subject in std::mem::take(&mut self.pending) {
            self.settle_stop_if_due(&subject, now, outlook);
            self.judge_session(&subject, Rule::OF_TRANSCRIPTS, now, outlook);
        }
        self.judge_heartbeats(now);
        self.judge_spend(now);
    }

    fn settle_stop_if_due(&mut self, subject: &str, now: Time, outlook: Outlook) {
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

    fn judge_session(&mut self, subject: &str, rules: &[Rule], now: Time, outlook: Outlook) {
        self.leave_unknown_job_to_pulse(subject);
        let Some(facts) = self.state.facts.get(subject) else {
            return;
        };
        let session = facts.session();
        let parent = match &session.parent {
            Some(parent_key) => self.state.facts.get(&facts.owner.thread_of(parent_key)),
            None => None,
        };
        let case = Case {
            facts,
            session: &session,
            parent,
            policy: &self.policy,
            now,
            outlook,
        };
        let mut stays_pending = rules != Rule::OF_TRANSCRIPTS;
        let is_dormant = self.watch.finds_dormant(facts, outlook);
        stays_pending |= facts.stopped_at.is_some();
        let mut new_causes = Vec::new();
        for &rule in rules {
            let key = alert_key(rule, subject);
            let verdict = case.verdict(rule, self.raised.level(&key));
            if is_dormant && matches!(verdict, Verdict::Trouble(..)) {
                continue;
            }
            if case.may_change_without_a_record(rule, &verdict) {
                stays_pending = true;
            }
            let blank_alert = || facts.owner.alert(rule, now);
            let Some(mut change) = self.raised.update(key, verdict, blank_alert) else {
                continue;
            };
            if let Some(alert) = &mut change.alert {
                if alert.level == Level::Resolved {
                    alert.cause = facts.causes.get(rule.name()).cloned();
                } else if let Some(cause) = case.cause(rule) {
                    alert.cause = Some(cause.clone());
                    new_causes.push((rule, cause));
                }
            }
            self.changes.push(change);
        }
        for (rule, cause) in new_causes {
            self.remember_cause(subject, rule, cause);
        }
        if stays_pending {
            self.pending.insert(subject.to_owned());
        } else {
            self.pending.remove(subject);
        }
    }

    fn remember_cause(&mut self, subject: &str, rule: Rule, cause: String) {
        if let Some(facts) = self.state.facts.get_mut(subject) {
            facts.causes.insert(rule.name().to_owned(), cause);
            self.unsaved.insert(StatePart::Facts(subject.to_owned()));
        }
    }

    fn judge_heartbeats(&mut self, now: Time) {
        for (agent, heartbeats) in &self.state.heartbeats {
            let key = alert_key(Rule::Heartbeat, agent);
            let verdict = heartbeats.verdict(&self.policy, now);
            let blank_alert = || Alert {
                session: None,
                ..heartbeats.owner.alert(Rule::Heartbeat, now)
            };
            if let Some(change) = self.raised.update(key, verdict, blank_alert) {
                self.changes.push(change);
            }
        }
    }

    fn judge_spend(&mut self, now: Time) {
        for budget in &self.budgets {
            let Some(spend) = self.state.spend.get(&budget.scope) else {
                continue;
            };
            let key = alert_key(Rule::Spend, &budget.subject());
            let verdict = spend.verdict(budget, self.raised.level(&key), now);
            let blank_alert = || Owner::default().alert(Rule::Spend, now);
            if let Some(change) = self.raised.update(key, verdict, blank_alert) {
                self.changes.push(change);
            }
        }
    }

    /// Forgets sessions that have long been quiet. Returns the keys of the alerts that go with them.
    pub fn prune(&mut self, now: Time) -> Vec<String> {
        self.read_clock(now);
        self.unsaved.insert(StatePart::Sweeps);
        let Some(last_sweep) = self.state.sweeps.begin(now) else {
            return Vec::new();
        };
        let mut dropped_alerts = Vec::new();
        for subject in self.subjects_stale_at(last_sweep) {
            for key in self.raised_keys(&subject) {
                self.raised.set(key.clone(), Level::Resolved);
                dropped_alerts.push(key);
            }
            self.state.facts.remove(&subject);
            self.unsaved.insert(StatePart::Facts(subject));
        }
        dropped_alerts
    }

    fn subjects_stale_at(&self, at: Time) -> Vec<String> {
        let mut stale = Vec::new();
        for (subject, facts) in &self.state.facts {
            let is_well = self.raised_keys(subject).is_empty() && facts.job_alerted_at.is_none();
            let keep = if is_well {
                KEEP_QUIET_SESSION
            } else {
                KEEP_TROUBLED_SESSION
            };
            if at - facts.last_record_at > keep {
                stale.push(subject.clone());
            }
        }
        stale
    }

    fn raised_keys(&self, subject: &str) -> Vec<String> {
        Rule::OF_TRANSCRIPTS
            .iter()
            .map(|rule| alert_key(*rule, subject))
            .filter(|key| self.raised.level(key) > Level::Resolved)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use oc::sys::time::{DAY, MINUTE};

    use crate::story::{NOON, Story};

    #[test]
    fn a_wait_that_began_while_the_clock_was_ahead_is_counted_from_its_return() {
        let mut story = Story::new();
        story.event(NOON + 30 * DAY, "user", "hi");
        story.raises(NOON, &[]);
        story.raises(NOON + 5 * MINUTE, &["stall warning"]);
    }

    #[test]
    fn a_quiet_session_is_forgotten_in_days_and_not_by_a_jump_of_the_clock() {
        let mut story = Story::new();
        story.event(NOON, "assistant", "hi");
        let watcher = &mut story.watcher;
        for now in [
            NOON,
            NOON + 30 * DAY,
            NOON + 30 * DAY + MINUTE,
            NOON + MINUTE,
            NOON + 4 * DAY,
        ] {
            watcher.prune(now);
            assert_eq!(watcher.state.facts.len(), 1);
        }
        watcher.prune(NOON + 5 * DAY);
        assert!(watcher.state.facts.is_empty());
    }
}
