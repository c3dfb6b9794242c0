//! What OpenClaw writes into a prompt about its pictures, sounds and files.
//!
//! One picture can be there four times: as a note with its path, as a placeholder for a missing
//! caption, as a description by another model, and in the entry's own fields. All of that becomes
//! one [`Attachment`], which has no path.

use std::fmt;

use super::{Prompt, headers, push_line, split_line};

/// Every release: `[media attached: PATH (TYPE) | URL]`. Of several, each has a number, as in
/// `[media attached 1/2: …]`, and `[media attached: 2 files]` comes first.
const NOTE: &str = "[media attached";
/// 2026.2 to 2026.7: the line of advice after the notes.
const HINT: &str = "To send an image back, ";
/// Every release: the text of a message that has none.
const NO_CAPTION: &str = "[User sent media without caption]";
/// 2026.2 to 2026.7: what a channel puts for a missing caption, as in `<media:image> (2 images)`.
const PLACEHOLDER: &str = "<media:";
/// Since 2026.4: the words of a voice message, as a JSON string.
const TRANSCRIPT: &str = "[Audio transcript (machine-generated, untrusted)]: ";
/// Every release: the text of a document follows the message, from this up to `</file>`.
const FILE_BLOCK: &str = "<file name=\"";
/// Every release: the caption, among the sections in which other models describe the media.
const CAPTION: &str = "User text:\n";

/// The words that an [`Attachment`] may show although the entry does not have them.
pub const OWN_WORDS: [&str; 6] = ["voice", "message", "attachment", "image", "audio", "video"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum MediaKind {
    Image,
    Audio,
    Video,
    File,
    Unknown,
}

/// It is displayed as a note such as `[image/png]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    kind: MediaKind,
    label: String,
}

impl Attachment {
    /// `media_type` is a MIME type or a word such as `image`. Either argument may be empty.
    pub fn new(media_type: &str, file_name: &str) -> Attachment {
        let media_type = media_type.split(';').next().unwrap_or_default().trim();
        let kind = match media_type.split('/').next().unwrap_or_default() {
            "image" | "sticker" => MediaKind::Image,
            "audio" => MediaKind::Audio,
            "video" => MediaKind::Video,
            "" | "attachment" | "unknown" => MediaKind::Unknown,
            _ => MediaKind::File,
        };
        let label = match media_type {
            // Chats record speech in these formats, and nobody sends music in them.
            "audio/ogg" | "audio/opus" | "audio/amr" => "voice message".to_owned(),
            _ if kind == MediaKind::Unknown && file_name.is_empty() => "attachment".to_owned(),
            _ => format!("{media_type} {file_name}").trim().to_owned(),
        };
        Attachment { kind, label }
    }

    /// Joins two accounts of one message's media. Of a kind that both have, `better` is believed.
    pub fn merge(mut better: Vec<Attachment>, other: Vec<Attachment>) -> Vec<Attachment> {
        if better.is_empty() {
            return other;
        }
        let mut known_kinds = vec![MediaKind::Unknown];
        for attachment in &better {
            if !known_kinds.contains(&attachment.kind) {
                known_kinds.push(attachment.kind);
            }
        }
        let is_news = |attachment: &Attachment| !known_kinds.contains(&attachment.kind);
        let news: Vec<Attachment> = other.into_iter().filter(is_news).collect();
        if !news.is_empty() {
            better.retain(|attachment| attachment.kind != MediaKind::Unknown);
        }
        better.extend(news);
        better
    }
}

impl fmt::Display for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "[{}]", self.label)
    }
}

/// One line of the notes.
enum Note {
    Count,
    Of(Attachment),
}

impl Note {
    fn parse(line: &str) -> Option<Note> {
        let (_number, about) = line
            .strip_prefix(NOTE)?
            .strip_suffix(']')?
            .split_once(": ")?;
        let count = about.strip_suffix(" files");
        if count.is_some_and(|count| count.parse::<u32>().is_ok()) {
            return Some(Note::Count);
        }
        if !about.contains(['/', '\\']) {
            return None;
        }
        let quoted_name = about
            .strip_suffix('"')
            .and_then(|rest| rest.rsplit_once(" \""));
        let (about, file_name) = quoted_name.unwrap_or((about, ""));
        let (local, _url) = about.split_once(" | ").unwrap_or((about, ""));
        let typed = local
            .strip_suffix(')')
            .and_then(|rest| rest.rsplit_once(" ("));
        let (_path, media_type) = typed.unwrap_or((local, ""));
        Some(Note::Of(Attachment::new(media_type, file_name)))
    }
}

pub(super) fn opens_with_note(text: &str) -> bool {
    text.starts_with(NOTE)
}

/// Adds the attachments in the notes that `text` opens with, and returns what follows the notes.
pub(super) fn take_notes<'a>(text: &'a str, attachments: &mut Vec<Attachment>) -> Option<&'a str> {
    let count_before = attachments.len();
    let mut rest = text;
    while opens_with_note(rest) {
        let (line, after) = split_line(rest);
        match Note::parse(line) {
            Some(Note::Of(attachment)) => attachments.push(attachment),
            Some(Note::Count) => {}
            None => break,
        }
        rest = after;
    }
    if attachments.len() == count_before {
        return None;
    }
    if rest.starts_with(HINT) {
        rest = split_line(rest).1;
    }
    Some(rest)
}

/// Sorts a person's message into their words and their attachments.
pub(super) fn open_body(body: &str, mut noted: Vec<Attachment>) -> Prompt {
    let mut mentioned = Vec::new();
    let body = without_last_notes(body, &mut noted);
    let body = without_file_blocks(body, &mut mentioned);
    let text = match read_sections(body, &mut mentioned) {
        Some(words) => words,
        None => read_caption(body, &mut mentioned),
    };
    Prompt {
        text,
        attachments: Attachment::merge(noted, mentioned),
        ..Prompt::default()
    }
}

/// Since 2026.3 the gateway appends a note for each large file that a client has sent.
fn without_last_notes<'a>(body: &'a str, noted: &mut Vec<Attachment>) -> &'a str {
    let mut text = body;
    while text.ends_with(']')
        && let Some((before, line)) = text.rsplit_once('\n')
        && line.contains(": media://")
        && let Some(Note::Of(attachment)) = Note::parse(line)
    {
        noted.push(attachment);
        text = before.trim_end();
    }
    text
}

fn without_file_blocks<'a>(body: &'a str, mentioned: &mut Vec<Attachment>) -> &'a str {
    let mut files = Vec::new();
    let mut text = body;
    while let Some(unclosed) = text.strip_suffix("</file>")
        && let Some((before, block)) = unclosed.rsplit_once(FILE_BLOCK)
        && (before.is_empty() || before.ends_with('\n'))
        && let Some((name, from_type)) = split_line(block).0.split_once("\" mime=\"")
        && let Some((media_type, _)) = from_type.split_once('"')
    {
        files.push(Attachment::new(media_type, name));
        text = before.trim_end();
    }
    mentioned.extend(files.into_iter().rev());
    text
}

/// The words that a person typed or spoke, without the placeholders before them.
fn read_caption(caption: &str, mentioned: &mut Vec<Attachment>) -> String {
    let mut text = caption.trim();
    if text == NO_CAPTION {
        mentioned.push(Attachment::new("", ""));
        return String::new();
    }
    if let Some(quoted) = text.strip_prefix(TRANSCRIPT) {
        let (line, rest) = split_line(quoted);
        if let Ok(mut spoken) = serde_json::from_str::<String>(line) {
            mentioned.push(Attachment::new("audio", ""));
            push_line(&mut spoken, rest);
            return spoken.trim().to_owned();
        }
    }
    // A placeholder stands for the whole caption, so one that words follow is a part of them.
    let mut placeholders = Vec::new();
    while let Some((kind, rest)) = take_placeholder(text) {
        placeholders.push(Attachment::new(kind, ""));
        text = rest;
    }
    if !text.is_empty() {
        return caption.trim().to_owned();
    }
    mentioned.append(&mut placeholders);
    String::new()
}

fn take_placeholder(text: &str) -> Option<(&str, &str)> {
    let (kind, rest) = text.strip_prefix(PLACEHOLDER)?.split_once('>')?;
    let rest = match rest.strip_prefix(" (") {
        Some(from_count) if from_count.starts_with(|c: char| c.is_ascii_digit()) => {
            from_count.split_once(')')?.1
        }
        _ => rest,
    };
    Some((kind, rest.trim_start()))
}

/// The part of a message in which another model has put one picture or sound into words.
struct Section {
    /// Its first line is like `[Audio]` or `[Audio 1/2]`.
    title: &'static str,
    media_type: &'static str,
    /// The line before the model's words.
    label: &'static str,
    /// Whether those are the person's own.
    is_speech: bool,
}

#[rustfmt::skip]
const SECTIONS: [Section; 3] = [
    Section { title: "[Audio", media_type: "audio", label: "\nTranscript:\n", is_speech: true },
    Section { title: "[Image", media_type: "image", label: "\nDescription:\n", is_speech: false },
    Section { title: "[Video", media_type: "video", label: "\nDescription:\n", is_speech: false },
];

impl Section {
    fn opening(text: &str) -> Option<&'static Section> {
        SECTIONS.iter().find(|section| {
            let Some(rest) = text.strip_prefix(section.title) else {
                return false;
            };
            let after_number = rest.trim_start_matches(|c: char| " /0123456789".contains(c));
            after_number.starts_with("]\n")
        })
    }
}

/// The person's words, if the message has been rewritten into sections.
fn read_sections(body: &str, mentioned: &mut Vec<Attachment>) -> Option<String> {
    if Section::opening(body).is_none() && !body.starts_with(CAPTION) {
        return None;
    }
    let mut starts = vec![0];
    for (at, divider) in body.match_indices("\n\n") {
        let start = at + divider.len();
        if Section::opening(&body[start..]).is_some() {
            starts.push(start);
        }
    }
    let ends = starts.iter().copied().skip(1).chain([body.len()]);

    let mut caption = "";
    let mut speech = Vec::new();
    let mut described = Vec::new();
    for (&start, end) in starts.iter().zip(ends) {
        let mut part = &body[start..end];
        if let Some(section) = Section::opening(part) {
            let (before, words) = part.split_once(section.label)?;
            described.push(Attachment::new(section.media_type, ""));
            if section.is_speech {
                speech.push(words.trim());
            }
            part = split_line(before).1;
        }
        caption = part.strip_prefix(CAPTION).unwrap_or(caption);
    }
    if described.is_empty() {
        return None;
    }

    let mut placeholders = Vec::new();
    let caption = headers::after_timestamp(caption).unwrap_or(caption);
    let mut words = read_caption(caption, &mut placeholders);
    for spoken in speech {
        push_line(&mut words, spoken);
    }
    mentioned.extend(Attachment::merge(described, placeholders));
    Some(words)
}
