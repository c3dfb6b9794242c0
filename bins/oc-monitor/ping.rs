//! Fetching `OC_PING_URL`, so that an outside service rings when the machine or the feed dies.
//!
//! Only a keepalive that has come through leads to a ping. The fetching has a thread of its own, so
//! a slow server holds nothing up. Whoever knows the URL can silence the service, so no message has it.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use anyhow::Result;
use oc::config::settings::Settings;
use oc::http;
use oc::sys::tls::{self, Trust};
use ureq::Agent;
use ureq::http::Uri;

use crate::condition;
use crate::log::Log;
use crate::pace::Pace;

const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Ping {
    url: Uri,
    agent: Agent,
}

/// The way to the thread that pings.
pub struct Pinger(SyncSender<()>);

impl Pinger {
    /// A keepalive that comes while the thread is busy is dropped, since it would be stale.
    pub fn hear_of_keepalive(&self) {
        let _ = self.0.try_send(());
    }
}

impl Ping {
    /// `None` if no URL is set.
    pub fn load(settings: &Settings) -> Result<Option<Ping>> {
        let Some(text) = settings.get("OC_PING_URL") else {
            return Ok(None);
        };
        let url = http::parse_url("OC_PING_URL", &text, "https://host/path")?;
        let config = Agent::config_builder()
            .proxy(http::proxy(settings, &url)?)
            .timeout_global(Some(TIMEOUT));
        let agent = tls::agent(config.build(), Trust::Authorities);
        Ok(Some(Ping { url, agent }))
    }

    pub fn spawn(self, settings: Arc<Settings>, pace: Pace, log: Arc<Log>) -> Pinger {
        let (sender, keepalives) = mpsc::sync_channel(0);
        std::thread::spawn(move || self.serve(&keepalives, &settings, pace, &log));
        Pinger(sender)
    }

    fn serve(&self, keepalives: &Receiver<()>, settings: &Settings, pace: Pace, log: &Log) {
        let mut next_ping = Instant::now();
        let mut last_outcome = Ok(());
        while keepalives.recv().is_ok() {
            let now = Instant::now();
            if now < next_ping || !condition::problems(settings).is_empty() {
                continue;
            }
            let outcome = self.fetch();
            // After a failure, the next keepalive brings another try.
            if outcome.is_ok() {
                next_ping = now + pace.least_between_pings();
            }
            if outcome != last_outcome {
                match &outcome {
                    Ok(()) => log.line("oc-monitor: OC_PING_URL answers again"),
                    Err(why) => log.line(&format!("oc-monitor: cannot fetch OC_PING_URL: {why}")),
                }
            }
            last_outcome = outcome;
        }
    }

    /// The library's own words may quote the URL, so they are not passed on.
    fn fetch(&self) -> Result<(), String> {
        match self.agent.get(&self.url).call() {
            Ok(_) => Ok(()),
            Err(ureq::Error::StatusCode(status)) => Err(format!("it answered HTTP {status}")),
            Err(ureq::Error::Timeout(_)) => Err("it did not answer in time".into()),
            Err(ureq::Error::HostNotFound) => Err("its host was not found".into()),
            Err(ureq::Error::Io(error)) => Err(error.kind().to_string()),
            Err(_) => Err("the connection, the proxy or the answer was bad".into()),
        }
    }
}
