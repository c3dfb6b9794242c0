//! All that is known of OpenClaw: its directories, tables, file names, envelopes and commands.
//!
//! A [`Root`] is a path that the user gave. It holds [`Store`]s, one for each agent, and a store
//! holds transcripts. Whatever the era, a transcript opens as a [`Transcript`] of sources of lines. A
//! [`Reader`] turns the lines after its [`Position`] into events, each once.

pub mod decode;
pub mod discover;
pub mod follow;
pub mod gateway;
mod storage;
pub mod transcript;

pub use decode::entry::{Entry, LINE_LIMIT};
pub use discover::root::{Location, Root, resolved};
pub use discover::secrets::masker;
pub use transcript::deduplicator::Deduplicator;
pub use transcript::naming::find_session;
pub use transcript::position::Position;
pub use transcript::reader::Reader;
pub use transcript::segments::Transcript;
pub use transcript::store::Store;
pub use transcript::stores::{Coverage, OpenedStores, open_stores};
pub use transcript::summary::HOST;

use crate::sys::time::Time;

/// A hash that is stored in the ledger, so it must never change. 48 bits keep tokens short.
fn hash(bytes: impl AsRef<[u8]>) -> u64 {
    hash_on(0, bytes)
}

/// Continues a hash.
fn hash_on(before: u64, bytes: impl AsRef<[u8]>) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(bytes.as_ref(), before) >> 16
}

/// Whether a stored time is wrong for being later than `now`. Clocks may differ by a second.
fn is_future(time: Time, now: Time) -> bool {
    time - now > std::time::Duration::from_secs(1)
}

fn some(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}
