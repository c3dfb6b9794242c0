//! The monitor's own alerts: which stand, and which the chat has yet to hear.
//!
//! [`Alerts`] is part of the run note, so a trouble rings once, and its end is told even if that
//! comes after a restart.

use oc::sys::time::{self, Time};
use oc::wire::{Alert, Level};
use serde::{Deserialize, Serialize};

/// While the chat cannot be reached, the oldest alerts make room for newer ones.
const MOST_UNTOLD: usize = 16;
const MONITOR_RULE: &str = "monitor";
const PIPELINE_RULE: &str = "pipeline";

/// Something that goes wrong, and later comes right.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    Looping,
    Stuck,
    /// The `[[pipeline]]` with this name keeps dying.
    Pipeline(String),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Raised {
    trouble: Trouble,
    alert: Alert,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Alerts {
    raised: Vec<Raised>,
    untold: Vec<Alert>,
}

/// An alert about the monitor itself.
pub fn about_monitor(level: Level, text: String, now: Time) -> Alert {
    Alert {
        rule: MONITOR_RULE.into(),
        level,
        text,
        ts: Some(now),
        ..Alert::default()
    }
}

impl Alerts {
    /// Tells of something that happened once, and has no end to report.
    pub fn warn(&mut self, text: String, now: Time) {
        self.queue(about_monitor(Level::Warning, text, now));
    }

    /// Does nothing if the trouble stands already.
    pub fn raise(&mut self, trouble: Trouble, text: String, now: Time) {
        if self.raised.iter().any(|raised| raised.trouble == trouble) {
            return;
        }
        let mut alert = about_monitor(Level::Critical, text, now);
        if let Trouble::Pipeline(_) = trouble {
            alert.rule = PIPELINE_RULE.into();
        }
        self.queue(alert.clone());
        self.raised.push(Raised { trouble, alert });
    }

    /// Does nothing unless the trouble stands. `news` is a sentence without its full stop.
    pub fn resolve(&mut self, trouble: &Trouble, news: &str, now: Time) {
        let standing = self.raised.iter().position(|it| it.trouble == *trouble);
        let Some(index) = standing else {
            return;
        };
        let alert = self.raised.remove(index).alert;
        let mut text = match alert.ts {
            Some(since) if since <= now => format!("{news}, after {}.", time::brief(now - since)),
            _ => format!("{news}."),
        };
        // What is over before the chat has heard of it does not ring.
        if self.untold.contains(&alert) {
            self.forget(&alert);
            text = format!("{text} It was this: {}", alert.text);
        }
        self.queue(Alert {
            level: Level::Resolved,
            text,
            ts: Some(now),
            ..alert
        });
    }

    pub fn standing(&self) -> Vec<Trouble> {
        self.raised.iter().map(|it| it.trouble.clone()).collect()
    }

    pub fn next_untold(&self) -> Option<&Alert> {
        self.untold.first()
    }

    pub fn forget(&mut self, told: &Alert) {
        self.untold.retain(|alert| alert != told);
    }

    fn queue(&mut self, alert: Alert) {
        if self.untold.len() >= MOST_UNTOLD {
            self.untold.remove(0);
        }
        self.untold.push(alert);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tell_all(alerts: &mut Alerts) -> Vec<String> {
        let mut told = Vec::new();
        while let Some(alert) = alerts.next_untold().cloned() {
            alerts.forget(&alert);
            told.push(format!("{}: {}", alert.level.name(), alert.text));
        }
        told
    }

    #[test]
    fn a_trouble_is_told_once_and_so_is_its_end() {
        let mut alerts = Alerts::default();
        alerts.resolve(&Trouble::Looping, "Well", Time(0));
        alerts.raise(Trouble::Looping, "Ill.".into(), Time(0));
        alerts.raise(Trouble::Looping, "Still ill.".into(), Time(1));
        assert_eq!(tell_all(&mut alerts), ["critical: Ill."]);
        alerts.resolve(&Trouble::Looping, "Well", Time(5000));
        alerts.resolve(&Trouble::Looping, "Well", Time(6000));
        assert_eq!(tell_all(&mut alerts), ["resolved: Well, after 5s."]);
    }

    #[test]
    fn what_is_over_before_it_is_told_does_not_ring() {
        let mut alerts = Alerts::default();
        alerts.raise(Trouble::Stuck, "Ill.".into(), Time(9000));
        alerts.resolve(&Trouble::Stuck, "Well", Time(0));
        assert_eq!(tell_all(&mut alerts), ["resolved: Well. It was this: Ill."]);
    }
}
