//! Talking to the running gateway: asking how it is, and asking it to do something. It owns every write.

pub mod client;
pub mod command;
pub mod hooks;
pub mod jobs;
pub mod status;
