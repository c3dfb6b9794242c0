//! Which runs an exceeded budget holds, where the policy stops for spend, and lifting that.

use oc::config::policy::Rule;
use oc::sys::time::{DAY, Time};
use oc::wire::{Action, Alert, Command, Level, SessionKind};

use super::{StatePart, Watcher, alert_key};
use crate::facts::{Facts, Starter};
use crate::remedy;
use crate::rules::spend::{self, Budget};
use crate::schedule::RecordAge;

const HOLD: &str =
    "While the budget is exceeded, the policy stops new runs, except a person's own turn.";

fn is_persons_turn(facts: &Facts) -> bool {
    use SessionKind::{Cron, Heartbeat, Hook, Subagent};
    match facts.turn.starter {
        Starter::Person => true,
        Starter::Machine => false,
        Starter::Unknown => !matches!(facts.session().kind(), Cron | Hook | Subagent | Heartbeat),
    }
}

impl Watcher {
    /// Whether a budget ends any runs while it is exceeded.
    pub(super) fn may_hold_runs(&self, budget: &Budget, now: Time) -> bool {
        let lifted_at = self.state.lifts.get(&budget.subject());
        let is_lifted = lifted_at.is_some_and(|&at| now - at < DAY);
        !is_lifted
            && self
                .policy
                .rules_that_stop()
                .any(|rule| rule == Rule::Spend)
    }

    /// Whether an exceeded budget is a reason to end a session's turn.
    ///
    /// A person may always begin a turn. It is ended only if it is itself what exceeds the budget.
    pub(super) fn is_held_by_a_budget(&self, facts: &Facts, now: Time) -> bool {
        let scopes = spend::scopes_covering(&self.policy, &facts.session());
        let mut covering = self
            .budgets
            .iter()
            .filter(|budget| scopes.contains(&budget.scope));
        covering.any(|budget| {
            let Some(spend) = self.state.spend.get(&budget.scope) else {
                return false;
            };
            let is_exempt =
                is_persons_turn(facts) && budget.is_exceeded_without(&facts.turn, spend, now);
            budget.is_exceeded(spend, now) && self.may_hold_runs(budget, now) && !is_exempt
        })
    }

    /// Says which of these sessions' runs are being stopped, and that new ones will be.
    pub(super) fn tell_of_hold<'a>(
        &self,
        alert: &mut Alert,
        sessions: impl Iterator<Item = &'a Facts>,
    ) {
        for facts in sessions {
            let order = facts.turn.stop_order;
            if order.is_some_and(|order| order.rule == Rule::Spend) && facts.is_in_turn() {
                let name = self.name_of(&facts.owner);
                let used = facts.turn.describe();
                let sentence =
                    format!("The policy stops the run of {name}, which has used {used}.");
                remedy::add_sentence(alert, &sentence);
            }
        }
        remedy::add_sentence(alert, HOLD);
    }

    /// Obeys a fresh `lift`, for each budget that has an alert. `oc-act` answers it.
    pub fn note_command(&mut self, command: &Command, now: Time) {
        if command.action != Action::Lift || command.ask || !RecordAge::is_fresh(command.ts, now) {
            return;
        }
        self.read_clock(now);
        self.judge_spend(now);
        for subject in self.budgets.iter().map(Budget::subject) {
            if self.raised.level(&alert_key(Rule::Spend, &subject)) > Level::Resolved {
                self.state.lifts.insert(subject, now);
                self.unsaved.insert(StatePart::Lifts);
            }
        }
    }
}
