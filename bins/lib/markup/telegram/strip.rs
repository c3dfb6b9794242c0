//! Reading Telegram HTML back, for wherever markup cannot go.

use super::escape::{tag_name, unescape};
use crate::markup::rich::{Rich, Style};

/// The tags that Telegram knows.
const TAGS: &[&str] = &[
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

/// What a reader sees of Telegram HTML. What is not a known tag stays as text.
pub fn strip_html(html: &str) -> String {
    let mut pieces = html.split('<');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('>') {
            Some((tag, text)) if is_known_tag(tag) => out.push_str(text),
            _ => out.extend(["<", piece]),
        }
    }
    unescape(out)
}

fn is_known_tag(tag: &str) -> bool {
    let name = tag_name(tag);
    TAGS.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// A link whose end tag has not come yet.
struct OpenLink<'a> {
    address: &'a str,
    /// Where its label starts in the output.
    label_start: usize,
}

impl OpenLink<'_> {
    fn close(self, out: &mut String) {
        let label_is_address = strip_html(&out[self.label_start..]) == strip_html(self.address);
        if !label_is_address {
            out.extend([" (", self.address, ")"]);
        }
    }
}

/// What a reader sees, with each link's address in brackets after its label.
pub fn plain_text(html: &str) -> String {
    strip_html(&with_addresses(html))
}

/// [`plain_text`] with its styles. Of nested ones the innermost counts.
pub fn read_html(html: &str) -> Rich {
    let html = with_addresses(html);
    let mut pieces = html.split('<');
    let mut rich = Rich::of_plain(&unescape(pieces.next().unwrap_or_default().to_owned()));
    let mut open_styles = Vec::new();
    for piece in pieces {
        let text = match piece.split_once('>') {
            Some((tag, text)) if is_known_tag(tag) => {
                follow_tag(tag, &mut open_styles);
                text.to_owned()
            }
            _ => ["<", piece].concat(),
        };
        let style = open_styles.last().copied().unwrap_or_default();
        rich.push(style, &unescape(text));
    }
    rich
}

fn follow_tag(tag: &str, open_styles: &mut Vec<Style>) {
    let style = match tag_name(tag).to_ascii_lowercase().as_str() {
        "b" | "strong" => Style::Bold,
        "i" | "em" => Style::Italic,
        "s" | "strike" | "del" => Style::Struck,
        // A block names its language in a `code` tag.
        "code" if open_styles.last() != Some(&Style::Pre) => Style::Code,
        "code" | "pre" => Style::Pre,
        _ => return,
    };
    if tag.starts_with('/') {
        open_styles.pop();
    } else {
        open_styles.push(style);
    }
}

/// The HTML with each link's address in brackets after its label.
fn with_addresses(html: &str) -> String {
    let mut pieces = html.split('<');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    let mut open: Option<OpenLink> = None;
    for piece in pieces {
        let tag = piece.split_once('>').map_or("", |(tag, _)| tag);
        let address = link_address(tag);
        // Markup that Telegram refused may leave a link open, so the next link ends it too.
        let ends_link = address.is_some() || tag.eq_ignore_ascii_case("/a");
        if ends_link && let Some(link) = open.take() {
            link.close(&mut out);
        }
        if let Some(address) = address {
            open = Some(OpenLink {
                address,
                label_start: out.len(),
            });
        }
        out.extend(["<", piece]);
    }
    if let Some(link) = open {
        link.close(&mut out);
    }
    out
}

/// The `href` of an `a` tag, still escaped.
fn link_address(tag: &str) -> Option<&str> {
    let attributes = tag.strip_prefix(['a', 'A'])?.strip_prefix(' ')?;
    let after_name = attributes.to_ascii_lowercase().find("href")? + "href".len();
    let value = attributes[after_name..]
        .trim_start()
        .strip_prefix('=')?
        .trim_start();
    let address = match value.chars().next()? {
        quote @ ('"' | '\'') => value[1..].split(quote).next()?,
        _ => value.split(' ').next()?,
    };
    if address.is_empty() {
        None
    } else {
        Some(address)
    }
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

    #[test]
    fn a_link_keeps_its_address() {
        for (html, plain) in [
            (
                r#"See <a href="https://e.org/?a=1&amp;b"><b>this</b></a>."#,
                "See this (https://e.org/?a=1&b).",
            ),
            (
                r#"<a href="https://e.org">https://e.org</a>"#,
                "https://e.org",
            ),
            (
                "<A HREF='https://e.org'>one <a href=https://f.org>two",
                "one  (https://e.org)two (https://f.org)",
            ),
            (
                "&lt;a href=\"x\"&gt; 1 < 2 <a>no address</a>",
                "<a href=\"x\"> 1 < 2 no address",
            ),
        ] {
            assert_eq!(plain_text(html), plain);
        }
    }
}
