//! A block's title and text, measured, and cut up if no message could hold them.

use std::borrow::Cow;
use std::mem::take;

use crate::markup::{Limits, Size, format_of};
use crate::text;
use crate::wire::{Block, Markup};

/// A title or a block's text, in the markup that it came in.
#[derive(Clone, PartialEq)]
pub(super) struct Piece {
    text: String,
    pub markup: Markup,
    /// The room that it takes in a message, with the newline that follows it.
    pub size: Size,
}

impl Piece {
    pub fn new(text: String, markup: Markup) -> Piece {
        let size = format_of(markup).measure(&text) + Size::of_newlines(1);
        Piece { text, markup, size }
    }

    /// The piece with words after it that read the same in every markup.
    pub fn followed_by(&self, words: &str) -> Piece {
        Piece::new(format!("{}{words}", self.text), self.markup)
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Appends the piece and a newline to a message that is written in `markup`.
    pub fn write_line(&self, markup: Markup, out: &mut String) {
        if self.markup == markup {
            out.push_str(&self.text);
        } else {
            format_of(markup).escape_into(out, &self.to_plain());
        }
        out.push('\n');
    }

    pub fn to_plain(&self) -> Cow<'_, str> {
        format_of(self.markup).to_plain(&self.text)
    }
}

/// What a block says. Each of its texts fits a message under the title.
pub(super) struct Content {
    pub title: Piece,
    pub texts: Vec<Piece>,
    /// The most that a message with this content may hold.
    pub limit: Size,
}

impl Content {
    /// Takes the title and the text out of a block.
    ///
    /// oc-fmt makes blocks that fit, but other programs may not. Markup cannot be cut at any place,
    /// so what is too long becomes plain text first.
    pub fn take_from(block: &mut Block) -> Content {
        let limits = format_of(block.format).limits();
        let mut title = block.title.take().unwrap_or_default();
        if title.contains('\n') {
            title = title.replace('\n', " ");
        }
        let title = Piece::new(title, block.format);
        let body = Piece::new(take(&mut block.text), block.format);
        let limit = limits.message;
        if (title.size + body.size).within(limit) {
            return Content {
                title,
                texts: vec![body],
                limit,
            };
        }
        Content {
            title: shorten_title(title, limits),
            texts: split_plain(&body.to_plain(), limits),
            limit,
        }
    }
}

/// A title that leaves room for the largest block.
fn shorten_title(title: Piece, limits: Limits) -> Piece {
    if (title.size + limits.block).within(limits.message) {
        return title;
    }
    let short = text::cut(&title.to_plain(), limits.title_units).into_owned();
    Piece::new(short, Markup::Plain)
}

fn split_plain(whole: &str, limits: Limits) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut rest = whole;
    while !rest.is_empty() {
        let start = text::fitting(rest, limits.block.units);
        let without_newline = start.strip_suffix('\n').unwrap_or(start);
        pieces.push(Piece::new(without_newline.to_owned(), Markup::Plain));
        rest = &rest[start.len()..];
    }
    pieces
}
