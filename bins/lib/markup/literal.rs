//! Text with no markup, for the services that limit the bytes of a request: Feishu and ntfy.

use std::ops::Range;

use super::format::Format;
use super::rich::Rich;
use super::size::{Limits, Size};
use crate::text;

/// Feishu takes a request of 20 KB. The limit on units keeps a message as short as Telegram's.
pub const FEISHU: Literal = Literal {
    limits: Limits {
        message: Size {
            units: 4090,
            ..Size::of_bytes(18_000)
        },
        block: Size {
            units: 3800,
            ..Size::of_bytes(17_000)
        },
        title_units: 200,
    },
    // Nothing turns off Feishu's mentions, which are tags such as `<at user_id="all">`.
    after_angle_bracket: "\u{200b}",
    is_edited: false,
};

/// ntfy takes a text of 4096 bytes for an attachment.
pub const NTFY: Literal = Literal {
    limits: Limits {
        message: Size::of_bytes(4095),
        block: Size::of_bytes(3600),
        title_units: 150,
    },
    after_angle_bracket: "",
    is_edited: true,
};

pub struct Literal {
    limits: Limits,
    /// What follows each `<` that could start a tag.
    after_angle_bracket: &'static str,
    is_edited: bool,
}

impl Format for Literal {
    fn limits(&self) -> Limits {
        self.limits
    }

    /// Counts the bytes as they are in JSON.
    fn measure(&self, written: &str) -> Size {
        let bytes_in_json = |byte: u8| match byte {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' => r"\n".len(),
            ..b' ' => r"\u0000".len(),
            _ => 1,
        };
        Size {
            units: text::units(written),
            bytes: written.bytes().map(bytes_in_json).sum(),
            ..Size::default()
        }
    }

    fn write(&self, rich: &Rich, range: Range<usize>) -> String {
        let mut out = String::with_capacity(range.len());
        self.escape_into(&mut out, &rich.bare(range));
        out
    }

    fn read(&self, written: &str) -> Rich {
        Rich::of_plain(written)
    }

    fn is_edited(&self) -> bool {
        self.is_edited
    }

    /// Escaping twice changes nothing, so the sink can escape whatever it is given.
    fn escape_into(&self, out: &mut String, plain: &str) {
        let mut parts = plain.split('<');
        out.extend(parts.next());
        for part in parts {
            out.push('<');
            if part
                .trim_start()
                .starts_with(|c: char| c.is_ascii_alphabetic())
            {
                out.push_str(self.after_angle_bracket);
            }
            out.push_str(part);
        }
    }
}
