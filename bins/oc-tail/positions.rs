//! Where each transcript has been read to, and how that comes to be saved.
//!
//! In the ledger, `at/STORE#ID` is a position, and `store/STORE` and `root/PATH` say that this name
//! has been there before, so that whatever has no position is new and is read from its top.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use oc::ledger::{Memory, Token};
use oc::openclaw::{Position, Store};
use oc::time::Time;
use oc::warn;
use oc::wire::Ack;
use serde::{Deserialize, Serialize};

/// How long a sink may take to redeem its first token.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Begin {
    Now,
    Start,
    At(Time),
}

#[derive(Default, Serialize, Deserialize)]
struct Visit {
    /// The store could not be read when the name began. What is older than this is history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    since: Option<Time>,
}

pub struct Positions {
    memory: Option<Memory>,
    ack: bool,
    /// The positions that are ahead of the ledger's, or may be.
    ahead: HashMap<String, Position>,
    /// Writes that wait for the next [`Positions::save`].
    unsaved: HashMap<String, Token>,
    first_token: Option<Instant>,
    settled: bool,
}

pub fn slot(store: &Store, id: &str) -> String {
    format!("at/{}#{id}", store.location.path.display())
}

fn store_slot(store: &Store) -> String {
    format!("store/{}", store.location.path.display())
}

fn warn_unredeemed() {
    warn!(
        "no token has come back, so every start will repeat these events: \
         end the pipe in oc-tg or `oc-tail --commit`, and keep each record's ack"
    );
}

impl Positions {
    pub fn new(memory: Option<Memory>, ack: bool) -> Result<Positions> {
        if let Some(memory) = &memory
            && memory.get::<bool>("issued")?.is_some()
        {
            memory.forget("issued")?;
            if ack && !memory.was_acknowledged {
                warn_unredeemed();
            }
        }
        Ok(Positions { memory, ack, ahead: HashMap::new(), unsaved: HashMap::new(), first_token: None, settled: false })
    }

    pub fn get(&self, slot: &str) -> Result<Option<Position>> {
        match (self.ahead.get(slot), &self.memory) {
            (None, Some(memory)) => memory.get(slot),
            (known, _) => Ok(known.cloned()),
        }
    }

    /// With `--ack`, the token for a position.
    pub fn token(&mut self, slot: &str, position: &Position) -> Result<Ack> {
        let Some(memory) = self.memory.as_mut().filter(|_| self.ack) else { return Ok(Ack::new()) };
        if self.first_token.is_none() {
            self.first_token = Some(Instant::now());
            memory.save("issued", &true)?;
        }
        Ok(vec![memory.token(slot, position)?.encode()])
    }

    /// Notes that everything before `position` has been written to the output.
    pub fn advance(&mut self, slot: &str, position: &Position) -> Result<()> {
        self.ahead.insert(slot.to_owned(), position.clone());
        if self.ack { Ok(()) } else { self.note(slot.to_owned(), position) }
    }

    /// Queues a write, with or without `--ack`.
    pub fn note(&mut self, slot: String, value: &impl Serialize) -> Result<()> {
        if let Some(memory) = &mut self.memory {
            let write = memory.token(&slot, value)?;
            self.unsaved.insert(slot, write);
        }
        Ok(())
    }

    /// Carries out the queued writes. The output must have been flushed.
    pub fn save(&mut self) -> Result<()> {
        let writes = std::mem::take(&mut self.unsaved).into_values();
        self.memory.as_ref().map_or(Ok(()), |memory| memory.commit(writes))
    }

    /// Whether this name has been in a root before. From now on it has.
    pub fn visit_root(&mut self, root: &str) -> Result<bool> {
        let known = self.visit(&format!("root/{root}"))?.is_some();
        if !known {
            self.note(format!("root/{root}"), &Visit::default())?;
        }
        Ok(known)
    }

    fn visit(&self, slot: &str) -> Result<Option<Visit>> {
        self.memory.as_ref().map_or(Ok(None), |memory| memory.get(slot))
    }

    /// Where to begin in a store that this run has just found. `begin` applies if the name is new there.
    pub fn beginning(&mut self, store: &Store, begin: Begin) -> Result<Begin> {
        if let Some(visit) = self.visit(&store_slot(store))? {
            return Ok(visit.since.map_or(Begin::Start, Begin::At));
        }
        let since = match begin {
            Begin::Now => Some(Time::now()),
            Begin::Start => None,
            Begin::At(time) => Some(time),
        };
        self.note(store_slot(store), &Visit { since })?;
        Ok(begin)
    }

    /// Gives each transcript of a store its first position: at `since`, or else at its end.
    pub fn begin(&mut self, store: &Store, since: Option<Time>) -> Result<()> {
        for id in store.ids() {
            let (slot, mut chain) = (slot(store, &id), store.chain(&id));
            if store.is_leftover(&id) || self.get(&slot)?.is_some() {
                continue;
            }
            chain.last_look = false;
            let mut position =
                Position::seek(&mut chain, since).unwrap_or_else(|_| Position::at(since.unwrap_or_else(Time::now)));
            position.stamp = store.stamp(&id).filter(|_| since.is_none());
            match self.memory {
                Some(_) => self.note(slot, &position)?,
                None => drop(self.ahead.insert(slot, position)),
            }
        }
        self.note(store_slot(store), &Visit::default())
    }

    /// Warns once if tokens go out and none comes back.
    pub fn check_redemption(&mut self) -> Result<()> {
        if let Some(memory) =
            self.memory.as_ref().filter(|_| !self.settled && self.first_token.is_some_and(|at| at.elapsed() > PATIENCE))
        {
            self.settled = true;
            if !memory.is_acknowledged()? {
                warn_unredeemed();
            }
        }
        Ok(())
    }

    /// Forgets, in time, what is no longer there. A store comes with whether it can be read.
    pub fn prune(&mut self, roots: &[String], stores: &[(&Store, bool)], now: Time) -> Result<()> {
        let prefixes: Vec<String> = stores.iter().map(|(store, _)| slot(store, "")).collect();
        let exists = |slot: &str| {
            let holds = |((store, readable), prefix): (&(&Store, bool), &String)| {
                slot.strip_prefix(prefix.as_str()).is_some_and(|id| !readable || store.stamp(id).is_some())
                    || slot == store_slot(store)
            };
            match slot.split_once('/') {
                Some(("root", root)) => roots.iter().any(|known| known == root),
                Some(_) => stores.iter().zip(&prefixes).any(holds),
                None => true,
            }
        };
        self.ahead.retain(|slot, _| exists(slot));
        self.memory.as_ref().map_or(Ok(()), |memory| memory.prune("", now, exists))
    }
}
