//! Stretches of time: the period that was asked for, the span that events cover, and quarter hours.

use std::time::Duration;

use oc::sys::time::Time;

const MILLIS_PER_QUARTER_HOUR: i64 = 900_000;

/// It includes its end but not its start, so that one period after another counts each event once.
#[derive(Clone, Copy)]
pub struct Period {
    pub end: Time,
    pub length: Duration,
}

impl Period {
    pub fn start(self) -> Time {
        self.end - self.length
    }

    pub fn contains(self, at: Time) -> bool {
        self.start() < at && at <= self.end
    }

    /// The period of the same length just before this one.
    pub fn previous(self) -> Period {
        Period {
            end: self.start(),
            length: self.length,
        }
    }

    pub fn span(self) -> Span {
        Span {
            first: self.start(),
            last: self.end,
        }
    }
}

/// The first and the last of some times.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub first: Time,
    pub last: Time,
}

impl Span {
    pub fn at(time: Time) -> Span {
        Span {
            first: time,
            last: time,
        }
    }

    /// The shortest span that covers both.
    pub fn union(self, other: Span) -> Span {
        Span {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        }
    }

    pub fn length(self) -> Duration {
        self.last - self.first
    }

    /// By the local calendar.
    pub fn is_within_one_day(self) -> bool {
        self.first.local("%F") == self.last.local("%F")
    }
}

/// In every time zone, an hour and a day begin on a quarter hour.
pub fn start_of_quarter_hour(time: Time) -> Time {
    Time(
        time.0
            .saturating_sub(time.0.rem_euclid(MILLIS_PER_QUARTER_HOUR)),
    )
}
