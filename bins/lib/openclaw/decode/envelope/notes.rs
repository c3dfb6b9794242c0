//! The `System:` lines that tell the model what has happened since its last turn.
//!
//! A note opens with `System: [2026-07-01 12:30:00 UTC]`. Since 2026.3 its other lines open with
//! `System:` too, but in 2026.2 they are bare, and may be blank. A new session's summary of the
//! channels comes first, and has no date.

use super::{headers, next_known_paragraph, opens_known_paragraph, push_line, split_line};
use crate::text;

const PREFIXES: [&str; 2] = [
    // Every release.
    "System:",
    // 2026.3 and 2026.4.
    "System (untrusted):",
];

/// How the notes open in which a channel repeats the start of each message.
const PREVIEWS: &[&str] = &[
    // 2026.2.
    "Matrix message from ",
    // 2026.2 to 2026.4.
    "Slack DM from ",
    "Slack message in ",
    // 2026.2 to 2026.5.
    "Mattermost DM from ",
    "Mattermost message in ",
    // Since 2026.2. Teams leaves the message's words out from 2026.7.
    "Teams DM from ",
    "Teams message in ",
    "Feishu[",
];

/// A preview has at most 200 characters, and is looked for this far into the message.
const PREVIEW_SEARCH_UNITS: usize = 1000;

fn without_prefix(line: &str) -> Option<&str> {
    let rest = PREFIXES
        .iter()
        .find_map(|prefix| line.strip_prefix(prefix))?;
    Some(rest.strip_prefix(' ').unwrap_or(rest))
}

/// The `Exec done` of `System: [2026-07-01 12:30] Exec done`.
fn after_date(line: &str) -> Option<&str> {
    let (date, note) = without_prefix(line)?.strip_prefix('[')?.split_once(']')?;
    let is_date = headers::find_date_and_time(date).is_some() || date == "unknown-time";
    if is_date {
        Some(note.trim_start())
    } else {
        None
    }
}

pub(super) fn opens_with_date(text: &str) -> bool {
    without_prefix(text).is_some() && after_date(split_line(text).0).is_some()
}

/// Adds the notes that `text` opens with to `notes`, and returns what follows them.
pub(super) fn take<'a>(text: &'a str, notes: &mut Vec<String>) -> Option<&'a str> {
    without_prefix(text)?;
    let (block, rest) = text.split_at(length_of_notes(text)?);
    let mut note = String::new();
    for line in block.trim_end().lines() {
        if let Some(first_line) = after_date(line) {
            if !note.is_empty() {
                notes.push(note);
            }
            note = first_line.to_owned();
        } else {
            push_line(&mut note, without_prefix(line).unwrap_or(line));
        }
    }
    notes.push(note);
    Some(rest)
}

/// `None` if nothing shows that OpenClaw wrote them: a person may well begin with `System: Debian`.
fn length_of_notes(text: &str) -> Option<usize> {
    let paragraph_end = |from: usize| text[from..].find("\n\n").map_or(text.len(), |at| from + at);
    let first_end = paragraph_end(0);
    let (first_paragraph, rest) = text.split_at(first_end);
    if opens_known_paragraph(rest.trim_start()) {
        return Some(first_end);
    }
    if !first_paragraph.lines().any(opens_with_date) {
        return None;
    }
    if let Some(known) = next_known_paragraph(text) {
        return Some(known);
    }
    // With no envelope after them, the notes end with the paragraph in which the last one starts.
    let line_starts = text.rmatch_indices('\n').map(|(at, _)| at + 1);
    let mut dated_lines = line_starts.filter(|&start| opens_with_date(&text[start..]));
    Some(paragraph_end(dated_lines.next().unwrap_or(0)))
}

/// Whether a note only repeats the start of `message`.
pub(super) fn is_preview_of(note: &str, message: &str) -> bool {
    if !PREVIEWS.iter().any(|opening| note.starts_with(opening)) {
        return false;
    }
    let Some((_label, preview)) = note.split_once(": ") else {
        // Without the words, it says only that a message has come.
        return !note.contains('\n');
    };
    let start = text::one_line(text::prefix(message, PREVIEW_SEARCH_UNITS));
    start.contains(text::one_line(preview).trim_end_matches(['…', '\u{fffd}']))
}
