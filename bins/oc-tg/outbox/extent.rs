//! How much of a growing message has gone out, so that a catch-up file repeats none of it.

use xxhash_rust::xxh3::xxh3_64;

/// The first line is left out, since a title changes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Extent {
    pub(super) bytes: i64,
    pub(super) hash: i64,
}

fn body(text: &str) -> &str {
    text.find('\n').map_or("", |end| &text[end..])
}

impl Extent {
    pub fn of(text: &str) -> Extent {
        Extent {
            bytes: body(text).len() as i64,
            hash: xxh3_64(body(text).as_bytes()) as i64,
        }
    }

    /// The first line and what has been added since, or all of a text that was otherwise changed.
    /// `None` if nothing was added.
    pub fn rest(self, text: &str) -> Option<String> {
        let (title, body) = (&text[..text.len() - body(text).len()], body(text));
        match body
            .split_at_checked(self.bytes as usize)
            .filter(|(old, _)| self.bytes > 0 && xxh3_64(old.as_bytes()) as i64 == self.hash)
        {
            Some((_, "")) => None,
            Some((_, new)) if new.starts_with('\n') => Some([title, new].concat()),
            _ => Some(text.to_owned()),
        }
    }
}
