//! Where each transcript has been read to, and how that comes to be saved.
//!
//! [`Positions`] holds what this run has printed, in front of what the ledger has [`Saved`] under
//! the run's name. Besides a position for each transcript, the ledger has:
//!
//! - a *visit* for each root and store that the name has been in. There, a transcript with no
//!   position is new, and is read from its top;
//! - the time of the name's first start. What is older than that is history wherever it turns up.

mod listed;
mod moved;
mod prune;
mod redemption;
mod saved;

use std::collections::HashMap;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ledger::{Slot, StateWrite, slots};
use crate::openclaw::storage::source::UnendedLine;
use crate::openclaw::transcript::position::Position;
use crate::openclaw::transcript::segments::Transcript;
use crate::openclaw::transcript::store::Store;
use crate::sys::time::Time;
use crate::wire::Acks;
use redemption::Redemption;

pub use prune::Present;
pub use saved::{Saved, Use};

/// Where to begin in a transcript that has no position.
#[derive(Clone, Copy, PartialEq)]
pub enum Begin {
    Now,
    Start,
    At(Time),
}

impl Begin {
    /// The time before which entries are history, if there is one.
    fn history_ends(self) -> Option<Time> {
        match self {
            Begin::Now => Some(Time::now()),
            Begin::Start => None,
            Begin::At(time) => Some(time),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Visit {
    /// Set until the store's transcripts have their first positions. What is older is history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    since: Option<Time>,
}

/// When a position reaches the ledger.
enum Saving {
    /// Once the events before it have been printed.
    WhenPrinted,
    /// Once a later stage redeems its ack.
    WhenAcknowledged(Redemption),
}

#[derive(Clone, Copy, PartialEq)]
enum NameAge {
    /// No root has been visited under this name yet.
    New,
    Established,
}

pub struct Positions {
    /// `None` for a run that keeps no state.
    saved: Option<Saved>,
    saving: Saving,
    /// When the name first started. `None` if it reads all history, or if that is not known.
    began: Option<Time>,
    name_age: NameAge,
    /// How far this run has printed. These may be ahead of the ledger's.
    printed: HashMap<Slot, Position>,
    /// Writes that wait for the next [`Positions::save`].
    unsaved: HashMap<Slot, StateWrite>,
}

/// The slot of a transcript's position.
pub(super) fn slot(store: &Store, id: &str) -> Slot {
    slots::tail::position(&store.location.path, id)
}

fn store_slot(store: &Store) -> Slot {
    slots::tail::STORE_VISITS.about(store.location.path.display())
}

impl Positions {
    /// Without `saved`, positions last only as long as the run.
    pub fn new(saved: Option<Saved>) -> Result<Positions> {
        let ack = saved
            .as_ref()
            .is_some_and(|saved| saved.this_use == Use::Acknowledged);
        let saving = if ack {
            Saving::WhenAcknowledged(Redemption::NoAckIssued)
        } else {
            Saving::WhenPrinted
        };
        let mut began = None;
        let mut name_age = NameAge::New;
        if let Some(saved) = &saved {
            let went_unredeemed = redemption::last_run_went_unredeemed(&saved.state)?;
            if ack && went_unredeemed {
                redemption::warn_unredeemed();
            }
            began = saved.get(&slots::tail::BEGAN)?.flatten();
            if !saved.subjects(&slots::tail::ROOT_VISITS)?.is_empty() {
                name_age = NameAge::Established;
            }
        }
        Ok(Positions {
            saved,
            saving,
            began,
            name_age,
            printed: HashMap::new(),
            unsaved: HashMap::new(),
        })
    }

    pub(super) fn are_kept(&self) -> bool {
        self.saved.is_some()
    }

    pub(super) fn get(&self, slot: &Slot) -> Result<Option<Position>> {
        if let Some(position) = self.printed.get(slot) {
            return Ok(Some(position.clone()));
        }
        match &self.saved {
            Some(saved) => saved.position(slot),
            None => Ok(None),
        }
    }

    /// Where to read a transcript that has appeared since the name began: from its top, unless it
    /// brings history along, as one does that was restored or imported.
    pub(super) fn of_newcomer(&mut self, transcript: &mut Transcript) -> Result<Position> {
        self.forget_future_start()?;
        if let Some(began) = self.began
            && transcript.started().is_some_and(|started| started < began)
        {
            return Position::seek(transcript, Some(began));
        }
        Ok(Position::default())
    }

    /// A first start in the future came from a wrong clock, and would hide all written until then.
    fn forget_future_start(&mut self) -> Result<()> {
        if self.began.is_some_and(|began| began > Time::now()) {
            self.set_began(None)?;
        }
        Ok(())
    }

    fn set_began(&mut self, began: Option<Time>) -> Result<()> {
        self.began = began;
        self.note(slots::tail::BEGAN, &began)
    }

    /// The ack that saves a value, such as a position. Without `--ack` there is none.
    pub(super) fn ack(&mut self, slot: &Slot, value: &impl Serialize) -> Result<Acks> {
        if let Some(saved) = &mut self.saved
            && let Saving::WhenAcknowledged(redemption) = &mut self.saving
        {
            redemption.note_ack(&mut saved.state)?;
            return Ok(vec![saved.prepare(slot, value)?.encode()]);
        }
        Ok(Acks::new())
    }

    /// Notes that everything before `position` has been written to the output.
    pub(super) fn advance(&mut self, slot: &Slot, position: &Position) -> Result<()> {
        self.printed.insert(slot.to_owned(), position.clone());
        self.note_printed(slot.to_owned(), position)
    }

    /// Queues a write about something printed, unless an ack carries that write.
    pub(super) fn note_printed(&mut self, slot: Slot, value: &impl Serialize) -> Result<()> {
        match self.saving {
            Saving::WhenPrinted => self.note(slot, value),
            Saving::WhenAcknowledged(_) => Ok(()),
        }
    }

    /// Queues a write, with or without `--ack`.
    pub(super) fn note(&mut self, slot: Slot, value: &impl Serialize) -> Result<()> {
        if let Some(saved) = &mut self.saved {
            let write = saved.prepare(&slot, value)?;
            self.unsaved.insert(slot, write);
        }
        Ok(())
    }

    /// Carries out the queued writes. The output must have been flushed.
    pub(super) fn save(&mut self) -> Result<()> {
        let writes = std::mem::take(&mut self.unsaved).into_values();
        match &self.saved {
            Some(saved) => saved.state.commit(writes),
            None => Ok(()),
        }
    }

    /// Notes that this name has been in a root, and returns where to begin in its new stores: at
    /// `begin` on the first visit, and at their start on any other.
    pub(super) fn visit_root(&mut self, root: &str, begin: Begin) -> Result<Begin> {
        self.forget_future_start()?;
        let slot = slots::tail::ROOT_VISITS.about(root);
        if self.saved_visit(&slot)?.is_some() {
            return Ok(Begin::Start);
        }
        self.note(slot, &Visit::default())?;
        let began = match self.name_age {
            NameAge::New => begin.history_ends(),
            // `None` stands for all history, and is less than any time.
            NameAge::Established => self.began.min(begin.history_ends()),
        };
        self.set_began(began)?;
        self.name_age = NameAge::Established;
        Ok(begin)
    }

    /// Whether an earlier run has read any transcript in this store.
    pub(super) fn has_read_in(&self, store: &Store) -> Result<bool> {
        let Some(saved) = &self.saved else {
            return Ok(false);
        };
        let family = slots::tail::positions_in(&store.location.path);
        Ok(!saved.subjects(&family)?.is_empty())
    }

    fn saved_visit(&self, slot: &Slot) -> Result<Option<Visit>> {
        self.recall(slot)
    }

    /// What the ledger has in a slot.
    pub(super) fn recall<T: DeserializeOwned>(&self, slot: &Slot) -> Result<Option<T>> {
        match &self.saved {
            Some(saved) => saved.get(slot),
            None => Ok(None),
        }
    }

    /// Where to begin in a store that this name has been in before. `None` if it has not.
    pub(super) fn beginning(&self, store: &Store) -> Result<Option<Begin>> {
        let Some(visit) = self.saved_visit(&store_slot(store))? else {
            return Ok(None);
        };
        Ok(Some(match visit.since {
            Some(since) if since <= Time::now() => Begin::At(since),
            _ => Begin::Start,
        }))
    }

    /// Notes that this name has been in a store, and where it is to begin there.
    pub(super) fn visit_store(&mut self, store: &Store, begin: Begin) -> Result<()> {
        let since = begin.history_ends();
        self.note(store_slot(store), &Visit { since })
    }

    /// Gives each transcript of a store its first position: at `since`, or else at its end.
    pub(super) fn begin(&mut self, store: &Store, since: Option<Time>) -> Result<()> {
        for id in store.ids() {
            let slot = slot(store, &id);
            if store.is_leftover(&id) || self.get(&slot)?.is_some() {
                continue;
            }
            let position = first_position(store, &id, since);
            if self.saved.is_some() {
                self.note(slot, &position)?;
            } else {
                self.printed.insert(slot, position);
            }
        }
        self.visit_store(store, Begin::Start)
    }

    /// Fails if the ledger has been deleted, moved or replaced.
    pub(super) fn check_in_place(&self) -> Result<()> {
        match &self.saved {
            Some(saved) => saved.state.check_in_place(),
            None => Ok(()),
        }
    }

    /// Warns once if acks go out and none comes back.
    pub(super) fn check_redemption(&mut self) -> Result<()> {
        if let Some(saved) = &self.saved
            && let Saving::WhenAcknowledged(redemption) = &mut self.saving
        {
            redemption.check(&saved.state)?;
        }
        Ok(())
    }
}

fn first_position(store: &Store, id: &str, since: Option<Time>) -> Position {
    if let Some(listing) = store.listing() {
        return listing.first_position(id, since);
    }
    let mut transcript = store.transcript(id);
    transcript.unended_line = UnendedLine::Wait;
    // A transcript that cannot be read gets a position by time alone.
    let mut position = Position::seek(&mut transcript, since)
        .unwrap_or_else(|_| Position::at(since.unwrap_or_else(Time::now)));
    // The stamp says that there is nothing left to read, which is so only at the end.
    position.stamp = match since {
        None => store.stamp(id),
        Some(_) => None,
    };
    position
}
