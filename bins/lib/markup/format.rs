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

    /// Appends plain text, so that none of it is taken for markup.
    fn escape_into(&self, out: &mut String, plain: &str);

    /// Turns text in this format into plain text that is as safe to send.
    fn to_plain<'a>(&self, written: &'a str) -> Cow<'a, str>;

    /// Whether the service can change a message that it has shown. If not, a message may only grow.
    fn is_edited(&self) -> bool {
        true
    }

    /// Whether a label may hide this address.
    fn may_link_to(&self, address: &str) -> bool;
}

/// Writes all of `rich`, in pieces that are each within the limit of a block.
pub(super) fn write_in_pieces(format: &dyn Format, rich: &Rich) -> Vec<String> {
    let limit = format.limits().block;
    let mut pieces = Vec::new();
    let mut start = 0;
    // Only the length is known before a piece is written. A piece that has too much markup is tried
    // again at half the length, and the room grows back after it.
    let mut room = limit.units;
    while start < rich.text.len() {
        let visible = text::fitting(&rich.text[start..], room);
        let end = start + visible.len();
        let piece = format.write(rich, start..end);
        let fits = piece.len() <= SURELY_FITS_BYTES || format.measure(&piece).within(limit);
        if !fits && room > SMALLEST_PIECE_UNITS {
            let half = text::units(visible).min(room) / 2;
            room = half.max(SMALLEST_PIECE_UNITS);
            continue;
        }
        if !visible.trim().is_empty() {
            pieces.push(piece);
        }
        start = end;
        room = limit.units.min(room * 2);
    }
    pieces
}
