//! Rich text as Telegram HTML or as plain text, in pieces that each fit a message.
//!
//! Telegram makes `/word` and `@word` tappable whatever the escaping, and a tap on a mirrored
//! `/reset` would reach an agent that shares the bot. Only `code` stops that; in plain text, a word
//! joiner after the sign does.

use std::ops::Range;

use super::Size;
use crate::markup::rich::{Rich, Style};
use crate::text;
use crate::wire::Markup;

fn tagged(out: &mut String, tag: &str, text: &str) {
    // Telegram drops an entity that holds only white space.
    if tag.is_empty() || text.trim().is_empty() {
        return super::escape_into(out, text);
    }
    out.extend(["<", tag, ">"]);
    super::escape_into(out, text);
    out.extend(["</", tag.split(' ').next().unwrap_or(tag), ">"]);
}

fn html(rich: &Rich, range: Range<usize>) -> String {
    let mut out = String::with_capacity(range.len() + 32);
    let mut runs = rich.runs(range).peekable();
    while let Some((style, text)) = runs.next() {
        let tag = match style {
            Style::Plain => "",
            Style::Bold => "b",
            Style::Italic => "i",
            Style::Struck => "s",
            Style::Code | Style::Pre => {
                tagged(
                    &mut out,
                    if style == Style::Pre { "pre" } else { "code" },
                    text,
                );
                continue;
            }
            Style::Link(link) => {
                let mut address = String::new();
                super::escape_into(&mut address, &rich.links[link].replace('"', "%22"));
                tagged(&mut out, &format!("a href=\"{address}\""), text);
                continue;
            }
        };
        let mut from = 0;
        for word in super::tappable(text) {
            tagged(&mut out, tag, &text[from..word.start]);
            tagged(&mut out, "code", &text[word.clone()]);
            from = word.end;
        }
        tagged(&mut out, tag, &text[from..]);
        // `/**reset**` is a command too.
        if text.ends_with(['/', '@'])
            && runs
                .peek()
                .is_some_and(|(next, _)| !matches!(next, Style::Code | Style::Pre | Style::Link(_)))
        {
            out.push('\u{2060}');
        }
    }
    out
}

/// The text alone, with each link's address after its label.
pub fn bare(rich: &Rich, range: Range<usize>) -> String {
    let mut out = String::with_capacity(range.len());
    for (style, text) in rich.runs(range) {
        out.push_str(text);
        if let Style::Link(link) = style
            && rich.links[link] != text
        {
            out.extend([" (", &rich.links[link], ")"]);
        }
    }
    out
}

pub fn write(rich: &Rich, range: Range<usize>, markup: Markup) -> String {
    if markup == Markup::Html {
        return html(rich, range);
    }
    super::defuse(&bare(rich, range))
}

/// The whole of `rich`, in pieces that each fit a message under any title.
pub fn pieces(rich: &Rich, markup: Markup) -> Vec<String> {
    let (mut pieces, mut from) = (Vec::new(), 0);
    let mut room = Size::BLOCK.units;
    while from < rich.text.len() {
        let to = from + text::fitting(&rich.text[from..], room).len();
        let piece = write(rich, from..to, markup);
        let size = || {
            if markup == Markup::Html {
                Size::of(&piece)
            } else {
                Size {
                    units: text::units(&piece),
                    ..Size::default()
                }
            }
        };
        if piece.len() > 500 && room > 8 && !size().within(Size::BLOCK) {
            room = text::units(&rich.text[from..to]).min(room) / 2;
            room = room.max(8);
            continue;
        }
        pieces.extend((!rich.text[from..to].trim().is_empty()).then_some(piece));
        (from, room) = (to, Size::BLOCK.units.min(room * 2));
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn render(markdown: &str) -> Vec<String> {
        let mut rich = Rich::default();
        crate::markup::markdown::render(markdown, &mut rich);
        pieces(&rich, Markup::Html)
    }

    #[test]
    fn markdown_becomes_telegram_html() {
        for (markdown, html) in [
            (
                "# Plan\n\n- **a** <b>\n- `x < y`",
                "<b>Plan</b>\n• <b>a</b> &lt;b&gt;\n• <code>x &lt; y</code>",
            ),
            (
                "[site](https://example.com/?a=1&b=\"2)",
                "<a href=\"https://example.com/?a=1&amp;b=%222\">site</a>",
            ),
            ("[you](tg://user?id=1)", "you <code>tg://user?id=1</code>"),
            (
                "**try /reset** or ask @admin in /tmp/x",
                "<b>try </b><code>/reset</code> or ask <code>@admin</code> in /tmp/x",
            ),
            ("a|b\n-|-\n1|2", "<b>a</b> │ <b>b</b>\n1 │ 2"),
            ("/**reset**", "/\u{2060}<b>reset</b>"),
        ] {
            assert_eq!(render(markdown), [html]);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn every_piece_fits_and_no_word_is_lost(parts in prop::collection::vec(
            prop::sample::select(vec!["**", "`", "\n", "\n\n", "- ", " zq ", " /a ", "👩‍💻", "<", "&", " [zq](https://example.com/abcdefghijklmnop) ", "> "]), 0..3000)
        ) {
            let markdown = parts.concat().replace("```", "`").replace("<", "< ");
            let pieces = render(&markdown);
            prop_assert!(pieces.iter().all(|piece| Size::of(piece).within(Size::BLOCK)));
            prop_assert_eq!(crate::markup::telegram::strip_html(&pieces.concat()).matches("zq").count(), markdown.matches("zq").count());
        }
    }
}
