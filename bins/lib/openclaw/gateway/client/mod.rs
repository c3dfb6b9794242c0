//! A client for the gateway's WebSocket protocol.
//!
//! An [`Endpoint`] is a gateway's [`Address`] and its secret, found as OpenClaw's own command finds
//! them. [`Connection::open`] logs in there with a [`Scope`], and then makes calls and receives
//! [`Event`]s. Whoever wants to stay connected asks a [`Backoff`] when to try again. [`examine`]
//! and [`pair`] are for setting up.

mod address;
mod backoff;
mod connection;
mod device;
mod endpoint;
mod error;
mod events;
mod frame;
mod login;
mod scope;
mod setup;
mod socket;
mod tls;
mod worker;

pub use address::Address;
pub use backoff::Backoff;
pub use connection::Connection;
pub use endpoint::Endpoint;
pub(super) use endpoint::LocalHooks;
pub use error::{Fault, GatewayError};
pub use events::{Event, Received, Topic};
pub use login::Hello;
pub use scope::Scope;
pub use setup::{examine, pair, probe};
