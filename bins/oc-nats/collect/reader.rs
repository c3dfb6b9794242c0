//! The thread that talks to the broker for `sub`.
//!
//! JetStream sends what was not acknowledged again only after a wait, behind newer messages. That
//! would break the order within a session. So each connection makes the durable consumer anew, just
//! after what the sink has stored. The ledger is the authority on that; the consumer's own record
//! of it serves when the ledger is lost, and shows an operator how far behind we are.

use std::convert::Infallible;
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull};
use async_nats::jetstream::stream::{ConsumerErrorKind, Stream};
use async_nats::jetstream::{self, ErrorCode};
use async_nats::{Client, Subject};
use futures_util::{FutureExt, StreamExt};
use oc::sys::time::DAY;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};

use super::News;
use super::checkpoints::Checkpoints;
use super::progress::{Place, Stamp};
use crate::broker::{Broker, Fault, Link};
use crate::outage::Outage;
use crate::parts;
use crate::stream::{self, Limits};
use crate::subjects::{self, Content, Host};

const MOST_IN_BATCH: usize = 256;
const BYTES_IN_BATCH: usize = 256 << 10;
/// What is not acknowledged is ours to ask for again, so the broker is to wait as good as for ever.
const ACK_WAIT: Duration = DAY.saturating_mul(365);
const UNLIMITED: i64 = -1;
const TRYING_TO_READ: &str = "read the stream";

#[derive(Clone, Copy)]
pub enum GiveUp {
    AtAnyFault,
    WhenRefused,
    /// Another feed passes through us, and must go on.
    Never,
}

/// A connection is ready.
pub struct Opened {
    pub place: Place,
    /// The stream is not the one that was read before, or has lost its end.
    pub was_replaced: bool,
    /// The oldest message that the stream still has.
    pub first_sequence: u64,
    pub limits: String,
    pub client: Client,
    /// Tasks that are started here end with the connection.
    pub runtime: Handle,
}

pub struct Delivery {
    pub stamp: Stamp,
    /// `None` for a message that is no record, such as a part.
    pub record: Option<Received>,
}

pub struct Received {
    pub host: Host,
    pub content: Content,
    /// `None` if it came in parts, and one is gone.
    pub payload: Option<Vec<u8>>,
}

pub struct Reader {
    pub consumer_name: String,
    pub limits: Limits,
    pub stored: watch::Receiver<Option<Place>>,
    /// The highest number that is known to have been in the stream.
    pub read_up_to: u64,
    pub outage: Outage,
    pub news: mpsc::Sender<News>,
}

/// One connection's reading.
struct Reading {
    stream: Stream,
    messages: pull::Stream,
    /// How many messages the consumer has delivered.
    delivered: u64,
    /// Where to acknowledge each batch.
    replies: Checkpoints<Subject>,
    backlog: Backlog,
}

/// What the stream held at the opening.
#[derive(PartialEq)]
enum Backlog {
    EndsAt(u64),
    Delivered,
    /// The collector has been told that it is delivered.
    Reported,
}

impl Reader {
    pub fn run(mut self, broker: &Broker, gives_up: GiveUp) {
        let Err(error) = self.keep_reading(broker, gives_up);
        self.news.blocking_send(News::Failed(error)).ok();
    }

    fn keep_reading(&mut self, broker: &Broker, gives_up: GiveUp) -> Result<Infallible> {
        loop {
            let Err(error) = broker.with_link(async |link| self.read(&link).await);
            let fault: Fault = error.downcast()?;
            if let (GiveUp::AtAnyFault, _) | (GiveUp::WhenRefused, Fault::Refused(_)) =
                (gives_up, &fault)
            {
                return Err(fault.into_fatal());
            }
            let pause = self.outage.note(&fault);
            self.news.blocking_send(News::Lost(fault)).ok();
            thread::sleep(pause);
        }
    }

    async fn tell(&self, news: News) -> Result<()> {
        let sent = self.news.send(news).await;
        sent.map_err(|_| anyhow!("nothing takes the records any more"))
    }

    async fn read(&mut self, link: &Link) -> Result<Infallible> {
        let subscribed = link.client.subscribe(subjects::ALL_HEARTBEATS).await;
        let mut heartbeats = subscribed.map_err(Fault::while_trying("listen for heartbeats"))?;
        let mut reading = self.open(link).await?;
        self.outage.end();
        loop {
            if reading.backlog == Backlog::Delivered {
                reading.backlog = Backlog::Reported;
                self.tell(News::CaughtUp).await?;
            }
            tokio::select! {
                biased;
                Ok(()) = self.stored.changed() => self.acknowledge(link, &mut reading).await?,
                Some(message) = heartbeats.next() => self.take_heartbeat(&message).await?,
                first = reading.messages.next() => {
                    let batch = reading.batch_from(first).await?;
                    if let Some(last) = batch.last() {
                        self.read_up_to = self.read_up_to.max(last.stamp.sequence);
                    }
                    self.tell(News::Deliveries(batch)).await?;
                }
            }
        }
    }

    async fn take_heartbeat(&self, message: &async_nats::Message) -> Result<()> {
        if let Some(host) = Host::of_heartbeats(&message.subject)
            && let Some(heartbeat) = super::hosts::read_heartbeat(&message.payload)
        {
            self.tell(News::Heartbeat(host, heartbeat)).await?;
        }
        Ok(())
    }

    /// One acknowledgement covers all before it.
    async fn acknowledge(&mut self, link: &Link, reading: &mut Reading) -> Result<()> {
        let stored = self.stored.borrow_and_update().map_or(0, |it| it.sequence);
        if let Some(reply) = reading.replies.take_up_to(stored) {
            let sent = link.client.publish(reply, "".into()).await;
            sent.map_err(Fault::while_trying("acknowledge"))?;
        }
        Ok(())
    }

    async fn open(&mut self, link: &Link) -> Result<Reading> {
        let stream = stream::open(link, self.limits).await?;
        let known = *self.stored.borrow_and_update();
        let was_replaced = match known {
            Some(place) => !self.is_same_stream(&stream, place).await?,
            None => false,
        };
        let (place, consumer) = match known {
            Some(place) if was_replaced => self.resume_by_time(&stream, place).await?,
            Some(place) => (place, self.make_consumer(&stream, after(place)).await?),
            None => {
                let place = self.first_place(&stream).await?;
                (place, self.make_consumer(&stream, after(place)).await?)
            }
        };
        let info = stream.cached_info();
        self.tell(News::Opened(Box::new(Opened {
            place,
            was_replaced,
            first_sequence: info.state.first_sequence,
            limits: stream::describe_limits(&info.config),
            client: link.client.clone(),
            runtime: Handle::current(),
        })))
        .await?;
        // A place of the epoch before must not be taken for one of this.
        let is_taken_up = |stored: &Option<Place>| stored.is_some_and(|it| it.epoch == place.epoch);
        self.stored.wait_for(is_taken_up).await?;

        let backlog = match consumer.cached_info().num_pending {
            0 => Backlog::Delivered,
            _ => Backlog::EndsAt(info.state.last_sequence),
        };
        Ok(Reading {
            messages: stream::pull(link, &consumer).await?,
            delivered: 0,
            replies: Checkpoints::new(),
            backlog,
            stream,
        })
    }

    /// A broker that loses its disk, or its last writes in a power cut, gives out the same numbers again.
    async fn is_same_stream(&self, stream: &Stream, place: Place) -> Result<bool, Fault> {
        let info = stream.cached_info();
        if info.state.last_sequence < self.read_up_to {
            return Ok(false);
        }
        if let Some(stamp) = place.last_read {
            match stream.get_raw_message(stamp.sequence).await {
                Ok(message) => return Ok(SystemTime::from(message.time) == stamp.at),
                Err(error) if parts::is_no_such_message(&error.kind()) => {}
                Err(error) => return Err(Fault::while_trying(TRYING_TO_READ)(error)),
            }
        }
        Ok(SystemTime::from(info.created) == place.stream_created)
    }

    async fn resume_by_time(
        &mut self,
        stream: &Stream,
        old: Place,
    ) -> Result<(Place, PullConsumer), Fault> {
        let start = match old.last_read {
            Some(stamp) => DeliverPolicy::ByStartTime {
                start_time: (stamp.at + Duration::from_nanos(1)).into(),
            },
            None => DeliverPolicy::All,
        };
        let consumer = self.make_consumer(stream, start).await?;
        let place = Place {
            epoch: old.epoch + 1,
            stream_created: stream.cached_info().created.into(),
            sequence: consumer.cached_info().delivered.stream_sequence,
            last_read: None,
        };
        self.read_up_to = place.sequence;
        Ok((place, consumer))
    }

    /// Where a name begins that the ledger does not know.
    async fn first_place(&self, stream: &Stream) -> Result<Place, Fault> {
        let info = stream.cached_info();
        let mut sequence = 0;
        // What was discarded before the very first reader came has been read by nobody, and is reported.
        if info.state.consumer_count > 0 {
            sequence = info.state.first_sequence.saturating_sub(1);
            let mut consumers = stream.consumers();
            while let Some(consumer) = consumers.next().await {
                let consumer = consumer.map_err(Fault::while_trying("list the consumers"))?;
                if consumer.name == self.consumer_name {
                    sequence = acknowledged_by(&consumer);
                }
            }
        }
        Ok(Place {
            epoch: 1,
            stream_created: info.created.into(),
            sequence,
            last_read: None,
        })
    }

    async fn make_consumer(
        &self,
        stream: &Stream,
        start: DeliverPolicy,
    ) -> Result<PullConsumer, Fault> {
        if let Err(error) = stream.delete_consumer(&self.consumer_name).await
            && !is_no_such_consumer(&error.kind())
        {
            return Err(Fault::while_trying("replace the consumer")(error));
        }
        let made = stream.create_consumer(pull::Config {
            durable_name: Some(self.consumer_name.clone()),
            deliver_policy: start,
            ack_policy: AckPolicy::All,
            ack_wait: ACK_WAIT,
            max_ack_pending: UNLIMITED,
            ..pull::Config::default()
        });
        made.await.map_err(Fault::while_trying("make the consumer"))
    }
}

fn after(place: Place) -> DeliverPolicy {
    DeliverPolicy::ByStartSequence {
        start_sequence: place.sequence + 1,
    }
}

fn acknowledged_by(consumer: &jetstream::consumer::Info) -> u64 {
    let before_start = match consumer.config.deliver_policy {
        DeliverPolicy::ByStartSequence { start_sequence } => start_sequence.saturating_sub(1),
        _ => 0,
    };
    consumer.ack_floor.stream_sequence.max(before_start)
}

fn is_no_such_consumer(error: &ConsumerErrorKind) -> bool {
    matches!(error, ConsumerErrorKind::JetStream(refusal) if refusal.error_code() == ErrorCode::CONSUMER_NOT_FOUND)
}

type Pulled = Option<Result<jetstream::Message, pull::MessagesError>>;

impl Reading {
    /// A message, and those after it that need no waiting.
    async fn batch_from(&mut self, first: Pulled) -> Result<Vec<Delivery>, Fault> {
        let mut batch = Vec::new();
        let mut bytes = 0;
        let mut pulled = first;
        loop {
            let message = pulled.ok_or_else(|| Fault::Away("the consumer has ended".into()))?;
            let message = message.map_err(Fault::while_trying(TRYING_TO_READ))?;
            let delivery = self.delivery_of(&message).await?;
            let sequence = delivery.stamp.sequence;
            let payload = delivery.record.as_ref().and_then(|it| it.payload.as_ref());
            bytes += payload.map_or(0, Vec::len);
            batch.push(delivery);

            let has_room = batch.len() < MOST_IN_BATCH && bytes < BYTES_IN_BATCH;
            if has_room && let Some(next) = self.messages.next().now_or_never() {
                pulled = next;
                continue;
            }
            if let Some(reply) = message.message.reply {
                self.replies.push(sequence, reply);
            }
            return Ok(batch);
        }
    }

    async fn delivery_of(&mut self, message: &jetstream::Message) -> Result<Delivery, Fault> {
        let info = message
            .info()
            .map_err(Fault::while_trying(TRYING_TO_READ))?;
        self.delivered += 1;
        if info.consumer_sequence != self.delivered {
            // It would look like one that the limits have discarded.
            return Err(Fault::Away("a message went astray on its way here".into()));
        }
        let stamp = Stamp {
            sequence: info.stream_sequence,
            at: info.published.into(),
        };
        if let Backlog::EndsAt(end) = self.backlog
            && (stamp.sequence >= end || info.pending == 0)
        {
            self.backlog = Backlog::Delivered;
        }
        let record = match Host::of_feed(&message.subject) {
            Some((host, content)) if content.is_record() => Some(Received {
                payload: parts::whole(&self.stream, &host, &message.payload).await?,
                host,
                content,
            }),
            _ => None,
        };
        Ok(Delivery { stamp, record })
    }
}
