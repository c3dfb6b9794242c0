//! Keeping back the acks of turns that have not ended.
//!
//! A turn's steps are only in our memory until it ends. So its position must not be saved before then:
//! after a crash the source reads the turn again from its prompt, and the same message is completed.
//!
//! An oc program's ack saves one position, so only the acks for that position wait. Any other
//! program's ack vouches for all before it, and waits for every turn that began before it.

use std::collections::{HashMap, VecDeque};

use oc::ledger::{PendingAcks, StateWrite, WriteTarget};
use oc::wire::Acks;

/// Turns are numbered in the order in which they begin.
pub type TurnNumber = u64;

#[derive(Default)]
struct Held {
    targets: Vec<WriteTarget>,
    acks: PendingAcks,
}

/// An ack that we cannot read.
struct Opaque {
    ack: String,
    /// The newest turn that had begun when it came.
    after: TurnNumber,
}

#[derive(Default)]
pub struct HeldAcks {
    turns_begun: TurnNumber,
    open_turns: HashMap<TurnNumber, Held>,
    holders: HashMap<WriteTarget, TurnNumber>,
    opaque: VecDeque<Opaque>,
}

impl HeldAcks {
    pub fn begin_turn(&mut self) -> TurnNumber {
        self.turns_begun += 1;
        self.open_turns.insert(self.turns_begun, Held::default());
        self.turns_begun
    }

    /// Keeps the acks of one of a turn's events.
    pub fn hold(&mut self, turn: TurnNumber, acks: Acks) {
        for ack in acks {
            let Some(write) = StateWrite::decode(&ack) else {
                self.hold_opaque(ack);
                continue;
            };
            let target = write.target();
            // In a file of flat lines, the turns of several sessions share one position.
            let holder = *self.holders.entry(target.clone()).or_insert(turn);
            if let Some(held) = self.open_turns.get_mut(&turn)
                && !held.targets.contains(&target)
            {
                held.targets.push(target);
            }
            self.open_turns
                .entry(holder)
                .or_default()
                .acks
                .add(vec![ack]);
        }
    }

    fn hold_opaque(&mut self, ack: String) {
        let after = self.turns_begun;
        self.opaque.push_back(Opaque { ack, after });
    }

    /// Returns those of some other record's acks that need not wait, and keeps the rest.
    pub fn hold_or_release(&mut self, acks: Acks) -> Acks {
        if self.open_turns.is_empty() {
            return acks;
        }
        let mut free = Acks::new();
        for ack in acks {
            let Some(write) = StateWrite::decode(&ack) else {
                self.hold_opaque(ack);
                continue;
            };
            match self.holders.get(&write.target()) {
                Some(holder) => self
                    .open_turns
                    .entry(*holder)
                    .or_default()
                    .acks
                    .add(vec![ack]),
                None => free.push(ack),
            }
        }
        free
    }

    /// Returns the acks that the end of a turn frees.
    pub fn end_turn(&mut self, turn: TurnNumber) -> Acks {
        let mut held = self.open_turns.remove(&turn).unwrap_or_default();
        for target in held.targets {
            if self.holders.get(&target) == Some(&turn) {
                self.pass_on(target);
            }
        }
        let mut free = self.hold_or_release(held.acks.take());
        let oldest_open = self
            .open_turns
            .keys()
            .min()
            .copied()
            .unwrap_or(TurnNumber::MAX);
        while let Some(opaque) = self
            .opaque
            .pop_front_if(|opaque| opaque.after < oldest_open)
        {
            free.push(opaque.ack);
        }
        free
    }

    /// Makes another open turn with this position its holder, if there is one.
    fn pass_on(&mut self, target: WriteTarget) {
        let mut others = self.open_turns.iter();
        match others.find(|(_, held)| held.targets.contains(&target)) {
            Some((&other, _)) => self.holders.insert(target, other),
            None => self.holders.remove(&target),
        };
    }
}
