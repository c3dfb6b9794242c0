//! All that is known of OpenClaw: its directories, tables, file names, envelopes and commands.
//!
//! A [`Root`] is a path that the user gave. It holds [`Store`]s, one for each agent, and a store
//! holds transcripts. Whatever the era, a transcript opens as a [`Transcript`] of sources of lines. A
//! [`Reader`] turns the lines after its [`Position`] into events, each once.

pub mod decode;
pub mod discover;
pub mod follow;
pub mod gateway;
mod hashing;
mod storage;
pub mod transcript;
mod values;

pub use decode::entry::{Entry, LINE_LIMIT};
pub use discover::root::{Location, Root, resolved};
pub use discover::secrets::masker;
pub use storage::errors::is_access_denied;
pub use transcript::deduplicator::Deduplicator;
pub use transcript::naming::{LookupError, find_session};
pub use transcript::position::Position;
pub use transcript::reader::Reader;
pub use transcript::segments::Transcript;
pub use transcript::store::Store;
pub use transcript::stores::{Coverage, OpenedStores, open_stores};
pub use transcript::summary::HOST;

use hashing::{hash, hash_on};
use values::{is_future, some};
