//! Styled text, and how it is written for a chat.
//!
//! [`rich::Rich`] is styled text that belongs to no service, and [`markdown`] reads a reply into
//! it. A [`Format`] writes it out, measures the result, and knows how much a message holds. Each
//! block on the wire names its [`Markup`], and [`format_of`] gives the format for that name, so
//! nothing else has to know which service the text is for.

mod cjk;
mod format;
pub mod markdown;
pub mod rich;
mod size;
pub mod telegram;

use strum::VariantArray;

use crate::wire::Markup;
use rich::Rich;

pub use format::Format;
pub use size::{Limits, Size};

pub fn format_of(markup: Markup) -> &'static dyn Format {
    match markup {
        Markup::Html => &telegram::Html,
        Markup::Plain => &telegram::Plain,
    }
}

/// The whole of `rich` in `markup`, in pieces that each fit a message under any title.
pub fn pieces(rich: &Rich, markup: Markup) -> Vec<String> {
    format::write_in_pieces(format_of(markup), rich)
}

/// Whether a link may lead to `address`. Rich text can be written in any format, so all must agree.
fn may_link_to(address: &str) -> bool {
    let mut formats = Markup::VARIANTS.iter().copied().map(format_of);
    formats.all(|format| format.may_link_to(address))
}
