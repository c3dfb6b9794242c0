//! Which commands make up each pipeline. An `OC_STAGE_…` setting replaces one with the user's own.
//!
//! A [`Stage`] is one command. This file has the way from records to a chat, which every pipeline
//! shares. [`feed()`] puts the monitor's sources before that, and [`second_destination`] those of a
//! pipeline that only watches.

mod feed;
mod second;
mod stage;

use anyhow::{Result, bail};
use oc::config::fleet::{self, Role};
use oc::config::service::Service;
use oc::config::settings::Settings;
use oc::config::view::View;

use crate::destinations;
pub use feed::{feed, keepalives_of, may_control_gateway, needs_pulse_added};
pub use second::second_destination;
pub use stage::Stage;

/// The name under which the monitor's stages keep their positions and state.
pub const NAME: &str = "monitor";

/// The settings of the stages that a feed cannot do without, and what each of those does.
const REQUIRED: [(&str, &str); 4] = [
    ("OC_STAGE_TAIL", "reads the sessions"),
    ("OC_STAGE_FMT", "puts events into words"),
    ("OC_STAGE_MERGE", "makes messages of the lines"),
    ("OC_STAGE_TG", "sends the messages"),
];

/// Whether an `OC_STAGE_…` setting leaves its stage out.
pub fn is_off(settings: &Settings, setting: &str) -> bool {
    let line = settings.get(setting);
    line.is_some_and(|line| line.eq_ignore_ascii_case("off"))
}

/// Fails if a setting leaves out a stage that the feed needs.
pub fn check(settings: &Settings) -> Result<()> {
    let role = Role::load(settings)?;
    settings.is_on("OC_FLEET_ORDERS")?;
    if role != Role::Off && settings.get("NATS_URL").is_none() {
        bail!(
            "OC_FLEET needs NATS_URL: run `oc-monitor setup --fleet {}`",
            role.name()
        );
    }
    for (setting, job) in REQUIRED {
        let may_be_off = role == Role::Collector && setting == "OC_STAGE_TAIL";
        if !may_be_off && is_off(settings, setting) {
            bail!(
                "{setting} cannot be off, since that stage {job}: remove the setting, or give a command in its place"
            );
        }
    }
    Ok(())
}

/// The stage that a setting names, or else `default`. [`check`] reports an `off`.
fn required(settings: &Settings, setting: &str, default: Stage) -> Stage {
    optional(settings, setting, None).unwrap_or(default)
}

/// As [`required`], for a stage that `off` leaves out.
fn optional(settings: &Settings, setting: &str, default: Option<Stage>) -> Option<Stage> {
    if is_off(settings, setting) {
        return None;
    }
    settings.get(setting).map(Stage::Shell).or(default)
}

/// The program that sends to a service.
pub fn our_sink(service: Service, flags: &[&str]) -> Stage {
    match service {
        Service::Telegram => Stage::ours("oc-tg", flags),
        _ => Stage::ours("oc-post", &[&[service.name()], flags].concat()),
    }
}

/// oc-fmt, writing for a service. Without a `view` it shows what `OC_VIEW` says.
pub fn our_fmt(service: Service, view: Option<View>) -> Stage {
    let mut args = Vec::new();
    if service != Service::Telegram {
        args.extend(["--markup", service.name()]);
    }
    if let Some(view) = view {
        args.extend(["--view", view.name()]);
    }
    Stage::ours("oc-fmt", &args)
}

/// The view that a service starts at, if that is not the usual one and the user has chosen none.
pub fn first_view(service: Service, settings: &Settings) -> Option<View> {
    if settings.get("OC_VIEW").is_none() && destinations::has_small_quota(service, settings) {
        return Some(View::Alerts);
    }
    None
}

/// The stages that turn events and notices into the ops that send and edit messages.
pub fn wording(settings: &Settings, service: Service) -> Vec<Stage> {
    let fmt = our_fmt(service, first_view(service, settings));
    let merge = Stage::ours("oc-merge", &[]);
    let mut stages = Vec::new();
    stages.extend(optional(settings, "OC_STAGE_FILTER", None));
    stages.push(required(settings, "OC_STAGE_FMT", fmt));
    stages.push(required(settings, "OC_STAGE_MERGE", merge));
    stages
}

/// The filters in the feed that are the user's own, and that only read and print.
pub fn custom_filters(settings: &Settings) -> Vec<Stage> {
    let mut names = vec!["OC_STAGE_HEALTH", "OC_STAGE_FILTER"];
    if !fleet::is_host(settings) {
        names.extend(["OC_STAGE_FMT", "OC_STAGE_MERGE"]);
    }
    let custom = |name| optional(settings, name, None);
    names.into_iter().filter_map(custom).collect()
}

/// `sources`, and the stages that take their records to the broker.
fn to_broker(settings: &Settings, mut sources: Vec<Stage>, flags: &[&str]) -> Vec<Stage> {
    sources.extend(optional(settings, "OC_STAGE_FILTER", None));
    sources.push(Stage::ours("oc-nats", &[&["pub"], flags].concat()));
    sources
}

/// `sources`, and the stages that take their records to the feed's chat. A host's is the collector's.
pub fn to_chat(settings: &Settings, sources: Vec<Stage>) -> Result<Vec<Stage>> {
    if fleet::is_host(settings) {
        return Ok(to_broker(settings, sources, &[]));
    }
    let service = Service::of_feed(settings)?;
    let mut stages = sources;
    stages.extend(wording(settings, service));
    stages.push(required(settings, "OC_STAGE_TG", our_sink(service, &[])));
    Ok(stages)
}

/// The ways for the monitor's own alerts, each with fewer of the user's stages than the one before.
/// After those come the second destinations.
///
/// Any of those stages may be what the alert is about. The filter is in none, since it may drop alerts.
pub fn alert_routes(settings: &Settings) -> Result<Vec<Vec<Stage>>> {
    let service = Service::of_feed(settings)?;
    let our_merge = Stage::ours("oc-merge", &[]);
    let fmt = required(settings, "OC_STAGE_FMT", our_fmt(service, None));
    let merge = required(settings, "OC_STAGE_MERGE", our_merge.clone());
    let sink = required(settings, "OC_STAGE_TG", our_sink(service, &[]));
    let mut routes = vec![
        vec![fmt, merge, sink.clone()],
        vec![our_fmt(service, None), our_merge.clone(), sink],
    ];
    if fleet::is_host(settings) {
        routes = vec![vec![Stage::ours(
            "oc-nats",
            &["pub", "--drain-timeout", "10s"],
        )]];
    }
    for service in destinations::all(settings)? {
        let sink = our_sink(service, &[]);
        routes.push(vec![our_fmt(service, None), our_merge.clone(), sink]);
    }
    routes.dedup();
    Ok(routes)
}

/// A collector's stage that passes its input on, and adds what the hosts have published since `from`.
pub fn replay(settings: &Settings, from: &str) -> Option<Stage> {
    let args = [
        "replay",
        "--input",
        "--type",
        "event,session",
        "--from",
        from,
    ];
    fleet::is_collector(settings).then(|| Stage::ours("oc-nats", &args))
}
