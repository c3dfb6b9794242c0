//! Writing styled text so that Discord finds no markup in it but ours.

use std::ops::Range;

use super::{FENCE, SEPARATOR};
use crate::markup::rich::{Rich, Run, Style};

/// These have a meaning anywhere. `<` starts a mention, a time or a custom emoji.
const SIGNS: [char; 9] = ['\\', '*', '_', '~', '`', '|', '[', ']', '<'];
/// These start a quote, a heading or a list at the start of a line.
const LINE_SIGNS: [char; 3] = ['>', '#', '-'];
const GROUP_MENTIONS: [&str; 2] = ["@everyone", "@here"];
/// Discord shows an invitation as a card even when previews are off, and needs no scheme to find one.
const INVITATIONS: [&str; 3] = ["discord.gg/", "discord.com/invite", "discordapp.com/invite"];

/// A link's address is shown after its label, so that a label hides nothing.
pub(super) fn run(out: &mut String, run: Run, rich: &Rich) {
    match run.style {
        Style::Bold => prose(out, "**", run.text),
        Style::Italic => prose(out, "*", run.text),
        Style::Struck => prose(out, "~~", run.text),
        Style::Code => code(out, run.text),
        Style::Pre => code_block(out, run.text),
        Style::Plain | Style::Link(_) => {
            let mut bare = String::new();
            rich.write_bare(run, &mut bare);
            prose(out, "", &bare);
        }
    }
}

/// Writes text between two of `mark`, line by line.
///
/// Discord takes all up to the next space for part of an address, backslashes and marks included.
/// So each address is set apart, outside the marks.
pub(super) fn prose(out: &mut String, mark: &str, text: &str) {
    for mut rest in text.split_inclusive('\n') {
        while let Some(found) = find_address(rest) {
            styled(out, mark, &rest[..found.start]);
            address(out, &rest[found.clone()]);
            rest = &rest[found.end..];
        }
        styled(out, mark, rest);
    }
}

/// Whether a character can be part of an address.
pub(super) fn is_in_address(c: char) -> bool {
    c.is_ascii_graphic() && !matches!(c, '<' | '>' | '"' | '`' | '\\')
}

fn find_address(text: &str) -> Option<Range<usize>> {
    let colon = text.find("://")?;
    let before_scheme = text[..colon].trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let after = &text[colon..];
    let length = after.find(|c| !is_in_address(c)).unwrap_or(after.len());
    let without_punctuation =
        after[..length].trim_end_matches(['.', ',', ';', '!', '?', ')', '\'']);
    Some(before_scheme.len()..colon + without_punctuation.len())
}

/// Angle brackets leave a web address a link, with no preview. Any other address is code.
fn address(out: &mut String, address: &str) {
    let host = address
        .strip_prefix("https://")
        .or_else(|| address.strip_prefix("http://"));
    let is_web_address = host.is_some_and(|host| host.starts_with(char::is_alphanumeric));
    let is_ordinary = !address.contains(SIGNS) && !address.contains('@') && !invites(address);
    if is_web_address && is_ordinary {
        out.extend(["<", address, ">"]);
    } else {
        code(out, address);
    }
}

/// A mark next to a space is no mark, so the spaces stay outside.
fn styled(out: &mut String, mark: &str, text: &str) {
    let words = text.trim();
    if words.is_empty() {
        return out.push_str(text);
    }
    out.push_str(&text[..text.len() - text.trim_start().len()]);
    open(out, mark);
    escape(out, words);
    out.push_str(mark);
    out.push_str(&text[text.trim_end().len()..]);
}

fn open(out: &mut String, mark: &str) {
    if !mark.is_empty() && out.ends_with(['*', '~', '`']) {
        out.push(SEPARATOR);
    }
    out.push_str(mark);
}

/// `words` may be the start of a line, and hold no further line.
fn escape(out: &mut String, words: &str) {
    let after_number = words.trim_start_matches(|c: char| c.is_ascii_digit());
    let number_len = words.len() - after_number.len();
    let is_numbered = number_len > 0 && (after_number == "." || after_number.starts_with(". "));
    let mut previous = out.chars().next_back();
    for (at, c) in words.char_indices() {
        let starts_a_block = at == 0 && LINE_SIGNS.contains(&c) || is_numbered && at == number_len;
        if starts_a_block || SIGNS.contains(&c) {
            out.push('\\');
        }
        if previous == Some('@') && names_a_group(&words[at..]) {
            out.push(SEPARATOR);
        }
        push_uninviting(out, c, &words[at..]);
        previous = Some(c);
    }
}

/// Such a mention would ring nobody, since the sink forbids that, but it would look as if it had.
fn names_a_group(after_sign: &str) -> bool {
    let mut names = GROUP_MENTIONS.iter().map(|mention| &mention[1..]);
    names.any(|name| after_sign.starts_with(name))
}

/// Appends `c`, which is the first character of `rest`, and breaks an invitation that starts there.
fn push_uninviting(out: &mut String, c: char, rest: &str) {
    out.push(c);
    if starts_with_invitation(rest.as_bytes()) {
        out.push(SEPARATOR);
    }
}

fn starts_with_invitation(text: &[u8]) -> bool {
    INVITATIONS.iter().any(|invitation| {
        let start = text.get(..invitation.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(invitation.as_bytes()))
    })
}

fn invites(address: &str) -> bool {
    (0..address.len()).any(|at| starts_with_invitation(&address.as_bytes()[at..]))
}

/// A backslash does nothing inside code, so text with a backtick is written as prose.
fn code(out: &mut String, text: &str) {
    if text.contains(['`', '\n']) || text.trim().is_empty() {
        return prose(out, "", text);
    }
    open(out, "`");
    verbatim(out, text);
    out.push('`');
}

/// The newline after the fence keeps the first word from being taken for the name of a language.
fn code_block(out: &mut String, text: &str) {
    if text.trim().is_empty() {
        return out.push_str(text);
    }
    open(out, FENCE);
    out.push('\n');
    verbatim(out, text);
    out.push('\n');
    out.push_str(FENCE);
}

fn verbatim(out: &mut String, text: &str) {
    for (at, c) in text.char_indices() {
        if c == '`' && out.ends_with("``") {
            out.push(SEPARATOR);
        }
        push_uninviting(out, c, &text[at..]);
    }
}
