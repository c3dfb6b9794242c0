//! Talking to the running gateway: asking how it is, and asking it to do something. It owns every write.

pub mod approvals;
pub mod client;
pub mod control;
mod fields;
pub mod hooks;
pub mod jobs;
pub mod status;
