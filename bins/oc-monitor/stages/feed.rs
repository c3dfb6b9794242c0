//! The stages of the monitor's own feed, by the machine's role and by who may give orders.

use anyhow::Result;
use oc::config::fleet;
use oc::config::policy::Policy;
use oc::config::service::takes_orders;
use oc::config::settings::Settings;
use oc::openclaw;
use oc::openclaw::gateway::client::Endpoint;
use oc::sys::time::Time;

use super::{NAME, Stage, optional, required, to_broker, to_chat};
use crate::flow::Keepalives;
use crate::pace::Pace;

/// Whether a feed of these stages must pass keepalives.
pub fn keepalives_of(feed: &[Stage]) -> Keepalives {
    let is_users = |stage: &Stage| matches!(stage, Stage::Shell(_));
    if feed.first().is_some_and(is_users) {
        Keepalives::NotRequired
    } else if feed.iter().any(is_users) {
        Keepalives::RequiredOnceSeen
    } else {
        Keepalives::Required
    }
}

/// Whether the feed lacks an oc-pulse that it would get now. OpenClaw may be set up after our start.
pub fn needs_pulse_added(feed: &[Stage], settings: &Settings) -> bool {
    let has_pulse = feed.iter().any(|stage| stage.name() == "oc-pulse");
    !has_pulse && settings.get("OC_STAGE_PULSE").is_none() && pulse(settings, NAME).is_some()
}

/// `None` if nobody may give orders.
fn bot(settings: &Settings, flags: &[&str]) -> Option<Stage> {
    if fleet::is_host(settings) && fleet::accepts_orders(settings) {
        return Some(Stage::ours("oc-nats", &["orders"]));
    }
    if !takes_orders(settings) {
        return None;
    }
    let mut flags = flags.to_vec();
    // oc-bot takes a broker for a sign that a later stage carries orders to other hosts.
    if settings.get("NATS_URL").is_some() && !carries_orders_to_hosts(settings) {
        flags.push("--no-fleet");
    }
    Some(Stage::ours("oc-bot", &flags))
}

fn carries_orders_to_hosts(settings: &Settings) -> bool {
    let runs_nats = |stage| settings.get(stage).is_some_and(|it| it.contains("oc-nats"));
    let after_bot = ["OC_STAGE_HEALTH", "OC_STAGE_ACT", "OC_STAGE_FILTER"];
    fleet::is_collector(settings) || after_bot.into_iter().any(runs_nats)
}

/// oc-health reports a policy that is wrong.
fn policy_stops_runs(settings: &Settings) -> bool {
    Policy::load(settings).is_ok_and(|policy| policy.may_stop_runs())
}

/// Whether a person or the policy may have the feed stop a run, which needs more than the right to read.
pub fn may_control_gateway(settings: &Settings) -> bool {
    bot(settings, &[]).is_some() || policy_stops_runs(settings)
}

/// `None` if there is no gateway to watch.
pub(super) fn pulse(settings: &Settings, name: &str) -> Option<Stage> {
    // oc-pulse reports a configuration that is wrong.
    if !openclaw::is_expected_here(settings) || matches!(Endpoint::find(settings), Ok(None)) {
        return None;
    }
    Some(Stage::ours("oc-pulse", &["--ack", "--name", name]))
}

/// The whole feed. `resume_from` is where to begin if the ledger has no positions.
pub fn feed(settings: &Settings, pace: Pace, resume_from: Option<Time>) -> Result<Vec<Stage>> {
    if !openclaw::is_expected_here(settings) {
        return to_chat(settings, hosts_alone(settings));
    }
    let resume_from = resume_from.map(|time| time.to_string());
    let keepalive = humantime::format_duration(pace.keepalive).to_string();
    let mut tail_args = vec!["--ack", "--name", NAME, "--keepalive", &keepalive];
    if let Some(time) = &resume_from {
        tail_args.extend(["--from", time]);
    }
    let tail = Stage::ours("oc-tail", &tail_args);
    let mut health_args = vec!["--ack", "--name", NAME];
    // A source of the user's own may read other stores than the usual ones.
    if settings.get("OC_STAGE_TAIL").is_none() {
        health_args.push("--stores");
    }
    let health = Stage::ours("oc-health", &health_args);
    let mut sources = vec![required(settings, "OC_STAGE_TAIL", tail)];
    sources.extend(optional(settings, "OC_STAGE_PULSE", pulse(settings, NAME)));
    let bot = optional(settings, "OC_STAGE_BOT", bot(settings, &[]));
    let act = act(settings, bot.is_some() || policy_stops_runs(settings));
    sources.extend(bot);
    sources.extend(optional(settings, "OC_STAGE_HEALTH", Some(health)));
    // The hosts have judged their own records, so those join the feed after oc-health.
    if fleet::is_collector(settings) {
        sources.push(Stage::ours("oc-nats", &["sub", "--name", NAME, "--input"]));
    }
    sources.extend(act);
    if fleet::is_host(settings) {
        return Ok(to_broker(settings, sources, &["--name", NAME]));
    }
    to_chat(settings, sources)
}

fn act(settings: &Settings, may_get_commands: bool) -> Option<Stage> {
    let ours = may_get_commands.then(|| Stage::ours("oc-act", &["--name", NAME]));
    optional(settings, "OC_STAGE_ACT", ours)
}

/// The sources of a collector that has no OpenClaw.
fn hosts_alone(settings: &Settings) -> Vec<Stage> {
    let bot = optional(settings, "OC_STAGE_BOT", bot(settings, &["--no-input"]));
    let act = act(settings, bot.is_some());
    let mut args = vec!["sub", "--name", NAME, "--keepalive"];
    if bot.is_some() {
        args.push("--input");
    }
    let sub = Stage::ours("oc-nats", &args);
    [bot, Some(sub), act].into_iter().flatten().collect()
}
