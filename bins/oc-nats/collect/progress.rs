//! How much of the stream the sink has stored.
//!
//! Each record gets an ack, which saves its sequence number in the ledger when the sink redeems it.
//! One number for the whole stream would not do: `oc-fmt --view turns` holds back an ack until its
//! turn ends, and in a fleet some turn is always open. So the sessions are spread over lanes, each
//! with a number of its own. The [`Place`] is the point before which every lane is stored. A restart
//! reads from there, and skips what each lane has stored beyond it.

use std::collections::BTreeMap;
use std::time::SystemTime;

use anyhow::Result;
use oc::ledger::{StateStore, slots};
use oc::wire::Acks;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::checkpoints::Checkpoints;

/// This is in users' ledgers, so it never changes.
const LANES: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// Counts the times that the stream was replaced or went back, which changes what its numbers mean.
    pub epoch: u64,
    pub stream_created: SystemTime,
    /// Every message up to this one has been dealt with.
    pub sequence: u64,
    /// The last of those that was read. By it the stream is known again.
    pub last_read: Option<Stamp>,
}

/// A message's number, and when the broker stored it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub sequence: u64,
    pub at: SystemTime,
}

/// What an ack saves.
#[derive(Serialize, Deserialize)]
struct Saved {
    epoch: u64,
    sequence: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lane(u64);

impl Lane {
    pub fn of_thread(thread: &str) -> Lane {
        Lane(xxh3_64(thread.as_bytes()) % LANES)
    }
}

/// A lane's records that are printed and not yet stored.
struct Unstored {
    /// None of them is before this.
    first: u64,
    last: u64,
    /// The last one's ack has been sent again in a mark.
    is_marked: bool,
}

pub struct Progress {
    /// Up to where all is stored. `None` until the stream has been opened for the first time.
    stored: Option<Place>,
    /// Up to where all is printed.
    printed: Option<Place>,
    stored_by_lane: BTreeMap<Lane, u64>,
    unstored: BTreeMap<Lane, Unstored>,
    checkpoints: Checkpoints<Place>,
}

impl Progress {
    pub fn recall(state: &StateStore) -> Result<Progress> {
        let place = state.get(&slots::nats::PLACE)?;
        let mut progress = Progress::at(place);
        progress.read_lanes(state)?;
        Ok(progress)
    }

    fn at(place: Option<Place>) -> Progress {
        Progress {
            stored: place,
            printed: place,
            stored_by_lane: BTreeMap::new(),
            unstored: BTreeMap::new(),
            checkpoints: Checkpoints::new(),
        }
    }

    pub fn stored(&self) -> Option<Place> {
        self.stored
    }

    pub fn highest_stored(&self) -> u64 {
        let highest = self.stored_by_lane.values().max().copied();
        highest
            .max(self.stored.map(|place| place.sequence))
            .unwrap_or(0)
    }

    pub fn is_all_stored(&self) -> bool {
        self.checkpoints.is_empty()
    }

    /// Takes up the place from which a connection reads. Only in a new epoch is that news.
    pub fn open_at(&mut self, place: Place, state: &mut StateStore) -> Result<()> {
        if self.stored.is_none_or(|stored| stored.epoch != place.epoch) {
            state.save(&slots::nats::PLACE, &place)?;
            *self = Progress::at(Some(place));
        }
        Ok(())
    }

    /// The first message that this run has yet to deal with.
    pub fn next(&self) -> u64 {
        self.printed.map_or(0, |place| place.sequence) + 1
    }

    /// Notes that all up to a message has been dealt with. `at` is `None` if that is gone.
    pub fn pass(&mut self, sequence: u64, at: Option<SystemTime>) {
        if let Some(place) = &mut self.printed {
            place.sequence = sequence;
            if let Some(at) = at {
                place.last_read = Some(Stamp { sequence, at });
            }
        }
    }

    /// Makes the present point one to which the stored place can move.
    pub fn checkpoint(&mut self) {
        if let Some(place) = self.printed {
            self.checkpoints.push(place.sequence, place);
        }
    }

    /// The ack for a record that is about to be printed, or `None` if an earlier run has stored it.
    pub fn ack(
        &mut self,
        lane: Lane,
        sequence: u64,
        state: &mut StateStore,
    ) -> Result<Option<String>> {
        if self.stored_by_lane.get(&lane) >= Some(&sequence) {
            return Ok(None);
        }
        let first = self.unstored.get(&lane).map_or(sequence, |it| it.first);
        let unstored = Unstored {
            first,
            last: sequence,
            is_marked: false,
        };
        self.unstored.insert(lane, unstored);
        self.encode(lane, sequence, state).map(Some)
    }

    fn encode(&self, lane: Lane, sequence: u64, state: &mut StateStore) -> Result<String> {
        let saved = Saved {
            epoch: self.epoch(),
            sequence,
        };
        Ok(state
            .prepare(&slots::nats::LANES.about(lane.0), &saved)?
            .encode())
    }

    fn epoch(&self) -> u64 {
        self.stored.map_or(0, |place| place.epoch)
    }

    /// The acks that have not come back, once more. A stage of the user's may have dropped a lane's
    /// last record, and the place would then never move.
    pub fn acks_to_repeat(&mut self, state: &mut StateStore) -> Result<Acks> {
        let mut due = Vec::new();
        for (lane, unstored) in &mut self.unstored {
            if !std::mem::replace(&mut unstored.is_marked, true) {
                due.push((*lane, unstored.last));
            }
        }
        let encode = |(lane, sequence)| self.encode(lane, sequence, state);
        due.into_iter().map(encode).collect()
    }

    /// Looks at what the sink has redeemed. Returns the new place, saved, if it has moved.
    pub fn advance(&mut self, state: &mut StateStore) -> Result<Option<Place>> {
        if self.is_all_stored() {
            return Ok(None);
        }
        self.read_lanes(state)?;
        let first_unstored = self.unstored.values().map(|it| it.first).min();
        let stored_up_to = first_unstored.map_or(u64::MAX, |first| first - 1);
        let Some(place) = self.checkpoints.take_up_to(stored_up_to) else {
            return Ok(None);
        };
        state.save(&slots::nats::PLACE, &place)?;
        self.stored = Some(place);
        Ok(Some(place))
    }

    fn read_lanes(&mut self, state: &StateStore) -> Result<()> {
        for (number, saved) in state.list::<Saved>(&slots::nats::LANES)? {
            let Ok(lane) = number.parse().map(Lane) else {
                continue;
            };
            if saved.epoch != self.epoch() {
                continue;
            }
            self.stored_by_lane.insert(lane, saved.sequence);
            if let Some(unstored) = self.unstored.get_mut(&lane) {
                unstored.first = unstored.first.max(saved.sequence + 1);
            }
        }
        self.unstored.retain(|_, it| it.first <= it.last);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use oc::ledger::{Ledger, StateOwner};

    use super::*;

    const START: Place = Place {
        epoch: 1,
        stream_created: SystemTime::UNIX_EPOCH,
        sequence: 0,
        last_read: None,
    };

    #[test]
    fn a_held_ack_keeps_the_place_and_a_restart_repeats_only_its_lane() {
        let dir = tempfile::tempdir().unwrap();
        let claim = || StateStore::claim(dir.path(), StateOwner::Nats("test".into())).unwrap();
        let mut state = claim();
        let mut progress = Progress::recall(&state).unwrap();
        progress.open_at(START, &mut state).unwrap();
        let mut acks = Vec::new();
        for (lane, sequence) in [(0, 1), (1, 2), (0, 3)] {
            acks.extend(progress.ack(Lane(lane), sequence, &mut state).unwrap());
            progress.pass(sequence, None);
            progress.checkpoint();
        }
        assert_eq!(progress.advance(&mut state).unwrap(), None);

        acks.remove(1);
        Ledger::open(dir.path())
            .unwrap()
            .redeem_acks(&acks)
            .unwrap();
        assert_eq!(progress.advance(&mut state).unwrap().unwrap().sequence, 1);
        assert_eq!(progress.acks_to_repeat(&mut state).unwrap().len(), 1);
        assert!(progress.acks_to_repeat(&mut state).unwrap().is_empty());

        drop(state);
        let mut state = claim();
        let mut progress = Progress::recall(&state).unwrap();
        assert_eq!(progress.next(), 2);
        assert!(progress.ack(Lane(1), 2, &mut state).unwrap().is_some());
        assert!(progress.ack(Lane(0), 3, &mut state).unwrap().is_none());

        let replaced = Place { epoch: 2, ..START };
        progress.open_at(replaced, &mut state).unwrap();
        assert_eq!(Progress::recall(&state).unwrap().highest_stored(), 0);
    }
}
