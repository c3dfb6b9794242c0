//! `pub`: a sink that stores records in the stream.
//!
//! One thread is the [`intake`], which reads the input and does the [`masking`]. The main thread has
//! the [`sender`] store each batch, and only then redeems its acks. While the broker is away nothing
//! more is read, so the records wait where they are safe: in OpenClaw's stores.

mod intake;
mod masking;
mod sender;
mod shortening;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use oc::config::settings::Settings;
use oc::config::{fleet, host};
use oc::ledger::fleet::Heartbeat;
use oc::ledger::{Ledger, StandingAlert};
use oc::openclaw;
use oc::sys::time;
use oc::text::mask::Masker;
use oc::wire::{Input, Output, Receipt};
use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;

use crate::broker::{Broker, Fault, Link};
use crate::outage::Outage;
use crate::stream::Limits;
use crate::subjects::Host;
use intake::Batch;
pub use sender::Sender;

/// How many standing alerts a heartbeat names.
const MOST_ALERTS: usize = 20;
const LONGEST_SUBJECT: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// Be the sink of the feed with this name, and tell the collector's board which of its alerts stand
    #[arg(long)]
    name: Option<String>,
    /// How long to wait for the broker after the end of input
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = time::duration)]
    drain_timeout: Duration,
    /// Check the settings with the broker, and read nothing
    #[arg(long)]
    pub check: bool,
}

pub fn run(args: &Args, settings: &Settings) -> Result<()> {
    let host = Host::new(&host::name(settings))?;
    let broker = Broker::for_host(settings, &host)?;
    let mut publisher = Publisher {
        settings,
        feed_name: args.name.as_deref(),
        keepalive: settings.keepalive()?,
        masker: openclaw::masker(settings, &[])?,
        sender: Sender::new(Limits::load(settings)?),
        batches: intake::start(openclaw::masker(settings, &[])?, host.clone()),
        unstored: None,
        outage: Outage::new(settings, args.name.as_deref()),
        ledger: None,
        receipts: Output::stdout()?,
        host,
    };
    let mut input_ended_at = None;
    loop {
        let fault = match broker.with_link(async |link| publisher.work(&link).await) {
            Ok(()) => return Ok(()),
            Err(error) => error.downcast()?,
        };
        if let Fault::Refused(_) = fault {
            return Err(fault.into_fatal());
        }
        if Input::stdin().is_complete() {
            let ended_at = input_ended_at.get_or_insert_with(Instant::now);
            if ended_at.elapsed() >= args.drain_timeout {
                let waited = time::brief(args.drain_timeout);
                let text =
                    format!("gave up after {waited}, and what has acks will come again: {fault}");
                bail!(Fault::Away(text).into_fatal());
            }
        }
        thread::sleep(publisher.outage.note(&fault));
    }
}

struct Publisher<'a> {
    settings: &'a Settings,
    host: Host,
    feed_name: Option<&'a str>,
    keepalive: Duration,
    masker: Masker,
    sender: Sender,
    /// An error is the last thing in it.
    batches: mpsc::Receiver<Result<Batch>>,
    /// The batch that is on its way. It outlasts a connection.
    unstored: Option<Batch>,
    outage: Outage,
    /// It is opened at its first use, so that a line from a script needs none.
    ledger: Option<Ledger>,
    receipts: Output,
}

impl Publisher<'_> {
    /// Stores the input until that ends.
    async fn work(&mut self, link: &Link) -> Result<()> {
        self.sender.begin_connection();
        let mut heartbeats = tokio::time::interval(self.keepalive);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            // A host whose records are not being stored sends no heartbeat, so the collector rings.
            self.store_batch(link).await?;
            self.outage.end();
            tokio::select! {
                biased;
                _ = heartbeats.tick() => self.send_heartbeat(link).await?,
                batch = self.batches.recv() => match batch {
                    Some(batch) => self.unstored = Some(batch?),
                    None => return Ok(()),
                },
            }
        }
    }

    async fn store_batch(&mut self, link: &Link) -> Result<()> {
        if let Some(batch) = &mut self.unstored {
            self.sender.store(link, &mut batch.records).await?;
        }
        let Some(mut batch) = self.unstored.take() else {
            return Ok(());
        };
        if batch.acks.is_empty() {
            return Ok(());
        }
        let foreign = self.ledger()?.redeem_acks(&batch.acks.take())?.foreign;
        if !foreign.is_empty() {
            self.receipts.put(&Receipt {
                ack: foreign,
                ..Receipt::default()
            })?;
            self.receipts.flush()?;
        }
        Ok(())
    }

    fn ledger(&mut self) -> Result<&Ledger> {
        let ledger = match self.ledger.take() {
            Some(ledger) => ledger,
            None => Ledger::open(&self.settings.state_dir())?,
        };
        Ok(self.ledger.insert(ledger))
    }

    async fn send_heartbeat(&mut self, link: &Link) -> Result<()> {
        let heartbeat = Heartbeat {
            every: self.keepalive,
            takes_orders: fleet::accepts_orders(self.settings),
            alerts: self.standing_alerts(),
        };
        let payload = serde_json::to_vec(&heartbeat)?;
        let sent = link.client.publish(self.host.heartbeats(), payload.into());
        Ok(sent
            .await
            .map_err(Fault::while_trying("send a heartbeat"))?)
    }

    fn standing_alerts(&mut self) -> Option<Vec<StandingAlert>> {
        let name = self.feed_name?;
        let mut alerts = self.ledger().ok()?.standing_alerts(name).ok()?;
        alerts.truncate(MOST_ALERTS);
        for alert in &mut alerts {
            alert.subject = self.masker.start(&alert.subject, LONGEST_SUBJECT);
        }
        Some(alerts)
    }
}
