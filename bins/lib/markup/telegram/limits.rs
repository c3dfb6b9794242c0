//! How much a Telegram message holds, and how Telegram counts HTML against that.

use super::escape::{ESCAPES, special_characters, tag_name};
use crate::markup::size::{Limits, Size};
use crate::text;

pub(super) const LIMITS: Limits = Limits {
    // A little under Telegram's 4096 characters, 32768 bytes, 100 entities and 9500 bytes of entities.
    message: Size {
        units: 4090,
        bytes: 32_000,
        entities: 98,
        links: 7000,
    },
    block: Size::BLOCK,
    title_units: 200,
};

impl Size {
    /// What is left of a Telegram message under the longest title.
    pub const BLOCK: Size = Size {
        units: 3800,
        bytes: 29_000,
        entities: 80,
        links: 6000,
    };
}

/// Measures HTML, erring on the large side.
pub(super) fn measure_html(html: &str) -> Size {
    let mut tally = Tally {
        size: Size {
            units: text::units(html),
            bytes: html.len(),
            ..Size::default()
        },
        open_styles: 0,
    };
    let mut tag_start = None;
    for at in special_characters(html) {
        match (html.as_bytes()[at], tag_start) {
            (b'<', _) => tag_start = Some(at + 1),
            (b'>', Some(start)) => {
                tally.count_tag(&html[start..at]);
                tag_start = None;
            }
            (b'&', None) => tally.count_escape(&html[at..]),
            _ => {}
        }
    }
    tally.size
}

/// A size that starts as if all were visible text, and is corrected for each piece of markup.
struct Tally {
    size: Size,
    /// How many tags such as `b` and `i` are open.
    open_styles: usize,
}

impl Tally {
    /// Counts what stands between `<` and `>`.
    fn count_tag(&mut self, tag: &str) {
        self.hide(text::units(tag) + "<>".len());
        let name = tag_name(tag);
        if name == "a" {
            self.size.links += tag.len();
        }
        let is_style = !matches!(
            name,
            "a" | "code" | "pre" | "blockquote" | "tg-time" | "tg-emoji"
        );
        if tag.starts_with('/') {
            if is_style {
                self.open_styles = self.open_styles.saturating_sub(1);
            }
        } else if is_style {
            self.size.entities += 1;
            self.open_styles += 1;
        } else {
            // Telegram splits each open style at both edges of code, a link or a quote.
            self.size.entities += 1 + 2 * self.open_styles;
        }
    }

    /// Counts the escape at the start of `html`, if there is one, as one character.
    fn count_escape(&mut self, html: &str) {
        if let Some(escape) = ESCAPES
            .iter()
            .find(|escape| html.starts_with(escape.spelling))
        {
            self.hide(escape.spelling.len() - 1);
        }
    }

    fn hide(&mut self, units: usize) {
        self.size.units = self.size.units.saturating_sub(units);
    }
}
