//! Where each transcript has been read to, and how that comes to be saved.
//!
//! In the ledger, `at/STORE#ID` is a position, and `store/STORE` and `root/PATH` say that this name
//! has been there before, so that whatever has no position is new and is read from its top.
//! `began` is the name's first start: what is older than that is history wherever it turns up.

mod moved;
mod saved;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::ledger::{Slot, StateWrite, slots};
use crate::openclaw::{Position, Store, Transcript};
use crate::sys::time::Time;
use crate::warn;
use crate::wire::Acks;
use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use saved::{Saved, Use};

/// How long a sink may take to redeem its first token.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Begin {
    Now,
    Start,
    At(Time),
}

impl Begin {
    /// The time before which entries are history, if there is one.
    fn floor(self) -> Option<Time> {
        match self {
            Begin::Now => Some(Time::now()),
            Begin::Start => None,
            Begin::At(time) => Some(time),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Visit {
    /// The store could not be read when the name began. What is older than this is history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    since: Option<Time>,
}

pub struct Positions {
    saved: Option<Saved>,
    ack: bool,
    /// When the name first started. `None` if it reads all history, or if that is not known.
    began: Option<Time>,
    /// No root has been visited under this name yet.
    is_new: bool,
    /// The positions that are ahead of the ledger's, or may be.
    ahead: HashMap<Slot, Position>,
    /// Writes that wait for the next [`Positions::save`].
    unsaved: HashMap<Slot, StateWrite>,
    first_token: Option<Instant>,
    settled: bool,
}

pub fn slot(store: &Store, id: &str) -> Slot {
    slots::tail::position(&store.location.path, id)
}

fn store_slot(store: &Store) -> Slot {
    slots::tail::STORE_VISITS.about(store.location.path.display())
}

fn warn_unredeemed() {
    warn!(
        "no token has come back, so every start will repeat these events: \
         end the pipe in oc-tg or `oc-tail --commit`, and keep each record's ack"
    );
}

impl Positions {
    pub fn new(saved: Option<Saved>, ack: bool) -> Result<Positions> {
        let mut began = None;
        let mut is_new = true;
        if let Some(saved) = &saved {
            if saved
                .memory
                .get::<bool>(&slots::tail::ISSUED_ACKS)?
                .is_some()
            {
                saved.memory.forget(&slots::tail::ISSUED_ACKS)?;
                if ack && !saved.memory.was_acknowledged {
                    warn_unredeemed();
                }
            }
            began = saved.get(&slots::tail::BEGAN)?.flatten();
            is_new = saved.names(&slots::tail::ROOT_VISITS)?.is_empty();
        }
        let (ahead, unsaved) = Default::default();
        Ok(Positions {
            saved,
            ack,
            began,
            is_new,
            ahead,
            unsaved,
            first_token: None,
            settled: false,
        })
    }

    pub fn get(&self, slot: &Slot) -> Result<Option<Position>> {
        match (self.ahead.get(slot), &self.saved) {
            (None, Some(saved)) => saved.position(slot),
            (known, _) => Ok(known.cloned()),
        }
    }

    /// Where to read a transcript that has appeared since the name began: from its top, unless it
    /// brings history along, as one does that was restored or imported.
    pub fn of_newcomer(&mut self, chain: &mut Transcript) -> Result<Position> {
        self.forget_future_start()?;
        match self.began {
            Some(began) if chain.started().is_some_and(|started| started < began) => {
                Position::seek(chain, Some(began))
            }
            _ => Ok(Position::default()),
        }
    }

    /// A first start in the future was read from a wrong clock, and would hide all that is written until then.
    fn forget_future_start(&mut self) -> Result<()> {
        if self.began > Some(Time::now()) {
            self.set_began(None)?;
        }
        Ok(())
    }

    fn set_began(&mut self, began: Option<Time>) -> Result<()> {
        self.began = began;
        self.note(slots::tail::BEGAN, &began)
    }

    /// With `--ack`, the token for a position.
    pub fn token(&mut self, slot: &Slot, position: &Position) -> Result<Acks> {
        let Some(saved) = self.saved.as_mut().filter(|_| self.ack) else {
            return Ok(Acks::new());
        };
        if self.first_token.is_none() {
            self.first_token = Some(Instant::now());
            saved.memory.save(&slots::tail::ISSUED_ACKS, &true)?;
        }
        Ok(vec![saved.write(slot, position)?.encode()])
    }

    /// Notes that everything before `position` has been written to the output.
    pub fn advance(&mut self, slot: &Slot, position: &Position) -> Result<()> {
        self.ahead.insert(slot.to_owned(), position.clone());
        if self.ack {
            Ok(())
        } else {
            self.note(slot.to_owned(), position)
        }
    }

    /// Queues a write, with or without `--ack`.
    pub fn note(&mut self, slot: Slot, value: &impl Serialize) -> Result<()> {
        if let Some(saved) = &mut self.saved {
            let write = saved.write(&slot, value)?;
            self.unsaved.insert(slot, write);
        }
        Ok(())
    }

    /// Carries out the queued writes. The output must have been flushed.
    pub fn save(&mut self) -> Result<()> {
        let writes = std::mem::take(&mut self.unsaved).into_values();
        self.saved
            .as_ref()
            .map_or(Ok(()), |saved| saved.memory.commit(writes))
    }

    /// Whether this name has been in a root before. From now on it has.
    pub fn visit_root(&mut self, root: &str, begin: Begin) -> Result<bool> {
        self.forget_future_start()?;
        if self.visit(&slots::tail::ROOT_VISITS.about(root))?.is_some() {
            return Ok(true);
        }
        self.note(slots::tail::ROOT_VISITS.about(root), &Visit::default())?;
        let began = if self.is_new {
            begin.floor()
        } else {
            self.began.min(begin.floor())
        };
        self.set_began(began)?;
        self.is_new = false;
        Ok(false)
    }

    fn visit(&self, slot: &Slot) -> Result<Option<Visit>> {
        self.saved
            .as_ref()
            .map_or(Ok(None), |saved| saved.get(slot))
    }

    /// Where to begin in a store that this name has been in before. `None` if it has not.
    pub fn beginning(&self, store: &Store) -> Result<Option<Begin>> {
        let Some(visit) = self.visit(&store_slot(store))? else {
            return Ok(None);
        };
        Ok(Some(match visit.since {
            Some(since) if since <= Time::now() => Begin::At(since),
            _ => Begin::Start,
        }))
    }

    /// Notes that this name has been in a store, and where it is to begin there.
    pub fn visit_store(&mut self, store: &Store, begin: Begin) -> Result<()> {
        self.note(
            store_slot(store),
            &Visit {
                since: begin.floor(),
            },
        )
    }

    /// Gives each transcript of a store its first position: at `since`, or else at its end.
    pub fn begin(&mut self, store: &Store, since: Option<Time>) -> Result<()> {
        for id in store.ids() {
            let (slot, mut chain) = (slot(store, &id), store.transcript(&id));
            if store.is_leftover(&id) || self.get(&slot)?.is_some() {
                continue;
            }
            chain.last_look = false;
            let mut position = Position::seek(&mut chain, since)
                .unwrap_or_else(|_| Position::at(since.unwrap_or_else(Time::now)));
            position.stamp = store.stamp(&id).filter(|_| since.is_none());
            match self.saved {
                Some(_) => self.note(slot, &position)?,
                None => drop(self.ahead.insert(slot, position)),
            }
        }
        self.note(store_slot(store), &Visit::default())
    }

    /// Fails if the ledger has been deleted, moved or replaced.
    pub fn check_in_place(&self) -> Result<()> {
        self.saved
            .as_ref()
            .map_or(Ok(()), |saved| saved.memory.check_in_place())
    }

    /// Warns once if tokens go out and none comes back.
    pub fn check_redemption(&mut self) -> Result<()> {
        if let Some(saved) = self
            .saved
            .as_ref()
            .filter(|_| !self.settled && self.first_token.is_some_and(|at| at.elapsed() > PATIENCE))
        {
            self.settled = true;
            if !saved.memory.is_acknowledged()? {
                warn_unredeemed();
            }
        }
        Ok(())
    }

    /// Forgets, in time, what is no longer there. A store comes with whether it can be read.
    pub fn prune(&mut self, roots: &[String], stores: &[(&Store, bool)], now: Time) -> Result<()> {
        let exists = |slot: &Slot| {
            if let Some(root) = slots::tail::ROOT_VISITS.subject_of(slot) {
                return roots.iter().any(|known| known == root);
            }
            let is_about_a_store = [slots::tail::POSITIONS, slots::tail::STORE_VISITS]
                .iter()
                .any(|family| family.subject_of(slot).is_some());
            let holds = |(store, readable): &(&Store, bool)| match slots::tail::positions_in(
                &store.location.path,
            )
            .subject_of(slot)
            {
                Some(id) => !readable || store.stamp(id).is_some(),
                None => *slot == store_slot(store),
            };
            !is_about_a_store || stores.iter().any(holds)
        };
        self.ahead.retain(|slot, _| exists(slot));
        self.saved
            .as_ref()
            .map_or(Ok(()), |saved| saved.prune(now, exists))
    }
}
