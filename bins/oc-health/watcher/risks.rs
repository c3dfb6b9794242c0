//! Alerts for risky tool calls.
//!
//! Such an alert tells of something that has happened. So it comes for history too, and is never
//! resolved. It is remembered like any other, under a key that has its day in it. That keeps a job
//! which does the same each minute, or an event that is read again, from ringing more than once a day.

use std::collections::VecDeque;
use std::time::Duration;

use oc::config::policy::{Risk, RiskLevel, Rule};
use oc::sys::time::{DAY, Time};
use oc::wire::verdict::Verdict;
use oc::wire::{Event, Kind, Level, Owner};
use oc::{text, warn};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Watcher, alert_key};
use crate::risk::{self, Finding};
use crate::schedule::RecordAge;

/// A longer call is shown by the one command in it that matched.
const LONGEST_SHOWN: usize = 240;
/// Much more is read than is shown, so that no secret is cut before it is masked.
const LONGEST_READ: usize = 16 * LONGEST_SHOWN;
const LONGEST_TOOL_NAME: usize = 40;
/// Alerts with one cause share a message. Each has a cause of its own, unless this many have just come.
const MOST_APART: usize = 5;
const BURST: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct RiskWatch {
    /// They are read at the first tool call.
    rules: Option<Vec<Risk>>,
    /// When the last few alerts were raised, oldest first.
    raised_at: VecDeque<Time>,
}

impl RiskWatch {
    fn cause(&mut self, name: &str, fingerprint: u64, now: Time) -> String {
        self.raised_at.retain(|&at| now - at < BURST);
        let class = name
            .to_lowercase()
            .replace(|sign: char| !sign.is_alphanumeric(), "_");
        if self.raised_at.len() >= MOST_APART {
            return class;
        }
        self.raised_at.push_back(now);
        format!("{class}.{:04x}", fingerprint as u16)
    }
}

fn day_of(time: Time) -> i64 {
    time.0.div_euclid(DAY.as_millis() as i64)
}

fn day_in(key: &str) -> Option<i64> {
    let rest = key.strip_prefix(Rule::Risk.name())?;
    rest.split_whitespace().next()?.parse().ok()
}

fn level(level: RiskLevel) -> Level {
    match level {
        RiskLevel::Off | RiskLevel::Warning => Level::Warning,
        RiskLevel::Critical => Level::Critical,
        RiskLevel::Emergency => Level::Emergency,
    }
}

impl Watcher {
    pub(super) fn judge_risk(&mut self, subject: &str, event: &Event, now: Time) {
        if event.kind != Kind::ToolCall {
            return;
        }
        let session = event.session.clone().unwrap_or_default();
        if !self.policy.is_on(Rule::Risk, &session) {
            return;
        }
        let rules = self.risks.rules.get_or_insert_with(|| {
            self.policy.risk_rules().unwrap_or_else(|error| {
                warn!("the default risk rules are faulty: {error:#}");
                Vec::new()
            })
        });
        let findings = risk::judge(rules, &self.places, event);
        if findings.is_empty() {
            return;
        }
        if self.policy.stops(Rule::Risk, &session) {
            self.order_stop(Rule::Risk, subject, event, now);
        }
        self.report_risk(subject, event, &findings, now);
    }

    fn report_risk(&mut self, subject: &str, event: &Event, findings: &[Finding], now: Time) {
        let gravest = &findings[0];
        let fingerprint = findings.iter().fold(0, |hash, finding| {
            xxh3_64_with_seed(finding.name.as_bytes(), hash ^ finding.object)
        });
        let at = event.ts.unwrap_or(now).min(now);
        let deed = format!("{} {fingerprint:016x} {subject}", day_of(at));
        let verdict = Verdict::Trouble(
            level(gravest.level),
            self.describe_risk(event, findings, now),
        );
        let blank_alert = || Owner::of_event(event).alert(Rule::Risk, now);
        let Some(mut change) =
            self.raised
                .update(alert_key(Rule::Risk, &deed), verdict, blank_alert)
        else {
            return;
        };
        if let (Some(alert), Some(facts)) = (&mut change.alert, self.state.facts.get(subject)) {
            alert.cause = Some(self.risks.cause(&gravest.name, fingerprint, now));
            self.tell_of_stop_or_offer_one(alert, Rule::Risk, facts, at);
        }
        self.changes.push(change);
    }

    fn describe_risk(&self, event: &Event, findings: &[Finding], now: Time) -> String {
        let mut names: Vec<&str> = Vec::new();
        for finding in findings {
            if !names.contains(&finding.name.as_str()) {
                names.push(&finding.name);
            }
        }
        let names = names.join("; ");
        let when = match (RecordAge::of(event.ts, now), event.ts) {
            (RecordAge::History, Some(at)) => at.local(" (on %b %-d at %R)"),
            _ => String::new(),
        };
        let tool = event.tool.as_ref().map_or("", |tool| &tool.name);
        let tool = self.quote(tool, LONGEST_TOOL_NAME);
        let shown = self.quote_call(event.text(), &findings[0]);
        format!("{names}{when}.\n{tool}: {shown}")
    }

    fn quote_call(&self, call: &str, finding: &Finding) -> String {
        if (1..=LONGEST_SHOWN).contains(&text::units(call)) {
            return self.quote(call, LONGEST_SHOWN);
        }
        // The evidence has each variable's value in its place, without the name that marks a secret.
        let masker = self.masker.of_secrets_in(call);
        let evidence = masker.start(&finding.evidence, LONGEST_READ);
        self.quote(&evidence, LONGEST_SHOWN)
    }

    /// Forgets the alerts of the days before that of `time`, and returns their keys.
    pub(super) fn forget_risks_before(&mut self, time: Time) -> Vec<String> {
        let is_old = |key: &&str| day_in(key).is_some_and(|day| day < day_of(time));
        let old: Vec<String> = self
            .raised
            .keys()
            .filter(is_old)
            .map(str::to_owned)
            .collect();
        for key in &old {
            self.raised.set(key.clone(), Level::Resolved);
        }
        old
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::story::{NOON, Story};

    #[test]
    fn a_secret_stays_masked_where_its_variable_is_filled_in() {
        let command = format!(
            "DB_PASSWORD=plum42tree\n{}echo @daily dump $DB_PASSWORD >/etc/cron.d/db",
            "true\n".repeat(60)
        );
        let tool = json!({ "name": "exec", "args": { "command": command } });
        let call = json!({ "type": "event", "kind": "tool_call", "text": command, "tool": tool });
        let call = serde_json::from_str(&call.to_string()).unwrap();
        let mut story = Story::new();
        story.watcher.judge_risk("s", &call, NOON);
        let text = story.raises(NOON, &["risk warning"]);
        assert!(text.ends_with("dump *** > /etc/cron.d/db"), "{text}");
    }
}
