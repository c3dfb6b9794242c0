//! The heartbeats of each agent.

use oc::config::policy::Rule;
use oc::openclaw::HOST;
use oc::openclaw::discover::heartbeats::HeartbeatPlan;
use oc::sys::time::Time;
use oc::wire::{Alert, Owner};

use super::{StatePart, Watcher, alert_key};

impl Watcher {
    pub(super) fn note_heartbeat(&mut self, owner: Owner, at: Time) {
        // A subject without a session names the agent.
        let agent = owner.thread_of("");
        let heartbeats = self.state.heartbeats.entry(agent.clone()).or_default();
        heartbeats.note(owner, at);
        self.unsaved.insert(StatePart::Heartbeats(agent));
    }

    pub(super) fn judge_heartbeats(&mut self, now: Time) {
        for (agent, heartbeats) in &self.state.heartbeats {
            let key = alert_key(Rule::Heartbeat, agent);
            let owner = &heartbeats.owner;
            let is_on_this_host = owner.host.as_ref().is_none_or(|host| *host == *HOST);
            let plan = if is_on_this_host {
                self.heartbeat_plans.of_agent(owner.agent.as_deref())
            } else {
                &HeartbeatPlan::default()
            };
            let verdict = heartbeats.verdict(&self.policy, plan, now);
            let blank_alert = || Alert {
                session: None,
                ..owner.alert(Rule::Heartbeat, now)
            };
            if let Some(change) = self.raised.update(key, verdict, blank_alert) {
                self.changes.push(change);
            }
        }
    }
}
