//! Messages that are sent to Telegram with no markup.

use std::borrow::Cow;
use std::ops::Range;

use super::{commands, escape, limits};
use crate::markup::format::Format;
use crate::markup::rich::Rich;
use crate::markup::size::{Limits, Size};
use crate::text;

pub struct Plain;

impl Format for Plain {
    fn limits(&self) -> Limits {
        limits::LIMITS
    }

    /// Counts the bytes as if escaped, because the text may come to share a message with HTML.
    fn measure(&self, written: &str) -> Size {
        const MOST_BYTES_ADDED: usize = "&amp;".len() - 1;
        let escapes = escape::special_characters(written).count();
        Size {
            units: text::units(written),
            bytes: written.len() + escapes * MOST_BYTES_ADDED,
            ..Size::default()
        }
    }

    fn write(&self, rich: &Rich, range: Range<usize>) -> String {
        commands::defuse(&rich.bare(range))
    }

    fn read(&self, written: &str) -> Rich {
        Rich::of_plain(written)
    }

    fn escape_into(&self, out: &mut String, plain: &str) {
        out.push_str(plain);
    }

    fn to_plain<'a>(&self, written: &'a str) -> Cow<'a, str> {
        Cow::Borrowed(written)
    }
}
