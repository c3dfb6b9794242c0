//! Counting what was spent before a budget was first watched.
//!
//! The input has only what is new, so the last day's calls are read from the stores, once for each new
//! scope. They may overlap with what the input has brought or will bring, and must count only once.

use std::collections::{BTreeMap, BTreeSet};

use oc::sys::time::Time;
use oc::wire::{Event, Owner};
use serde::{Deserialize, Serialize};

use super::{StatePart, Watcher};
use crate::rules::spend::{Spend, Spender};

/// It is stored in the ledger.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CountedEarlier {
    /// The scopes whose sums have had no gap since.
    scopes: BTreeSet<String>,
    /// The time of the last call that was read from each transcript.
    last_calls: BTreeMap<String, Time>,
}

/// The sums of the calls that are being read from the stores.
#[derive(Default)]
pub struct EarlierCalls {
    by_scope: BTreeMap<String, Spend>,
    by_subject: BTreeMap<String, Spender>,
    last_calls: BTreeMap<String, Time>,
}

fn transcript_of(event: &Event) -> String {
    let id = event.session.as_ref().map_or("", |session| &session.id);
    Owner::of_event(event).thread_of(id)
}

impl CountedEarlier {
    pub(super) fn has_counted(&self, call: &Event) -> bool {
        let last_call = self.last_calls.get(&transcript_of(call));
        call.ts.zip(last_call).is_some_and(|(at, &last)| at <= last)
    }

    pub(super) fn forget_calls_before(&mut self, time: Time) {
        self.last_calls.retain(|_, last| *last >= time);
    }
}

impl Watcher {
    fn scopes(&self) -> BTreeSet<String> {
        self.budgets
            .iter()
            .map(|budget| budget.scope.clone())
            .collect()
    }

    /// Notes that the sums of a scope which has left the policy will have a gap if it comes back.
    pub fn forget_dropped_scopes(&mut self) {
        let scopes = self.scopes();
        let counted = &mut self.state.earlier.scopes;
        if !counted.is_subset(&scopes) {
            counted.retain(|scope| scopes.contains(scope));
            self.unsaved.insert(StatePart::Earlier);
        }
    }

    pub fn lacks_earlier_spend(&self) -> bool {
        !self.scopes().is_subset(&self.state.earlier.scopes)
    }

    pub fn add_earlier_call(&self, calls: &mut EarlierCalls, call: &Event, now: Time) {
        // A call that is dated in the future would hide all that come before its time.
        let (Some(usage), Some(at)) = (&call.usage, call.ts.filter(|&at| at <= now)) else {
            return;
        };
        let scopes = self.scopes_charged(call, now);
        if scopes.is_empty() {
            return;
        }
        for scope in scopes {
            calls
                .by_scope
                .entry(scope)
                .or_default()
                .note(usage, at, now);
        }
        let owner = Owner::of_event(call);
        let spender = calls.by_subject.entry(owner.thread()).or_default();
        spender.spend.note(usage, at, now);
        spender.owner = owner;
        let last_call = calls.last_calls.entry(transcript_of(call)).or_default();
        *last_call = at.max(*last_call);
    }

    pub fn count_earlier(&mut self, calls: EarlierCalls, now: Time) {
        for (scope, earlier) in calls.by_scope {
            let spend = self.state.spend.entry(scope.clone()).or_default();
            spend.merge(earlier, now);
            self.unsaved.insert(StatePart::Spend(scope));
        }
        for (subject, earlier) in calls.by_subject {
            let spender = self.state.spenders.entry(subject.clone()).or_default();
            spender.owner = earlier.owner;
            spender.spend.merge(earlier.spend, now);
            self.unsaved.insert(StatePart::Spender(subject));
        }
        self.state.earlier.last_calls.extend(calls.last_calls);
        self.unsaved.insert(StatePart::Earlier);
    }

    /// All the stores have been read, so no later run need read them for these scopes.
    pub fn note_earlier_spend_is_whole(&mut self) {
        self.state.earlier.scopes = self.scopes();
        self.unsaved.insert(StatePart::Earlier);
    }
}
