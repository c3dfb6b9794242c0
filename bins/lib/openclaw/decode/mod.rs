//! What a stored line means.
//!
//! [`entry`] parses a line, and [`events`] turns the entry into the events of the wire. The other
//! modules know the words that OpenClaw puts into prompts, replies, tool calls and its index.

pub mod chat_command;
mod code_spans;
pub mod control_words;
pub mod entry;
pub mod envelope;
pub mod events;
pub mod failure;
pub mod model;
pub mod reasoning;
pub mod runtime;
pub mod status;
pub mod tools;
