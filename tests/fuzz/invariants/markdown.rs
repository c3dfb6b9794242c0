//! A reply becomes messages that Telegram accepts, and that have all of its words.
//!
//! The input's first byte says how often the rest is repeated, so that short inputs fill several
//! messages. The HTML is measured here, and not by oc's own `Size`, which is under test.

use pulldown_cmark::{Event, Options, Parser};

use super::{
    Markup, Rich, clean_text, has_letters_of, is_unsafe_to_show, message_pieces, render_markdown,
};

// Telegram's limits on one message.
const MOST_UNITS: usize = 4096;
const MOST_BYTES: usize = 32_768;
const MOST_ENTITIES: usize = 100;

/// Repeating stops here, at about three messages.
const LONGEST_REPLY: usize = 12_000;

pub fn check(input: &[u8]) {
    let [repeats, text @ ..] = input else { return };
    let text = String::from_utf8_lossy(text);
    let repeats = usize::from(*repeats)
        .min(LONGEST_REPLY / (text.len() + 1))
        .max(1);
    let reply = clean_text(&text.repeat(repeats)).into_owned();
    let mut rich = Rich::default();
    render_markdown(&reply, rich.plain("🤖 "));
    check_pieces(&reply, &message_pieces(&rich, Markup::Html));
}

fn check_pieces(reply: &str, pieces: &[String]) {
    let mut all_shown = String::new();
    for html in pieces {
        let shown = read_html(html);
        assert!(!shown.trim().is_empty(), "a piece is empty");
        assert!(
            shown.encode_utf16().count() <= MOST_UNITS && html.len() <= MOST_BYTES,
            "a piece is too long"
        );
        assert!(
            !html.contains(is_unsafe_to_show),
            "a control character is in {html:?}"
        );
        all_shown.push_str(&shown);
    }
    assert!(
        has_letters_of(&all_shown, &words_of(reply)),
        "a word is lost from {all_shown:?}"
    );
}

/// The text that a Markdown viewer would show.
fn words_of(reply: &str) -> String {
    let mut words = String::new();
    for event in Parser::new_ext(
        reply,
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH,
    ) {
        if let Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) =
            event
        {
            words.push_str(&clean_text(&text));
        }
    }
    words
}

/// What a reader sees. Panics unless the tags are Telegram's, balanced and few enough.
fn read_html(html: &str) -> String {
    let mut parts = html.split('<');
    let mut shown = unescape(parts.next().unwrap_or_default());
    let mut open = Vec::new();
    let mut entities = 0;
    for part in parts {
        let (tag, text) = part.split_once('>').expect("a tag has no end");
        if let Some(name) = tag.strip_prefix('/') {
            assert_eq!(open.pop(), Some(name), "the tags are not balanced");
        } else {
            open.push(name_of(tag));
            entities += 1;
        }
        shown.push_str(&unescape(text));
    }
    assert!(open.is_empty(), "the tags are not balanced");
    assert!(entities <= MOST_ENTITIES, "a piece has too many entities");
    shown
}

fn name_of(tag: &str) -> &str {
    let Some(address) = tag
        .strip_prefix("a href=\"")
        .and_then(|rest| rest.strip_suffix('"'))
    else {
        assert!(
            ["b", "i", "s", "u", "code", "pre", "blockquote"].contains(&tag),
            "<{tag}> is not Telegram's"
        );
        return tag;
    };
    let is_web = address.starts_with("https://") || address.starts_with("http://");
    assert!(
        is_web && !unescape(address).contains('"'),
        "a link leads to {address}"
    );
    "a"
}

fn unescape(text: &str) -> String {
    const ESCAPES: [(&str, &str); 4] = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&amp;", "&"),
    ];
    for (at, _) in text.match_indices(['&', '>']) {
        assert!(
            ESCAPES
                .iter()
                .any(|(escape, _)| text[at..].starts_with(escape)),
            "{text:?} is not escaped"
        );
    }
    ESCAPES
        .iter()
        .fold(text.to_owned(), |text, (escape, sign)| {
            text.replace(escape, sign)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_bad_piece_is_caught() {
        for (html, complaint) in [
            ("<b>one two", "not balanced"),
            ("<b><i>one two</b></i>", "not balanced"),
            ("<p>one two</p>", "not Telegram's"),
            ("one & two", "not escaped"),
            ("one two\x1b", "control character"),
            ("<a href=\"tg://user?id=1\">one two</a>", "a link leads to"),
            (&"<b>one two</b>".repeat(101), "too many entities"),
            (&"one two 😀".repeat(410), "too long"),
            ("<b> </b>", "empty"),
            ("one", "a word is lost"),
        ] {
            let panic = std::panic::catch_unwind(|| check_pieces("one two", &[html.to_owned()]))
                .unwrap_err();
            let said = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref().copied());
            assert!(said.unwrap().contains(complaint), "{html}: {said:?}");
        }
    }
}
