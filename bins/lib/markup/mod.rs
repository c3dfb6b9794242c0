//! Styled text, and how it is written for a chat.
//!
//! [`rich::Rich`] is styled text that belongs to no service, and [`markdown`] reads a reply into
//! it. A [`Format`] writes it out, measures the result, and knows how much a message holds. Each
//! block on the wire names its [`Markup`], and [`format_of`] gives the format for that name, so
//! nothing else has to know which service the text is for.

mod cjk;
mod discord;
mod format;
mod literal;
pub mod markdown;
pub mod rich;
mod size;
pub mod slack;
pub mod telegram;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use strum::VariantArray;

use crate::wire::Markup;
use rich::Rich;

pub use format::Format;
pub use size::{Limits, Size};

pub fn format_of(markup: Markup) -> &'static dyn Format {
    match markup {
        Markup::Html => &telegram::Html,
        Markup::Discord => &discord::Discord,
        Markup::Slack => &slack::Slack,
        Markup::Feishu => &literal::FEISHU,
        Markup::Ntfy => &literal::NTFY,
        Markup::Plain => &telegram::Plain,
    }
}

/// The whole of `rich` in `markup`, in pieces that each fit a message under any title.
pub fn pieces(rich: &Rich, markup: Markup) -> Vec<String> {
    pieces_from(rich, 0, markup)
}

/// As [`pieces`], from the byte `start` on.
pub fn pieces_from(rich: &Rich, start: usize, markup: Markup) -> Vec<String> {
    format::write_in_pieces(format_of(markup), rich, start)
}

/// What a reader sees of text in `markup`, with each link's address after its label.
pub fn visible_text(written: &str, markup: Markup) -> String {
    format_of(markup).read(written).text
}

/// Text that is either plain or in the markup `to` already, as it is written in `to`.
pub fn escaped_for(to: Markup, text: &str, markup: Markup) -> Cow<'_, str> {
    if markup == to {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    format_of(to).escape_into(&mut escaped, text);
    Cow::Owned(escaped)
}

/// Whether a link may lead to `address`. Rich text can be written in any format, so all must agree.
fn may_link_to(address: &str) -> bool {
    let mut formats = Markup::VARIANTS.iter().copied().map(format_of);
    formats.all(|format| format.may_link_to(address))
}
