//! Reading sessions through a gateway, where their files are out of reach.
//!
//! A [`RemoteGateway`] keeps a read-only connection, and names its [`RemoteAgent`]s. An agent has a
//! [`Row`] for each session, and gives a session's last [`Message`]s as a [`Page`]. The gateway's
//! events are no transcript, so each is only a [`Hint`] that some session is worth reading.

mod connection;
mod hints;
mod message;
mod pages;
mod rows;

pub use connection::{RemoteAgent, RemoteGateway, Unreadable, Wake};
pub use hints::Hint;
pub use message::{Message, header_line};
pub use pages::{Depth, Form, Page};
pub use rows::{Row, Rows};
