//! The hash that positions, fingerprints and stamps are made of.
//!
//! These hashes are stored in the ledger, so their values must never change.

/// A hash keeps 48 of its 64 bits, which keeps acks short.
const DROPPED_BITS: u32 = 16;

pub fn hash(bytes: impl AsRef<[u8]>) -> u64 {
    hash_on(0, bytes)
}

/// Continues the hash `before` with more bytes.
pub fn hash_on(before: u64, bytes: impl AsRef<[u8]>) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(bytes.as_ref(), before) >> DROPPED_BITS
}
