//! The small syntax of Telegram's HTML: escapes and the names of tags.

pub(super) struct Escape {
    pub spelling: &'static str,
    character: &'static str,
}

/// The named escapes that Telegram knows. `&amp;` is last, so that `&amp;lt;` is undone only once.
pub(super) const ESCAPES: [Escape; 4] = [
    Escape {
        spelling: "&lt;",
        character: "<",
    },
    Escape {
        spelling: "&gt;",
        character: ">",
    },
    Escape {
        spelling: "&quot;",
        character: "\"",
    },
    Escape {
        spelling: "&amp;",
        character: "&",
    },
];

/// The offsets of the characters that have a meaning in HTML.
pub(super) fn special_characters(text: &str) -> impl Iterator<Item = usize> {
    memchr::memchr3_iter(b'&', b'<', b'>', text.as_bytes())
}

/// Appends plain text to HTML.
pub fn escape_into(out: &mut String, text: &str) {
    let mut written = 0;
    for at in special_characters(text) {
        out.push_str(&text[written..at]);
        out.push_str(match text.as_bytes()[at] {
            b'&' => "&amp;",
            b'<' => "&lt;",
            _ => "&gt;",
        });
        written = at + 1;
    }
    out.push_str(&text[written..]);
}

pub(super) fn unescape(mut text: String) -> String {
    for escape in ESCAPES {
        text = text.replace(escape.spelling, escape.character);
    }
    text
}

/// The `a` of `a href="…"` or of `/a`.
pub(super) fn tag_name(tag: &str) -> &str {
    let tag = tag.trim_start_matches('/');
    let end = tag.bytes().position(|byte| byte == b' ');
    &tag[..end.unwrap_or(tag.len())]
}
