//! Telegram's Bot API, as a [`Sink`](crate::outbox::Sink) for the outbox.
//!
//! [`Telegram`] words the requests and [`errors`] sorts the refusals. An [`api::Api`] carries a
//! request to the server, and [`config`] reads the settings. [`updates`] is the way back.

pub mod api;
pub mod config;
pub mod errors;
mod keyboard;
pub mod owners;
mod requests;
pub mod updates;

pub use requests::{FoundChat, Telegram};
