//! What a look at the probe means, given the looks before it. There is no clock and no I/O here.
//!
//! A [`Gate`] *believes* one output at a time. Another output takes its place only after enough
//! looks in a row have seen it, and a failed look never does.

use serde::{Deserialize, Serialize};

/// One failure may be a blip, so the first alert comes at the second.
const FIRST_ALERT_AT: u32 = 2;
/// Each alert comes after this many times as many failures as the one before.
const ALERT_BACKOFF: u32 = 4;
const MAX_FAILURES_BETWEEN_ALERTS: u32 = 384;

pub const RECOVERY_TEXT: &str = "The probe works again.";

/// This is stored in the ledger and in OpenClaw's trigger state, so fields are only ever added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gate {
    /// The hash of the output that is believed.
    pub believed: Option<String>,
    candidate: Option<Candidate>,
    /// How many looks in a row have failed.
    pub failures: u32,
    /// How many failures there had been at the last alert, or 0 if no alert stands.
    #[serde(rename = "alerted")]
    pub failures_at_alert: u32,
}

/// An output that is not believed yet. It is stored as the array `[hash, looks]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(String, u32)", into = "(String, u32)")]
struct Candidate {
    hash: String,
    looks: u32,
}

impl From<(String, u32)> for Candidate {
    fn from((hash, looks): (String, u32)) -> Candidate {
        Candidate { hash, looks }
    }
}

impl From<Candidate> for (String, u32) {
    fn from(candidate: Candidate) -> (String, u32) {
        (candidate.hash, candidate.looks)
    }
}

/// What a look that worked means.
#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub belief: Belief,
    /// An alert about failures stood until this look.
    pub has_recovered: bool,
}

#[derive(Debug, PartialEq)]
pub enum Belief {
    /// Nothing was believed before, so there is no change to report.
    First,
    Unchanged,
    Changed {
        old_hash: String,
    },
}

/// What a look that failed means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// It is the first in a row.
    First,
    /// It is time to alert somebody.
    Alert,
    /// It falls between two alerts.
    Repeated,
}

impl Gate {
    /// Records a look that worked. A change is believed once `confirm` looks in a row agree.
    pub fn saw(&mut self, hash: &str, confirm: u32) -> Verdict {
        let has_recovered = self.failures_at_alert > 0;
        self.failures_at_alert = 0;
        self.failures = 0;
        Verdict {
            belief: self.update_belief(hash, confirm),
            has_recovered,
        }
    }

    fn update_belief(&mut self, hash: &str, confirm: u32) -> Belief {
        let looks = match self.candidate.take() {
            Some(candidate) if candidate.hash == hash => candidate.looks.saturating_add(1),
            _ => 1,
        };
        if self.believed.as_deref() == Some(hash) {
            return Belief::Unchanged;
        }
        if self.believed.is_some() && looks < confirm {
            self.candidate = Some(Candidate {
                hash: hash.to_owned(),
                looks,
            });
            return Belief::Unchanged;
        }
        match self.believed.replace(hash.to_owned()) {
            Some(old_hash) => Belief::Changed { old_hash },
            None => Belief::First,
        }
    }

    /// Records a look that failed. The alerts come at the 2nd, 8th, 32nd and 128th failure, and
    /// then at every 384th.
    pub fn failed(&mut self) -> Failure {
        self.failures = self.failures.saturating_add(1);
        let backed_off = self.failures_at_alert.saturating_mul(ALERT_BACKOFF);
        let latest = self
            .failures_at_alert
            .saturating_add(MAX_FAILURES_BETWEEN_ALERTS);
        let next_alert_at = backed_off.min(latest).max(FIRST_ALERT_AT);
        if self.failures >= next_alert_at {
            self.failures_at_alert = self.failures;
            Failure::Alert
        } else if self.failures == 1 {
            Failure::First
        } else {
            Failure::Repeated
        }
    }

    pub fn alert_text(&self, reason: &str) -> String {
        format!(
            "The probe has failed {} times in a row: {reason}",
            self.failures
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flap_is_not_believed() {
        let mut gate = Gate::default();
        let changes = ["a", "a", "b", "a", "b", "b", "b"]
            .map(|hash| matches!(gate.saw(hash, 2).belief, Belief::Changed { .. }));
        assert_eq!(changes, [false, false, false, false, false, true, false]);
    }

    #[test]
    fn alerts_back_off_and_leave_the_belief_alone() {
        let mut gate = Gate::default();
        gate.saw("a", 1);
        let mut alerts = Vec::new();
        for failure in 1..=1000 {
            if gate.failed() == Failure::Alert {
                alerts.push(failure);
            }
        }
        assert_eq!(alerts, [2, 8, 32, 128, 512, 896]);
        assert_eq!(
            gate.saw("a", 1),
            Verdict {
                belief: Belief::Unchanged,
                has_recovered: true
            }
        );
    }

    #[test]
    fn the_stored_form_reads_and_writes_the_same() {
        let stored = r#"{"believed":"a","candidate":["b",1],"failures":3,"alerted":2}"#;
        let gate: Gate = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&gate).unwrap(), stored);
    }
}
