//! One message as it grows. It has a section for each thread in it, with a blank line between them.

use super::piece::Piece;
use super::repeats::{Line, Lines};
use crate::markup::Size;
use crate::wire::Markup;

#[derive(Default)]
pub(super) struct Message {
    sections: Vec<Section>,
}

/// One thread's texts, under its newest title.
struct Section {
    thread: Option<String>,
    title: Piece,
    lines: Lines,
}

/// One text to be added to a message.
pub(super) struct Addition<'a> {
    pub thread: Option<&'a str>,
    /// It replaces the title of the thread's section, unless it is empty.
    pub title: &'a Piece,
    pub line: Line,
}

impl Section {
    fn belongs_to(&self, thread: Option<&str>) -> bool {
        self.thread.as_deref() == thread
    }
}

impl Message {
    /// Whether the message would still be within `limit` after the addition.
    pub fn has_room_for(&self, addition: &Addition, limit: Size) -> bool {
        let blank_lines = Size::of_newlines(self.sections.len());
        let mut size = addition.line.piece.size + blank_lines;
        let mut own_title = addition.title;
        for section in &self.sections {
            size += section.lines.size();
            if !section.belongs_to(addition.thread) {
                size += section.title.size;
            } else if addition.title.is_empty() {
                own_title = &section.title;
            }
        }
        (size + own_title.size).within(limit)
    }

    pub fn add(&mut self, addition: Addition) {
        let Addition {
            thread,
            title,
            line,
        } = addition;
        let mut sections = self.sections.iter_mut();
        let Some(section) = sections.find(|section| section.belongs_to(thread)) else {
            let mut lines = Lines::default();
            lines.add(line);
            self.sections.push(Section {
                thread: thread.map(str::to_owned),
                title: title.clone(),
                lines,
            });
            return;
        };
        if !title.is_empty() && *title != section.title {
            section.title = title.clone();
        }
        section.lines.add(line);
    }

    /// Gives a thread's section another title, if there is room. Returns whether that changed anything.
    pub fn retitle(&mut self, thread: Option<&str>, title: Piece, limit: Size) -> bool {
        let fits = (self.size() + title.size).within(limit);
        let mut sections = self.sections.iter_mut();
        match sections.find(|section| section.belongs_to(thread)) {
            Some(section) if fits && section.title != title => {
                section.title = title;
                true
            }
            _ => false,
        }
    }

    fn size(&self) -> Size {
        let mut size = Size::of_newlines(self.sections.len());
        for section in &self.sections {
            size += section.title.size + section.lines.size();
        }
        size
    }

    /// The markup of the first piece that has any. Plain text can be escaped into every markup.
    pub fn markup(&self) -> Markup {
        let mut markups = (self.sections.iter()).flat_map(|section| {
            std::iter::once(section.title.markup).chain(section.lines.markups())
        });
        let marked_up = markups.find(|&markup| markup != Markup::Plain);
        marked_up.unwrap_or(Markup::Plain)
    }

    /// The whole message, written in `markup`.
    pub fn text(&self, markup: Markup) -> String {
        let mut out = String::with_capacity(self.size().bytes);
        for section in &self.sections {
            if !out.is_empty() {
                out.push('\n');
            }
            if !section.title.is_empty() {
                section.title.write_line(markup, &mut out);
            }
            section.lines.write(markup, &mut out);
        }
        // The last line needs no newline.
        out.pop();
        out
    }
}
