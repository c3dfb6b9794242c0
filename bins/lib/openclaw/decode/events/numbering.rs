//! The number that tells an event from the others of its entry. It is the last part of its id.
//!
//! An id must stay the same from one release of oc to the next, or an upgrade would send events
//! again. So an entry's events are counted by its stored shape alone: its opening notes, its prompt,
//! each part of a reply. When one of those holds more than one event, as a text with reasoning in it
//! does, the others are *asides* before it. When it holds none, its number is left out.

use crate::wire::Event;

/// In an id it is `2`, or as `2.1` for the first aside before that event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventNumber {
    number: usize,
    rank: Rank,
}

/// An aside sorts before the event whose number it shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// The first is 1.
    Aside(usize),
    Main,
}

/// How far the events of an entry have got.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EventCount {
    /// How many numbers are used up.
    pub numbers: usize,
    /// How many asides of the next number have come.
    pub asides: usize,
}

impl EventCount {
    pub fn includes(self, event: EventNumber) -> bool {
        let last = EventNumber {
            number: self.numbers,
            rank: Rank::Aside(self.asides),
        };
        event <= last
    }
}

impl EventNumber {
    /// It sorts before all the events of an entry.
    pub const START: EventNumber = EventNumber {
        number: 0,
        rank: Rank::Aside(0),
    };

    pub fn parse(text: &str) -> Option<EventNumber> {
        let (number, rank) = match text.split_once('.') {
            Some((number, aside)) => (number, Rank::Aside(aside.parse().ok()?)),
            None => (text, Rank::Main),
        };
        let number = number.parse().ok()?;
        Some(EventNumber { number, rank })
    }

    /// The count once this event has come.
    pub fn count(self) -> EventCount {
        match self.rank {
            Rank::Aside(asides) => EventCount {
                numbers: self.number,
                asides,
            },
            Rank::Main => EventCount {
                numbers: self.number + 1,
                asides: 0,
            },
        }
    }

    /// The event's id, from all of it that comes before the number.
    pub fn id(self, prefix: &str) -> String {
        match self.rank {
            Rank::Main => [prefix, itoa::Buffer::new().format(self.number)].concat(),
            Rank::Aside(aside) => format!("{prefix}{}.{aside}", self.number),
        }
    }
}

pub struct NumberedEvent {
    pub number: EventNumber,
    pub event: Event,
}

/// The events of one entry, in order.
#[derive(Default)]
pub struct EntryEvents {
    events: Vec<NumberedEvent>,
    count: EventCount,
}

impl EntryEvents {
    pub fn len(&self) -> usize {
        self.events.len()
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Takes the events out, and leaves the buffer ready for another entry.
    pub fn drain(&mut self) -> impl Iterator<Item = NumberedEvent> {
        self.count = EventCount::default();
        self.events.drain(..)
    }

    pub(super) fn push(&mut self, event: Event) {
        self.push_ranked(Rank::Main, event);
    }

    /// Adds an event before the next one that is pushed, without using up a number.
    pub(super) fn push_aside(&mut self, event: Event) {
        self.push_ranked(Rank::Aside(self.count.asides + 1), event);
    }

    /// Leaves the next number out.
    pub(super) fn skip(&mut self) {
        self.count = self.next(Rank::Main).count();
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().map(|numbered| &numbered.event)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Event> {
        self.events.iter_mut().map(|numbered| &mut numbered.event)
    }

    fn next(&self, rank: Rank) -> EventNumber {
        EventNumber {
            number: self.count.numbers,
            rank,
        }
    }

    fn push_ranked(&mut self, rank: Rank, event: Event) {
        let number = self.next(rank);
        self.count = number.count();
        self.events.push(NumberedEvent { number, event });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_aside_or_a_gap_moves_no_other_number() {
        let mut events = EntryEvents::default();
        events.skip();
        events.push_aside(Event::default());
        events.push_aside(Event::default());
        events.push(Event::default());
        events.push(Event::default());
        let numbers: Vec<EventNumber> = events.drain().map(|one| one.number).collect();
        let ids: Vec<String> = numbers.iter().map(|number| number.id("")).collect();
        assert_eq!(ids, ["1.1", "1.2", "1", "2"]);

        for (place, &number) in numbers.iter().enumerate() {
            assert_eq!(EventNumber::parse(&ids[place]), Some(number));
            let included = numbers.iter().filter(|&&n| number.count().includes(n));
            assert_eq!(included.count(), place + 1);
        }
    }
}
