//! What waits for a turn, and the acks that wait for it.
//!
//! Items leave by priority, but an ack covers all that came before it. So the items stay in the order
//! of their arrival, and the acks of one that leaves move to the item before it.

use std::cmp::Reverse;

use anyhow::Result;
use oc::ledger::{Ledger, PendingAcks};
use oc::text;
use oc::wire::{Acks, Level};

/// The most UTF-16 units of observed text in one turn. The gateway would take far more, but the
/// model is paid by the token.
const MAX_TURN_UNITS: usize = 12_000;
/// With this many items, or this many acks that cannot be thinned out, the input has to wait.
const MAX_ITEMS: usize = 1000;
const MAX_ACKS: usize = 100_000;
const SEPARATOR: &str = "\n\n";

/// From the lowest to the highest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Notice,
    Alert(Level),
}

#[derive(PartialEq)]
enum Stage {
    Waiting,
    /// It is part of the turn that is being posted.
    InTurn,
}

struct Item {
    text: String,
    priority: Priority,
    /// The acks that it came with, which say whether its source has been replaced.
    own_acks: Acks,
    /// The acks that cover this item and no later one.
    covering_acks: PendingAcks,
    stage: Stage,
}

#[derive(Default)]
pub struct Queue {
    items: Vec<Item>,
    /// The acks that cover nothing but what has been delivered.
    due_acks: PendingAcks,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn is_full(&self) -> bool {
        let acks: usize = self.items.iter().map(|item| item.covering_acks.len()).sum();
        self.items.len() >= MAX_ITEMS || acks >= MAX_ACKS
    }

    pub fn push(&mut self, text: String, priority: Priority, acks: Acks) {
        let own_acks = acks.clone();
        self.items.push(Item {
            text,
            priority,
            own_acks,
            covering_acks: PendingAcks::default(),
            stage: Stage::Waiting,
        });
        self.push_acks(acks);
    }

    /// Adds acks that cover all that is in the queue.
    pub fn push_acks(&mut self, acks: Acks) {
        match self.items.last_mut() {
            Some(last) => last.covering_acks.add(acks),
            None => self.due_acks.add(acks),
        }
    }

    pub fn take_due_acks(&mut self) -> Acks {
        self.due_acks.take()
    }

    /// Chooses the items of the next turn, and returns its text. It always has at least one item.
    pub fn begin_turn(&mut self) -> String {
        let mut by_priority: Vec<&mut Item> = self.items.iter_mut().collect();
        by_priority.sort_by_key(|item| Reverse(item.priority));
        let mut texts = Vec::new();
        let mut units = 0;
        for item in by_priority {
            units += text::units(&item.text) + SEPARATOR.len();
            if units > MAX_TURN_UNITS && !texts.is_empty() {
                break;
            }
            item.stage = Stage::InTurn;
            texts.push(item.text.as_str());
        }
        texts.join(SEPARATOR)
    }

    /// Whether any item of the turn that was begun is still here.
    pub fn has_turn(&self) -> bool {
        self.items.iter().any(|item| item.stage == Stage::InTurn)
    }

    /// Removes the items of the turn, which the gateway has admitted.
    pub fn end_turn(&mut self) {
        for item in std::mem::take(&mut self.items) {
            if item.stage == Stage::InTurn {
                self.keep_only_acks(item);
            } else {
                self.items.push(item);
            }
        }
    }

    /// Drops what a newer run of its source brings again.
    pub fn drop_superseded(&mut self, ledger: &Ledger) -> Result<()> {
        for item in std::mem::take(&mut self.items) {
            if ledger.is_superseded(&item.own_acks)? {
                self.keep_only_acks(item);
            } else {
                self.items.push(item);
            }
        }
        Ok(())
    }

    /// Hands the acks of an item that leaves to the item before it. With none before it, they are due.
    fn keep_only_acks(&mut self, mut item: Item) {
        self.push_acks(item.covering_acks.take());
    }
}
