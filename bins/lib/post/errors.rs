//! From a service's error to what the sender does about it.
//!
//! Each service has a [`Table`] that gives its codes a [`Meaning`]. An answer with no code that the
//! table knows is judged by its HTTP status.

use std::time::Duration;

use super::client::Reply;
use crate::outbox::sink::{ErrorCause, Failure, Gone, Names, Permanent, Transient};

/// The pause after a 429 that names none.
pub const USUAL_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum Meaning {
    /// No call is to be made for this long, unless the answer says for how long.
    Pause(Duration),
    /// The trouble is the service's own, and the call may have been carried out.
    Outage,
    MessageGone,
    TooLong,
    Empty,
    /// Something else is wrong with this message.
    BadMessage,
    /// The secret is not known, and an operator has to do this.
    BadCredentials(&'static str),
    /// An operator has to do this.
    Advice(&'static str),
}

pub type Table<Code> = [(&'static [Code], Meaning)];

pub fn look_up<Code, Found>(table: &Table<Code>, code: Found) -> Option<Meaning>
where
    Code: PartialEq<Found>,
{
    let has_code = |codes: &[Code]| codes.iter().any(|known| *known == code);
    let (_, meaning) = table.iter().find(|(codes, _)| has_code(codes))?;
    Some(*meaning)
}

/// An error in the form that the service gives its own.
pub struct ServiceError {
    pub meaning: Option<Meaning>,
    /// The code and the service's words, with no secret in them.
    pub said: String,
}

/// Sorts an answer that is no success. `url_setting` is the setting that led to this server.
pub fn classify(
    reply: &Reply,
    error: Option<ServiceError>,
    names: &Names,
    url_setting: &str,
) -> Failure {
    let status = reply.status;
    let service = names.service;
    let known = error.as_ref().and_then(|error| error.meaning);
    let meaning = match (known, status) {
        (Some(meaning), _) => meaning,
        (None, 429) => Meaning::Pause(USUAL_PAUSE),
        (None, 408 | 500..) => Meaning::Outage,
        (None, 413) => Meaning::TooLong,
        // A proxy in front of the server answers with a page or JSON of its own, and any status.
        (None, _) if error.is_none() => {
            return Transient::WrongServer(format!(
                "HTTP {status}: {service} is not at that address: correct {url_setting}, or check the proxy"
            ))
            .into();
        }
        (None, 401 | 403) => Meaning::Advice("check the settings, and what they are allowed to do"),
        (None, _) => Meaning::BadMessage,
    };
    let said = error.map_or_else(|| format!("HTTP {status}"), |error| error.said);
    let needs_operator = |advice: &str, cause| Failure::NeedsOperator {
        advice: format!("{service} refused ({said}): {advice}"),
        cause,
    };
    match meaning {
        Meaning::Pause(usual) => {
            Transient::RateLimited(reply.seconds_in("retry-after").unwrap_or(usual)).into()
        }
        Meaning::Outage => Transient::NoAnswer(said).into(),
        Meaning::MessageGone => Gone::Message.into(),
        Meaning::TooLong => Permanent::TooLong.into(),
        Meaning::Empty => Permanent::Empty.into(),
        Meaning::BadMessage => Permanent::Other(said).into(),
        Meaning::BadCredentials(advice) => needs_operator(advice, ErrorCause::Credentials),
        Meaning::Advice(advice) => needs_operator(advice, ErrorCause::Other),
    }
}
