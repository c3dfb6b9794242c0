//! Keeping a [`Watcher`]'s state in the ledger, so that a restart neither repeats nor loses an alert.

use anyhow::Result;
use oc::ledger::slots::health as slots;
use oc::ledger::{StateStore, StateWrite};
use oc::wire::Level;

use crate::dormancy::Watch;
use crate::watcher::{StatePart, Watcher};

pub struct Storage {
    store: StateStore,
}

impl Storage {
    pub fn new(store: StateStore) -> Storage {
        Storage { store }
    }

    /// Whether a feed with acks has ever run under this name.
    pub fn was_used_with_acks(&self) -> Result<bool> {
        Ok(self.store.get(&slots::USED_WITH_ACKS)?.unwrap_or(false))
    }

    pub fn note_use_with_acks(&mut self) -> Result<()> {
        self.store.save(&slots::USED_WITH_ACKS, &true)
    }

    /// Gives a new watcher all that earlier runs saved.
    pub fn restore(&mut self, watcher: &mut Watcher) -> Result<()> {
        if let Some(began) = self.store.get(&slots::BEGAN)? {
            watcher.watch = Watch::Since(began);
        } else if let Watch::FirstRun(began) = watcher.watch {
            self.store.save(&slots::BEGAN, &began)?;
        }
        for (subject, facts) in self.store.list(&slots::FACTS)? {
            watcher.restore_facts(subject, facts);
        }
        let state = &mut watcher.state;
        state.sweeps = self.store.get(&slots::SWEEPS)?.unwrap_or_default();
        state
            .heartbeats
            .extend(self.store.list(&slots::HEARTBEATS)?);
        state.spend.extend(self.store.list(&slots::SPEND)?);
        state.spenders.extend(self.store.list(&slots::SPENDERS)?);
        state.earlier = self.store.get(&slots::EARLIER_SPEND)?.unwrap_or_default();
        state.lifts = self.store.get(&slots::LIFTS)?.unwrap_or_default();
        watcher.forget_dropped_scopes();
        for (key, level) in self.store.list(&slots::RAISED)? {
            match level {
                Level::Resolved => self.forget_level(&key)?,
                level => watcher.raised.set(key, level),
            }
        }
        Ok(())
    }

    /// Saves the parts of a watcher's state that have changed.
    pub fn save(&mut self, watcher: &mut Watcher) -> Result<()> {
        let store = &mut self.store;
        let mut writes = Vec::new();
        for part in watcher.take_unsaved() {
            let state = &watcher.state;
            match part {
                StatePart::Facts(subject) => {
                    let slot = slots::FACTS.about(&subject);
                    match state.facts.get(&subject) {
                        Some(facts) => writes.push(store.prepare(&slot, facts)?),
                        None => store.forget(&slot)?,
                    }
                }
                StatePart::Heartbeats(agent) => {
                    let slot = slots::HEARTBEATS.about(&agent);
                    writes.push(store.prepare(&slot, &state.heartbeats.get(&agent))?);
                }
                StatePart::Spend(scope) => {
                    let slot = slots::SPEND.about(&scope);
                    writes.push(store.prepare(&slot, &state.spend.get(&scope))?);
                }
                StatePart::Spender(subject) => {
                    let slot = slots::SPENDERS.about(&subject);
                    match state.spenders.get(&subject) {
                        Some(spender) => writes.push(store.prepare(&slot, spender)?),
                        None => store.forget(&slot)?,
                    }
                }
                StatePart::Earlier => {
                    writes.push(store.prepare(&slots::EARLIER_SPEND, &state.earlier)?)
                }
                StatePart::Lifts => writes.push(store.prepare(&slots::LIFTS, &state.lifts)?),
                StatePart::Sweeps => writes.push(store.prepare(&slots::SWEEPS, &state.sweeps)?),
            }
        }
        store.commit(writes)
    }

    /// The write that remembers a level as said. It can be committed here, or sent on as an ack.
    pub fn prepare_level(&mut self, key: &str, level: Level) -> Result<StateWrite> {
        self.store.prepare(&slots::RAISED.about(key), &level)
    }

    pub fn commit(&self, writes: impl IntoIterator<Item = StateWrite>) -> Result<()> {
        self.store.commit(writes)
    }

    pub fn forget_level(&self, key: &str) -> Result<()> {
        self.store.forget(&slots::RAISED.about(key))
    }

    /// An ack can write a slot but not delete one, so each resolved alert leaves a slot to clear away.
    pub fn forget_resolved(&self) -> Result<()> {
        for (key, level) in self.store.list::<Level>(&slots::RAISED)? {
            if level == Level::Resolved {
                self.forget_level(&key)?;
            }
        }
        Ok(())
    }
}
