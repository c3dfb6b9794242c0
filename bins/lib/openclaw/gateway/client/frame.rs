//! The JSON object in each WebSocket message: a request, its reply, or an event.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::GatewayError;
use crate::sys::json;

pub(super) enum Frame {
    Reply {
        id: String,
        answer: Answer,
    },
    Event {
        name: String,
        payload: Payload,
    },
    /// A type that a later release may add.
    Unknown,
}

pub(super) type Payload = Box<RawValue>;
pub(super) type Answer = Result<Payload, Refusal>;

/// The `error` of a reply.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Refusal {
    pub(super) code: String,
    pub(super) message: String,
    pub(super) details: Value,
}

pub(super) fn request(id: &str, method: &str, params: &Value) -> String {
    json!({ "type": "req", "id": id, "method": method, "params": params }).to_string()
}

pub(super) fn parse(bytes: &[u8]) -> Result<Frame, GatewayError> {
    #[derive(Deserialize)]
    struct Fields {
        r#type: String,
        id: Option<String>,
        ok: Option<bool>,
        event: Option<String>,
        payload: Option<Payload>,
        error: Option<Refusal>,
    }
    // JavaScript cuts text in the middle of a character, and serde refuses the half that is left.
    let fields: Fields = decode(&json::mend(bytes))?;
    let payload = fields.payload.unwrap_or_default();
    let missing = |what: &str| GatewayError::Malformed(what.to_owned());
    Ok(match fields.r#type.as_str() {
        "res" => Frame::Reply {
            id: fields.id.ok_or_else(|| missing("a reply has no id"))?,
            answer: match fields.ok {
                Some(true) => Ok(payload),
                _ => Err(fields.error.unwrap_or_default()),
            },
        },
        "event" => Frame::Event {
            name: fields
                .event
                .ok_or_else(|| missing("an event has no name"))?,
            payload,
        },
        _ => Frame::Unknown,
    })
}

pub(super) fn decode<T: DeserializeOwned>(text: &str) -> Result<T, GatewayError> {
    serde_json::from_str(text).map_err(|error| {
        // The parser's own message quotes the value, which could be a secret.
        let what = if error.is_data() {
            "JSON of another shape"
        } else {
            "not JSON"
        };
        GatewayError::Malformed(format!("{what}, at column {}", error.column()))
    })
}
