//! The alerts that stand, as the stages of a feed remember them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Ledger, StateOwner, slots};
use crate::config::policy::Rule;
use crate::wire::Level;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StandingAlert {
    pub level: Level,
    pub rule: String,
    /// A session's thread, a store's path, a job's id or the like. It may be empty.
    pub subject: String,
}

impl Ledger {
    /// The alerts of `oc-tail`, `oc-pulse`, `oc-health` and `oc-nats` under one `--name`, the worst first.
    pub fn standing_alerts(&self, name: &str) -> Result<Vec<StandingAlert>> {
        let mut alerts = Vec::new();
        let by_path: Option<BTreeMap<String, Level>> =
            self.recall(&StateOwner::Tail(name.into()), &slots::tail::RAISED)?;
        for (subject, level) in by_path.unwrap_or_default() {
            let rule = "store".to_owned();
            alerts.push(StandingAlert {
                level,
                rule,
                subject,
            });
        }
        for (owner, family) in [
            (StateOwner::Pulse(name.into()), slots::pulse::RAISED),
            (StateOwner::Health(name.into()), slots::health::RAISED),
            (StateOwner::Nats(name.into()), slots::nats::RAISED),
        ] {
            for (key, level) in self.recall_all(&owner, &family)? {
                alerts.push(from_key(&key, level));
            }
        }
        // A risky action is over by the time it is told, and is remembered only so that it rings once.
        alerts.retain(|alert| alert.level > Level::Resolved && alert.rule != Rule::Risk.name());
        alerts.sort_by_key(|alert| Reverse(alert.level));
        Ok(alerts)
    }
}

/// A key is `rule subject`, or `rule/aspect subject`.
fn from_key(key: &str, level: Level) -> StandingAlert {
    let (rule, subject) = key.split_once(' ').unwrap_or((key, ""));
    StandingAlert {
        level,
        rule: rule.split('/').next().unwrap_or(rule).to_owned(),
        subject: subject.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::StateStore;

    #[test]
    fn a_risky_action_does_not_stand() {
        let dir = tempfile::tempdir().unwrap();
        let mut state = StateStore::claim(dir.path(), StateOwner::Health("n".into())).unwrap();
        for key in ["loop h/agent:a:main", "risk 20816 0f h/agent:a:main"] {
            let slot = slots::health::RAISED.about(key);
            state.save(&slot, &Level::Critical).unwrap();
        }
        let standing = Ledger::open(dir.path()).unwrap().standing_alerts("n");
        let the_loop = from_key("loop h/agent:a:main", Level::Critical);
        assert_eq!(standing.unwrap(), [the_loop]);
    }
}
