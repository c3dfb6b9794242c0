//! The alerts that stand, as the stages of a feed remember them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Ledger, StateOwner, slots};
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
        alerts.retain(|alert| alert.level > Level::Resolved);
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
