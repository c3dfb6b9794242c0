//! Reading the input, and making of each record what the stream is to hold.

use std::collections::VecDeque;
use std::thread;

use anyhow::{Result, anyhow};
use oc::ledger::PendingAcks;
use oc::text::mask::Masker;
use oc::wire::{
    Alert, Approval, Event, Input, Mark, Notice, Record, Refusals, Session, Undelivered,
};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use xxhash_rust::xxh3::xxh3_128;

use super::masking;
use crate::subjects::{Content, Host};

/// A masked record without its acks.
pub struct Outgoing {
    pub host: Host,
    pub content: Content,
    /// The broker stores only the first message with an id.
    pub id: u128,
    pub payload: Vec<u8>,
}

/// The records of one read, and the acks that they cover.
#[derive(Default)]
pub struct Batch {
    pub records: VecDeque<Outgoing>,
    pub acks: PendingAcks,
}

/// Reads standard input in a thread of its own, one batch ahead.
pub fn start(masker: Masker, this_host: Host) -> mpsc::Receiver<Result<Batch>> {
    let (batches, receiver) = mpsc::channel(1);
    let mut intake = Intake {
        masker,
        this_host,
        refusals: Refusals::default(),
    };
    thread::spawn(move || {
        if let Err(error) = intake.read_all(&batches) {
            batches.blocking_send(Err(error)).ok();
        }
    });
    receiver
}

struct Intake {
    masker: Masker,
    this_host: Host,
    refusals: Refusals,
}

impl Intake {
    fn read_all(&mut self, batches: &mpsc::Sender<Result<Batch>>) -> Result<()> {
        let mut input = Input::stdin();
        while input.fill()? {
            let mut batch = Batch::default();
            let taken = self.take_all_read(&mut input, &mut batch);
            // What came before a refused record is still stored.
            let sent = batches.blocking_send(Ok(batch));
            sent.map_err(|_| anyhow!("nothing takes the records any more"))?;
            taken?;
        }
        Ok(())
    }

    fn take_all_read(&mut self, input: &mut Input, batch: &mut Batch) -> Result<()> {
        while let Some(record) = input.take() {
            let kind = record.kind();
            if let Some(content) = Content::of_type(&kind) {
                self.take(&record, content, batch)?;
            } else if kind == "mark" || kind == "command" {
                // A command is for this host's own oc-act, and never leaves it.
                let mark = self.refusals.read::<Mark>(&record)?;
                batch.acks.add(mark.unwrap_or_default().ack);
            } else {
                self.refusals.refuse(&record, |_| None)?;
            }
        }
        Ok(())
    }

    fn take(&mut self, record: &Record, content: Content, batch: &mut Batch) -> Result<()> {
        if !self.is_well_formed(record, content)? {
            return Ok(());
        }
        let mut fields = read_fields(record)?;
        let acks = fields.as_object_mut().and_then(|it| it.shift_remove("ack"));
        let host = match fields["host"].as_str() {
            Some(name) => Host::new(name)?,
            None => self.this_host.clone(),
        };
        let id = id_of(&fields, content, &host);
        masking::mask(&self.masker, &mut fields);
        batch.records.push_back(Outgoing {
            host,
            content,
            id,
            payload: serde_json::to_vec(&fields)?,
        });
        if let Some(acks) = acks {
            batch
                .acks
                .add(serde_json::from_value(acks).unwrap_or_default());
        }
        Ok(())
    }

    fn is_well_formed(&mut self, record: &Record, content: Content) -> Result<bool, Undelivered> {
        let refusals = &mut self.refusals;
        Ok(match content {
            Content::Event => refusals.read::<Event>(record)?.is_some(),
            Content::Session => refusals.read::<Session>(record)?.is_some(),
            Content::Alert => refusals.read::<Alert>(record)?.is_some(),
            Content::Notice => refusals.read::<Notice>(record)?.is_some(),
            Content::Approval => refusals.read::<Approval>(record)?.is_some(),
            Content::Part | Content::Check => false,
        })
    }
}

/// A model can write arguments that are too deep to take apart, or have a number too large. They
/// cannot be masked, so the event goes without them.
fn read_fields(record: &Record) -> Result<Value> {
    let error = match serde_json::from_str(&record.line) {
        Ok(fields) => return Ok(fields),
        Err(error) => error,
    };
    let Ok(mut event) = serde_json::from_str::<Event>(&record.line) else {
        return Err(anyhow!(
            "a record cannot be masked: {}",
            oc::sys::json::reason(&error)
        ));
    };
    event.raw = None;
    if let Some(tool) = &mut event.tool {
        tool.args = None;
    }
    Ok(serde_json::to_value(event)?)
}

/// An event has the same id in every run. Any other record's serves only for this run's retries.
fn id_of(fields: &Value, content: Content, host: &Host) -> u128 {
    if content != Content::Event || !fields["id"].is_string() {
        return fastrand::u128(..);
    }
    // An event's id is unique only within its transcript.
    let session = &fields["session"];
    let transcript = session.get("id").unwrap_or(&session["key"]);
    let whole_id = json!([host.name(), fields["agent"], transcript, fields["id"]]);
    xxh3_128(whole_id.to_string().as_bytes())
}
