//! Printing what the watcher found, and remembering it in the ledger.
//!
//! Nothing is remembered before it is printed, or with acks before it is delivered. So an alert that
//! a crash loses is raised again from what the gateway says after the restart.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use oc::ledger::slots::pulse as slots;
use oc::ledger::{Slot, StateStore, StateWrite};
use oc::sys::time::Time;
use oc::warn;
use oc::wire::relay::Feed;
use oc::wire::verdict::Remember;
use oc::wire::{Acks, Alert, Approval, ApprovalState, Level, Mark};
use serde::Serialize;

use crate::approvals::{Entry, Stage};
use crate::watcher::{Facts, Memory, Report};

pub struct Reporter {
    feed: Arc<Feed>,
    store: Option<StateStore>,
    remember: Remember,
    lines: Vec<u8>,
    /// The writes that wait until `lines` are out.
    writes: Vec<StateWrite>,
}

impl Reporter {
    pub fn new(feed: Arc<Feed>, store: Option<StateStore>, remember: Remember) -> Result<Reporter> {
        let mut reporter = Reporter {
            feed,
            store,
            remember,
            lines: Vec::new(),
            writes: Vec::new(),
        };
        if let Some(store) = &mut reporter.store {
            match remember {
                Remember::OnceWritten => {}
                Remember::OnceAcknowledged => store.save(&slots::USED_WITH_ACKS, &true)?,
                Remember::AsTheNameIsUsed => {
                    // A quick look must not use up the alerts of a feed whose name it shares.
                    if store.get(&slots::USED_WITH_ACKS)? == Some(true) {
                        reporter.remember = Remember::OnceAcknowledged;
                    }
                }
            }
        }
        Ok(reporter)
    }

    /// What earlier runs remembered. The first start is saved at once, as the end of history.
    pub fn recall(&mut self, now: Time) -> Result<Memory> {
        let mut memory = Memory::default();
        memory.facts.runs_judged_until = now;
        let Some(store) = &mut self.store else {
            return Ok(memory);
        };
        match store.get::<Facts>(&slots::FACTS)? {
            Some(facts) => memory.facts = facts,
            None => store.save(&slots::FACTS, &memory.facts)?,
        }
        for (key, level) in store.list(&slots::RAISED)? {
            match level {
                // An ack can write a slot but not delete one.
                Level::Resolved => store.forget(&slots::RAISED.about(&key))?,
                level => {
                    memory.levels.insert(key, level);
                }
            }
        }
        Ok(memory)
    }

    /// Fails only if the output does. A ledger that fails must not silence the alerts.
    pub fn report(&mut self, mut report: Report) -> Result<()> {
        self.notice_acks_in_input()?;
        for change in report.changes {
            let ack = self.remember(&slots::RAISED.about(&change.key), &change.level)?;
            match change.alert {
                Some(alert) => self.print(&Alert { ack, ..alert })?,
                None => self.mark(ack)?,
            }
        }
        let mut facts_ack = match &report.facts {
            Some(facts) => self.remember(&slots::FACTS, facts)?,
            None => Acks::new(),
        };
        if let Some(last) = report.notices.last_mut() {
            last.ack = std::mem::take(&mut facts_ack);
        }
        for notice in &report.notices {
            self.print(notice)?;
        }
        self.mark(facts_ack)?;
        self.flush()
    }

    /// The approvals that are open as far as the ledger knows. The closed ones are forgotten.
    pub fn recall_approvals(&self) -> Result<BTreeMap<String, Entry>> {
        let mut open = BTreeMap::new();
        let Some(store) = &self.store else {
            return Ok(open);
        };
        for (id, entry) in store.list::<Entry>(&slots::APPROVALS)? {
            if entry.stage == Stage::Closed {
                store.forget(&slots::APPROVALS.about(&id))?;
            } else {
                open.insert(id, entry);
            }
        }
        Ok(open)
    }

    /// An approval carries no ack, so a mark follows it.
    pub fn report_approval(&mut self, approval: &Approval) -> Result<()> {
        self.notice_acks_in_input()?;
        let slot = slots::APPROVALS.about(&approval.id);
        let stage = match approval.state {
            ApprovalState::Open => Stage::Announced,
            _ => Stage::Closed,
        };
        if stage == Stage::Announced
            && let Err(error) = self.note_seen(&slot, approval)
        {
            warn!("{error:#}");
        }
        self.print(approval)?;
        let ack = self.remember(&slot, &Entry::to_store(approval, stage))?;
        self.mark(ack)?;
        self.flush()
    }

    /// This alone is saved ahead of the printing: a request that reaches the chat must get its end,
    /// even if its ack never comes back.
    fn note_seen(&mut self, slot: &Slot, approval: &Approval) -> Result<()> {
        // Closed requests would otherwise pile up until a restart.
        self.recall_approvals()?;
        match &mut self.store {
            Some(store) => store.save(slot, &Entry::to_store(approval, Stage::Seen)),
            None => Ok(()),
        }
    }

    fn notice_acks_in_input(&mut self) -> Result<()> {
        if self.remember == Remember::OnceAcknowledged || !self.feed.input_has_acks() {
            return Ok(());
        }
        self.remember = Remember::OnceAcknowledged;
        if let Some(store) = &mut self.store {
            let write = store.prepare(&slots::USED_WITH_ACKS, &true)?;
            self.writes.push(write);
        }
        Ok(())
    }

    /// Returns the ack that will remember a value, or else remembers it at the next flush.
    fn remember(&mut self, slot: &Slot, value: &impl Serialize) -> Result<Acks> {
        let Some(store) = &mut self.store else {
            return Ok(Acks::new());
        };
        let write = store.prepare(slot, value)?;
        if self.remember == Remember::OnceAcknowledged {
            return Ok(vec![write.encode()]);
        }
        self.writes.push(write);
        Ok(Acks::new())
    }

    fn mark(&mut self, ack: Acks) -> Result<()> {
        if ack.is_empty() {
            return Ok(());
        }
        self.print(&Mark { ack })
    }

    fn print(&mut self, record: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.lines, record)?;
        self.lines.push(b'\n');
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if !self.lines.is_empty() {
            self.feed.write(&std::mem::take(&mut self.lines))?;
        }
        if let Some(store) = &self.store
            && let Err(error) = store.commit(std::mem::take(&mut self.writes))
        {
            warn!("{error:#}; a restart may repeat an alert");
        }
        Ok(())
    }
}
