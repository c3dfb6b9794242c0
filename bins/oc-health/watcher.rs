//! All the facts, and what has been said about them. Time is an argument, and there is no I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use oc::mask::Masker;
use oc::policy::{Policy, Rule};
use oc::time::{DAY, Time};
use oc::wire::{Alert, Event, Kind, Level, Owner, Session, SessionKind};

use crate::agents::{self, Beats, Spend};
use crate::facts::Facts;
use crate::rules::{Case, Verdict};

/// A change in what stands as said. Easing off, short of clearing, has no alert.
pub struct Change {
    /// The rule and its subject.
    pub slot: String,
    pub level: Level,
    pub alert: Option<Alert>,
}

/// What has to be saved.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Touched {
    Facts(String),
    Beats(String),
    Spend(String),
}

pub struct Watcher {
    policy: Policy,
    masker: Masker,
    pub facts: HashMap<String, Facts>,
    pub beats: BTreeMap<String, Beats>,
    pub spend: BTreeMap<String, Spend>,
    pub raised: HashMap<String, Level>,
    /// The sessions to judge at the next [`Watcher::tick`].
    pub pending: BTreeSet<String>,
    pub touched: BTreeSet<Touched>,
}

impl Watcher {
    pub fn new(policy: Policy, masker: Masker) -> Watcher {
        let (facts, beats, spend, raised, pending, touched) = Default::default();
        Watcher { policy, masker, facts, beats, spend, raised, pending, touched }
    }

    fn touch(&mut self, subject: &str, now: Time) -> &mut Facts {
        self.pending.insert(subject.to_owned());
        self.touched.insert(Touched::Facts(subject.to_owned()));
        let facts = self.facts.entry(subject.to_owned()).or_default();
        facts.touched = now;
        facts
    }

    /// Returns the session's subject.
    pub fn note_session(&mut self, session: &Session, now: Time) -> String {
        let subject = Owner::of_session(session).thread();
        let facts = self.touch(&subject, now);
        let other = facts.owner.session.as_ref().is_some_and(|known| known.id != session.session.id);
        if !(other && session.archived && !facts.archived || facts.is_past(&session.session.id, session.updated)) {
            facts.note_session(session);
        }
        subject
    }

    pub fn note_event(&mut self, event: &Event, now: Time) -> String {
        let (owner, at) = (Owner::of_event(event), event.ts.unwrap_or(now));
        let (subject, session) = (owner.thread(), event.session.clone().unwrap_or_default());
        self.touch(&subject, now);
        let Some(facts) = self.facts.get_mut(&subject) else { return subject };
        let new = if facts.is_past(&session.id, event.ts) {
            facts.restored < Some(at)
        } else {
            facts.note_event(event, at, &self.masker)
        };
        if event.kind == Kind::System && (event.is_from("heartbeat") || session.kind() == SessionKind::Heartbeat) {
            let agent = owner.thread_of("");
            self.beats.entry(agent.clone()).or_default().note(owner, at);
            self.touched.insert(Touched::Beats(agent));
        }
        if let Some(usage) = event.usage.filter(|_| new && now - at < DAY && self.policy.is_on(Rule::Spend, &session)) {
            let covering = self
                .policy
                .health
                .iter()
                .filter(|rule| agents::budgets(rule).next().is_some() && rule.covers(&session));
            for scope in covering.map(|rule| rule.scope()).collect::<BTreeSet<_>>() {
                self.spend.entry(scope.clone()).or_default().note(&usage, at, now);
                self.touched.insert(Touched::Spend(scope));
            }
        }
        subject
    }

    /// Judges one session by some of the rules, and the spend of all.
    pub fn judge(&mut self, subject: &str, rules: &[Rule], now: Time, changes: &mut Vec<Change>) {
        self.judge_session(subject, rules, now, false, changes);
        self.judge_spend(now, changes);
    }

    /// Judges all that history or time may have changed.
    pub fn tick(&mut self, now: Time, closing: bool, changes: &mut Vec<Change>) {
        for subject in std::mem::take(&mut self.pending) {
            self.judge_session(&subject, Rule::ALL, now, closing, changes);
        }
        for (agent, beats) in &self.beats {
            let alert = || Alert { session: None, ..beats.owner.alert(Rule::Heartbeat, now) };
            settle(
                &mut self.raised,
                format!("heartbeat {agent}"),
                |_| beats.verdict(&self.policy, now),
                alert,
                changes,
            );
        }
        self.judge_spend(now, changes);
    }

    fn judge_session(&mut self, subject: &str, rules: &[Rule], now: Time, closing: bool, changes: &mut Vec<Change>) {
        let Some(facts) = self.facts.get(subject) else { return };
        let parent = facts.session().parent.as_ref().and_then(|parent| self.facts.get(&facts.owner.thread_of(parent)));
        let (case, mut pending) = (Case { facts, parent, policy: &self.policy, now, closing }, rules != Rule::ALL);
        for &rule in rules {
            let verdict = |raised| {
                let verdict = case.verdict(rule, raised);
                // What clears this one is in the parent's records.
                pending |= matches!(verdict, Verdict::Pending)
                    || rule == Rule::Subagent && matches!(verdict, Verdict::Trouble(..)) && facts.finished.is_some();
                verdict
            };
            settle(
                &mut self.raised,
                format!("{} {subject}", rule.name()),
                verdict,
                || facts.owner.alert(rule, now),
                changes,
            );
        }
        if pending {
            self.pending.insert(subject.to_owned());
        } else {
            self.pending.remove(subject);
        }
    }

    fn judge_spend(&mut self, now: Time, changes: &mut Vec<Change>) {
        let latest: BTreeMap<_, _> = self
            .policy
            .health
            .iter()
            .flat_map(|rule| agents::budgets(rule).map(|budget| ((rule.scope(), budget.0), budget)))
            .collect();
        for ((scope, name), budget) in latest {
            if let Some(spend) = self.spend.get(&scope) {
                let verdict = |raised| spend.verdict(budget, &scope, raised, now);
                settle(
                    &mut self.raised,
                    format!("spend {name} {scope}"),
                    verdict,
                    || Owner::default().alert(Rule::Spend, now),
                    changes,
                );
            }
        }
    }

    /// Forgets sessions that have long been quiet, and returns what was said about them.
    pub fn prune(&mut self, now: Time) -> Vec<String> {
        let slots =
            |subject: &str| Rule::ALL.iter().map(|rule| format!("{} {subject}", rule.name())).collect::<Vec<_>>();
        let stale = |subject: &String, facts: &mut Facts| {
            let alarmed = slots(subject).iter().any(|slot| self.raised.contains_key(slot));
            now - facts.touched > DAY * if alarmed { 90 } else { 3 }
        };
        let gone: Vec<String> = self.facts.extract_if(stale).map(|(subject, _)| subject).collect();
        let said =
            gone.iter().flat_map(|subject| slots(subject)).filter(|slot| self.raised.remove(slot).is_some()).collect();
        self.touched.extend(gone.into_iter().map(Touched::Facts));
        said
    }
}

/// Compares a verdict with what was last said.
fn settle(
    raised: &mut HashMap<String, Level>,
    slot: String,
    verdict: impl FnOnce(Level) -> Verdict,
    alert: impl FnOnce() -> Alert,
    changes: &mut Vec<Change>,
) {
    let before = raised.get(&slot).copied().unwrap_or_default();
    let (level, text) = match verdict(before) {
        Verdict::Fine(text) => (Level::Resolved, text),
        Verdict::Trouble(level, text) => (level, text),
        Verdict::Unchanged | Verdict::Pending => return,
    };
    if level != before {
        raised.remove(&slot);
        raised.extend((level > Level::Resolved).then(|| (slot.clone(), level)));
        changes.push(Change {
            slot,
            level,
            alert: (level > before || level == Level::Resolved).then(|| Alert { level, text, ..alert() }),
        });
    }
}
