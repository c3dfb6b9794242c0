//! How much of a growing message has gone out, so that a file or a further message repeats none of it.

use xxhash_rust::xxh3::xxh3_64;

/// The length and the hash of a text without its first line. That line is a title, which changes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct SentPrefix {
    pub(super) bytes: i64,
    pub(super) hash: i64,
}

impl SentPrefix {
    pub fn of(text: &str) -> SentPrefix {
        let body = &text[title_len(text)..];
        SentPrefix {
            bytes: body.len() as i64,
            hash: hash(body),
        }
    }

    /// What is still to be sent of `text`: its title and the lines that were added, or all of it if
    /// it has changed in any other way. Returns `None` if nothing was added.
    pub fn rest(self, text: &str) -> Option<String> {
        let (title, body) = text.split_at(title_len(text));
        match self.strip_from(body) {
            Some("") => None,
            Some(added) if added.starts_with('\n') => Some([title, added].concat()),
            _ => Some(text.to_owned()),
        }
    }

    /// What follows this prefix in `body`, if `body` starts with it.
    fn strip_from(self, body: &str) -> Option<&str> {
        if self.bytes <= 0 {
            return None;
        }
        let (start, added) = body.split_at_checked(self.bytes as usize)?;
        if hash(start) != self.hash {
            return None;
        }
        Some(added)
    }

    pub(super) fn read(
        stored: &rusqlite::Row,
        bytes_column: &str,
        hash_column: &str,
    ) -> rusqlite::Result<SentPrefix> {
        Ok(SentPrefix {
            bytes: stored.get(bytes_column)?,
            hash: stored.get(hash_column)?,
        })
    }
}

fn title_len(text: &str) -> usize {
    text.find('\n').unwrap_or(text.len())
}

/// Ledgers hold these hashes, so the function never changes.
fn hash(text: &str) -> i64 {
    xxh3_64(text.as_bytes()) as i64
}
