//! Removing what a terminal would act on instead of showing.
//!
//! Untrusted text could otherwise move the cursor, set the window's title or reverse the words
//! around it.

use std::borrow::Cow;

const ESCAPE: char = '\x1b';
const BELL: char = '\x07';

/// Removes escape sequences, control characters and direction overrides. Newlines and tabs stay,
/// and other ways to end a line become newlines.
pub fn without_controls(text: &str) -> Cow<'_, str> {
    let mut out = String::new();
    let mut copied = 0;
    let mut at = 0;
    while let Some(skipped) = find_suspect(&text.as_bytes()[at..]) {
        at += skipped;
        let Some(control) = Control::read(&text[at..]) else {
            at += 1;
            continue;
        };
        out.push_str(&text[copied..at]);
        out.push_str(control.replacement);
        at = text.len() - control.after.len();
        copied = at;
    }
    if copied == 0 {
        return text.into();
    }
    out.push_str(&text[copied..]);
    out.into()
}

/// Whether an unwanted character can start with this byte. No suspect is inside a character.
fn is_suspect(byte: u8) -> bool {
    let is_ascii_control = byte < b' ' && byte != b'\n' && byte != b'\t';
    // After DEL come the first bytes of U+0080 to U+00BF, and of U+2000 to U+2FFF.
    is_ascii_control | matches!(byte, 0x7f | 0xc2 | 0xe2)
}

fn find_suspect(bytes: &[u8]) -> Option<usize> {
    const BLOCK: usize = 16;
    // With no early exit inside a block, the compiler tests all of its bytes at once.
    let has_suspect = |block: &[u8; BLOCK]| {
        block
            .iter()
            .fold(false, |found, &byte| found | is_suspect(byte))
    };
    let (blocks, _) = bytes.as_chunks::<BLOCK>();
    let skipped = BLOCK
        * blocks
            .iter()
            .take_while(|block| !has_suspect(block))
            .count();
    let found = bytes[skipped..].iter().position(|&byte| is_suspect(byte))?;
    Some(skipped + found)
}

/// An unwanted character, or a whole escape sequence.
struct Control<'a> {
    replacement: &'static str,
    after: &'a str,
}

impl Control<'_> {
    /// The control that `text` starts with, if it starts with one.
    fn read(text: &str) -> Option<Control<'_>> {
        let mut chars = text.chars();
        let first = chars.next()?;
        let mut after = chars.as_str();
        let replacement = match first {
            ESCAPE => {
                after = after_escape(after);
                ""
            }
            // A progress bar rewrites its line after a lone carriage return.
            '\r' if !after.is_empty() && !after.starts_with(['\n', '\r']) => "\n",
            // The line and paragraph separators.
            '\u{2028}' | '\u{2029}' => "\n",
            // The direction overrides and isolates.
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => "",
            _ if first.is_control() => "",
            _ => return None,
        };
        Some(Control { replacement, after })
    }
}

/// The text after the escape sequence whose ESC comes just before `rest`. ECMA-48 has the forms.
fn after_escape(rest: &str) -> &str {
    if let Some(parameters) = rest.strip_prefix('[') {
        return after_final_character(parameters, '?');
    }
    // A string, such as a title, runs to its terminator. One that has none on its line is kept.
    if let Some(string) = rest.strip_prefix([']', 'P', '_', '^'])
        && let Some(end) = string.find([BELL, ESCAPE, '\n'])
        && !string[end..].starts_with('\n')
    {
        return &string[end..];
    }
    after_final_character(rest, '/')
}

/// Skips a sequence's inner characters, from `!` to `last_inner`, and the one that ends it.
fn after_final_character(sequence: &str, last_inner: char) -> &str {
    let rest = sequence.trim_start_matches(|c| ('!'..=last_inner).contains(&c));
    rest.strip_prefix(|c: char| c.is_ascii_graphic())
        .unwrap_or(rest)
}
