//! What oc-fmt and oc-merge need to know about a way of writing messages.

use std::borrow::Cow;
use std::ops::Range;

use super::rich::Rich;
use super::size::{Limits, Size};
use crate::text;

/// A piece of at most this many bytes is within every limit, and is not measured.
const SURELY_FITS_BYTES: usize = 500;

/// A piece is not cut to fewer UTF-16 units than this, so that cutting comes to an end.
const SMALLEST_PIECE_UNITS: usize = 8;

/// One markup of one chat service.
pub trait Format {
    fn limits(&self) -> Limits;

    /// The room that text in this format takes in a message. It may err on the large side.
    fn measure(&self, written: &str) -> Size;

    /// Writes a part of `rich`, so that the service takes nothing in it for a command or a mention.
    fn write(&self, rich: &Rich, range: Range<usize>) -> String;

    /// Reads text in this format back. A link becomes its label and its address.
    fn read(&self, written: &str) -> Rich;

    /// Appends plain text, so that none of it is taken for markup.
    fn escape_into(&self, out: &mut String, plain: &str);

    /// Turns text in this format into plain text that is as safe to send.
    fn to_plain<'a>(&self, written: &'a str) -> Cow<'a, str> {
        Cow::Owned(self.read(written).text)
    }

    /// Whether the service can change a message that it has shown. If not, a message may only grow.
    fn is_edited(&self) -> bool {
        true
    }

    /// Whether a label may hide this address. In a format that shows every address, it hides nothing.
    fn may_link_to(&self, _address: &str) -> bool {
        true
    }
}

/// Writes `rich` from the byte `start` on, in pieces that are each within the limit of a block.
pub(super) fn write_in_pieces(format: &dyn Format, rich: &Rich, mut start: usize) -> Vec<String> {
    let limit = format.limits().block;
    let mut pieces = Vec::new();
    // Only the length is known before a piece is written. A piece that has too much markup is tried
    // again at the length that should fit, and the room grows back after it.
    let mut room = limit.units;
    while start < rich.text.len() {
        let visible = text::fitting(&rich.text[start..], room);
        let end = start + visible.len();
        let piece = format.write(rich, start..end);
        if piece.len() > SURELY_FITS_BYTES && room > SMALLEST_PIECE_UNITS {
            let size = format.measure(&piece);
            if !size.within(limit) {
                let length = text::units(visible).min(room);
                room = size.shorten(length, limit).max(SMALLEST_PIECE_UNITS);
                continue;
            }
        }
        if !visible.trim().is_empty() {
            pieces.push(piece);
        }
        start = end;
        room = limit.units.min(room * 2);
    }
    pieces
}
