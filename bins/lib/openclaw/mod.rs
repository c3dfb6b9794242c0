//! All that is known of OpenClaw: its directories, tables, file names, envelopes and commands.
//!
//! A [`Root`] is a path that the user gave. It holds [`Store`]s, one for each agent, and a store
//! holds transcripts. Whatever the era, a transcript opens as a [`Chain`] of sources of lines. A
//! [`Reader`] turns the lines after its [`Position`] into events, each once.

mod archive;
pub mod backup;
mod chain;
pub mod command;
mod cursor;
mod database;
mod entry;
pub mod envelope;
mod events;
mod files;
mod footprint;
mod gauge;
pub mod history;
pub mod home;
mod index;
pub mod key;
mod lineage;
mod naming;
mod originals;
mod position;
mod reader;
mod recognise;
mod root;
pub mod secrets;
mod sieve;
mod source;
mod store;
mod summary;
pub mod tools;

pub use chain::Chain;
pub use entry::{Entry, LINE_LIMIT};
pub use naming::find_session;
pub use position::Position;
pub use reader::Reader;
pub use root::{Location, Root, open_stores, resolved};
pub use sieve::Sieve;
pub use store::Store;
pub use summary::HOST;

use crate::time::Time;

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
