//! What the rules judge, and the parts in which it is saved.

use std::collections::{BTreeMap, HashMap};

use oc::sys::time::{Sweeps, Time};

use super::earlier::CountedEarlier;
use crate::facts::Facts;
use crate::rules::heartbeat::Heartbeats;
use crate::rules::spend::{Spend, Spender};

#[derive(Default)]
pub struct State {
    /// By subject.
    pub facts: HashMap<String, Facts>,
    /// By agent.
    pub heartbeats: BTreeMap<String, Heartbeats>,
    /// By the scope of a budget.
    pub spend: BTreeMap<String, Spend>,
    /// By subject.
    pub spenders: BTreeMap<String, Spender>,
    pub earlier: CountedEarlier,
    /// When an owner lifted each budget, by the budget's subject.
    pub lifts: BTreeMap<String, Time>,
    pub sweeps: Sweeps,
}

/// A part of the [`State`] that is saved by itself.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum StatePart {
    Facts(String),
    Heartbeats(String),
    Spend(String),
    Spender(String),
    Earlier,
    Lifts,
    Sweeps,
}

impl State {
    /// Brings back every time that is later than `now`. Returns the parts that had one.
    pub(super) fn rewind(&mut self, now: Time) -> Vec<StatePart> {
        let mut changed = Vec::new();
        for (subject, facts) in &mut self.facts {
            if facts.rewind(now) {
                changed.push(StatePart::Facts(subject.clone()));
            }
        }
        for (agent, heartbeats) in &mut self.heartbeats {
            if heartbeats.rewind(now) {
                changed.push(StatePart::Heartbeats(agent.clone()));
            }
        }
        for (scope, spend) in &mut self.spend {
            if spend.rewind(now) {
                changed.push(StatePart::Spend(scope.clone()));
            }
        }
        for (subject, spender) in &mut self.spenders {
            if spender.spend.rewind(now) {
                changed.push(StatePart::Spender(subject.clone()));
            }
        }
        for lifted_at in self.lifts.values_mut().filter(|at| **at > now) {
            *lifted_at = now;
            changed.push(StatePart::Lifts);
        }
        changed
    }
}
