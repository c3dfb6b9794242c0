//! Telling a fault of one message from a fault of the whole chat or network.
//!
//! Neither a proxy's error page nor an unknown refusal says which it is. Only what becomes of
//! other calls does. [`Unanswered`] judges calls that got no answer, and [`RefusalStreak`] refusals.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// After this many strikes the rows of other threads may go first.
const STRIKES_TO_PASS_OVER: u32 = 4;
/// After this many, which take over an hour, so may the later rows of its own thread.
const STRIKES_TO_BREAK_ORDER: u32 = 200;
/// After this many more, once one of them has been delivered, the fault is the row's own.
const STRIKES_TO_GIVE_UP: u32 = 2;

#[derive(Default)]
struct Suspect {
    strikes: u32,
    was_overtaken: bool,
}

impl Suspect {
    fn is_passed_over(&self) -> bool {
        !self.was_overtaken && self.strikes >= STRIKES_TO_PASS_OVER
    }
}

/// A row that others may overtake.
pub struct PassedOver {
    pub row: i64,
    /// The later rows of its thread still wait for it.
    pub holds_its_thread: bool,
}

#[derive(PartialEq)]
pub enum Verdict {
    TryAgain,
    TryOthersFirst,
    GiveUp,
}

/// The rows that have strikes. A strike is a call that got no answer, straight after one that did.
/// An outage gives a row one strike at most, so it changes no order.
#[derive(Default)]
pub struct Unanswered(BTreeMap<i64, Suspect>);

impl Unanswered {
    pub fn strike(&mut self, row: i64) -> Verdict {
        let suspect = self.0.entry(row).or_default();
        suspect.strikes = suspect.strikes.saturating_add(1);
        if suspect.is_passed_over() {
            Verdict::TryOthersFirst
        } else if suspect.was_overtaken && suspect.strikes >= STRIKES_TO_GIVE_UP {
            Verdict::GiveUp
        } else {
            Verdict::TryAgain
        }
    }

    pub fn passed_over(&self) -> Vec<PassedOver> {
        let suspects = self
            .0
            .iter()
            .filter(|(_, suspect)| suspect.is_passed_over());
        suspects
            .map(|(&row, suspect)| PassedOver {
                row,
                holds_its_thread: suspect.strikes < STRIKES_TO_BREAK_ORDER,
            })
            .collect()
    }

    pub fn forget(&mut self, row: i64) {
        self.0.remove(&row);
    }

    /// The rows that were passed over get their place back.
    pub fn delivered(&mut self, row: i64) {
        self.forget(row);
        for suspect in self
            .0
            .values_mut()
            .filter(|suspect| suspect.is_passed_over())
        {
            *suspect = Suspect {
                strikes: 0,
                was_overtaken: true,
            };
        }
    }
}

/// This many messages refused alike are the chat's fault.
const SEVERAL: usize = 3;
/// At this many, no further message is tried in the hope that it passes.
const CERTAIN: usize = 10;

/// The rows that were refused for one reason since the last delivery.
///
/// It is kept in the ledger, since each run of a cron job may bring only one message.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RefusalStreak {
    reason: String,
    pub rows: Vec<i64>,
}

pub enum Blame {
    Message,
    Chat,
}

impl RefusalStreak {
    pub fn blames_chat(&self) -> bool {
        self.rows.len() >= SEVERAL
    }

    /// Notes a refusal. `waiting` counts the rows that wait, this one included.
    ///
    /// Each run gets one row further than the last, so that a few bad messages cannot block a sound chat.
    pub fn add(&mut self, row: i64, reason: &str, waiting: u32) -> Blame {
        if self.reason != reason {
            *self = RefusalStreak {
                reason: reason.to_owned(),
                rows: Vec::new(),
            };
        }
        if self.rows.len() >= CERTAIN {
            return Blame::Chat;
        }
        let is_new = !self.rows.contains(&row);
        if is_new {
            self.rows.push(row);
        }
        let has_another_to_try = !is_new && waiting > 1;
        if self.blames_chat() && !has_another_to_try {
            Blame::Chat
        } else {
            Blame::Message
        }
    }
}
