//! The percentages of a context at which its alerts begin.
//!
//! The three thresholds may come from three tables, or from the defaults. A level that a table asks
//! for must not be hidden by a higher level that an earlier table or a default puts at or under it.
//! Such a threshold gives way, and is placed in the room that is left above.

use super::{Health, Policy};
use crate::config::subject::Subject;

const DEFAULT: Thresholds = Thresholds {
    warning: 70.0,
    critical: 80.0,
    emergency: 90.0,
};
const FULL: f64 = 100.0;
/// Thresholds that give way share at least this many points, even if that takes them past [`FULL`].
const LEAST_ROOM: f64 = 3.0;

/// The percentages of a context at which each level begins.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    pub warning: f64,
    pub critical: f64,
    pub emergency: f64,
}

/// One threshold, and where it was set.
#[derive(Clone, Copy)]
struct Choice {
    percent: f64,
    /// The table's place in the file. A default has none, and so comes before every table.
    table: Option<usize>,
}

impl Choice {
    fn gives_way_to(self, lower_level: Choice) -> bool {
        self.percent <= lower_level.percent && self.table < lower_level.table
    }
}

/// The end of the room above a threshold.
fn ceiling_above(percent: f64) -> f64 {
    FULL.max(percent + LEAST_ROOM)
}

impl Policy {
    pub fn thresholds(&self, session: &impl Subject) -> Thresholds {
        let warning = self.choice(session, |table| table.warning, DEFAULT.warning);
        let critical = self.choice(session, |table| table.critical, DEFAULT.critical);
        let emergency = self.choice(session, |table| table.emergency, DEFAULT.emergency);
        let mut thresholds = Thresholds {
            warning: warning.percent,
            critical: critical.percent,
            emergency: emergency.percent,
        };
        if critical.gives_way_to(warning) {
            if emergency.gives_way_to(warning) {
                let ceiling = ceiling_above(warning.percent);
                thresholds.emergency = ceiling - (ceiling - warning.percent) / 3.0;
            }
            thresholds.critical = warning.percent.midpoint(thresholds.emergency);
            return thresholds;
        }
        let hides_warning = warning.percent < critical.percent && emergency.gives_way_to(warning);
        if hides_warning || emergency.gives_way_to(critical) {
            thresholds.emergency = critical.percent.midpoint(ceiling_above(critical.percent));
        }
        thresholds
    }

    fn choice(
        &self,
        session: &impl Subject,
        pick: impl Fn(&Health) -> Option<f64>,
        default: f64,
    ) -> Choice {
        for (place, table) in self.health.iter().enumerate().rev() {
            if let Some(percent) = pick(table)
                && table.covers(session)
            {
                return Choice {
                    percent,
                    table: Some(place),
                };
            }
        }
        Choice {
            percent: default,
            table: None,
        }
    }

    /// A sentence for each level that its own table puts above a higher one, so that it never comes.
    pub fn misordered_thresholds(&self) -> Vec<String> {
        let mut complaints = Vec::new();
        for (number, table) in (1..).zip(&self.health) {
            let levels = [
                ("warning", table.warning),
                ("critical", table.critical),
                ("emergency", table.emergency),
            ];
            let set: Vec<_> = levels
                .into_iter()
                .filter_map(|(name, percent)| Some((name, percent?)))
                .collect();
            for ((lower, from), (higher, higher_from)) in set.iter().zip(set.iter().skip(1)) {
                if from > higher_from {
                    complaints.push(format!(
                        "[[health]] table {number} of the policy has {lower} = {from} above \
                         {higher} = {higher_from}, so no alert is {lower}: put them in rising order"
                    ));
                }
            }
        }
        complaints
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::subject::SessionKind;

    struct AnySession;

    impl Subject for AnySession {
        fn handle(&self) -> &str {
            "agent:main:main"
        }

        fn kind(&self) -> SessionKind {
            SessionKind::Main
        }

        fn names(&self) -> impl Iterator<Item = &str> {
            std::iter::once(self.handle())
        }
    }

    fn policy(tables: &[&str]) -> Policy {
        let tables: Vec<_> = tables
            .iter()
            .map(|table| format!("[[health]]\n{table}\n"))
            .collect();
        Policy::parse(&tables.concat()).unwrap()
    }

    #[test]
    fn a_default_or_an_earlier_table_gives_way_to_a_later_one() {
        let all_three = "warning = 60\ncritical = 70\nemergency = 80";
        for (tables, expected) in [
            (&["warning = 75"][..], [75.0, 80.0, 90.0]),
            (&["warning = 80"], [80.0, 85.0, 90.0]),
            (&["warning = 85"], [85.0, 87.5, 90.0]),
            (&["warning = 94"], [94.0, 96.0, 98.0]),
            (&["warning = 100"], [100.0, 101.0, 102.0]),
            (&["critical = 94"], [70.0, 94.0, 97.0]),
            (&["critical = 60"], [70.0, 60.0, 90.0]),
            (&["warning = 85\nemergency = 95"], [85.0, 90.0, 95.0]),
            (&[all_three, "warning = 85"], [85.0, 90.0, 95.0]),
            (&[all_three, "critical = 90"], [60.0, 90.0, 95.0]),
            (&["warning = 85", "critical = 75"], [85.0, 75.0, 90.0]),
        ] {
            let found = policy(tables).thresholds(&AnySession);
            let found = [found.warning, found.critical, found.emergency];
            assert_eq!(found, expected, "{tables:?}");
        }
    }

    #[test]
    fn a_table_that_contradicts_itself_loads_with_a_complaint() {
        let complaints =
            policy(&["warning = 85", "warning = 95\nemergency = 80"]).misordered_thresholds();
        assert_eq!(complaints.len(), 1);
        assert!(
            complaints[0].contains("table 2 of the policy has warning = 95 above emergency = 80")
        );
    }
}
