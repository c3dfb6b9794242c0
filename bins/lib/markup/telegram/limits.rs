//! How much a message holds. `oc-fmt` and `oc-merge` must agree on it.

use std::ops::Add;

use crate::text;

#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    /// Visible UTF-16 units.
    pub units: usize,
    /// Bytes, markup included.
    pub bytes: usize,
    /// Formatted spans.
    pub entities: usize,
    /// Bytes of link targets.
    pub links: usize,
}

impl Size {
    /// A little under Telegram's 4096 characters, 32768 bytes, 100 entities and 9500 bytes of entities.
    pub const MESSAGE: Size = Size {
        units: 4090,
        bytes: 32_000,
        entities: 98,
        links: 7000,
    };
    /// What is left of a message under the longest title.
    pub const BLOCK: Size = Size {
        units: 3800,
        bytes: 29_000,
        entities: 80,
        links: 6000,
    };
    pub const TITLE_UNITS: usize = 200;

    pub fn within(self, limit: Size) -> bool {
        self.units <= limit.units
            && self.bytes <= limit.bytes
            && self.entities <= limit.entities
            && self.links <= limit.links
    }

    /// Measures Telegram HTML, erring on the large side.
    pub fn of(html: &str) -> Size {
        let mut size = Size {
            units: text::units(html),
            bytes: html.len(),
            ..Size::default()
        };
        let (mut from, mut styles) = (0, 0usize);
        for at in memchr::memchr3_iter(b'<', b'>', b'&', html.as_bytes()) {
            match html.as_bytes()[at] {
                b'<' => from = at + 1,
                b'>' if from > 0 => {
                    let tag = &html[std::mem::take(&mut from)..at];
                    size.units = size.units.saturating_sub(text::units(tag) + 2);
                    let name = tag
                        .trim_start_matches('/')
                        .split(' ')
                        .next()
                        .unwrap_or_default();
                    let style = !matches!(
                        name,
                        "a" | "code" | "pre" | "blockquote" | "tg-time" | "tg-emoji"
                    );
                    match (tag.starts_with('/'), style) {
                        (true, true) => styles = styles.saturating_sub(1),
                        (true, false) => {}
                        (false, true) => (size.entities, styles) = (size.entities + 1, styles + 1),
                        // Telegram splits each open style at both edges of code, a link or a quote.
                        (false, false) => size.entities += 1 + 2 * styles,
                    }
                    size.links += if name == "a" { tag.len() } else { 0 };
                }
                b'&' if from == 0 => {
                    let entity = ["&lt;", "&gt;", "&amp;", "&quot;"]
                        .into_iter()
                        .find(|e| html[at..].starts_with(e));
                    size.units = size
                        .units
                        .saturating_sub(entity.map_or(0, |entity| entity.len() - 1));
                }
                _ => {}
            }
        }
        size
    }
}

impl Add for Size {
    type Output = Size;
    fn add(self, other: Size) -> Size {
        Size {
            units: self.units + other.units,
            bytes: self.bytes + other.bytes,
            entities: self.entities + other.entities,
            links: self.links + other.links,
        }
    }
}
