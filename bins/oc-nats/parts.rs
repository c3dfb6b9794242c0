//! Records that are over the broker's limit for a message.
//!
//! The pieces are stored first. Then a [`List`] of their places in the stream takes the record's own
//! place, with its subject and id. A reader skips the pieces, and fetches them when it meets the list.
//! So it keeps nothing in between, and a host that dies halfway leaves nothing half done.

use async_nats::jetstream::stream::{RawMessageErrorKind, Stream};
use serde::{Deserialize, Serialize};

use crate::broker::{Fault, Link};
use crate::subjects::{Content, Host};

/// The collector has to hold a record in memory, taken apart.
const LARGEST_RECORD: usize = 16 << 20;
/// Larger messages hold up all others, whatever the broker allows.
const LARGEST_MESSAGE: usize = 1 << 20;
/// The limit counts the header that holds the id.
const HEADER_ROOM: usize = 128;
/// A sequence number and its comma.
const ROOM_FOR_ONE_PLACE: usize = 21;
const LIST_START: &[u8] = br#"{"type":"parts","#;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "parts")]
pub struct List {
    pub sequences: Vec<u64>,
}

/// The most bytes of a record in one message.
pub fn size(link: &Link) -> usize {
    let message = link.client.max_payload().min(LARGEST_MESSAGE);
    message.saturating_sub(HEADER_ROOM).max(1)
}

/// The largest record that can be sent in parts of this size. Its list has to fit in a message.
pub fn largest_record(part_size: usize) -> usize {
    let most_parts = part_size.saturating_sub(HEADER_ROOM) / ROOM_FOR_ONE_PLACE;
    (most_parts.max(1) * part_size).min(LARGEST_RECORD)
}

/// The record that a message holds or lists. `None` if a part is gone, or is not this host's.
pub async fn whole(stream: &Stream, host: &Host, payload: &[u8]) -> Result<Option<Vec<u8>>, Fault> {
    if !payload.starts_with(LIST_START) {
        return Ok(Some(payload.to_vec()));
    }
    let Ok(List { sequences }) = serde_json::from_slice(payload) else {
        return Ok(None);
    };
    if !sequences.is_sorted_by(|earlier, later| earlier < later) {
        return Ok(None);
    }
    let own_subject = host.feed(Content::Part);
    let mut record = Vec::new();
    for sequence in sequences {
        let part = match stream.get_raw_message(sequence).await {
            Ok(part) => part,
            Err(error) if is_no_such_message(&error.kind()) => return Ok(None),
            Err(error) => return Err(Fault::while_trying("fetch part of a record")(error)),
        };
        let is_too_large = record.len() + part.payload.len() > LARGEST_RECORD;
        if *part.subject != own_subject || is_too_large {
            return Ok(None);
        }
        record.extend_from_slice(&part.payload);
    }
    Ok(Some(record))
}

/// Whether asking again would bring the same answer.
pub fn is_no_such_message(error: &RawMessageErrorKind) -> bool {
    match error {
        RawMessageErrorKind::NoMessageFound => true,
        RawMessageErrorKind::JetStream(refusal) => (400..500).contains(&refusal.code()),
        _ => false,
    }
}
