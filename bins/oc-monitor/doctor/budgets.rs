//! The reasons for which a budget or a `stop` list would never act.

use std::collections::BTreeSet;

use oc::config::policy::{Health, Policy, Rule};
use oc::config::settings::Settings;
use oc::openclaw::{Pricer, Root, Store};
use oc::sys::time::{DAY, Time};
use oc::wire::{Event, Session};

use crate::stages;

const MOST_MODELS_NAMED: usize = 3;

/// What the stores hold. `doctor` has reported what cannot be read.
#[derive(Default)]
struct Activity {
    sessions: Vec<Session>,
    /// Those of each store's last active day.
    calls: Vec<Event>,
}

impl Activity {
    fn read(settings: &Settings) -> Activity {
        let mut activity = Activity::default();
        let mut pricer = Pricer::default();
        for root in Root::all(&[], settings).unwrap_or_default() {
            for location in root.locations(settings).unwrap_or_default() {
                activity.add(Store::new(location), &mut pricer);
            }
        }
        activity
    }

    fn add(&mut self, mut store: Store, pricer: &mut Pricer) {
        let sessions = store
            .scan()
            .and_then(|()| store.sessions())
            .unwrap_or_default();
        let last_active = sessions.iter().filter_map(|session| session.updated).max();
        let since = last_active.unwrap_or_else(Time::now) - DAY;
        for id in store.ids() {
            self.calls
                .extend(store.calls_since(&id, since, pricer).unwrap_or_default());
        }
        self.sessions.extend(sessions);
    }
}

fn limits_cost(table: &Health) -> bool {
    let limits = [table.cost_per_day, table.cost_per_hour, table.cost_per_turn];
    limits.iter().any(Option::is_some)
}

fn limits_anything(table: &Health) -> bool {
    table.has_budget() || limits_cost(table) || table.calls_per_turn.is_some()
}

pub fn doubts(settings: &Settings) -> Vec<String> {
    let policy = Policy::load(settings).unwrap_or_default();
    let mut doubts = Vec::new();
    if policy.may_stop_runs() && stages::is_off(settings, "OC_STAGE_ACT") {
        doubts
            .push("the policy's stop list cannot end a run, since OC_STAGE_ACT is off".to_owned());
    }
    let tables: Vec<&Health> = policy
        .health
        .iter()
        .filter(|table| limits_anything(table))
        .collect();
    if tables.is_empty() {
        return doubts;
    }
    if stages::is_off(settings, "OC_STAGE_HEALTH") {
        doubts.push("a budget cannot fire, since OC_STAGE_HEALTH is off".to_owned());
        return doubts;
    }
    let activity = Activity::read(settings);
    for table in tables {
        doubts.extend(doubt(table, &policy, &activity));
    }
    doubts.dedup();
    doubts
}

fn doubt(table: &Health, policy: &Policy, activity: &Activity) -> Option<String> {
    let budget = match table.scope().as_str() {
        "" => "the budget".to_owned(),
        scope => format!("the budget for {scope}"),
    };
    let listed = activity.sessions.iter().map(|session| &session.session);
    let calling = activity
        .calls
        .iter()
        .filter_map(|call| call.session.as_ref());
    let covered: Vec<_> = listed
        .chain(calling)
        .filter(|session| table.covers(*session))
        .collect();
    if covered.is_empty() && !activity.sessions.is_empty() {
        return Some(format!(
            "{budget} cannot fire yet: its match fits no session in `oc-sessions list`"
        ));
    }
    if !covered.is_empty()
        && !covered
            .iter()
            .any(|session| policy.is_on(Rule::Spend, *session))
    {
        return Some(format!(
            "{budget} cannot fire: the policy turns the rule spend off"
        ));
    }
    if limits_cost(table) {
        return doubt_of_prices(&budget, table, activity);
    }
    None
}

fn doubt_of_prices(budget: &str, table: &Health, activity: &Activity) -> Option<String> {
    let mut has_priced_call = false;
    let mut unpriced_models = BTreeSet::new();
    for call in &activity.calls {
        let (Some(usage), Some(session)) = (call.usage, &call.session) else {
            continue;
        };
        if !table.covers(session) {
            continue;
        }
        if usage.money().dollars().is_some() {
            has_priced_call = true;
        } else {
            unpriced_models.insert(call.model.as_deref().unwrap_or("an unnamed model"));
        }
    }
    if unpriced_models.is_empty() {
        return None;
    }
    let named: Vec<&str> = unpriced_models
        .into_iter()
        .take(MOST_MODELS_NAMED)
        .collect();
    let named = named.join(", ");
    let effect = if has_priced_call {
        "misses some calls"
    } else {
        "cannot fire"
    };
    Some(format!(
        "{budget} {effect}: no price is known for {named}; add one under [prices] in the policy, or use tokens_per_day"
    ))
}
