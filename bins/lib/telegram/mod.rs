//! Telegram's Bot API, as a [`Sink`](crate::outbox::Sink) for the outbox.
//!
//! [`Telegram`] words the requests and [`errors`] sorts the refusals. An [`api::Api`] carries a
//! request to the server, and [`config`] reads the settings.

pub mod api;
pub mod config;
pub mod errors;
mod requests;

pub use requests::{FoundChat, Telegram};
