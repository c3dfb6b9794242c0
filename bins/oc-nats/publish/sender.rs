//! Storing records in their order, many at a time.
//!
//! A connection keeps the order, and one that breaks loses only its last messages. So what is sent
//! again, from the first record that was not confirmed, is in order too, and its ids remove repeats.

use std::collections::VecDeque;
use std::time::Duration;

use async_nats::jetstream::context::{PublishAckFuture, PublishError, PublishErrorKind};
use async_nats::jetstream::message::PublishMessage;

use super::intake::Outgoing;
use super::shortening::shorten;
use crate::broker::{Fault, Link};
use crate::parts;
use crate::stream::{self, Limits};
use crate::subjects::{Content, Host};

/// How many records may be unconfirmed.
const WINDOW: usize = 512;
/// The broker does not answer a request that it does not permit.
const TIME_TO_MAKE_STREAM: Duration = Duration::from_secs(2);

pub struct Sender {
    /// The limits for a stream that is missing, until we have tried to make it.
    limits: Option<Limits>,
    /// Something has been stored over this connection. Until then records go one at a time, since
    /// the stream might appear between two of them, and store the later one first.
    has_stored: bool,
}

impl Sender {
    pub fn new(limits: Limits) -> Sender {
        Sender {
            limits: Some(limits),
            has_stored: false,
        }
    }

    pub fn begin_connection(&mut self) {
        self.has_stored = false;
    }

    /// Stores a message that no reader prints.
    pub async fn probe(&mut self, link: &Link, host: &Host) -> Result<(), Fault> {
        let subject = host.feed(Content::Check);
        self.store_one(link, &subject, fastrand::u128(..), b"")
            .await?;
        Ok(())
    }

    /// Removes each record once the broker has confirmed it, so a failure leaves the others.
    pub async fn store(
        &mut self,
        link: &Link,
        records: &mut VecDeque<Outgoing>,
    ) -> Result<(), Fault> {
        let part_size = parts::size(link);
        while let Some(first) = records.front() {
            if first.payload.len() > part_size {
                self.store_in_parts(link, first, part_size).await?;
                records.pop_front();
            } else if self.has_stored {
                store_window(link, records, part_size).await?;
            } else {
                let subject = first.host.feed(first.content);
                self.store_one(link, &subject, first.id, &first.payload)
                    .await?;
                records.pop_front();
            }
        }
        Ok(())
    }

    async fn store_in_parts(
        &mut self,
        link: &Link,
        record: &Outgoing,
        size: usize,
    ) -> Result<(), Fault> {
        let largest = parts::largest_record(size);
        let shortened;
        let mut record = record;
        if record.payload.len() > largest {
            shortened = shorten(record, largest);
            record = &shortened;
        }
        let subject = record.host.feed(Content::Part);
        let mut sequences = Vec::new();
        for part in record.payload.chunks(size) {
            let stored = self.store_one(link, &subject, fastrand::u128(..), part);
            sequences.push(stored.await?);
        }
        let list = serde_json::to_vec(&parts::List { sequences }).unwrap_or_default();
        let subject = record.host.feed(record.content);
        self.store_one(link, &subject, record.id, &list).await?;
        Ok(())
    }

    /// Returns the message's place in the stream.
    async fn store_one(
        &mut self,
        link: &Link,
        subject: &str,
        id: u128,
        payload: &[u8],
    ) -> Result<u64, Fault> {
        let attempt = async || send(link, subject.to_owned(), id, payload).await?.await;
        let mut confirmed = attempt().await;
        if confirmed.as_ref().is_err_and(is_stream_missing)
            && let Some(limits) = self.limits.take()
        {
            // A host need not be allowed to do this. The collector then does it.
            let making = stream::find_or_make(link, limits);
            tokio::time::timeout(TIME_TO_MAKE_STREAM, making).await.ok();
            confirmed = attempt().await;
        }
        let sequence = confirmed.map_err(fault_of)?.sequence;
        self.has_stored = true;
        Ok(sequence)
    }
}

/// Sends the first records without waiting, up to one that needs parts, and then waits for each.
async fn store_window(
    link: &Link,
    records: &mut VecDeque<Outgoing>,
    part_size: usize,
) -> Result<(), Fault> {
    let fits = |record: &&Outgoing| record.payload.len() <= part_size;
    let mut confirmations = Vec::new();
    for record in records.iter().take(WINDOW).take_while(fits) {
        let sent = send(
            link,
            record.host.feed(record.content),
            record.id,
            &record.payload,
        );
        confirmations.push(sent.await.map_err(fault_of)?);
    }
    for confirmation in confirmations {
        confirmation.await.map_err(fault_of)?;
        records.pop_front();
    }
    Ok(())
}

async fn send(
    link: &Link,
    subject: String,
    id: u128,
    payload: &[u8],
) -> Result<PublishAckFuture, PublishError> {
    let message = PublishMessage::build()
        .message_id(format!("{id:032x}"))
        .payload(payload.to_vec().into());
    link.jetstream.send_publish(subject, message).await
}

fn is_stream_missing(error: &PublishError) -> bool {
    error.kind() == PublishErrorKind::StreamNotFound
}

fn fault_of(error: PublishError) -> Fault {
    if is_stream_missing(&error) {
        let name = stream::NAME;
        return Fault::Away(format!(
            "it has no stream {name} yet: set up the collector, which makes it"
        ));
    }
    Fault::Away(format!("cannot store a record: {error}"))
}
