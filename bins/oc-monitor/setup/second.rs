//! Adding a second destination: a `[[pipeline]]` at the end of the policy.
//!
//! It has a source and positions of its own, since the faster of two sinks would redeem the acks
//! for both. It has no oc-act, so the policy's stops are carried out by the feed alone.

use anyhow::{Context, Result};
use oc::config::policy::Policy;
use oc::config::service::Service;
use oc::config::settings::Settings;
use oc::config::view::View;
use oc::warn;

use super::policy;
use crate::console::say;
use crate::{destinations, stages};

/// The user's stages that may keep something from the feed.
const NARROWING_STAGES: [&str; 3] = ["OC_STAGE_TAIL", "OC_STAGE_FILTER", "OC_STAGE_FMT"];

/// Without a `view`, the destination shows what `OC_VIEW` says.
pub fn add(service: Service, view: Option<View>, settings: &Settings) -> Result<()> {
    let path = Policy::path(settings);
    if destinations::beside_the_feed(settings).contains(&service) {
        let path = path.display();
        return say(format!(
            "{path} has a pipeline to {service} already, which is left as it is"
        ));
    }
    let name = destinations::pipeline_name(service);
    let mut commands = Vec::new();
    for stage in stages::second_destination(settings, service, &name, view) {
        commands.push(stage.shell_line()?);
    }
    let run = commands.join(" | ");
    let table = format!("[[pipeline]]\nname = \"{name}\"\nrun = \"{run}\"\n");
    policy::append(&table, settings).with_context(|| format!("cannot add the pipeline `{run}`"))?;

    for stage in NARROWING_STAGES {
        if settings.get(stage).is_some() {
            warn!(
                "{stage} is only for the feed: if {service} needs it too, put it in pipeline {name}"
            );
        }
    }
    say(format!(
        "added pipeline {name} to {}, beside the feed",
        path.display()
    ))
}
