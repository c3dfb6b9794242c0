//! Discord's Markdown.
//!
//! Discord reads every message as Markdown, and publishes no grammar for it. So [`write`] keeps to a
//! few forms that cannot reach into each other, and [`read`] knows only those.

mod read;
#[cfg(test)]
mod tests;
mod write;

use std::ops::Range;

use super::format::Format;
use super::rich::Rich;
use super::size::{Limits, Size};
use crate::text;

/// An invisible character that keeps two signs from being read as one.
const SEPARATOR: char = '\u{200b}';
const FENCE: &str = "```";

/// Discord allows 2000 code points, markup included. No text has more of those than UTF-16 units.
const LIMITS: Limits = Limits {
    message: Size::of_units(2000),
    block: Size::of_units(1680),
    title_units: 150,
};

pub struct Discord;

impl Format for Discord {
    fn limits(&self) -> Limits {
        LIMITS
    }

    fn measure(&self, written: &str) -> Size {
        Size {
            units: text::units(written),
            bytes: written.len(),
            ..Size::default()
        }
    }

    fn write(&self, rich: &Rich, range: Range<usize>) -> String {
        let mut out = String::with_capacity(range.len());
        for run in rich.runs(range) {
            write::run(&mut out, run, rich);
        }
        out
    }

    fn read(&self, written: &str) -> Rich {
        read::markdown(written)
    }

    fn escape_into(&self, out: &mut String, plain: &str) {
        write::prose(out, "", plain);
    }
}
