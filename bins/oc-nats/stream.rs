//! The one stream, its limits, and pulling messages from it.

use std::time::Duration;

use anyhow::{Result, bail};
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::stream::{Config, DiscardPolicy, Stream};
use oc::config::settings::Settings;
use oc::sys::time::{self, DAY};

use crate::broker::{Fault, Link};
use crate::subjects;

pub const NAME: &str = "OC";

const MEGABYTE: f64 = 1e6;
const USUAL_AGE: Duration = DAY.saturating_mul(7);
const USUAL_BYTES: i64 = 1_000_000_000;
/// For how long the broker remembers ids, to drop what a host sends again after a crash.
const IDS_KEPT_FOR: Duration = DAY;

const MESSAGES_IN_PULL: usize = 1024;
const BYTES_IN_PULL: usize = 4 << 20;
/// A consumer that has been silent for two of these is taken for lost.
const PULL_HEARTBEAT: Duration = Duration::from_secs(10);
const PULL_LASTS: Duration = Duration::from_secs(30);

/// The limits that the user has set.
#[derive(Clone, Copy)]
pub struct Limits {
    age: Option<Duration>,
    bytes: Option<i64>,
}

impl Limits {
    pub fn load(settings: &Settings) -> Result<Limits> {
        let age = match settings.get("NATS_MAX_AGE") {
            None => None,
            Some(text) => match time::duration(&text) {
                Ok(age) if age >= Duration::from_secs(1) => Some(age),
                _ => bail!("NATS_MAX_AGE is {text:?}: it must be a duration such as 7d"),
            },
        };
        let megabytes = settings.number::<f64>("NATS_MAX_MB", "megabytes")?;
        let bytes = megabytes.map(|megabytes| (megabytes * MEGABYTE) as i64);
        if bytes == Some(0) {
            bail!("NATS_MAX_MB is 0: it must be a number of megabytes");
        }
        Ok(Limits { age, bytes })
    }

    fn applied_to(self, mut config: Config) -> Config {
        if let Some(age) = self.age {
            config.max_age = age;
            config.duplicate_window = IDS_KEPT_FOR.min(age);
        }
        if let Some(bytes) = self.bytes {
            config.max_bytes = bytes;
        }
        config
    }
}

/// The stream, which is made if there is none.
pub async fn find_or_make(link: &Link, limits: Limits) -> Result<Stream, Fault> {
    let config = limits.applied_to(Config {
        name: NAME.to_owned(),
        subjects: vec![subjects::ALL_FEEDS.to_owned()],
        max_age: USUAL_AGE,
        max_bytes: USUAL_BYTES,
        discard: DiscardPolicy::Old,
        duplicate_window: IDS_KEPT_FOR,
        // A host chooses where the broker's answers to it go, and one must not pass for a request to purge.
        deny_purge: true,
        deny_delete: true,
        ..Config::default()
    });
    let found = link.jetstream.get_or_create_stream(config).await;
    found.map_err(|error| {
        Fault::Away(format!(
            "cannot find or make the stream {NAME}: {error}: \
             turn JetStream on, and give it room for NATS_MAX_MB"
        ))
    })
}

/// As [`find_or_make`], and a stream that is there gets the limits that are set.
pub async fn open(link: &Link, limits: Limits) -> Result<Stream, Fault> {
    let mut stream = find_or_make(link, limits).await?;
    let present = &stream.cached_info().config;
    let wanted = limits.applied_to(present.clone());
    if wanted != *present {
        let failed = Fault::while_trying("change the stream's limits");
        link.jetstream.update_stream(wanted).await.map_err(failed)?;
        let failed = Fault::while_trying("look at the stream");
        stream.info().await.map_err(failed)?;
    }
    Ok(stream)
}

/// `7d or 1000 MB`.
pub fn describe_limits(config: &Config) -> String {
    let mut limits = Vec::new();
    if !config.max_age.is_zero() {
        limits.push(time::brief(config.max_age));
    }
    if config.max_bytes > 0 {
        limits.push(format!("{} MB", config.max_bytes as f64 / MEGABYTE));
    }
    if config.max_messages > 0 {
        limits.push(format!("{} records", config.max_messages));
    }
    if limits.is_empty() {
        return "everything".to_owned();
    }
    limits.join(" or ")
}

/// A consumer's messages. Only so many are asked for ahead, so memory stays flat under a backlog.
pub async fn pull(link: &Link, consumer: &PullConsumer) -> Result<pull::Stream, Fault> {
    // A message that is larger than a pull would never come.
    let bytes = BYTES_IN_PULL.max(link.client.max_payload().saturating_mul(4));
    let pulls = consumer
        .stream()
        .max_messages_per_batch(MESSAGES_IN_PULL)
        .max_bytes_per_batch(bytes)
        .heartbeat(PULL_HEARTBEAT)
        .expires(PULL_LASTS);
    let messages = pulls.messages().await;
    messages.map_err(Fault::while_trying("read the stream"))
}
