//! Asking the running gateway to do something. It owns every write.

pub mod command;
pub mod hooks;
pub mod jobs;
