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

/// A row that has had strikes.
#[derive(Clone, Copy)]
enum Suspect {
    /// The fault may still be the network's.
    Unproven { strikes: u32 },
    /// Another row got through while this one did not. These strikes have come since.
    Overtaken { strikes: u32 },
}

impl Suspect {
    fn verdict(self) -> Verdict {
        match self {
            Suspect::Unproven { strikes } if strikes >= STRIKES_TO_PASS_OVER => {
                Verdict::TryOthersFirst
            }
            Suspect::Overtaken { strikes } if strikes >= STRIKES_TO_GIVE_UP => Verdict::GiveUp,
            _ => Verdict::TryAgain,
        }
    }
}

/// A row that others may overtake.
pub struct PassedOver {
    pub row: i64,
    strikes: u32,
}

impl PassedOver {
    /// Whether the later rows of its thread still wait for it.
    pub fn blocks_its_thread(&self) -> bool {
        self.strikes < STRIKES_TO_BREAK_ORDER
    }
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
pub struct Unanswered {
    suspects: BTreeMap<i64, Suspect>,
}

impl Unanswered {
    pub fn strike(&mut self, row: i64) -> Verdict {
        let first = Suspect::Unproven { strikes: 0 };
        let suspect = self.suspects.entry(row).or_insert(first);
        let (Suspect::Unproven { strikes } | Suspect::Overtaken { strikes }) = suspect;
        *strikes = strikes.saturating_add(1);
        suspect.verdict()
    }

    pub fn passed_over(&self) -> Vec<PassedOver> {
        let mut passed_over = Vec::new();
        for (&row, &suspect) in &self.suspects {
            if let Suspect::Unproven { strikes } = suspect
                && suspect.verdict() == Verdict::TryOthersFirst
            {
                passed_over.push(PassedOver { row, strikes });
            }
        }
        passed_over
    }

    pub fn forget(&mut self, row: i64) {
        self.suspects.remove(&row);
    }

    /// A delivery shows that the chat works, so the rows that were passed over get their place back
    /// for a last few tries.
    pub fn delivered(&mut self, row: i64) {
        self.forget(row);
        for suspect in self.suspects.values_mut() {
            if suspect.verdict() == Verdict::TryOthersFirst {
                *suspect = Suspect::Overtaken { strikes: 0 };
            }
        }
    }
}

/// This many messages that are refused alike are the chat's fault.
const REFUSALS_TO_BLAME_CHAT: usize = 3;
/// At this many, no further message is tried in the hope that it passes.
const REFUSALS_TO_STOP_TRYING: usize = 10;

/// The rows that were refused for one reason since the last delivery.
///
/// It is kept in the ledger, since each run of a cron job may bring only one message.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RefusalStreak {
    reason: String,
    rows: Vec<i64>,
}

pub enum Blame {
    Message,
    Chat,
}

impl RefusalStreak {
    pub fn rows(&self) -> &[i64] {
        &self.rows
    }

    pub fn blames_chat(&self) -> bool {
        self.rows.len() >= REFUSALS_TO_BLAME_CHAT
    }

    /// Notes a refusal. `waiting` counts the rows that wait, this one included.
    ///
    /// Each run gets one row further than the last, so a few bad messages cannot block a sound chat.
    pub fn add(&mut self, row: i64, reason: &str, waiting: u32) -> Blame {
        if self.reason != reason {
            self.reason = reason.to_owned();
            self.rows.clear();
        }
        if self.rows.len() >= REFUSALS_TO_STOP_TRYING {
            return Blame::Chat;
        }
        let was_refused_before = self.rows.contains(&row);
        if !was_refused_before {
            self.rows.push(row);
        }
        let has_another_to_try = was_refused_before && waiting > 1;
        if self.blames_chat() && !has_another_to_try {
            Blame::Chat
        } else {
            Blame::Message
        }
    }
}
