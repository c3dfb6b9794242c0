//! Finding one entry of `sessions.json` near where it last was, without parsing the others.

use std::fs::File;

use serde::de::DeserializeOwned;

use super::cursor::Cursor;
use crate::openclaw::storage::file_pages::read_at;

/// How many bytes to each side are searched, at the first try and at the later ones.
const REACHES: [usize; 3] = [4 << 10, 64 << 10, 2 << 20];
/// Enough for a usual entry.
const CHUNK_SIZE: usize = 16 << 10;

pub struct Found<T> {
    pub entry: T,
    /// Where its key is in the file.
    pub offset: u64,
}

/// The entry of `key`, if it is within a few megabytes of `offset`.
pub fn find<T: DeserializeOwned>(file: &File, key: &str, offset: u64) -> Option<Found<T>> {
    let quoted_key = serde_json::to_vec(key).ok()?;
    for reach in REACHES {
        let from = offset.saturating_sub(reach as u64);
        let bytes = read_at(file, from, 2 * reach).unwrap_or_default();
        for distance in memchr::memmem::find_iter(&bytes, &quoted_key) {
            let offset = from + distance as u64;
            if let Some(entry) = entry_after_key(file, offset + quoted_key.len() as u64) {
                return Some(Found { entry, offset });
            }
        }
    }
    None
}

/// `None` unless `: {` follows, for a key also occurs as a value, such as that of `spawnedBy`.
fn entry_after_key<T: DeserializeOwned>(file: &File, end_of_key: u64) -> Option<T> {
    let mut cursor = Cursor::new(file, end_of_key, CHUNK_SIZE);
    if cursor.take_byte().ok()? != b':' || cursor.peek().ok()? != b'{' {
        return None;
    }
    cursor.take_value().ok()?
}
