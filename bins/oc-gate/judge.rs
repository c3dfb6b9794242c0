//! What a look means, given the looks before it. No clock, no I/O.

use serde::{Deserialize, Serialize};

/// Stored in the ledger and in OpenClaw's trigger state, so fields are only ever added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gate {
    /// The hash of the output that is believed.
    pub believed: Option<String>,
    /// Another output, and how many looks in a row have seen it.
    pub candidate: Option<(String, u32)>,
    pub failures: u32,
    /// How many failures there had been at the last alert, or 0 if none stands.
    pub alerted: u32,
}

#[derive(Debug, Default, PartialEq)]
pub struct Verdict {
    /// The hash that was believed until now.
    pub changed_from: Option<String>,
    pub broken: bool,
    pub mended: bool,
}

impl Gate {
    pub fn saw(&mut self, hash: &str, confirm: u32) -> Verdict {
        let mut verdict = Verdict {
            mended: std::mem::take(&mut self.alerted) > 0,
            ..Verdict::default()
        };
        let count = self
            .candidate
            .take()
            .filter(|(candidate, _)| candidate == hash)
            .map_or(1, |(_, count)| count.saturating_add(1));
        self.failures = 0;
        match &self.believed {
            Some(believed) if believed == hash => {}
            Some(_) if count < confirm => self.candidate = Some((hash.to_owned(), count)),
            _ => verdict.changed_from = self.believed.replace(hash.to_owned()),
        }
        verdict
    }

    /// The alerts come at the 2nd, 8th, 32nd and 128th failure, and then at every 384th.
    pub fn failed(&mut self) -> Verdict {
        self.failures = self.failures.saturating_add(1);
        let broken = self.failures
            >= self
                .alerted
                .saturating_mul(4)
                .min(self.alerted.saturating_add(384))
                .max(2);
        if broken {
            self.alerted = self.failures;
        }
        Verdict {
            broken,
            ..Verdict::default()
        }
    }

    pub fn broken(&self, why: &str) -> String {
        format!(
            "The probe has failed {} times in a row: {why}",
            self.failures
        )
    }
}

pub const MENDED: &str = "The probe works again.";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flap_is_not_believed() {
        let mut gate = Gate::default();
        let changes: Vec<_> = "aababbb"
            .chars()
            .map(|look| gate.saw(&look.to_string(), 2).changed_from.is_some())
            .collect();
        assert_eq!(changes, [false, false, false, false, false, true, false]);
    }

    #[test]
    fn alerts_back_off_and_leave_the_belief_alone() {
        let mut gate = Gate::default();
        gate.saw("a", 1);
        assert_eq!(
            (1..=1000)
                .filter(|_| gate.failed().broken)
                .collect::<Vec<_>>(),
            [2, 8, 32, 128, 512, 896]
        );
        assert_eq!(
            gate.saw("a", 1),
            Verdict {
                mended: true,
                ..Verdict::default()
            }
        );
    }
}
