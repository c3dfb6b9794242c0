//! The stages of a second destination.

use oc::config::fleet;
use oc::config::service::Service;
use oc::config::settings::Settings;
use oc::config::view::View;
use oc::openclaw;

use super::feed::pulse;
use super::{Stage, is_off, optional, our_fmt, our_sink};

/// A feed that only watches, under a `name` of its own. It has the watchers that the first feed has.
pub fn second_destination(
    settings: &Settings,
    service: Service,
    name: &str,
    view: Option<View>,
) -> Vec<Stage> {
    let mut stages = Vec::new();
    if openclaw::is_expected_here(settings) {
        stages = watchers(settings, name);
    }
    if fleet::is_collector(settings) {
        let mut args = vec!["sub", "--name", name];
        if !stages.is_empty() {
            args.push("--input");
        }
        stages.push(Stage::ours("oc-nats", &args));
    }
    stages.push(our_fmt(service, view));
    stages.push(Stage::ours("oc-merge", &[]));
    stages.push(our_sink(service, &[]));
    stages
}

fn watchers(settings: &Settings, name: &str) -> Vec<Stage> {
    let named = ["--ack", "--name", name];
    let mut stages = vec![Stage::ours("oc-tail", &named)];
    if optional(settings, "OC_STAGE_PULSE", pulse(settings, name)).is_some() {
        stages.push(Stage::ours("oc-pulse", &named));
    }
    // With nobody to give orders, an alert says what to type in a shell, in the place of buttons.
    if !is_off(settings, "OC_STAGE_HEALTH") {
        stages.push(Stage::Shell(format!(
            "OWNERS= OC_FLEET_ORDERS= oc-health {}",
            named.join(" ")
        )));
    }
    stages
}
