//! Where OpenClaw is: its directories, its configuration and its agents.
//!
//! A [`root::Root`] is a path that the user gave, and leads to a [`location::Location`] for each
//! store under it. [`home`] and [`config`] say where things are when the user gave no path.

mod agents;
pub mod config;
pub mod heartbeats;
pub mod home;
pub mod location;
pub(super) mod resolver;
pub mod root;
pub mod runtimes;
pub mod secrets;
pub mod source;
pub mod windows;
pub mod workspaces;
