//! Keeping text from being taken for Telegram's markup, commands or mentions.

use std::ops::Range;

pub fn escape_into(out: &mut String, text: &str) {
    let mut from = 0;
    for at in memchr::memchr3_iter(b'&', b'<', b'>', text.as_bytes()) {
        out.push_str(&text[from..at]);
        out.push_str(match text.as_bytes()[at] {
            b'&' => "&amp;",
            b'<' => "&lt;",
            _ => "&gt;",
        });
        from = at + 1;
    }
    out.push_str(&text[from..]);
}

/// What a reader sees of Telegram HTML. What is not a known tag stays as text.
pub fn strip_html(html: &str) -> String {
    const TAGS: [&str; 17] = [
        "b",
        "strong",
        "i",
        "em",
        "u",
        "ins",
        "s",
        "strike",
        "del",
        "span",
        "a",
        "code",
        "pre",
        "blockquote",
        "tg-spoiler",
        "tg-emoji",
        "tg-time",
    ];
    let is_tag = |tag: &str| {
        let name = tag
            .trim_start_matches('/')
            .split(' ')
            .next()
            .unwrap_or_default();
        TAGS.iter().any(|known| known.eq_ignore_ascii_case(name))
    };
    let mut pieces = html.split('<');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('>') {
            Some((tag, text)) if is_tag(tag) => out.push_str(text),
            _ => out.extend(["<", piece]),
        }
    }
    out.replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&quot;", "\"")
        .replace("&amp;", "&")
}

/// Where Telegram would see a command or a mention.
pub fn tappable(text: &str) -> impl Iterator<Item = Range<usize>> {
    let word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (bytes, mut done) = (text.as_bytes(), 0);
    memchr::memchr2_iter(b'/', b'@', bytes).filter_map(move |at| {
        let (before, slash) = (
            at.checked_sub(1).map(|before| bytes[before]),
            bytes[at] == b'/',
        );
        if at < done || before.is_some_and(|byte| word(&byte) || slash && byte == b'/') {
            return None;
        }
        let end = at + 1 + bytes[at + 1..].iter().take_while(|byte| word(byte)).count();
        // `/tmp/x` is a path to Telegram too.
        if end == at + 1 || slash && bytes.get(end) == Some(&b'/') {
            return None;
        }
        done = end;
        Some(at..end)
    })
}

/// Plain text in which nothing can be tapped: a word joiner follows each `/` or `@` that could.
pub fn defuse(text: &str) -> String {
    let (mut out, mut from) = (String::with_capacity(text.len()), 0);
    for word in tappable(text) {
        out.extend([&text[from..=word.start], "\u{2060}"]);
        from = word.start + 1;
    }
    out + &text[from..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_tags_are_stripped() {
        assert_eq!(
            strip_html("<b>a &amp;lt;</b> Vec<T> 1 < 2"),
            "a &lt; Vec<T> 1 < 2"
        );
    }
}
