//! `setup`: from a service's secret to a tested settings file.
//!
//! It asks for the settings of [`telegram`] or of another service ([`post`]), sends a test message,
//! and only then saves. If there is a feed already, another service becomes a [`second`] destination.
//! For a feed to Telegram it offers to add an [`owner`]. With `--gateway` it sets up the [`gateway`] instead.
//! With `--fleet` it first makes the machine one end of a [`fleet`].

mod budget;
mod file;
mod fleet;
mod gateway;
mod owner;
mod policy;
mod post;
mod second;
mod telegram;
mod view;

use std::io::{self, BufRead, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use oc::config::fleet::Role;
use oc::config::policy::Policy;
use oc::config::service::Service;
use oc::config::settings::Settings;
use oc::config::view::View;
use oc::sys::cli;
use oc::warn;
use oc::wire::Receipt;

use crate::console::say;
use crate::sink::{self, Values};
use crate::{destinations, stages};

const TEST_MESSAGE: &str = r#"{"type":"op","op":"send","key":"setup","text":"✅ oc can write here. This is where the feed will be."}"#;
const PROXY_VARIABLES: [&str; 3] = ["HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(clap::Args)]
pub struct Setup {
    /// telegram, discord, slack, feishu or ntfy: the feed's, or a second one beside it [default: OC_TO]
    #[arg(long, value_name = "SERVICE", conflicts_with = "gateway")]
    to: Option<Service>,
    /// Take the settings of an existing .env
    #[arg(long, value_name = "FILE")]
    import: Option<PathBuf>,
    /// The chat, as CHAT_ID or SLACK_CHANNEL names it
    #[arg(long, allow_hyphen_values = true)]
    chat: Option<String>,
    /// Nothing else uses this bot, so its updates may be read to find the chat
    #[arg(long)]
    exclusive: bool,
    /// Pair with the OpenClaw gateway at this address, and leave Telegram's settings alone
    #[arg(long, value_name = "URL", conflicts_with_all = ["import", "chat", "exclusive"])]
    gateway: Option<String>,
    /// Let one more person give orders from the chat, by a one-time code
    #[arg(long, conflicts_with = "gateway")]
    owner: bool,
    /// What the chat shows: all, turns or alerts [default: ask]
    #[arg(long, conflicts_with = "gateway")]
    view: Option<View>,
    /// Add a daily budget of this many dollars to the policy [default: ask]
    #[arg(long, value_name = "DOLLARS", value_parser = budget::parse_dollars, conflicts_with = "gateway")]
    budget: Option<f64>,
    /// Be a fleet's host or its collector, or with off neither; it asks for NATS_URL
    #[arg(long, value_name = "ROLE", conflicts_with = "gateway")]
    fleet: Option<Role>,
    /// Let the collector give orders to this host [default: ask]
    #[arg(long, requires = "fleet")]
    orders: bool,
}

impl Setup {
    pub fn run(&self, settings: &Settings) -> Result<()> {
        match (&self.gateway, self.fleet) {
            (Some(url), _) => gateway::run(url, settings)?,
            (None, Some(role)) => self.run_for_fleet(role, settings)?,
            (None, None) => self.run_for_chat(settings)?,
        }
        for gap in destinations::gaps(&Settings::load()?) {
            warn!("{gap}");
        }
        Ok(())
    }

    fn is_about_chat(&self) -> bool {
        self.to.is_some()
            || self.import.is_some()
            || self.chat.is_some()
            || self.exclusive
            || self.owner
            || self.view.is_some()
    }

    /// The end of a setup that has changed something beside a feed's chat.
    fn finish_change(&self, settings: &Settings) -> Result<()> {
        self.add_given_budget(settings)?;
        say("next: oc-monitor restart")
    }

    fn add_given_budget(&self, settings: &Settings) -> Result<()> {
        match self.budget {
            Some(dollars) => budget::add(dollars, settings),
            None => Ok(()),
        }
    }

    fn run_for_fleet(&self, role: Role, settings: &Settings) -> Result<()> {
        if role == Role::Host && self.is_about_chat() {
            bail!(cli::usage(
                "a host has no chat: give the chat's flags on the collector"
            ));
        }
        if role != Role::Host && self.orders {
            bail!(cli::usage(
                "--orders is for --fleet host: a collector takes them by --owner"
            ));
        }
        fleet::join(role, self.orders, settings)?;

        let settings = Settings::load()?;
        let lacks_chat = role != Role::Host && !has_saved_feed(&settings)?;
        if self.is_about_chat() || (lacks_chat && can_get_chat(&settings)?) {
            return self.run_for_chat(&settings);
        }
        if lacks_chat {
            self.add_given_budget(&settings)?;
            return say("this machine has no chat yet\nnext: oc-monitor setup");
        }
        self.finish_change(&settings)
    }

    fn run_for_chat(&self, settings: &Settings) -> Result<()> {
        let is_host = Role::load(settings)? == Role::Host;
        // Each host has budgets of its own.
        if is_host && self.budget.is_some() && !self.is_about_chat() {
            return self.finish_change(settings);
        }
        if is_host && (self.to.is_none() || self.owner) {
            bail!(
                "this machine is a fleet's host, so its chat is the collector's: \
                 `--fleet off` ends that, and `--to SERVICE` adds a second destination"
            );
        }
        let feed = Service::of_feed(settings)?;
        let service = self.to.unwrap_or(feed);
        self.check_flags(service, feed)?;
        let asks_for_more = self.import.is_some()
            || self.chat.is_some()
            || self.exclusive
            || self.view.is_some()
            || self.budget.is_some();
        if self.owner && settings.is_saved("CHAT_ID") && !asks_for_more {
            owner::add()?;
            return say("next: oc-monitor restart");
        }
        let is_second = is_host || (service != feed && has_feed(feed, settings));
        if is_second {
            // Its pipeline goes in the policy, so a mistake there is found before anything is saved.
            Policy::load(settings)?;
        }

        let mut values = match service {
            Service::Telegram => self.telegram_values(settings)?,
            _ => self.post_values(service, settings)?,
        };
        send_test_message(service, &values)?;
        add_route_variables(service, &mut values);
        if !is_second && (service != Service::Telegram || settings.is_saved("OC_TO")) {
            values.insert("OC_TO".into(), service.name().into());
        }
        let path = Settings::path();
        file::save(&path, &values)?;
        say(format!("sent a test message, and saved {}", path.display()))?;

        let settings = Settings::load()?;
        if is_second {
            second::add(service, self.view_of_second(service, &settings)?, &settings)?;
            return self.finish_change(&settings);
        }
        self.finish_feed(service, &values, &settings)
    }

    fn check_flags(&self, service: Service, feed: Service) -> Result<()> {
        let has_telegrams_flags = self.import.is_some() || self.exclusive;
        if has_telegrams_flags && service != Service::Telegram {
            bail!(cli::usage("--import and --exclusive are for --to telegram"));
        }
        if self.chat.is_some() && !matches!(service, Service::Telegram | Service::Slack) {
            bail!(cli::usage(format!(
                "{service} takes no --chat: its URL names the place"
            )));
        }
        if self.owner && (service != Service::Telegram || feed != Service::Telegram) {
            bail!(cli::usage(
                "--owner needs the feed to go to Telegram, since no other takes orders"
            ));
        }
        Ok(())
    }

    fn post_values(&self, service: Service, settings: &Settings) -> Result<Values> {
        let values = post::values(service, self.chat.as_deref(), settings)?;
        // For Feishu the test message is the only full check, so one request less is made.
        if service != Service::Feishu {
            say(sink::run(service, &["--check"], &values, "")?)?;
        }
        Ok(values)
    }

    fn finish_feed(&self, service: Service, saved: &Values, settings: &Settings) -> Result<()> {
        if let Some(view) = self.view_of_feed(service, saved, settings)? {
            let values = Values::from([("OC_VIEW".to_owned(), view.name().to_owned())]);
            file::save(&Settings::path(), &values)?;
        }
        if self.owner {
            owner::add()?;
        } else if service == Service::Telegram {
            owner::offer()?;
        }
        match self.budget {
            Some(dollars) => budget::add(dollars, settings)?,
            None => budget::offer(settings)?,
        }
        say("next: oc-monitor start")
    }

    fn view_of_feed(
        &self,
        service: Service,
        saved: &Values,
        settings: &Settings,
    ) -> Result<Option<View>> {
        if self.view.is_some() || saved.contains_key("OC_VIEW") {
            return Ok(self.view);
        }
        if let Some(view) = stages::first_view(service, settings) {
            say(format!(
                "{service} has a small quota, so it gets only alerts; OC_VIEW changes that"
            ))?;
            return Ok(Some(view));
        }
        view::choose()
    }

    /// Beside a feed, push notifications are for alerts on any server.
    fn view_of_second(&self, service: Service, settings: &Settings) -> Result<Option<View>> {
        if self.view.is_some() {
            Ok(self.view)
        } else if service == Service::Ntfy || destinations::has_small_quota(service, settings) {
            Ok(Some(View::Alerts))
        } else {
            view::choose()
        }
    }
}

fn has_saved_feed(settings: &Settings) -> Result<bool> {
    let mut required = Service::of_feed(settings)?.required_settings().iter();
    Ok(required.all(|name| settings.is_saved(name)) || settings.is_saved("OC_STAGE_TG"))
}

/// Whether a person, the environment or the rest of the input can give a chat's settings.
fn can_get_chat(settings: &Settings) -> Result<bool> {
    if is_interactive() || destinations::is_set_up(Service::of_feed(settings)?, settings) {
        return Ok(true);
    }
    Ok(!io::stdin().lock().fill_buf()?.trim_ascii().is_empty())
}

fn has_feed(service: Service, settings: &Settings) -> bool {
    destinations::is_set_up(service, settings) || settings.get("OC_STAGE_TG").is_some()
}

/// The test has a ledger of its own, so that one which fails leaves nothing waiting.
fn send_test_message(service: Service, values: &Values) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut values = values.clone();
    values.insert("OC_STATE_DIR".into(), scratch.path().display().to_string());
    values.insert("OC_TOPICS".into(), "off".into());
    let printed = sink::run(service, &["--drain-timeout", "30s"], &values, TEST_MESSAGE)?;
    let receipt: Receipt =
        serde_json::from_str(&printed).context("the test message has no receipt")?;
    if let Some(error) = receipt.error {
        bail!("{service} refused the test message: {error}");
    }
    Ok(())
}

/// The test passed with these in the environment, and a service would not have them.
fn add_route_variables(service: Service, values: &mut Values) {
    let server = match service {
        Service::Telegram => Some("TELEGRAM_API_URL"),
        Service::Slack => Some("SLACK_API_URL"),
        Service::Discord | Service::Feishu | Service::Ntfy => None,
    };
    for name in server.into_iter().chain(PROXY_VARIABLES) {
        let found = from_environment(&name.to_lowercase()).or_else(|| from_environment(name));
        if let Some(value) = found {
            values.entry(name.into()).or_insert(value);
        }
    }
}

fn from_environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_interactive() -> bool {
    io::stdin().is_terminal()
}

/// Reads an answer. The question shows only on a terminal.
fn ask(question: &str) -> Result<String> {
    if is_interactive() {
        write!(io::stderr(), "{question} ")?;
    }
    read_answer()
}

fn read_answer() -> Result<String> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok(without_padding(&line))
}

/// A value without the spaces and quotes that come along when it is pasted.
fn without_padding(line: &str) -> String {
    let is_padding = |c: char| c.is_whitespace() || matches!(c, BYTE_ORDER_MARK | '"' | '\'');
    line.trim_matches(is_padding).to_owned()
}
