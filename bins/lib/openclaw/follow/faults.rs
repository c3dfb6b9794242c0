//! Which roots and stores cannot be read, and when that is worth an alert.
//!
//! After each scan [`Faults`] is told of every [`Fault`] that there is. One that outlasts its
//! patience is raised once, and is resolved when a scan does not find it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Error;

use crate::openclaw::discover::source::is_gateway;
use crate::openclaw::gateway::client;
use crate::openclaw::remote::Unreadable;
use crate::openclaw::storage::errors::{explain, is_locked};
use crate::sys::time::MINUTE;
use crate::wire::verdict::{RaisedAlerts, Verdict};
use crate::wire::{Alert, Level};

const RULE: &str = "store";

/// An upgrade or a restore takes a store away for a moment.
const USUAL_PATIENCE: Duration = Duration::from_secs(4);
/// At boot, OpenClaw or its disk may come a little after us.
const PATIENCE_FOR_ABSENCE: Duration = Duration::from_secs(10);
/// OpenClaw locks a database for as long as it takes to migrate or vacuum it.
const PATIENCE_FOR_LOCK: Duration = MINUTE;
/// A gateway can take most of a minute to restart.
const PATIENCE_FOR_GATEWAY: Duration = MINUTE;
/// A fault is looked at this many times before it is raised.
const LOOKS_BEFORE_RAISING: u32 = 4;
const LOOK_AGAIN_WHEN_RAISED: Duration = Duration::from_secs(5);

/// Why a root, a store or a part of one cannot be read.
#[derive(Clone)]
pub struct Fault {
    /// The thing, the cause and the way out.
    text: String,
    level: Level,
    patience: Duration,
}

impl Fault {
    /// Nothing in the root or store can be read.
    pub fn total(error: &Error) -> Fault {
        Fault {
            text: explain(error),
            level: Level::Critical,
            patience: if is_locked(error) {
                PATIENCE_FOR_LOCK
            } else if is_absent_gateway(error) {
                PATIENCE_FOR_GATEWAY
            } else {
                USUAL_PATIENCE
            },
        }
    }

    /// A gateway cannot be read. `patience` is for one that is away, and so may come back by itself.
    pub fn of_gateway(error: &Error, patience: Duration) -> Fault {
        let mut fault = Fault::total(error);
        if is_absent_gateway(error) {
            fault.patience = patience.max(USUAL_PATIENCE);
        }
        fault
    }

    /// Some file or session cannot be read, and the rest can.
    pub fn partial(error: &Error) -> Fault {
        Fault {
            level: Level::Warning,
            ..Fault::total(error)
        }
    }

    /// A root has had nothing to read since we started.
    pub fn absence(error: &Error) -> Fault {
        Fault {
            patience: PATIENCE_FOR_ABSENCE,
            ..Fault::total(error)
        }
    }
}

fn is_absent_gateway(error: &Error) -> bool {
    let unreadable = error.downcast_ref::<Unreadable>();
    unreadable.is_some_and(|error| error.cause.fault() == client::Fault::Absent)
}

/// What a scan found of one root or store.
pub enum Finding {
    Readable,
    Unreadable(Fault),
    /// It is under a root that cannot be read, and the root's alert speaks for it.
    Hidden,
    /// An earlier run raised it, and this one does not follow it.
    NotFollowed,
}

/// A fault that every scan has found for some time.
struct Lasting {
    fault: Fault,
    since: Instant,
}

#[derive(Default)]
pub struct Faults {
    lasting: BTreeMap<PathBuf, Lasting>,
    raised: RaisedAlerts,
    /// The same levels, as the ledger keeps them.
    levels: BTreeMap<String, Level>,
}

impl Faults {
    /// Takes up what an earlier run raised.
    pub fn resume(levels: BTreeMap<String, Level>) -> Faults {
        let mut faults = Faults::default();
        for (path, level) in &levels {
            faults.raised.set(path.clone(), *level);
        }
        faults.levels = levels;
        faults
    }

    /// The level of each path that is raised.
    pub fn levels(&self) -> &BTreeMap<String, Level> {
        &self.levels
    }

    /// Every path that is raised, or may soon be.
    pub fn paths(&self) -> BTreeSet<PathBuf> {
        let raised = self.levels.keys().map(PathBuf::from);
        raised.chain(self.lasting.keys().cloned()).collect()
    }

    fn is_raised(&self, path: &Path) -> bool {
        self.levels.contains_key(&*path.to_string_lossy())
    }

    /// A line for each fault that has been raised and is still there.
    pub fn lines(&self) -> Vec<String> {
        let raised = self.lasting.iter().filter(|(path, _)| self.is_raised(path));
        raised
            .map(|(_, lasting)| lasting.fault.text.clone())
            .collect()
    }

    /// How soon a fault at this path should be looked at again.
    pub fn pause(&self, path: &Path, fault: &Fault) -> Duration {
        let while_waiting = fault.patience / LOOKS_BEFORE_RAISING;
        if self.is_raised(path) {
            while_waiting.max(LOOK_AGAIN_WHEN_RAISED)
        } else {
            while_waiting
        }
    }

    /// Returns the alert that a finding calls for, if any.
    pub fn update(&mut self, path: &Path, finding: Finding, now: Instant) -> Option<Alert> {
        let verdict = self.judge(path, finding, now);
        let key = path.to_string_lossy().into_owned();
        let blank_alert = || Alert {
            rule: RULE.to_owned(),
            cause: Some(key.clone()),
            ..Alert::default()
        };
        let change = self.raised.update(key.clone(), verdict, blank_alert)?;
        if change.level == Level::Resolved {
            self.levels.remove(&key);
        } else {
            self.levels.insert(key, change.level);
        }
        change.alert
    }

    fn judge(&mut self, path: &Path, finding: Finding, now: Instant) -> Verdict {
        let earlier = self.lasting.remove(path);
        let shown = path.display();
        let fault = match finding {
            Finding::Unreadable(fault) => fault,
            Finding::Hidden => return Verdict::Unchanged,
            Finding::Readable if is_gateway(path) => {
                return Verdict::Fine(format!(
                    "{shown} can be read again. A session that began and was deleted meanwhile is not shown"
                ));
            }
            Finding::Readable => return Verdict::Fine(format!("{shown} can be read again")),
            Finding::NotFollowed => {
                return Verdict::Fine(format!("{shown} is not followed any more"));
            }
        };
        let since = earlier.map_or(now, |earlier| earlier.since);
        let verdict = if now.duration_since(since) >= fault.patience {
            Verdict::Trouble(fault.level, fault.text.clone())
        } else {
            Verdict::Pending
        };
        self.lasting
            .insert(path.to_owned(), Lasting { fault, since });
        verdict
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fault_that_lasts_is_raised() {
        let mut faults = Faults::default();
        let began = Instant::now();
        let mut said = |seconds, finding| {
            let now = began + Duration::from_secs(seconds);
            Some(faults.update(Path::new("/a"), finding, now)?.level)
        };
        let unreadable = || Finding::Unreadable(Fault::total(&anyhow::anyhow!("it is gone")));
        assert_eq!(said(0, unreadable()), None);
        assert_eq!(said(3, Finding::Readable), None);
        assert_eq!(said(5, unreadable()), None);
        assert_eq!(said(9, unreadable()), Some(Level::Critical));
        assert_eq!(said(20, unreadable()), None);
        assert_eq!(said(21, Finding::Hidden), None);
        assert_eq!(said(22, Finding::Readable), Some(Level::Resolved));
    }
}
