//! Where OpenClaw is: its directories, its configuration and its agents.

pub mod home;
pub mod root;
pub mod secrets;
