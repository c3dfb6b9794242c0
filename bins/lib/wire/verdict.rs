//! Turning repeated judgements into few alerts.
//!
//! A program that watches something judges it again and again, and each time has a [`Verdict`].
//! [`RaisedAlerts`] compares that with what was last said. Trouble is raised once, again only if it
//! gets worse, and is resolved once. Each difference is a [`Change`], for the program to print and save.

use std::collections::HashMap;

use super::{Alert, Level};

/// How one watched thing stands at one moment.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// All is well. The text is for the `resolved` alert, if trouble had been raised.
    Fine(String),
    /// There is no reason to say anything new.
    Unchanged,
    /// There is no reason yet, but time alone may bring one, so it must be judged again.
    Pending,
    Trouble(Level, String),
}

impl Verdict {
    pub fn fine(text: &str) -> Verdict {
        Verdict::Fine(text.to_owned())
    }
}

/// A new level for one watched thing.
#[derive(Debug)]
pub struct Change {
    pub key: String,
    pub level: Level,
    /// There is none when trouble eases without ending. The level must still be saved, so that the
    /// next worsening is raised.
    pub alert: Option<Alert>,
}

/// The level of each thing that is in trouble, by a key of the program's choosing.
#[derive(Default)]
pub struct RaisedAlerts {
    levels: HashMap<String, Level>,
}

impl RaisedAlerts {
    /// [`Level::Resolved`] if nothing is raised.
    pub fn level(&self, key: &str) -> Level {
        self.levels.get(key).copied().unwrap_or_default()
    }

    /// The keys of all that is in trouble.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.levels.keys().map(String::as_str)
    }

    /// Sets a level without an alert, as when taking up what an earlier run saved.
    pub fn set(&mut self, key: String, level: Level) {
        if level == Level::Resolved {
            self.levels.remove(&key);
        } else {
            self.levels.insert(key, level);
        }
    }

    /// Compares a verdict with what was last said.
    ///
    /// `blank_alert` makes an alert that lacks only its level and text. It is called only if one is due.
    pub fn update(
        &mut self,
        key: String,
        verdict: Verdict,
        blank_alert: impl FnOnce() -> Alert,
    ) -> Option<Change> {
        let (level, text) = match verdict {
            Verdict::Fine(text) => (Level::Resolved, text),
            Verdict::Trouble(level, text) => (level, text),
            Verdict::Unchanged | Verdict::Pending => return None,
        };
        let before = self.level(&key);
        if level == before {
            return None;
        }
        self.set(key.clone(), level);
        let only_eased = level < before && level != Level::Resolved;
        let alert = if only_eased {
            None
        } else {
            Some(Alert {
                level,
                text,
                ..blank_alert()
            })
        };
        Some(Change { key, level, alert })
    }
}

/// When an alert is remembered as said.
#[derive(Clone, Copy, PartialEq)]
pub enum Remember {
    /// Once it is written, unless the input turns out to have acks.
    OnceWritten,
    /// Once its ack comes back.
    OnceAcknowledged,
    /// By its ack if a feed with acks has used the name, and otherwise once it is written.
    AsTheNameIsUsed,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trouble(level: Level) -> Verdict {
        Verdict::Trouble(level, "full".into())
    }

    #[test]
    fn trouble_is_raised_once_again_if_worse_and_resolved_once() {
        let mut raised = RaisedAlerts::default();
        let mut said = |verdict| {
            let change = raised.update("disk".into(), verdict, Alert::default)?;
            Some(change.alert?.level)
        };
        assert_eq!(said(Verdict::fine("empty")), None);
        assert_eq!(said(trouble(Level::Warning)), Some(Level::Warning));
        assert_eq!(said(Verdict::Pending), None);
        assert_eq!(said(Verdict::Unchanged), None);
        assert_eq!(said(trouble(Level::Warning)), None);
        assert_eq!(said(trouble(Level::Critical)), Some(Level::Critical));
        assert_eq!(said(Verdict::fine("empty")), Some(Level::Resolved));
        assert_eq!(said(Verdict::fine("empty")), None);
    }

    #[test]
    fn easing_lowers_the_level_without_an_alert() {
        let mut raised = RaisedAlerts::default();
        raised.set("disk".into(), Level::Critical);
        let change = raised.update("disk".into(), trouble(Level::Warning), Alert::default);
        assert_eq!(change.unwrap().alert, None);
        assert_eq!(raised.level("disk"), Level::Warning);
    }
}
