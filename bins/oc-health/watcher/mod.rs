//! All that is known, and what has been said about it.
//!
//! The [`Watcher`] takes records into its [`State`] in [`notes`]. It applies the rules to each of the
//! [`sessions`], to the [`agents`], to the [`budgets`] and to tool calls' [`risks`], and collects the
//! changes that their verdicts make. Where the policy says so, it gives [`orders`] to stop a run, and
//! an exceeded budget [`holds`] new ones. What has long been quiet goes in [`prune`]. Time is an
//! argument, and there is no I/O.
//!
//! A *subject* names a session across its resets and, for a job, across its runs.

mod agents;
mod budgets;
mod earlier;
mod holds;
mod notes;
mod orders;
mod prune;
mod risks;
mod sessions;
mod state;

use std::collections::BTreeSet;

use oc::config::policy::{Policy, Rule};
use oc::openclaw::discover::heartbeats::HeartbeatPlans;
use oc::sys::time::Time;
use oc::text;
use oc::text::mask::Masker;
use oc::wire::verdict::{Change, RaisedAlerts};
use oc::wire::{Command, Event, Session};

use crate::dormancy::{ListedSessions, Watch};
use crate::facts::Facts;
use crate::remedy::Remedies;
use crate::risk::Places;
use crate::rules::Outlook;
use crate::rules::spend::{self, Budget};
use crate::schedule::RecordAge;
pub use earlier::EarlierCalls;
use risks::RiskWatch;
pub use state::{State, StatePart};

pub struct Watcher {
    pub state: State,
    pub raised: RaisedAlerts,
    pub watch: Watch,
    /// What the configuration of this host's OpenClaw says.
    pub heartbeat_plans: HeartbeatPlans,
    pub places: Places,
    risks: RiskWatch,
    listed: ListedSessions,
    policy: Policy,
    remedies: Remedies,
    budgets: Vec<Budget>,
    pub masker: Masker,
    /// The subjects to judge at the next [`Watcher::tick`].
    pending: BTreeSet<String>,
    unsaved: BTreeSet<StatePart>,
    changes: Vec<Change>,
    /// An event for each stop that its transcript does not show.
    stops: Vec<Event>,
    commands: Vec<Command>,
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
    pub fn new(policy: Policy, masker: Masker, remedies: Remedies, now: Time) -> Watcher {
        Watcher {
            state: State::default(),
            raised: RaisedAlerts::default(),
            watch: Watch::FirstRun(now),
            budgets: spend::budgets(&policy),
            heartbeat_plans: HeartbeatPlans::default(),
            places: Places::default(),
            risks: RiskWatch::default(),
            listed: ListedSessions::default(),
            policy,
            remedies,
            masker,
            pending: BTreeSet::new(),
            unsaved: BTreeSet::new(),
            changes: Vec::new(),
            stops: Vec::new(),
            commands: Vec::new(),
            clock: None,
        }
    }

    /// Takes up what an earlier run knew of a session. Its alerts may have been lost, so it is pending.
    pub fn restore_facts(&mut self, subject: String, mut facts: Facts) {
        facts.restore();
        self.listed.note(&facts);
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

    pub fn take_commands(&mut self) -> Vec<Command> {
        std::mem::take(&mut self.commands)
    }

    pub fn take_unsaved(&mut self) -> BTreeSet<StatePart> {
        std::mem::take(&mut self.unsaved)
    }

    /// Untrusted text as an alert may hold it. There, backticks mark a command for the reader to run.
    fn quote(&self, untrusted: &str, most: usize) -> String {
        text::one_line(&self.masker.start(untrusted, most)).replace('`', "'")
    }

    /// Brings back the times that are in the future, at the first reading and whenever the clock goes back.
    fn read_clock(&mut self, now: Time) {
        let last_reading = self.clock.replace(now);
        if last_reading.is_some_and(|last| last <= now) {
            return;
        }
        for part in self.state.rewind(now) {
            if let StatePart::Facts(subject) = &part {
                self.pending.insert(subject.clone());
            }
            self.unsaved.insert(part);
        }
    }

    /// Judges an event that has just been noted: its risk and, unless it is history, its session and all spend.
    pub fn judge_after_event(&mut self, subject: &str, event: &Event, now: Time) {
        self.judge_risk(subject, event, now);
        if RecordAge::of(event.ts, now) == RecordAge::History {
            return;
        }
        self.stop_runaway(subject, event, now);
        self.judge_session(subject, Rule::OF_TRANSCRIPTS, now, Outlook::MoreMayCome);
        self.judge_spend(now);
    }

    /// Judges the session of a `session` record that has just been noted, and all spend.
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
}
