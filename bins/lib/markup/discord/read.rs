//! Reading Discord's Markdown back, for wherever it cannot go. A mark that nothing closes is text.

use super::write::is_in_address;
use super::{FENCE, SEPARATOR};
use crate::markup::rich::{Rich, Style};

const MARKS: [(&str, Style); 3] = [
    ("**", Style::Bold),
    ("*", Style::Italic),
    ("~~", Style::Struck),
];

pub(super) fn markdown(written: &str) -> Rich {
    let mut reader = Reader {
        rest: written,
        open_mark: None,
        style: Style::Plain,
        rich: Rich::default(),
    };
    while let Some(first) = reader.rest.chars().next() {
        let was_markup = reader.escape()
            || reader.code(FENCE, Style::Pre)
            || reader.code("`", Style::Code)
            || reader.address()
            || reader.mark();
        if !was_markup {
            reader.take(first.len_utf8());
        }
    }
    reader.rich
}

/// Each method for a form of markup takes that form from the start of `rest`, if it is there.
struct Reader<'a> {
    rest: &'a str,
    open_mark: Option<&'static str>,
    style: Style,
    rich: Rich,
}

impl Reader<'_> {
    fn take(&mut self, bytes: usize) {
        let (text, rest) = self.rest.split_at(bytes);
        self.push(self.style, text);
        self.rest = rest;
    }

    fn push(&mut self, style: Style, text: &str) {
        for part in text.split(SEPARATOR) {
            self.rich.push(style, part);
        }
    }

    fn escape(&mut self) -> bool {
        match self.rest.strip_prefix('\\') {
            Some(rest) if rest.starts_with(|c: char| c.is_ascii_punctuation()) => {
                self.rest = rest;
                self.take(1);
                true
            }
            _ => false,
        }
    }

    fn code(&mut self, fence: &str, style: Style) -> bool {
        let inside = self.rest.strip_prefix(fence);
        let Some((mut code, rest)) = inside.and_then(|inside| inside.split_once(fence)) else {
            return false;
        };
        if style == Style::Pre {
            code = code.strip_prefix('\n').unwrap_or(code);
            code = code.strip_suffix('\n').unwrap_or(code);
        }
        self.push(style, code);
        self.rest = rest;
        true
    }

    fn address(&mut self) -> bool {
        if !self.rest.starts_with("<http") {
            return false;
        }
        let inside = &self.rest[1..];
        let after = inside.trim_start_matches(is_in_address);
        let Some(rest) = after.strip_prefix('>') else {
            return false;
        };
        self.push(self.style, &inside[..inside.len() - after.len()]);
        self.rest = rest;
        true
    }

    fn mark(&mut self) -> bool {
        if let Some(mark) = self.open_mark {
            let Some(rest) = self.rest.strip_prefix(mark) else {
                return false;
            };
            self.rest = rest;
            self.open_mark = None;
            self.style = Style::Plain;
            return true;
        }
        for (mark, style) in MARKS {
            if let Some(rest) = self.rest.strip_prefix(mark)
                && !rest.starts_with(char::is_whitespace)
                && rest.contains(mark)
            {
                self.rest = rest;
                self.open_mark = Some(mark);
                self.style = style;
                return true;
            }
        }
        false
    }
}
