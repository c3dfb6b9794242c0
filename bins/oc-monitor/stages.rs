//! Which commands make up each pipeline. An `OC_STAGE_…` setting replaces one with the user's own.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Result, bail};
use oc::config::fleet::{self, Role};
use oc::config::policy::Policy;
use oc::config::service::{Service, takes_orders};
use oc::config::settings::Settings;
use oc::config::view::View;
use oc::openclaw;
use oc::openclaw::gateway::client::Endpoint;
use oc::sys::time::Time;
use oc::sys::{cli, process};

use crate::destinations;
use crate::flow::Promise;
use crate::pace::Pace;

/// The name under which the monitor's stages keep their positions and state.
pub const NAME: &str = "monitor";

/// The settings of the stages that a feed cannot do without, and what each of those does.
const REQUIRED: [(&str, &str); 4] = [
    ("OC_STAGE_TAIL", "reads the sessions"),
    ("OC_STAGE_FMT", "puts events into words"),
    ("OC_STAGE_MERGE", "makes messages of the lines"),
    ("OC_STAGE_TG", "sends the messages"),
];

#[derive(Clone, PartialEq)]
pub enum Stage {
    /// One of our programs, run without a shell.
    Ours {
        program: &'static str,
        args: Vec<String>,
    },
    /// A line for the shell.
    Shell(String),
}

impl Stage {
    pub fn ours(program: &'static str, args: &[&str]) -> Stage {
        let args = args.iter().map(|arg| arg.to_string()).collect();
        Stage::Ours { program, args }
    }

    /// A source that prints one record.
    pub fn printing(record: &impl serde::Serialize) -> Result<Stage> {
        let json = serde_json::to_string(record)?;
        let word = shlex::try_quote(&json)?;
        Ok(Stage::Shell(format!("printf '%s\\n' {word}")))
    }

    /// A source that prints what this one does, and then what `next` does.
    pub fn followed_by(&self, next: &Stage) -> Result<Stage> {
        let line = format!("{}; exec {}", self.shell_line()?, next.shell_line()?);
        Ok(Stage::Shell(line))
    }

    /// The stage as it can be written between two `|`.
    pub fn shell_line(&self) -> Result<String> {
        match self {
            Stage::Ours { program, args } => {
                let mut words = vec![*program];
                words.extend(args.iter().map(String::as_str));
                Ok(shlex::try_join(words)?)
            }
            // A list of commands or a comment would reach into the next stage.
            Stage::Shell(line) if is_list(line) || line.contains('#') => {
                Ok(format!("sh -c {}", shlex::try_quote(line)?))
            }
            Stage::Shell(line) => Ok(line.clone()),
        }
    }

    /// The program alone, since the user's arguments may hold a secret.
    pub fn name(&self) -> &str {
        match self {
            Stage::Ours { program, .. } => program,
            Stage::Shell(line) => program_of(line).unwrap_or("sh"),
        }
    }

    pub fn command(&self) -> Command {
        let mut command = match self {
            Stage::Ours { program, args } => {
                let mut command = Command::new(process::sibling(program));
                command.args(args);
                command
            }
            Stage::Shell(line) => {
                let mut command = Command::new("/bin/sh");
                command.args(["-c", line]);
                command.env("PATH", path_with_our_programs());
                command
            }
        };
        // That program then tells us, by its exit status, whether a restart could help.
        if let Some(program) = self.last_program() {
            command.env(cli::SUPERVISED, program);
        }
        command
    }

    /// The program whose exit status is the stage's own. `None` if the user's line may read it first.
    fn last_program(&self) -> Option<&str> {
        match self {
            Stage::Ours { program, .. } => Some(program),
            Stage::Shell(line) if is_list(line) || line.contains('\n') => None,
            Stage::Shell(line) => program_of(line.rsplit('|').next()?),
        }
    }
}

/// Whether a line may join commands by something other than a pipe.
fn is_list(line: &str) -> bool {
    line.contains([';', '&']) || line.contains("||")
}

/// The first word of a command that does not set a variable.
fn program_of(command: &str) -> Option<&str> {
    for quote in ['"', '\''] {
        if let Some(quoted) = command.trim_start().strip_prefix(quote) {
            return quoted.split(quote).next();
        }
    }
    command.split_whitespace().find(|word| !word.contains('='))
}

/// `PATH` with our own directory first, since a service's may lack it.
fn path_with_our_programs() -> OsString {
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let mut dirs = Vec::new();
    if let Some(ours) = process::sibling("oc-tail").parent()
        && ours.is_absolute()
    {
        dirs.push(ours.to_owned());
    }
    dirs.extend(std::env::split_paths(&path));
    std::env::join_paths(dirs).unwrap_or(path)
}

fn is_off(line: &str) -> bool {
    line.eq_ignore_ascii_case("off")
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
        if !may_be_off && settings.get(setting).is_some_and(|line| is_off(&line)) {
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
    match settings.get(setting) {
        Some(line) if is_off(&line) => None,
        Some(line) => Some(Stage::Shell(line)),
        None => default,
    }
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

/// Whether a feed of these stages must pass keepalives.
pub fn promise(feed: &[Stage]) -> Promise {
    let is_users = |stage: &Stage| matches!(stage, Stage::Shell(_));
    if feed.first().is_some_and(is_users) {
        Promise::Never
    } else if feed.iter().any(is_users) {
        Promise::Unproven
    } else {
        Promise::Made
    }
}

/// Whether the feed lacks an oc-pulse that it would get now. OpenClaw may be set up after our start.
pub fn needs_pulse_added(feed: &[Stage], settings: &Settings) -> bool {
    let has_pulse = feed.iter().any(|stage| stage.name() == "oc-pulse");
    !has_pulse && settings.get("OC_STAGE_PULSE").is_none() && pulse(settings).is_some()
}

/// `None` if nobody may give orders.
fn bot(settings: &Settings, flags: &[&str]) -> Option<Stage> {
    if fleet::is_host(settings) && fleet::accepts_orders(settings) {
        return Some(Stage::ours("oc-nats", &["orders"]));
    }
    if !takes_orders(settings) {
        return None;
    }
    Some(Stage::ours("oc-bot", flags))
}

/// oc-health reports a policy that is wrong.
fn policy_stops_runs(settings: &Settings) -> bool {
    Policy::load(settings).is_ok_and(|policy| policy.may_stop_runs())
}

/// `None` if there is no gateway to watch.
fn pulse(settings: &Settings) -> Option<Stage> {
    match Endpoint::find(settings) {
        _ if !openclaw::is_expected_here(settings) => None,
        Ok(None) => None,
        // oc-pulse reports a configuration that is wrong.
        Ok(Some(_)) | Err(_) => Some(Stage::ours("oc-pulse", &["--ack", "--name", NAME])),
    }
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
    sources.extend(optional(settings, "OC_STAGE_PULSE", pulse(settings)));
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
    if optional(settings, "OC_STAGE_PULSE", pulse(settings)).is_some() {
        stages.push(Stage::ours("oc-pulse", &named));
    }
    // With nobody to give orders, an alert says what to type in a shell, in the place of buttons.
    let orders = if fleet::is_host(settings) {
        "OC_FLEET_ORDERS"
    } else {
        "OWNERS"
    };
    let health = Stage::Shell(format!("{orders}= oc-health {}", named.join(" ")));
    if optional(settings, "OC_STAGE_HEALTH", Some(health.clone())).is_some() {
        stages.push(health);
    }
    stages
}
