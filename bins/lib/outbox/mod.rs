//! Planning, queueing and sending messages, for any chat service.

pub mod planner;
