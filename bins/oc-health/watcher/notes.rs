//! Taking each type of record into the state.

use oc::config::policy::Rule;
use oc::sys::time::Time;
use oc::wire::{Alert, Approval, ApprovalState, Event, Owner, Session, key};

use super::{StatePart, Watcher, subject_in};
use crate::facts::{Facts, Novelty};
use crate::rules::heartbeat;

impl Watcher {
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
        self.listed.note(facts);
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
        self.listed.note(facts);

        let at = event.ts.unwrap_or(now);
        let session = event.session.clone().unwrap_or_default();
        if heartbeat::is_heartbeat(event, &session) && !at.is_ahead_of(now) {
            self.note_heartbeat(owner, at);
        }
        if novelty == Novelty::New {
            self.note_spend(&subject, event, now);
        }
        subject
    }

    /// Notes an alert of an earlier stage, if it is about a scheduled job.
    pub fn note_alert(&mut self, alert: &Alert, now: Time) {
        if alert.rule != Rule::Cron.name() || alert.session.is_none() {
            return;
        }
        let subject = Owner::of_alert(alert).thread();
        self.note_record(&subject, now);
        let facts = self.state.facts.entry(subject).or_default();
        facts.last_record_at = now;
        facts.note_job_alert(alert.level, now);
    }

    /// Notes that a session waits for a person's approval, or has stopped waiting.
    pub fn note_approval(&mut self, approval: &Approval, now: Time) {
        let Some(subject) = self.subject_of_approval(approval) else {
            return;
        };
        self.note_record(&subject, now);
        let facts = self.state.facts.entry(subject).or_default();
        facts.last_record_at = now;
        facts.approvals.note(approval, now);
    }

    fn subject_of_approval(&self, approval: &Approval) -> Option<String> {
        let find = |is_it: &dyn Fn(&Facts) -> bool| {
            let (subject, _) = self.state.facts.iter().find(|(_, facts)| is_it(facts))?;
            Some(subject.clone())
        };
        // An answer need not repeat whose the question was.
        if approval.state != ApprovalState::Open
            && let Some(subject) = find(&|facts| facts.approvals.has(&approval.id))
        {
            return Some(subject);
        }
        let handle = key::job_key(approval.session.as_ref()?.handle());
        if approval.host.is_none()
            && let Some(subject) = find(&|facts| key::job_key(facts.session().handle()) == handle)
        {
            return Some(subject);
        }
        let owner = Owner {
            host: approval.host.clone(),
            agent: approval.agent.clone(),
            ..Owner::default()
        };
        Some(owner.thread_of(handle))
    }
}
