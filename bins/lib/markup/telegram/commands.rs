//! Keeping text from being taken for a command or a mention.
//!
//! Telegram makes `/word` and `@word` tappable whatever the escaping, and a tap on a mirrored
//! `/reset` would reach an agent that shares the bot. In HTML, a `code` tag around the word stops
//! that. In plain text, a word joiner after the sign does.

use std::ops::Range;

/// An invisible character that is not part of a word to Telegram.
pub(super) const WORD_JOINER: char = '\u{2060}';

/// Where Telegram would see a command or a mention, sign included.
pub(super) fn tappable_words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    memchr::memchr2_iter(b'/', b'@', bytes).filter_map(|sign| tappable_word_at(bytes, sign))
}

fn tappable_word_at(text: &[u8], sign: usize) -> Option<Range<usize>> {
    let is_word_byte = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let before = text[..sign].last();
    if before.is_some_and(is_word_byte) {
        return None;
    }
    let word = text[sign + 1..]
        .iter()
        .take_while(|byte| is_word_byte(byte));
    let word_len = word.count();
    let end = sign + 1 + word_len;
    // Telegram takes `/tmp/x` and `//host` for paths.
    let touches_a_slash = before == Some(&b'/') || text.get(end) == Some(&b'/');
    let is_path = text[sign] == b'/' && touches_a_slash;
    if word_len == 0 || is_path {
        return None;
    }
    Some(sign..end)
}

/// Plain text in which nothing can be tapped.
pub fn defuse(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut written = 0;
    for word in tappable_words(text) {
        let after_sign = word.start + 1;
        out.push_str(&text[written..after_sign]);
        out.push(WORD_JOINER);
        written = after_sign;
    }
    out.push_str(&text[written..]);
    out
}
