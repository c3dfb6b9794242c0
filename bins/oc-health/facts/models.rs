//! Which model answers in a session, and whether it is the usual one.
//!
//! When a model fails, OpenClaw goes on with the next that its settings name. That shows as replies
//! from another model, with nobody having chosen it.

use std::time::Duration;

use oc::openclaw::decode::model;
use oc::sys::time::{DAY, Time};
use serde::{Deserialize, Serialize};

/// A change that has lasted this long is taken to be meant, such as a new default.
const BECOMES_USUAL_AFTER: Duration = DAY;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Models {
    /// The model that a person chose for this session.
    #[serde(rename = "chosen_model")]
    chosen: Option<String>,
    #[serde(rename = "usual_model")]
    pub usual: Option<String>,
    pub fallback: Option<Fallback>,
}

/// A model that answers in place of the usual one. It is stored as a pair.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "(String, Time)", into = "(String, Time)")]
pub struct Fallback {
    pub model: String,
    since: Time,
}

impl From<(String, Time)> for Fallback {
    fn from((model, since): (String, Time)) -> Fallback {
        Fallback { model, since }
    }
}

impl From<Fallback> for (String, Time) {
    fn from(fallback: Fallback) -> (String, Time) {
        (fallback.model, fallback.since)
    }
}

impl Models {
    /// Lets the next model that answers become the usual one.
    pub(super) fn forget_usual(&mut self) {
        self.usual = None;
        self.fallback = None;
    }

    pub(super) fn note_choice(&mut self, chosen: Option<&str>) {
        if self.chosen.as_deref() != chosen {
            self.chosen = chosen.map(str::to_owned);
            self.forget_usual();
        }
    }

    pub(super) fn note_answer(&mut self, answering: &str, at: Time) {
        let is_answering = |name: &str| model::is_same(name, answering);
        let was_chosen = self.chosen.as_deref().is_some_and(is_answering);
        let is_usual = self.usual.as_deref().is_none_or(is_answering);
        let since = self.fallback.take().map_or(at, |fallback| fallback.since);
        if was_chosen || is_usual || at - since >= BECOMES_USUAL_AFTER {
            self.usual = Some(answering.to_owned());
        } else {
            self.fallback = Some(Fallback {
                model: answering.to_owned(),
                since,
            });
        }
    }

    pub(super) fn fallback_since_mut(&mut self) -> Option<&mut Time> {
        self.fallback.as_mut().map(|fallback| &mut fallback.since)
    }
}
