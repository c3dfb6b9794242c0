//! `--check`: would this machine's part in the fleet work?

use std::io::{self, Write};

use anyhow::Result;
use oc::config::settings::Settings;
use oc::config::{fleet, host};

use crate::broker::{Broker, Fault};
use crate::publish::Sender;
use crate::stream::{self, Limits};
use crate::subjects::{self, Host};

/// Uses each subject of a host. The broker takes things in order, so once it has stored the last
/// message, it has refused any other that it would.
pub fn host(settings: &Settings) -> Result<()> {
    let host = Host::new(&host::name(settings))?;
    let broker = Broker::for_host(settings, &host)?;
    let takes_orders = settings.is_on("OC_FLEET_ORDERS")?;
    let mut sender = Sender::new(Limits::load(settings)?);
    broker.with_link(async |link| {
        if takes_orders {
            let subscribed = link.client.subscribe(host.orders()).await;
            subscribed.map_err(Fault::while_trying("listen for orders"))?;
        }
        // The collector takes no notice of an empty heartbeat.
        let sent = link.client.publish(host.heartbeats(), "".into()).await;
        sent.map_err(Fault::while_trying("send a heartbeat"))?;
        Ok(sender.probe(&link, &host).await?)
    })?;
    let orders = if fleet::accepts_orders(settings) {
        "takes orders"
    } else {
        "takes no orders"
    };
    let address = broker.address();
    Ok(writeln!(
        io::stdout(),
        "{address}: {host} may publish, and {orders}"
    )?)
}

pub fn collector(settings: &Settings) -> Result<()> {
    Host::new(&host::name(settings))?;
    let broker = Broker::for_collector(settings)?;
    let limits = Limits::load(settings)?;
    let found = broker.with_link(async |link| {
        let subscribed = link.client.subscribe(subjects::ALL_HEARTBEATS).await;
        subscribed.map_err(Fault::while_trying("listen for heartbeats"))?;
        let stream = stream::open(&link, limits).await?;
        let info = stream.cached_info();
        Ok(format!(
            "stream {} holds {}, and keeps {}",
            stream::NAME,
            oc::text::plural(info.state.messages, "record"),
            stream::describe_limits(&info.config)
        ))
    })?;
    Ok(writeln!(io::stdout(), "{}: {found}", broker.address())?)
}
