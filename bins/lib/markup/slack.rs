//! Text for Slack.
//!
//! Slack's own markup has no escape, so a transcript's `*` would make bold text. The sink therefore
//! sends styled runs as rich text, in which all is literal. Until then the styles are kept as the
//! tags of [`telegram::Html`](super::telegram::Html).

use std::ops::Range;

use super::format::Format;
use super::rich::{Rich, Style};
use super::size::{Limits, Size};
use super::telegram;
use crate::text;

/// Slack sees no address where this stands for `://`.
pub const BROKEN_SCHEME: &str = ":\u{2060}//";

/// An edit is refused past 4000 bytes. Each styled run adds two objects to the request, whose
/// blocks are refused near 13,000 characters.
const LIMITS: Limits = Limits {
    message: Size {
        entities: 60,
        ..Size::of_bytes(4000)
    },
    block: Size {
        entities: 50,
        ..Size::of_bytes(3200)
    },
    title_units: 150,
};

pub struct Slack;

impl Format for Slack {
    fn limits(&self) -> Limits {
        LIMITS
    }

    /// Slack's escapes are those of HTML, so the text with its tags is no shorter than what is sent.
    fn measure(&self, written: &str) -> Size {
        let addresses = written.matches("://").count();
        Size {
            units: text::units(written),
            bytes: written.len() + addresses * (BROKEN_SCHEME.len() - "://".len()),
            entities: written.matches("</").count(),
            links: 0,
        }
    }

    fn write(&self, rich: &Rich, range: Range<usize>) -> String {
        let mut out = String::with_capacity(range.len());
        for run in rich.runs(range) {
            let tag = match run.style {
                Style::Plain | Style::Link(_) => None,
                Style::Bold => Some("b"),
                Style::Italic => Some("i"),
                Style::Struck => Some("s"),
                Style::Code => Some("code"),
                Style::Pre => Some("pre"),
            };
            let mut bare = String::new();
            rich.write_bare(run, &mut bare);
            telegram::write_element(&mut out, tag, &bare);
        }
        out
    }

    fn read(&self, written: &str) -> Rich {
        telegram::read_html(written)
    }

    fn escape_into(&self, out: &mut String, plain: &str) {
        telegram::escape_into(out, plain);
    }
}
