//! All the facts, and what has been said about them. Time is an argument, and there is no I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use oc::config::policy::{Policy, Rule};
use oc::sys::time::{DAY, Sweeps, Time};
use oc::text::mask::Masker;
use oc::wire::{Alert, Event, Kind, Level, Origin, Owner, Session, SessionKind};
use strum::VariantArray;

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
    Sweeps,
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
    pub sweeps: Sweeps,
    /// The clock's last reading in this run.
    clock: Option<Time>,
}

impl Watcher {
    pub fn new(policy: Policy, masker: Masker) -> Watcher {
        let (facts, beats, spend, raised, pending, touched) = Default::default();
        Watcher {
            policy,
            masker,
            facts,
            beats,
            spend,
            raised,
            pending,
            touched,
            sweeps: Sweeps::default(),
            clock: None,
        }
    }

    /// Brings back the times that are in the future, at the first reading and whenever the clock goes back.
    fn read_clock(&mut self, now: Time) {
        if self.clock.replace(now).is_some_and(|last| last <= now) {
            return;
        }
        for (subject, facts) in &mut self.facts {
            if facts.rewind(now) {
                self.pending.insert(subject.clone());
                self.touched.insert(Touched::Facts(subject.clone()));
            }
        }
        for (agent, beats) in &mut self.beats {
            if beats.rewind(now) {
                self.touched.insert(Touched::Beats(agent.clone()));
            }
        }
        for (scope, spend) in &mut self.spend {
            if spend.rewind(now) {
                self.touched.insert(Touched::Spend(scope.clone()));
            }
        }
    }

    fn touch(&mut self, subject: &str, now: Time) -> &mut Facts {
        self.read_clock(now);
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
        let other = facts
            .owner
            .session
            .as_ref()
            .is_some_and(|known| known.id != session.session.id);
        if !(other && session.archived && !facts.archived
            || facts.is_past(&session.session.id, session.updated))
        {
            facts.note_session(session, now);
        }
        subject
    }

    pub fn note_event(&mut self, event: &Event, now: Time) -> String {
        let (owner, at) = (Owner::of_event(event), event.ts.unwrap_or(now));
        let (subject, session) = (owner.thread(), event.session.clone().unwrap_or_default());
        self.touch(&subject, now);
        let Some(facts) = self.facts.get_mut(&subject) else {
            return subject;
        };
        let new = if facts.is_past(&session.id, event.ts) {
            facts.restored < Some(at)
        } else {
            facts.note_event(event, now, &self.masker)
        };
        let is_heartbeat = event.kind == Kind::System
            && (event.is_from(Origin::Heartbeat) || session.kind() == SessionKind::Heartbeat);
        if is_heartbeat && !at.is_ahead_of(now) {
            let agent = owner.thread_of("");
            self.beats.entry(agent.clone()).or_default().note(owner, at);
            self.touched.insert(Touched::Beats(agent));
        }
        if let Some(usage) = event
            .usage
            .filter(|_| new && now - at < DAY && self.policy.is_on(Rule::Spend, &session))
        {
            let covering = self
                .policy
                .health
                .iter()
                .filter(|rule| agents::budgets(rule).next().is_some() && rule.covers(&session));
            for scope in covering.map(|rule| rule.scope()).collect::<BTreeSet<_>>() {
                self.spend
                    .entry(scope.clone())
                    .or_default()
                    .note(&usage, at, now);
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
        self.read_clock(now);
        for subject in std::mem::take(&mut self.pending) {
            self.judge_session(&subject, Rule::VARIANTS, now, closing, changes);
        }
        for (agent, beats) in &self.beats {
            let alert = || Alert {
                session: None,
                ..beats.owner.alert(Rule::Heartbeat, now)
            };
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

    fn judge_session(
        &mut self,
        subject: &str,
        rules: &[Rule],
        now: Time,
        closing: bool,
        changes: &mut Vec<Change>,
    ) {
        let Some(facts) = self.facts.get(subject) else {
            return;
        };
        let parent = facts
            .session()
            .parent
            .as_ref()
            .and_then(|parent| self.facts.get(&facts.owner.thread_of(parent)));
        let (case, mut pending) = (
            Case {
                facts,
                parent,
                policy: &self.policy,
                now,
                closing,
            },
            rules != Rule::VARIANTS,
        );
        for &rule in rules {
            let verdict = |raised| {
                let verdict = case.verdict(rule, raised);
                // What clears this one is in the parent's records.
                pending |= matches!(verdict, Verdict::Pending)
                    || rule == Rule::Subagent
                        && matches!(verdict, Verdict::Trouble(..))
                        && facts.finished.is_some();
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
        self.read_clock(now);
        self.touched.insert(Touched::Sweeps);
        let Some(last_sweep) = self.sweeps.begin(now) else {
            return Vec::new();
        };
        let slots = |subject: &str| {
            Rule::VARIANTS
                .iter()
                .map(|rule| format!("{} {subject}", rule.name()))
                .collect::<Vec<_>>()
        };
        let stale = |subject: &String, facts: &mut Facts| {
            let alarmed = slots(subject)
                .iter()
                .any(|slot| self.raised.contains_key(slot));
            last_sweep - facts.touched > DAY * if alarmed { 90 } else { 3 }
        };
        let gone: Vec<String> = self
            .facts
            .extract_if(stale)
            .map(|(subject, _)| subject)
            .collect();
        let said = gone
            .iter()
            .flat_map(|subject| slots(subject))
            .filter(|slot| self.raised.remove(slot).is_some())
            .collect();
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
            alert: (level > before || level == Level::Resolved).then(|| Alert {
                level,
                text,
                ..alert()
            }),
        });
    }
}

#[cfg(test)]
mod tests {
    use oc::sys::time::MINUTE;
    use serde_json::json;

    use super::*;

    const NOON: Time = Time(1_782_907_200_000);

    fn watcher() -> Watcher {
        Watcher::new(Policy::default(), Masker::new(&[], &[]).unwrap())
    }

    fn note(watcher: &mut Watcher, kind: &str, now: Time) {
        let event = json!({ "type": "event", "kind": kind, "text": "hi", "ts": now, "session": { "id": "s" } });
        watcher.note_event(&serde_json::from_str(&event.to_string()).unwrap(), now);
    }

    fn raised_at(watcher: &mut Watcher, now: Time) -> Vec<String> {
        let mut changes = Vec::new();
        watcher.tick(now, false, &mut changes);
        changes
            .iter()
            .filter_map(|change| change.slot.split(' ').next())
            .map(str::to_owned)
            .collect()
    }

    #[test]
    fn a_wait_that_began_while_the_clock_was_ahead_is_counted_from_its_return() {
        let mut watcher = watcher();
        note(&mut watcher, "user", NOON + 30 * DAY);
        assert!(raised_at(&mut watcher, NOON).is_empty());
        assert_eq!(raised_at(&mut watcher, NOON + 5 * MINUTE), ["stall"]);
    }

    #[test]
    fn a_quiet_session_is_forgotten_in_days_and_not_by_a_jump_of_the_clock() {
        let mut watcher = watcher();
        note(&mut watcher, "assistant", NOON);
        for now in [
            NOON,
            NOON + 30 * DAY,
            NOON + 30 * DAY + MINUTE,
            NOON + MINUTE,
            NOON + 4 * DAY,
        ] {
            watcher.prune(now);
            assert_eq!(watcher.facts.len(), 1);
        }
        watcher.prune(NOON + 5 * DAY);
        assert!(watcher.facts.is_empty());
    }
}
