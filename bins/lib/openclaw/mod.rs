//! All that is known of OpenClaw: its directories, tables, file names, envelopes and commands.
//!
//! A [`Root`] is a path that the user gave. It holds [`Store`]s, one for each agent, and a store
//! holds the transcripts of that agent's sessions. There are two eras of storage: JSONL files until
//! OpenClaw 2026.7, and SQLite from 2026.8. A [`Transcript`] reads the same in both. A [`Reader`] turns
//! the entries after a [`Position`] into events, each once.
//!
//! Each folder uses only those before it:
//!
//! - [`decode`] turns one stored entry into events.
//! - `storage` reads lines from files, tables and archives.
//! - [`discover`] finds the stores, the configuration and the secrets.
//! - `remote` reads sessions through a gateway instead. It and `discover` use [`gateway::client`].
//! - `prices` estimates what a call cost, where OpenClaw did not record it.
//! - [`transcript`] knows a store's transcripts, and reads each thing in them once.
//! - [`follow`] keeps up with many stores, and [`gateway`] has OpenClaw itself make changes.
//! - [`clean`] backs a session up before such a change, and looks for proof after it.

pub mod clean;
pub mod decode;
pub mod discover;
pub mod follow;
pub mod gateway;
mod hashing;
mod presence;
mod prices;
mod remote;
mod storage;
pub mod transcript;
mod values;

pub use decode::entry::{Entry, LINE_LIMIT};
pub use discover::location::{Location, resolved};
pub use discover::root::Root;
pub use discover::secrets::masker;
pub use presence::is_expected_here;
pub use prices::Pricer;
pub use storage::database::SchemaNumber;
pub use storage::errors::explain;
pub use storage::index::Effort;
pub use transcript::deduplicator::Deduplicator;
pub use transcript::events::Selection;
pub use transcript::keywords::Keywords;
pub use transcript::naming::{LookupError, find_session};
pub use transcript::position::Position;
pub use transcript::reader::Reader;
pub use transcript::segments::Transcript;
pub use transcript::store::{Reach, Store};
pub use transcript::stores::{Coverage, OpenedStores, open_stores, open_stores_within};
pub use transcript::summary::HOST;

use hashing::{hash, hash_on};
use values::some;
