//! `replay`: printing what the stream holds, with no acks, as `oc-tail --all` does for the stores.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use futures_util::StreamExt;
use oc::config::settings::Settings;
use oc::sys::time::{MINUTE, Time};
use oc::wire::{Input, Output};

use crate::adopt::Adopter;
use crate::broker::{Broker, Fault, Link};
use crate::subjects::{Content, Host};
use crate::{parts, stream};

#[derive(clap::Args)]
pub struct Args {
    /// Begin with what the broker stored at this time: a date, or an age such as 2h [default: its oldest]
    #[arg(long, value_name = "TIME", value_parser = Time::parse)]
    from: Option<Time>,
    /// Only these types of record, with commas between
    #[arg(long = "type", value_name = "TYPES", value_delimiter = ',', value_parser = parse_type)]
    types: Vec<Content>,
    /// Print standard input first
    #[arg(long)]
    input: bool,
}

fn parse_type(name: &str) -> Result<Content, &'static str> {
    Content::of_type(&name.trim().to_lowercase())
        .ok_or("expected event, session, alert, notice or approval")
}

pub fn run(args: &Args, settings: &Settings) -> Result<()> {
    let mut out = Output::stdout()?;
    if args.input {
        copy_input(&mut out)?;
    }
    let broker = Broker::for_collector(settings)?;
    let adopter = Adopter::new(settings, args.input);
    let replayed = broker.with_link(async |link| replay(&link, args, &adopter, &mut out).await);
    out.flush()?;
    replayed
}

fn copy_input(out: &mut Output) -> Result<()> {
    let mut input = Input::stdin();
    while input.fill()? {
        while let Some(record) = input.take() {
            out.line(&record.line)?;
        }
    }
    Ok(out.flush()?)
}

async fn replay(link: &Link, args: &Args, adopter: &Adopter, out: &mut Output) -> Result<()> {
    let found = link.jetstream.get_stream(stream::NAME).await;
    let stream = found.map_err(Fault::while_trying("find the stream"))?;
    let last_sequence = stream.cached_info().state.last_sequence;
    let made = stream.create_consumer(passing_consumer(args)).await;
    let consumer = made.map_err(Fault::while_trying("make a consumer"))?;
    if consumer.cached_info().num_pending == 0 {
        return Ok(());
    }
    let mut messages = stream::pull(link, &consumer).await?;
    while let Some(message) = messages.next().await {
        let message = message.map_err(Fault::while_trying("read the stream"))?;
        if let Some((host, content)) = Host::of_feed(&message.subject)
            && content.is_record()
            && (args.types.is_empty() || args.types.contains(&content))
            && let Some(record) = parts::whole(&stream, &host, &message.payload).await?
            && let Ok(mut adopted) = adopter.adopt(&host, content, &record)
        {
            // Only `sub` can tell whose order a notice may answer.
            adopted.fields.shift_remove("answers");
            out.put(&adopted.fields)?;
        }
        let place = message
            .info()
            .map_err(Fault::while_trying("read the stream"))?;
        if place.pending == 0 || place.stream_sequence >= last_sequence {
            break;
        }
    }
    Ok(())
}

/// A consumer that the broker removes by itself once we have gone.
fn passing_consumer(args: &Args) -> pull::Config {
    let mut config = pull::Config {
        ack_policy: AckPolicy::None,
        inactive_threshold: MINUTE.saturating_mul(5),
        memory_storage: true,
        ..pull::Config::default()
    };
    if let Some(from) = args.from {
        let since_1970: Duration = from - Time(0);
        let start_time = (UNIX_EPOCH + since_1970).into();
        config.deliver_policy = DeliverPolicy::ByStartTime { start_time };
    }
    // Before 2.10 the broker takes only one filter.
    if let [only] = args.types[..] {
        config.filter_subject = only.on_any_host();
    }
    config
}
