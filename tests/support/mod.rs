//! What the tests and the benchmark are written in: a scratch [`World`] that runs shell lines, a
//! [`Store`] of either era, a fake [`Telegram`], the services of [`post`], and a stand-in for OpenClaw's [`gateway`].

#![allow(
    dead_code,
    unused_imports,
    reason = "each test program uses its own part"
)]

pub mod agents;
pub mod gateway;
pub mod http;
pub mod nats;
pub mod phone;
pub mod post;
mod store;
mod telegram;
mod transcript;
mod world;

pub use serde_json::{Value, json};
pub use store::*;
pub use telegram::*;
pub use world::*;
