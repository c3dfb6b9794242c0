//! Estimating the cost of a call for which OpenClaw recorded none.
//!
//! The [`Pricer`] takes a model's price from the first of these that has one: the user's policy, what
//! is [`configured`] in OpenClaw, and the [`table`] that oc ships. [`names`] says where in the table to
//! look. Nothing is read until a call needs it, so a feed whose calls all have a cost pays nothing.

mod configured;
mod names;
mod schedule;
mod table;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::config::policy::{Policy, Prices};
use crate::config::settings::Settings;
use crate::sys::time::Time;
use crate::warn;
use crate::wire::Event;
use schedule::Schedule;

/// A change to the policy or to OpenClaw's configuration is seen after this long at most.
const REMEMBERED_FOR: Duration = Duration::from_mins(10);
/// Far more than anybody uses. Past it, all are looked up anew.
const MOST_MODELS: usize = 1024;
/// A longer name is no model's.
const LONGEST_NAME: usize = 200;

/// A model as one store's transcripts name it.
#[derive(PartialEq, Eq, Hash)]
struct ModelInUse {
    sessions_dir: Option<PathBuf>,
    /// In lower case, and empty if it is not known.
    provider: String,
    /// In lower case.
    model: String,
}

#[derive(Default)]
pub struct Pricer {
    sources: Option<Sources>,
    has_warned: bool,
}

/// What has been read, and what has been found in it.
struct Sources {
    read_at: Instant,
    settings: Settings,
    policy: Prices,
    schedules: HashMap<ModelInUse, Option<Schedule>>,
}

impl Pricer {
    /// Gives the event's usage an estimate, if it has no cost and its model has a price.
    ///
    /// `sessions_dir` is that of the event's store, and leads to the OpenClaw that made the call.
    pub fn add_estimate(&mut self, event: &mut Event, sessions_dir: Option<&Path>) {
        let (Some(usage), Some(model)) = (&mut event.usage, &event.model) else {
            return;
        };
        if usage.cost.is_some() || usage.total() == 0 || model.len() > LONGEST_NAME {
            return;
        }
        let provider = event.provider.as_deref().unwrap_or_default();
        let in_use = ModelInUse {
            sessions_dir: sessions_dir.map(Path::to_owned),
            provider: provider.trim().to_lowercase(),
            model: model.trim().to_lowercase(),
        };
        // A runtime that stores a whole turn as one call says nothing of the size of each prompt.
        let prompt = if names::sums_up_turns(&in_use.provider) {
            0
        } else {
            usage.prompt()
        };
        if let Some(schedule) = self.sources().schedule(in_use) {
            usage.estimate = schedule.cost_of(usage, prompt, event.ts.unwrap_or_else(Time::now));
        }
    }

    fn sources(&mut self) -> &mut Sources {
        self.sources.take_if(|sources| {
            sources.read_at.elapsed() > REMEMBERED_FOR || sources.schedules.len() >= MOST_MODELS
        });
        self.sources.get_or_insert_with(|| {
            // A faulty settings file is for the program's own loading to report.
            let settings = Settings::load().unwrap_or_default();
            let policy = Policy::load(&settings).unwrap_or_else(|error| {
                if !self.has_warned {
                    warn!("the policy's prices are not used: {error:#}");
                }
                self.has_warned = true;
                Policy::default()
            });
            Sources {
                read_at: Instant::now(),
                settings,
                policy: policy.prices,
                schedules: HashMap::new(),
            }
        })
    }
}

impl Sources {
    fn schedule(&mut self, in_use: ModelInUse) -> Option<&Schedule> {
        let look_up = |in_use: &ModelInUse| {
            from_policy(&self.policy, in_use)
                .or_else(|| configured::find(&self.settings, in_use))
                .or_else(|| table::find(&in_use.provider, &in_use.model))
        };
        let schedule = self.schedules.entry(in_use).or_insert_with_key(look_up);
        schedule.as_ref()
    }
}

fn from_policy(prices: &Prices, in_use: &ModelInUse) -> Option<Schedule> {
    let model = &in_use.model;
    let with_provider = format!("{}/{model}", in_use.provider);
    let price = prices.find(&[&with_provider, model, names::without_prefix(model)])?;
    Some(Schedule::flat(price))
}
