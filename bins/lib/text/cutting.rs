//! Measuring text, and cutting it to a length without breaking a character as people see one.
//!
//! Lengths are in UTF-16 units, which is the strictest way in which Telegram may count.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;

/// The length of a text in UTF-16 units.
pub fn units(text: &str) -> usize {
    // Counting bytes is much quicker than decoding characters.
    let units_of = |byte: u8| match byte {
        // It continues a character.
        0x80..=0xbf => 0,
        // It starts a character that takes a surrogate pair.
        0xf0.. => 2,
        _ => 1,
    };
    // The sum of so few fits in a byte, which lets the compiler add many at once.
    let chunks = text.as_bytes().chunks(96);
    let sum_of = |chunk: &[u8]| chunk.iter().copied().map(units_of).sum::<u8>();
    chunks.map(sum_of).map(usize::from).sum()
}

/// The longest start of `text` that has at most `most` units and ends between graphemes.
pub fn prefix(text: &str, most: usize) -> &str {
    let Some(excess) = first_excess(text, most) else {
        return text;
    };
    let with_excess = &text[..text.ceil_char_boundary(excess + 1)];
    match with_excess.grapheme_indices(true).next_back() {
        Some((start, _)) if start > 0 => &text[..start],
        // One grapheme can be longer than a whole message.
        _ => &text[..excess],
    }
}

/// Where the first character is that does not fit in `most` units.
fn first_excess(text: &str, most: usize) -> Option<usize> {
    // No character has more units than bytes, so the first `most` bytes always fit.
    if text.len() <= most {
        return None;
    }
    let fits = text.floor_char_boundary(most);
    let mut size = units(&text[..fits]);
    for (at, c) in text[fits..].char_indices() {
        size += c.len_utf16();
        if size > most {
            return Some(fits + at);
        }
    }
    None
}

/// `text`, or its start and an ellipsis.
pub fn cut(text: &str, most: usize) -> Cow<'_, str> {
    let start = prefix(text, most);
    if start.len() == text.len() {
        return text.into();
    }
    format!("{}…", start.trim_end()).into()
}

/// [`cut`] with no copy.
pub fn cut_in_place(mut text: String, most: usize) -> String {
    let start = prefix(&text, most);
    if start.len() < text.len() {
        let kept = start.trim_end().len();
        text.truncate(kept);
        text.push('…');
    }
    text
}

/// Like [`prefix`], but ends after a line or a word when one ends in the second half.
pub fn fitting(text: &str, most: usize) -> &str {
    let start = prefix(text, most);
    if start.len() == text.len() {
        return text;
    }
    for gap in ['\n', ' '] {
        if let Some(at) = start.rfind(gap)
            && at >= start.len() / 2
        {
            return &start[..=at];
        }
    }
    start
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_graphemes() {
        assert_eq!(cut("ab👩‍💻cd", 5), "ab…");
        assert_eq!(cut("🇺🇦🇺🇦🇺🇦", 7), "🇺🇦…");
        assert_eq!(cut("长回答", 3), "长回答");
    }
}
