//! The time for which the monitor was away after a stop that nobody asked for.

use oc::sys::time::{self, Time};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Absence {
    since: Time,
    until: Time,
}

impl Absence {
    /// Runs that failed before they could tell of an `untold` absence are part of it.
    pub fn ending(now: Time, last_seen: Time, untold: Option<Absence>) -> Absence {
        Absence {
            since: untold.map_or(last_seen, |untold| untold.since),
            until: now,
        }
    }

    /// `cause` is the error that stopped the monitor, if one did.
    pub fn describe(self, cause: Option<&str>) -> String {
        let length = if self.since.is_ahead_of(self.until) {
            "for an unknown time, since the clock has been set back".to_owned()
        } else {
            let length = time::brief(self.until - self.since);
            format!("for {length}, from about {}", self.since.local("%F %R"))
        };
        let cause = match cause {
            Some(error) => format!("It had stopped on this error: {error}"),
            None => "It was killed, it crashed, or the machine went down.".to_owned(),
        };
        format!("The monitor is back. It was away {length}. {cause}")
    }
}
