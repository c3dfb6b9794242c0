//! The `[[health]]` tables: which rules of `oc-health` and `oc-pulse` are on, and their limits.
//!
//! Several tables may cover one session. Each value comes from the last of them that sets it.

use std::num::NonZeroU8;
use std::str::FromStr;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use strum::{IntoStaticStr, VariantArray};

use super::{Globs, Policy, values};
use crate::config::choice;
use crate::config::subject::Subject;

const DEFAULT_GATEWAY_GRACE: Duration = Duration::from_secs(60);

/// Something that `oc-health` or `oc-pulse` watches for.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Rule {
    #[default]
    Context,
    Failure,
    Loop,
    Stall,
    Subagent,
    Heartbeat,
    Fallback,
    Spend,
    Risk,
    Gateway,
    Channel,
    Cron,
    Quota,
}

impl Rule {
    /// The rules of `oc-health` whose trouble lasts until it is resolved.
    pub const OF_TRANSCRIPTS: &[Rule] = &[
        Rule::Context,
        Rule::Failure,
        Rule::Loop,
        Rule::Stall,
        Rule::Subagent,
        Rule::Heartbeat,
        Rule::Fallback,
        Rule::Spend,
    ];

    /// The rules that a `stop` list may name.
    const THAT_CAN_STOP: &[Rule] = &[Rule::Loop, Rule::Spend, Rule::Risk];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Rule, String> {
        choice::parse(text)
    }
}

/// One `[[health]]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Health {
    #[serde(rename = "match")]
    patterns: Globs,
    #[serde(deserialize_with = "values::words")]
    pub off: Vec<Rule>,
    #[serde(deserialize_with = "values::words")]
    pub on: Vec<Rule>,
    #[serde(deserialize_with = "values::percent")]
    pub warning: Option<f64>,
    #[serde(deserialize_with = "values::percent")]
    pub critical: Option<f64>,
    #[serde(deserialize_with = "values::percent")]
    pub emergency: Option<f64>,
    #[serde(deserialize_with = "values::duration")]
    pub failure_grace: Option<Duration>,
    pub loop_repeats: Option<NonZeroU8>,
    #[serde(deserialize_with = "values::duration")]
    pub stall_reply: Option<Duration>,
    #[serde(deserialize_with = "values::duration")]
    pub stall_tool: Option<Duration>,
    #[serde(deserialize_with = "values::duration")]
    pub subagent_silence: Option<Duration>,
    pub heartbeat_missed: Option<NonZeroU8>,
    #[serde(deserialize_with = "values::hours")]
    pub heartbeat_hours: Option<super::Hours>,
    /// Models that may answer without an alert.
    pub fallback_allow: Globs,
    #[serde(deserialize_with = "values::amount")]
    pub tokens_per_hour: Option<f64>,
    #[serde(deserialize_with = "values::amount")]
    pub tokens_per_day: Option<f64>,
    #[serde(deserialize_with = "values::amount")]
    pub cost_per_hour: Option<f64>,
    #[serde(deserialize_with = "values::amount")]
    pub cost_per_day: Option<f64>,
    #[serde(deserialize_with = "values::amount")]
    pub cost_per_turn: Option<f64>,
    #[serde(deserialize_with = "values::amount")]
    pub calls_per_turn: Option<f64>,
    /// The rules whose trouble ends the run. An empty list undoes an earlier table's.
    #[serde(deserialize_with = "rules_that_stop")]
    pub stop: Option<Vec<Rule>>,
    #[serde(deserialize_with = "values::duration")]
    pub gateway_grace: Option<Duration>,
}

fn rules_that_stop<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<Rule>>, D::Error> {
    let rules: Vec<Rule> = values::words(from)?;
    if let Some(rule) = rules
        .iter()
        .find(|rule| !Rule::THAT_CAN_STOP.contains(rule))
    {
        let name = rule.name();
        let complaint = format!("{name:?} cannot stop a run: only loop, spend and risk can");
        return Err(D::Error::custom(complaint));
    }
    Ok(Some(rules))
}

impl Health {
    /// Whether the table is about this session.
    pub fn covers(&self, session: &impl Subject) -> bool {
        self.patterns.is_empty() || self.patterns.match_session(session)
    }

    /// Whether the table limits what its sessions may spend together in an hour or a day.
    pub fn has_budget(&self) -> bool {
        let limits = [
            self.cost_per_day,
            self.cost_per_hour,
            self.tokens_per_day,
            self.tokens_per_hour,
        ];
        limits.iter().any(Option::is_some)
    }

    /// The patterns as written, or an empty string for a table about every session.
    pub fn scope(&self) -> String {
        self.patterns.to_string()
    }
}

impl Policy {
    /// A health value for a session: that of the last table that covers it and has one.
    pub fn tuning<T>(
        &self,
        session: &impl Subject,
        pick: impl Fn(&Health) -> Option<T>,
    ) -> Option<T> {
        for table in self.health.iter().rev() {
            if let Some(value) = pick(table)
                && table.covers(session)
            {
                return Some(value);
            }
        }
        None
    }

    /// Whether a rule's trouble is to end this session's run.
    pub fn stops(&self, rule: Rule, session: &impl Subject) -> bool {
        let choice_in = |table: &Health| Some(table.stop.as_ref()?.contains(&rule));
        self.tuning(session, choice_in).unwrap_or(false) && self.is_on(rule, session)
    }

    /// Whether any `stop` list names a rule, so that `oc-health` may give `oc-act` a command.
    pub fn may_stop_runs(&self) -> bool {
        self.rules_that_stop().next().is_some()
    }

    /// The rules in all the `stop` lists, whichever sessions those are for.
    pub fn rules_that_stop(&self) -> impl Iterator<Item = Rule> {
        let lists = self.health.iter().filter_map(|table| table.stop.as_ref());
        lists.flatten().copied()
    }

    /// How long the gateway or a channel may be down without an alert.
    pub fn gateway_grace(&self) -> Duration {
        let mut tables = self.health.iter().rev();
        tables
            .find_map(|table| table.gateway_grace)
            .unwrap_or(DEFAULT_GATEWAY_GRACE)
    }

    /// Whether a rule applies to a session. It does unless a table turns it off.
    pub fn is_on(&self, rule: Rule, session: &impl Subject) -> bool {
        let choice_in = |table: &Health| {
            if table.on.contains(&rule) {
                Some(true)
            } else if table.off.contains(&rule) {
                Some(false)
            } else {
                None
            }
        };
        self.tuning(session, choice_in).unwrap_or(true)
    }
}
