//! The records, in the order in which a pipeline makes them.
//!
//! `oc-tail` writes an [`Event`] or a [`Session`]. Watchers add an [`Alert`] or a [`Notice`]. `oc-fmt`
//! turns these into a [`Block`], `oc-merge` turns blocks into an [`Op`], and a sink answers with a
//! [`Receipt`]. A [`Mark`] carries acks when there is no other record for them.
//! A [`Command`] asks `oc-act` to do something, and an [`Approval`] asks a person.
//!
//! Fields are only ever added, and a reader ignores those that it does not know. An optional field
//! may also be null, because jq writes null for a field that its input lacked.

mod alert;
mod command;
mod delivery;
mod event;
#[cfg(test)]
mod schema;
mod session;

pub use crate::config::subject::SessionKind;
pub use alert::{Alert, Level, Notice};
pub use command::{Action, Approval, ApprovalState, Button, Command};
pub use delivery::{
    AlertTag, Aside, Attachment, Block, Mark, Markup, Op, OutboxState, Receipt, Topic, Verb,
};
pub use event::{Event, Kind, Origin, Raw, Tool, Usage};
pub use session::{Context, Forecast, Session, SessionRef};

/// Opaque strings that travel down the pipe, and are redeemed once the text before them is safe.
pub type Acks = Vec<String>;
