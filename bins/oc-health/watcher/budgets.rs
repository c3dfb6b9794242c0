//! What has been spent under each budget.

use oc::config::policy::Rule;
use oc::sys::time::{DAY, Time};
use oc::wire::{Level, Owner, SessionRef, Usage};

use super::{StatePart, Watcher, alert_key};
use crate::rules::spend;

impl Watcher {
    pub(super) fn note_spend(&mut self, usage: &Usage, session: &SessionRef, at: Time, now: Time) {
        let is_too_old_for_any_budget = now - at >= DAY;
        if is_too_old_for_any_budget || !self.policy.is_on(Rule::Spend, session) {
            return;
        }
        for scope in spend::scopes_covering(&self.policy, session) {
            let spend = self.state.spend.entry(scope.clone()).or_default();
            spend.note(usage, at, now);
            self.unsaved.insert(StatePart::Spend(scope));
        }
    }

    pub(super) fn judge_spend(&mut self, now: Time) {
        for budget in &self.budgets {
            let Some(spend) = self.state.spend.get(&budget.scope) else {
                continue;
            };
            let key = alert_key(Rule::Spend, &budget.subject());
            let verdict = spend.verdict(budget, self.raised.level(&key), now);
            let blank_alert = || Owner::default().alert(Rule::Spend, now);
            if let Some(mut change) = self.raised.update(key, verdict, blank_alert) {
                if let Some(alert) = &mut change.alert
                    && alert.level > Level::Resolved
                {
                    self.remedies.offer_to_stop_all(alert, now);
                }
                self.changes.push(change);
            }
        }
    }
}
