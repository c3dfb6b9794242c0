//! One message as it grows. It has a section for each thread in it, with a blank line between them.

use super::piece::Piece;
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
    texts: Vec<Piece>,
    /// The size of all the texts together.
    texts_size: Size,
}

/// One text to be added to a message.
pub(super) struct Addition<'a> {
    pub thread: Option<&'a str>,
    /// It replaces the title of the thread's section, unless it is empty.
    pub title: &'a Piece,
    pub text: Piece,
}

impl Section {
    fn belongs_to(&self, thread: Option<&str>) -> bool {
        self.thread.as_deref() == thread
    }

    fn pieces(&self) -> impl Iterator<Item = &Piece> {
        std::iter::once(&self.title).chain(&self.texts)
    }
}

impl Message {
    /// Whether the message would still be within `limit` after the addition.
    pub fn has_room_for(&self, addition: &Addition, limit: Size) -> bool {
        let blank_lines = Size::of_newlines(self.sections.len());
        let mut size = addition.text.size + blank_lines;
        let mut own_title = addition.title;
        for section in &self.sections {
            size += section.texts_size;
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
            text,
        } = addition;
        let mut sections = self.sections.iter_mut();
        let Some(section) = sections.find(|section| section.belongs_to(thread)) else {
            self.sections.push(Section {
                thread: thread.map(str::to_owned),
                title: title.clone(),
                texts_size: text.size,
                texts: vec![text],
            });
            return;
        };
        if !title.is_empty() && *title != section.title {
            section.title = title.clone();
        }
        section.texts_size += text.size;
        section.texts.push(text);
    }

    /// The markup of the first piece that has any. Plain text can be escaped into every markup.
    pub fn markup(&self) -> Markup {
        let pieces = self.sections.iter().flat_map(Section::pieces);
        let mut markups = pieces.map(|piece| piece.markup);
        let marked_up = markups.find(|&markup| markup != Markup::Plain);
        marked_up.unwrap_or(Markup::Plain)
    }

    /// The whole message, written in `markup`.
    pub fn text(&self, markup: Markup) -> String {
        let mut size = Size::of_newlines(self.sections.len());
        for section in &self.sections {
            size += section.title.size + section.texts_size;
        }
        let mut out = String::with_capacity(size.bytes);
        for section in &self.sections {
            if !out.is_empty() {
                out.push('\n');
            }
            if !section.title.is_empty() {
                section.title.write_line(markup, &mut out);
            }
            for text in &section.texts {
                text.write_line(markup, &mut out);
            }
        }
        // The last line needs no newline.
        out.pop();
        out
    }
}
