//! Cleaning untrusted text of what is not meant to be read.

use std::borrow::Cow;

use crate::sys::terminal::without_controls;

/// Removing a colour code can make another. Text that does so this often holds no real codes.
const MOST_PASSES: usize = 4;
/// The most bytes of digits and semicolons in a colour code.
const LONGEST_NUMBERS: usize = 24;
/// How many bytes after a possible colour code are read to decide whether it is one.
const LOOKAHEAD: usize = 120;

/// Removes colour codes, control characters and direction overrides. Newlines and tabs stay.
pub fn clean(text: &str) -> Cow<'_, str> {
    let text = without_controls(text);
    let Some(mut plainer) = without_bare_colours(&text) else {
        return text;
    };
    for _ in 1..MOST_PASSES {
        match without_bare_colours(&plainer) {
            Some(shorter) => plainer = shorter,
            None => return plainer.into(),
        }
    }
    text
}

/// The text on one line, with each run of white space made one space.
pub fn one_line(text: &str) -> String {
    let mut bytes = text.trim().as_bytes().to_vec();
    for byte in &mut bytes {
        // Every byte is written, so that the compiler can do many at once.
        *byte = if byte.is_ascii_whitespace() {
            b' '
        } else {
            *byte
        };
    }
    if memchr::memmem::find(&bytes, b"  ").is_some() {
        bytes.dedup_by(|next, previous| *next == b' ' && *previous == b' ');
    }
    String::from_utf8(bytes).unwrap_or_default()
}

/// The text without its [`BareColour`] codes, or `None` if it has none.
fn without_bare_colours(text: &str) -> Option<String> {
    let mut out = String::new();
    let mut copied = 0;
    let mut ink = Ink::Plain;
    for at in memchr::memchr_iter(b'[', text.as_bytes()) {
        if let Some(code) = BareColour::read(&text[at + 1..])
            && code.is_meant(ink)
        {
            ink = if code.is_reset() {
                Ink::Plain
            } else {
                Ink::Coloured
            };
            out.push_str(&text[copied..at]);
            copied = text.len() - code.after.len();
        }
    }
    if copied == 0 {
        return None;
    }
    out.push_str(&text[copied..]);
    Some(out)
}

/// Whether an earlier code has set a colour that nothing has reset.
#[derive(Clone, Copy, PartialEq)]
enum Ink {
    Plain,
    Coloured,
}

/// What may be a colour code. OpenClaw drops the ESC of one and stores the `[36m` that is left.
struct BareColour<'a> {
    numbers: &'a str,
    after: &'a str,
}

impl BareColour<'_> {
    /// `rest` is the text after a `[`.
    fn read(rest: &str) -> Option<BareColour<'_>> {
        let size = rest
            .bytes()
            .take(LONGEST_NUMBERS)
            .take_while(|byte| byte.is_ascii_digit() || *byte == b';')
            .count();
        let numbers = &rest[..size];
        let after = rest[size..].strip_prefix('m')?;
        let first: u8 = numbers.split(';').next()?.parse().ok()?;
        let is_style = matches!(first, 0..=4 | 22..=24);
        let is_colour = matches!(first, 30..=49 | 90..=107);
        (is_style || is_colour).then_some(BareColour { numbers, after })
    }

    fn is_reset(&self) -> bool {
        matches!(self.numbers, "0" | "00" | "22" | "39" | "49")
    }

    /// Whether it is a code, and not the start of `[45ms]`, `[30min`, `[1m 20s]` or `[3m, 5m)`.
    fn is_meant(&self, ink: Ink) -> bool {
        if self.numbers.contains(';') {
            return true;
        }
        let near = &self.after[..self.after.floor_char_boundary(LOOKAHEAD)];
        let line = near.lines().next().unwrap_or_default();
        if continues_a_unit(line) {
            return false;
        }
        if ink == Ink::Coloured && self.is_reset() {
            return true;
        }
        // A code's bracket is never closed, and a code is often followed by another.
        let mut depth = 0;
        for (at, bracket) in line.match_indices(['[', ']']) {
            match bracket {
                "]" if depth == 0 => return false,
                "]" => depth -= 1,
                _ if BareColour::read(&line[at + 1..]).is_some() => return true,
                _ => depth += 1,
            }
        }
        self.is_reset() || !line.starts_with([' ', ',', ')'])
    }
}

/// Whether an `m` just before `rest` is the first letter of a unit, such as `ms`, `min` or `mb`.
fn continues_a_unit(rest: &str) -> bool {
    let word = rest.split(|c: char| !c.is_ascii_alphabetic()).next();
    matches!(
        word,
        Some("s" | "sec" | "in" | "ins" | "inutes" | "b" | "B" | "m")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_codes_go_and_text_stays() {
        assert_eq!(
            clean("\x1b[1;31mred\x1b[0m\r\n\x1b]0;title\x07ok\0\u{202e}\u{9b}"),
            "red\nok"
        );
        assert_eq!(clean("[36m====[0m"), "====");
        assert_eq!(
            clean("[[1m[32mINFO[0m] [32m[Client] sent[39m"),
            "[INFO] [Client] sent"
        );
    }

    #[test]
    fn amounts_in_brackets_are_not_colours() {
        for text in [
            "x[30m] a[1] → é",
            "[45ms] [0ms]",
            "[30min",
            "[1m 20s]",
            "[4mb]",
            "[3m, 45ms)",
            "[1m30s<2m]",
        ] {
            assert_eq!(clean(text), text);
        }
    }
}
