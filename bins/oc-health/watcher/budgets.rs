//! What has been spent under each budget and by whom, and the alerts that say so.

use std::collections::BTreeSet;

use oc::config::policy::Rule;
use oc::sys::time::{DAY, Time};
use oc::wire::{Alert, Event, Level, Owner, key};

use super::{StatePart, Watcher, alert_key};
use crate::facts::Facts;
use crate::remedy::{self, Remedies, Target};
use crate::rules::spend::{self, Budget, RECENT, Spend, Spender};

/// How many sessions an alert names.
const MOST_NAMED: usize = 3;
const LONGEST_NAME: usize = 60;

/// A session's part of one budget.
struct Share<'a> {
    spender: &'a Spender,
    /// There are none if all its calls came before the watch began.
    facts: Option<&'a Facts>,
    amount: f64,
}

impl Watcher {
    /// The scopes of the budgets that an event's call counts against now.
    pub(super) fn scopes_charged(&self, event: &Event, now: Time) -> BTreeSet<String> {
        let session = event.session.clone().unwrap_or_default();
        let is_too_old_for_any_budget = now - event.ts.unwrap_or(now) >= DAY;
        if is_too_old_for_any_budget || !self.policy.is_on(Rule::Spend, &session) {
            return BTreeSet::new();
        }
        spend::scopes_covering(&self.policy, &session)
    }

    pub(super) fn note_spend(&mut self, subject: &str, event: &Event, now: Time) {
        let Some(usage) = &event.usage else {
            return;
        };
        let scopes = self.scopes_charged(event, now);
        if scopes.is_empty() || self.state.earlier.has_counted(event) {
            return;
        }
        let at = event.ts.unwrap_or(now);
        for scope in scopes {
            let spend = self.state.spend.entry(scope.clone()).or_default();
            spend.note(usage, at, now);
            self.unsaved.insert(StatePart::Spend(scope));
        }
        let spender = self.state.spenders.entry(subject.to_owned()).or_default();
        spender.owner = Owner::of_event(event);
        spender.spend.note(usage, at, now);
        self.unsaved.insert(StatePart::Spender(subject.to_owned()));
    }

    pub(super) fn judge_spend(&mut self, now: Time) {
        for budget in &self.budgets {
            let Some(spend) = self.state.spend.get(&budget.scope) else {
                continue;
            };
            let key = alert_key(Rule::Spend, &budget.subject());
            let verdict = budget.verdict(spend, self.raised.level(&key), now);
            let blank_alert = || Owner::default().alert(Rule::Spend, now);
            let Some(mut change) = self.raised.update(key, verdict, blank_alert) else {
                continue;
            };
            if change.level == Level::Resolved {
                self.state.lifts.remove(&budget.subject());
                self.unsaved.insert(StatePart::Lifts);
            } else if let Some(alert) = &mut change.alert {
                self.explain_excess(alert, budget, spend, now);
            }
            self.changes.push(change);
        }
    }

    /// Adds who spends and how fast, what the policy does about it, and what a person can do.
    fn explain_excess(&self, alert: &mut Alert, budget: &Budget, spend: &Spend, now: Time) {
        let shares = self.shares(budget, now);
        let describe = |share: &Share| {
            let amount = budget.show_spent(&share.spender.spend, now);
            format!("{} ({amount})", self.name_of(&share.spender.owner))
        };
        let named: Vec<String> = shares.iter().take(MOST_NAMED).map(describe).collect();
        if !named.is_empty() {
            remedy::add_sentence(alert, &format!("Most went to {}.", named.join(", ")));
        }
        if let Some(rate) = budget.describe_rate(spend, now) {
            remedy::add_sentence(alert, &rate);
        }
        let holds_runs = self.may_hold_runs(budget, now);
        if holds_runs {
            self.tell_of_hold(alert, shares.iter().filter_map(|share| share.facts));
        }

        let targets = self.targets(&shares, now);
        let has_buttons = self.remedies.has_buttons();
        if has_buttons && budget.scope.is_empty() && targets.len() != 1 {
            Remedies::offer_to_stop_all(alert, now);
        } else if has_buttons || !holds_runs {
            self.remedies.offer_to_stop_each(alert, &targets, now);
        }
        if holds_runs {
            self.remedies.offer_to_lift(alert);
        }
    }

    /// The sessions that have spent anything under a budget, the costliest first.
    fn shares(&self, budget: &Budget, now: Time) -> Vec<Share<'_>> {
        let mut shares = Vec::new();
        for (subject, spender) in &self.state.spenders {
            let session = spender.owner.session.clone().unwrap_or_default();
            let is_covered = spend::scopes_covering(&self.policy, &session).contains(&budget.scope);
            let amount = budget.spent(&spender.spend, now);
            if is_covered && amount > 0.0 {
                let facts = self.state.facts.get(subject);
                shares.push(Share {
                    spender,
                    facts,
                    amount,
                });
            }
        }
        shares.sort_by(|a, b| b.amount.total_cmp(&a.amount));
        shares
    }

    pub(super) fn name_of(&self, owner: &Owner) -> String {
        let session = owner.session.clone().unwrap_or_default();
        let name = session
            .label
            .as_deref()
            .unwrap_or(key::job_key(session.handle()));
        self.quote(name, LONGEST_NAME)
    }

    /// The sessions that a stop would be for: those that are spending, or else the one that has spent most.
    fn targets<'a>(&self, shares: &'a [Share], now: Time) -> Vec<Target<'a>> {
        let is_spending = |share: &&Share| {
            share.facts.is_some_and(Facts::is_in_turn)
                && share.spender.spend.has_any_since(now - RECENT)
        };
        let mut chosen: Vec<&Share> = shares.iter().filter(is_spending).take(MOST_NAMED).collect();
        if chosen.is_empty() {
            chosen.extend(shares.first());
        }
        let target = |share: &'a Share| Target {
            owner: &share.spender.owner,
            name: self.name_of(&share.spender.owner),
        };
        chosen.into_iter().map(target).collect()
    }

    /// Forgets the sessions that have spent nothing since `time`, and what was counted before it.
    pub(super) fn forget_spend_before(&mut self, time: Time) {
        let is_old = |_: &String, spender: &mut Spender| !spender.spend.has_any_since(time);
        for (subject, _) in self.state.spenders.extract_if(.., is_old) {
            self.unsaved.insert(StatePart::Spender(subject));
        }
        self.state.earlier.forget_calls_before(time);
        self.unsaved.insert(StatePart::Earlier);
    }
}
