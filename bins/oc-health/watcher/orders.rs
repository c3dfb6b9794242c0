//! Ending a run where the policy's `stop` list says so.
//!
//! An order is a `command` for `oc-act`. Only a live event of a running turn can cause one. It is
//! dated as that event is, so `oc-act` too refuses one that comes late, or finds a later run.

use std::time::Duration;

use oc::config::policy::Rule;
use oc::sys::time::Time;
use oc::wire::{Action, Alert, Command, Event};
use xxhash_rust::xxh3::xxh3_64;

use super::Watcher;
use crate::facts::{Facts, StopOrder};
use crate::remedy;
use crate::rules::Outlook;
use crate::schedule::RecordAge;

/// A turn that goes on for this long after an order gets another, since the first has not worked.
const ORDER_AGAIN_AFTER: Duration = Duration::from_secs(20);

impl Watcher {
    /// Orders a stop if the event's session is in a loop or over a limit, and the policy says to.
    pub(super) fn stop_runaway(&mut self, subject: &str, event: &Event, now: Time) {
        if let Some(rule) = self.rule_that_stops(subject, now) {
            self.order_stop(rule, subject, event, now);
        }
    }

    fn rule_that_stops(&self, subject: &str, now: Time) -> Option<Rule> {
        if !self.policy.may_stop_runs() {
            return None;
        }
        let facts = self.state.facts.get(subject)?;
        let session = facts.session();
        let case = self.case(facts, &session, now, Outlook::MoreMayCome);
        if self.policy.stops(Rule::Loop, &session) && case.is_looping() {
            return Some(Rule::Loop);
        }
        let is_over_a_limit =
            || case.has_passed_a_set_limit() || self.is_held_by_a_budget(facts, now);
        if self.policy.stops(Rule::Spend, &session) && is_over_a_limit() {
            return Some(Rule::Spend);
        }
        None
    }

    pub(super) fn order_stop(&mut self, rule: Rule, subject: &str, event: &Event, now: Time) {
        if !self.may_stop_at(subject, event, now) {
            return;
        }
        let at = event.ts.unwrap_or(now);
        let cause = format!("{subject} {at} {}", event.id.as_deref().unwrap_or_default());
        let id = format!("policy:{}:{:016x}", rule.name(), xxh3_64(cause.as_bytes()));
        self.commands.push(Command {
            id: Some(id),
            ts: Some(at),
            as_of: Some(at),
            by: Some("policy".to_owned()),
            rule: Some(rule.name().to_owned()),
            host: event.host.clone(),
            session: event.session.clone(),
            ..Command::new(Action::Stop)
        });
        if let Some(facts) = self.state.facts.get_mut(subject) {
            facts.turn.stop_order = Some(StopOrder { rule, at });
        }
    }

    /// Whether the event is the latest of a turn that is going on now, and has no order on its way.
    fn may_stop_at(&self, subject: &str, event: &Event, now: Time) -> bool {
        let (Some(facts), Some(session)) = (self.state.facts.get(subject), &event.session) else {
            return false;
        };
        let at = event.ts.unwrap_or(now);
        let is_latest = at >= facts.latest_event_at() && session.id == facts.session().id;
        let case = self.case(facts, session, now, Outlook::MoreMayCome);
        let order = facts.turn.stop_order;
        let was_just_ordered = order.is_some_and(|order| at - order.at < ORDER_AGAIN_AFTER);
        RecordAge::is_fresh(event.ts, now) && is_latest && case.is_running() && !was_just_ordered
    }

    /// Says in a session's alert that the policy is ending its run, or else offers to end it.
    pub(super) fn tell_of_stop_or_offer_one(
        &self,
        alert: &mut Alert,
        rule: Rule,
        facts: &Facts,
        as_of: Time,
    ) {
        let turn = &facts.turn;
        let is_being_stopped = turn.stop_order.is_some();
        // A spend alert has said what the turn has used.
        if is_being_stopped && (rule == Rule::Spend || turn.calls == 0) {
            remedy::add_sentence(alert, "The policy stops this run.");
        } else if is_being_stopped {
            let used = turn.describe();
            remedy::add_sentence(
                alert,
                &format!("The policy stops this run, which has used {used}."),
            );
        }
        // The button is there in case the order fails.
        if !is_being_stopped || self.remedies.has_buttons() {
            self.remedies.offer_to_stop(alert, as_of);
        }
    }
}
