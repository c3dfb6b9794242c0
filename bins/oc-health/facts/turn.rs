//! Who began the latest turn, and what it has used.

use oc::config::policy::Rule;
use oc::sys::time::Time;
use oc::text;
use oc::wire::{Money, Usage};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Starter {
    /// The prompt came before the watch began.
    #[default]
    Unknown,
    Person,
    /// A job, a heartbeat, a webhook or another session.
    Machine,
}

/// The policy has told `oc-act` to end this turn.
#[derive(Clone, Copy, PartialEq)]
pub struct StopOrder {
    pub rule: Rule,
    pub at: Time,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub starter: Starter,
    /// Calls of the model.
    pub calls: u64,
    pub tokens: u64,
    pub money: Money,
    /// In dollars.
    pub last_call_cost: f64,
    has_had_last_call: bool,
    /// This is not saved, because a crash may have lost the order.
    #[serde(skip)]
    pub stop_order: Option<StopOrder>,
}

impl Turn {
    pub(super) fn begun_by(starter: Starter) -> Turn {
        Turn {
            starter,
            ..Turn::default()
        }
    }

    pub(super) fn is_blank(&self) -> bool {
        *self == Turn::default()
    }

    /// Notes that the model is at work. After a turn's last call, that is a turn with no known prompt.
    pub(super) fn note_work(&mut self) {
        if self.has_had_last_call {
            *self = Turn::default();
        }
    }

    pub(super) fn note_call(&mut self, usage: &Usage) {
        self.calls += 1;
        self.tokens = self.tokens.saturating_add(usage.total());
        self.money += usage.money();
        self.last_call_cost = usage.money().dollars().unwrap_or(0.0);
    }

    pub(super) fn note_last_call(&mut self) {
        self.has_had_last_call = true;
    }

    /// `~$1.20 in 6 model calls`, or the tokens if no call has a price.
    pub fn describe(&self) -> String {
        let tokens = || format!("{} tokens", text::count(self.tokens));
        let amount = self.money.text().unwrap_or_else(tokens);
        format!("{amount} in {}", text::plural(self.calls, "model call"))
    }
}
