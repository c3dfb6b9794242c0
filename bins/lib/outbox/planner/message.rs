//! One message as it grows: a section for each thread in it, and never more than Telegram takes.

use crate::markup::telegram::Size;
use crate::text;
use crate::wire::{Block, Markup};

/// Text in the form that it came in, with its size in a message of either format.
#[derive(Clone, Default, PartialEq)]
pub struct Piece {
    text: String,
    html: bool,
}

impl Piece {
    fn new(text: String, format: Markup) -> Piece {
        Piece {
            text,
            html: format == Markup::Html,
        }
    }

    /// With the newline that follows it.
    fn size(&self) -> Size {
        let size = match self.html {
            true => Size::of(&self.text),
            false => {
                let escapes = memchr::memchr3_iter(b'&', b'<', b'>', self.text.as_bytes()).count();
                Size {
                    units: text::units(&self.text),
                    bytes: self.text.len() + 4 * escapes,
                    ..Size::default()
                }
            }
        };
        size + Size {
            units: 1,
            bytes: 1,
            ..Size::default()
        }
    }

    fn write(&self, html: bool, out: &mut String) {
        if html && !self.html {
            crate::markup::telegram::escape_into(out, &self.text)
        } else {
            out.push_str(&self.text)
        }
    }

    fn into_plain(self) -> String {
        if self.html {
            crate::markup::telegram::defuse(&crate::markup::telegram::plain_text(&self.text))
        } else {
            self.text
        }
    }
}

/// A block's title and text. A block that fits no message is split as plain text.
pub fn pieces(block: &mut Block) -> (Piece, Vec<(Piece, Size)>) {
    let mut title = Piece::new(
        block.title.take().unwrap_or_default().replace('\n', " "),
        block.format,
    );
    let body = Piece::new(std::mem::take(&mut block.text), block.format);
    let size = body.size();
    if (size + title.size()).within(Size::MESSAGE) {
        return (title, vec![(body, size)]);
    }
    if !(title.size() + Size::BLOCK).within(Size::MESSAGE) {
        title = Piece::new(
            text::cut(&title.into_plain(), Size::TITLE_UNITS).into_owned(),
            Markup::Plain,
        );
    }
    let (whole, mut pieces) = (body.into_plain(), Vec::new());
    let mut rest = whole.as_str();
    while !rest.is_empty() {
        let start = text::fitting(rest, Size::BLOCK.units);
        let piece = Piece::new(
            start.strip_suffix('\n').unwrap_or(start).to_owned(),
            Markup::Plain,
        );
        pieces.push((piece.clone(), piece.size()));
        rest = &rest[start.len()..];
    }
    (title, pieces)
}

struct Section {
    thread: Option<String>,
    title: Piece,
    title_size: Size,
    lines: Vec<Piece>,
    size: Size,
}

#[derive(Default)]
pub struct Message {
    sections: Vec<Section>,
}

impl Message {
    /// Adds a line to its thread's section, under the newest title. Gives it back if there is no room.
    pub fn add(
        &mut self,
        thread: &Option<String>,
        title: &Piece,
        line: Piece,
        size: Size,
    ) -> Result<(), Piece> {
        let at = self
            .sections
            .iter()
            .position(|section| section.thread == *thread);
        let kept = at
            .map(|at| &self.sections[at])
            .filter(|section| title.text.is_empty() || section.title == *title);
        let title_size = kept.map_or_else(|| title.size(), |section| section.title_size);
        let gaps = Size {
            units: self.sections.len(),
            bytes: self.sections.len(),
            ..Size::default()
        };
        let sizes = self.sections.iter().enumerate().map(|(other, section)| {
            if Some(other) == at {
                section.size
            } else {
                section.size + section.title_size
            }
        });
        if !self.sections.is_empty()
            && !sizes
                .fold(size + title_size + gaps, |all, size| all + size)
                .within(Size::MESSAGE)
        {
            return Err(line);
        }
        let retitle = kept.is_none();
        let at = at.unwrap_or_else(|| {
            self.sections.push(Section {
                thread: thread.clone(),
                title: Piece::default(),
                title_size,
                lines: Vec::new(),
                size: Size::default(),
            });
            self.sections.len() - 1
        });
        let section = &mut self.sections[at];
        if retitle {
            (section.title, section.title_size) = (title.clone(), title_size);
        }
        section.size = section.size + size;
        section.lines.push(line);
        Ok(())
    }

    /// The whole message: in HTML if any part of it is.
    pub fn text(&self) -> (String, Markup) {
        let html = self
            .sections
            .iter()
            .any(|section| section.title.html || section.lines.iter().any(|line| line.html));
        let mut text = String::with_capacity(
            self.sections
                .iter()
                .map(|section| section.size.bytes + section.title_size.bytes + 1)
                .sum(),
        );
        for section in &self.sections {
            text.push_str(if text.is_empty() { "" } else { "\n" });
            for piece in std::iter::once(&section.title)
                .filter(|title| !title.text.is_empty())
                .chain(&section.lines)
            {
                piece.write(html, &mut text);
                text.push('\n');
            }
        }
        text.pop();
        (text, if html { Markup::Html } else { Markup::Plain })
    }
}
