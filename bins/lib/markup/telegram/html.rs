//! Messages that are sent to Telegram as HTML.

use std::borrow::Cow;
use std::ops::Range;

use super::commands::{WORD_JOINER, defuse, tappable_words};
use super::escape::{escape_into, tag_name};
use super::file_names::file_names;
use super::strip::{plain_text, read_html};
use super::{limits, links};
use crate::markup::format::Format;
use crate::markup::rich::{Rich, Run, Style};
use crate::markup::size::{Limits, Size};

pub use crate::markup::pieces;

/// Room for the tags of a short text, in bytes.
const USUAL_MARKUP_LEN: usize = 32;

pub struct Html;

impl Format for Html {
    fn limits(&self) -> Limits {
        limits::LIMITS
    }

    fn measure(&self, written: &str) -> Size {
        limits::measure_html(written)
    }

    fn write(&self, rich: &Rich, range: Range<usize>) -> String {
        let mut out = String::with_capacity(range.len() + USUAL_MARKUP_LEN);
        let mut written = range.start;
        for part in rich.collapsed(range.clone()) {
            write_runs(&mut out, rich, written..part.start);
            written = part.end;
            out.push_str("<blockquote expandable>");
            write_runs(&mut out, rich, part);
            out.push_str("</blockquote>");
        }
        write_runs(&mut out, rich, written..range.end);
        out
    }

    fn read(&self, written: &str) -> Rich {
        read_html(written)
    }

    fn escape_into(&self, out: &mut String, plain: &str) {
        escape_into(out, plain);
    }

    fn to_plain<'a>(&self, written: &'a str) -> Cow<'a, str> {
        // A command that was safe inside a `code` tag is tappable again without it.
        Cow::Owned(defuse(&plain_text(written)))
    }

    fn may_link_to(&self, address: &str) -> bool {
        links::is_ordinary_web_address(address)
    }
}

fn write_runs(out: &mut String, rich: &Rich, range: Range<usize>) {
    let mut runs = rich.runs(range).peekable();
    while let Some(run) = runs.next() {
        write_run(out, run, &rich.links);
        // Telegram finds a command across styles too, as in `/<b>reset</b>`.
        let ends_in_a_sign = is_prose(run.style) && run.text.ends_with(['/', '@']);
        if ends_in_a_sign && runs.peek().is_some_and(|next| is_prose(next.style)) {
            out.push(WORD_JOINER);
        }
    }
}

/// Whether Telegram looks for commands and mentions in text of this style.
fn is_prose(style: Style) -> bool {
    !matches!(style, Style::Code | Style::Pre | Style::Link(_))
}

fn write_run(out: &mut String, run: Run, links: &[String]) {
    match run.style {
        Style::Plain => write_prose(out, None, run.text),
        Style::Bold => write_prose(out, Some("b"), run.text),
        Style::Italic => write_prose(out, Some("i"), run.text),
        Style::Struck => write_prose(out, Some("s"), run.text),
        Style::Code => write_element(out, Some("code"), run.text),
        Style::Pre => write_element(out, Some("pre"), run.text),
        Style::Link(link) => {
            let mut tag = String::from("a href=\"");
            escape_into(&mut tag, &links[link].replace('"', "%22"));
            tag.push('"');
            write_element(out, Some(&tag), run.text);
        }
    }
}

/// Writes text inside `tag`, but each file's name, command or mention as code, which cannot be tapped.
fn write_prose(out: &mut String, tag: Option<&str>, text: &str) {
    let mut written = 0;
    for name in file_names(text) {
        write_words(out, tag, &text[written..name.start]);
        written = name.end;
        write_element(out, Some("code"), &text[name]);
    }
    write_words(out, tag, &text[written..]);
}

fn write_words(out: &mut String, tag: Option<&str>, text: &str) {
    let mut written = 0;
    for word in tappable_words(text) {
        write_element(out, tag, &text[written..word.start]);
        written = word.end;
        write_element(out, Some("code"), &text[word]);
    }
    write_element(out, tag, &text[written..]);
}

pub fn write_element(out: &mut String, tag: Option<&str>, text: &str) {
    match tag {
        // Telegram drops an entity that holds only white space.
        Some(tag) if !text.trim().is_empty() => {
            out.extend(["<", tag, ">"]);
            escape_into(out, text);
            out.extend(["</", tag_name(tag), ">"]);
        }
        _ => escape_into(out, text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::markup::telegram::strip_html;
    use crate::wire::Markup;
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

    /// Markdown in which the only word is `zq`.
    fn markdown() -> impl Strategy<Value = String> {
        let link = " [zq](https://example.com/abcdefghijklmnop) ";
        let parts = vec![
            "**",
            "`",
            "\n",
            "\n\n",
            "- ",
            " zq ",
            " /a ",
            "👩‍💻",
            "<",
            "&",
            link,
            "> ",
        ];
        prop::collection::vec(prop::sample::select(parts), 0..3000)
            .prop_map(|parts| parts.concat().replace("```", "`").replace("<", "< "))
    }

    fn seeded() -> ProptestConfig {
        ProptestConfig {
            cases: 64,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn every_piece_fits_and_no_word_is_lost(markdown in markdown()) {
            let pieces = render(&markdown);
            prop_assert!(pieces.iter().all(|piece| Html.measure(piece).within(Size::BLOCK)));
            let shown = strip_html(&pieces.concat());
            prop_assert_eq!(shown.matches("zq").count(), markdown.matches("zq").count());
        }
    }
}
