//! `orders`: a host's filter that adds the collector's commands to the feed, for `oc-act`.
//!
//! A command is a request and is never stored, so none waits for a host that is away. Whatever goes
//! wrong here, the input is passed on.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use anyhow::{Result, ensure};
use futures_util::StreamExt;
use oc::config::host;
use oc::config::settings::Settings;
use oc::sys::cli;
use oc::warn;
use oc::wire::Command;
use oc::wire::relay::Feed;

use crate::broker::{Broker, Fault, Link};
use crate::outage::Outage;
use crate::subjects::Host;

/// The broker does not confirm a subscription, but it refuses one within this.
const TIME_TO_REFUSE: Duration = Duration::from_millis(200);

pub fn run(settings: &Settings) -> Result<()> {
    let feed = Arc::new(Feed::stdout()?);
    cli::exit_when_unread();
    thread::spawn({
        let feed = feed.clone();
        let settings = settings.clone();
        move || {
            let Err(error) = keep_listening(&settings, &feed);
            if !cli::is_closed_pipe(&error) {
                warn!("no orders are taken: {error:#}");
            }
        }
    });
    let unfinished_line = feed.relay(io::stdin().lock())?;
    Ok(feed.close(&unfinished_line)?)
}

fn keep_listening(settings: &Settings, feed: &Feed) -> Result<Infallible> {
    ensure!(
        settings.is_on("OC_FLEET_ORDERS")?,
        "this host has not opted in: set OC_FLEET_ORDERS=on"
    );
    let host = Host::new(&host::name(settings))?;
    let broker = Broker::for_host(settings, &host)?;
    let mut outage = Outage::new(settings, None);
    loop {
        let Err(error) =
            broker.with_link(async |link| listen(&link, &host, feed, &mut outage).await);
        thread::sleep(outage.note(&error.downcast()?));
    }
}

async fn listen(link: &Link, host: &Host, feed: &Feed, outage: &mut Outage) -> Result<Infallible> {
    let subscribed = link.client.subscribe(host.orders()).await;
    let mut requests = subscribed.map_err(Fault::while_trying("listen for orders"))?;
    tokio::time::sleep(TIME_TO_REFUSE).await;
    outage.end();
    while let Some(request) = requests.next().await {
        let (Some(reply), Some(command)) = (request.reply, command_in(&request.payload, host))
        else {
            continue;
        };
        feed.print(&command)?;
        let confirmed = link.client.publish(reply, "".into()).await;
        confirmed.map_err(Fault::while_trying("confirm an order"))?;
    }
    Err(Fault::Away("the subscription to orders has ended".into()).into())
}

/// Without an id a command could act twice, and without a time it would never lapse.
fn command_in(payload: &[u8], host: &Host) -> Option<Command> {
    let command: Command = serde_json::from_slice(payload).ok()?;
    let is_for_this_host = command.host.as_deref() == Some(host.name());
    let is_complete = command.id.is_some() && command.ts.is_some();
    (is_for_this_host && is_complete).then_some(command)
}
