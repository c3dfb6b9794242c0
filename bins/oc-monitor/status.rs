//! `status`: what the lock, the ledger and the supervisor's own note say.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use oc::config::fleet::Role;
use oc::config::service::Service;
use oc::config::settings::Settings;
use oc::ledger::Ledger;
use oc::sys::cli::Format;
use oc::sys::time::{self, Time};
use oc::text::plural;
use oc::wire::OutboxState;
use serde::Serialize;

use crate::condition::{self, Problem};
use crate::console::say;
use crate::fleet::{self, HostStatus};
use crate::run_note::{PipelineNote, RunNote};
use crate::{config_files, destinations, lock, progress, sink};

/// The exit status that init scripts use for a service that is not running.
const STOPPED: u8 = 3;

pub fn print(settings: &Settings, format: Format) -> Result<ExitCode> {
    let state_dir = settings.state_dir();
    let pid = lock::running(&state_dir);
    let now = Time::now();
    let mut status = Status::new(pid, RunNote::load(&state_dir), now);
    if let Err(error) = status.read_ledger(settings) {
        status.set_present_error(format!("{error:#}"));
    }
    if status.running {
        status.set_problems(condition::problems(settings));
    }
    match format {
        Format::Json => say(serde_json::to_string(&status)?)?,
        Format::Table => status.print_table(now)?,
    }
    if !status.running {
        Ok(ExitCode::from(STOPPED))
    } else if status.problems.is_empty() {
        Ok(ExitCode::SUCCESS)
    } else {
        Ok(ExitCode::FAILURE)
    }
}

/// The `status` record.
#[derive(Default, Serialize)]
#[serde(tag = "type", rename = "status")]
struct Status {
    running: bool,
    pid: Option<i32>,
    uptime_seconds: Option<u64>,
    restarts: u64,
    stores: Vec<String>,
    last_event: Option<Time>,
    last_delivery: Option<Time>,
    waiting: u32,
    set_aside: usize,
    last_error: Option<String>,
    last_error_at: Option<Time>,
    problems: Vec<Problem>,
    /// The files of settings and policy that have changed since it started.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changed: Vec<String>,
    pipelines: Vec<PipelineNote>,
    destinations: Vec<DestinationStatus>,
    /// `host` or `collector`.
    #[serde(skip_serializing_if = "Option::is_none")]
    fleet: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hosts: Vec<HostStatus>,
}

/// All the chats of one service.
#[derive(Default, Serialize)]
struct DestinationStatus {
    service: &'static str,
    last_delivery: Option<Time>,
    waiting: u32,
    set_aside: usize,
    /// Why what waits has not gone out.
    error: Option<String>,
}

impl DestinationStatus {
    fn of(service: Service, chats: Vec<OutboxState>) -> DestinationStatus {
        let mut status = DestinationStatus {
            service: service.name(),
            ..DestinationStatus::default()
        };
        for chat in chats {
            status.waiting += chat.waiting;
            status.set_aside += chat.set_aside.len();
            status.last_delivery = status.last_delivery.max(chat.delivered);
            if chat.waiting > 0 && chat.error.is_some() {
                status.error = chat.error;
            }
        }
        status
    }

    fn describe(&self, now: Time) -> String {
        let mut line = format!(
            "{}: last delivery {}, {} waiting, {} set aside",
            self.service,
            age(self.last_delivery, now),
            self.waiting,
            self.set_aside
        );
        if let Some(error) = &self.error {
            line.push_str(&format!("; {error}"));
        }
        line
    }
}

impl Status {
    fn new(pid: Option<i32>, note: RunNote, now: Time) -> Status {
        let mut status = Status {
            running: pid.is_some(),
            pid,
            restarts: note.restarts,
            ..Status::default()
        };
        if status.running {
            status.uptime_seconds = note.started.map(|started| (now - started).as_secs());
            status.pipelines = note.pipelines;
            status.changed = config_files::changed(&note.config_files);
        }
        if let Some(error) = note.error {
            status.last_error = Some(error.text);
            status.last_error_at = Some(error.at);
        }
        status
    }

    /// An error that still stands has no time.
    fn set_present_error(&mut self, error: String) {
        self.last_error = Some(error);
        self.last_error_at = None;
    }

    fn set_problems(&mut self, problems: Vec<Problem>) {
        if let Some(gravest) = problems.first() {
            self.set_present_error(gravest.text.clone());
        }
        self.problems = problems;
    }

    fn read_ledger(&mut self, settings: &Settings) -> Result<()> {
        self.fleet = match Role::load(settings)? {
            Role::Off => None,
            role => Some(role.name()),
        };
        let Some(ledger) = Ledger::existing(&settings.state_dir())? else {
            return Ok(());
        };
        self.hosts = fleet::hosts(settings, &ledger)?;
        self.stores = progress::stores(&ledger)?;
        self.last_event = progress::last_event(&ledger, Time::now())?;
        for service in destinations::all(settings)? {
            self.add_destination(DestinationStatus::of(service, sink::outbox(service)?));
        }
        Ok(())
    }

    fn add_destination(&mut self, destination: DestinationStatus) {
        self.waiting += destination.waiting;
        self.set_aside += destination.set_aside;
        self.last_delivery = self.last_delivery.max(destination.last_delivery);
        // A chat's error stands until its next delivery, so it is newer than the monitor's.
        // Only the error that stopped the monitor matters more.
        let was_stopped_by_error = !self.running && self.last_error.is_some();
        if let Some(error) = &destination.error
            && !was_stopped_by_error
        {
            self.set_present_error(error.clone());
        }
        self.destinations.push(destination);
    }

    fn print_table(&self, now: Time) -> Result<()> {
        say(self.headline())?;
        for problem in &self.problems {
            let kind: &str = problem.kind.into();
            print_row(&kind.to_uppercase(), &problem.text)?;
        }
        if let Some(advice) = config_files::advice(&self.changed) {
            print_row("note", &advice)?;
        }
        if let Some(role) = self.fleet {
            print_row("fleet", role)?;
        }
        for host in &self.hosts {
            print_row("host", &describe_host(host, now))?;
        }
        print_row("stores", self.stores.first().map_or("none", String::as_str))?;
        for store in self.stores.iter().skip(1) {
            print_row("", store)?;
        }
        print_row("last event", &age(self.last_event, now))?;
        if self.fleet != Some(Role::Host.name()) {
            print_row("last delivery", &age(self.last_delivery, now))?;
            let waiting = format!("{}, and {} set aside", self.waiting, self.set_aside);
            print_row("waiting", &waiting)?;
        }
        for destination in &self.destinations {
            print_row("destination", &destination.describe(now))?;
        }
        for pipeline in &self.pipelines {
            print_row("pipeline", &describe(pipeline))?;
        }
        let mut error = self.last_error.as_deref().unwrap_or("none").to_owned();
        if self.last_error_at.is_some() {
            error = format!("{}: {error}", age(self.last_error_at, now));
        }
        print_row("last error", &error)
    }

    fn headline(&self) -> String {
        let Some(pid) = self.pid else {
            return "stopped".into();
        };
        let uptime = time::brief(Duration::from_secs(self.uptime_seconds.unwrap_or_default()));
        let restarts = plural(self.restarts, "restart");
        let headline = format!("running as process {pid}, up {uptime}, {restarts}");
        if self.problems.is_empty() {
            headline
        } else {
            format!("{headline}, but unwell")
        }
    }
}

fn describe(pipeline: &PipelineNote) -> String {
    let state = if pipeline.running {
        "running"
    } else {
        "waiting to start again"
    };
    let restarts = plural(pipeline.restarts, "restart");
    format!("{}: {state}, {restarts}", pipeline.name)
}

fn describe_host(host: &HostStatus, now: Time) -> String {
    let state = if host.quiet {
        "QUIET, last heard"
    } else {
        "heard"
    };
    let orders = match host.takes_orders {
        Some(true) => ", takes orders",
        Some(false) => ", takes no orders",
        None => "",
    };
    format!(
        "{}: {state} {}{orders}",
        host.name,
        age(Some(host.heard), now)
    )
}

fn print_row(label: &str, value: &str) -> Result<()> {
    say(format!("{label:14} {value}"))
}

fn age(time: Option<Time>, now: Time) -> String {
    match time {
        None => "none".into(),
        Some(time) if time.is_ahead_of(now) => {
            format!("dated {} ahead of the clock", time::brief(time - now))
        }
        Some(time) => format!("{} ago", time::brief(now - time)),
    }
}
