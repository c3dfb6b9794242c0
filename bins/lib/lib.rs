//! The library behind the oc programs.
//!
//! Each folder uses only those above it in this list.
//!
//! | Folder | Its job |
//! |---|---|
//! | [`sys`] | starting and exiting, child processes, lines, JSON, time, private files |
//! | [`text`] | cleaning, cutting and masking untrusted text; numbers and tables |
//! | [`config`] | the settings and the policy |
//! | [`http`] | the HTTP client, and its proxy |
//! | [`wire`] | the records between the programs, and session keys |
//! | [`ledger`] | what survives a restart |
//! | [`markup`] | styled text, and each chat service's way to write it |
//! | [`outbox`] | planning, queueing and sending messages, for any service |
//! | [`telegram`] | Telegram's methods and errors |
//! | [`post`] | the requests and errors of Discord, Slack, Feishu and ntfy |
//! | [`openclaw`] | all that is known of OpenClaw |
//!
//! The programs are the product: this library's interface may change in any release.

pub mod config;
pub mod http;
pub mod ledger;
pub mod markup;
pub mod openclaw;
pub mod outbox;
pub mod post;
pub mod sys;
pub mod telegram;
pub mod text;
pub mod wire;
