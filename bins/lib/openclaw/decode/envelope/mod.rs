//! The envelope: what OpenClaw wraps around a prompt before it stores it.
//!
//! The envelope tells the model when the prompt came, from whom, and why. [`open`] takes it off from
//! the outside in, and stops at the first thing that it does not know. So what a person has quoted
//! further down is never touched.
//!
//! `headers`, `notes`, `media` and `wrappers` each know one kind of layer, and `peeler` takes them
//! off in turn. What is left is a person's words, or one of OpenClaw's `own_prompts`, or a `queue`
//! of several prompts, or the `reports` of subagents.
//!
//! The tables say which releases wrote each entry. They were taken from the last release of each
//! month from 2026.2 to 2026.9.

mod headers;
mod media;
mod notes;
mod own_prompts;
mod peeler;
mod queue;
mod reports;
#[cfg(test)]
mod tests;
mod wrappers;

pub use media::{Attachment, OWN_WORDS};
use peeler::Peeler;

/// The source of a prompt that a webhook sent.
pub(super) const WEBHOOK_SOURCE: &str = "hook";

/// What a prompt's entry says of it, apart from its text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    /// It names the sender. Releases that do so keep their own context out of the stored text, so
    /// whatever looks like an envelope in it was typed by that person.
    NamesSender,
    /// It says that a person wrote the prompt, which may still be in its envelope.
    FromPerson,
    /// It is from a release that does not store what plugins add to a prompt.
    WithoutPluginContext,
    Nothing,
}

/// The text of an entry with its envelope off.
#[derive(Debug, Default, PartialEq)]
pub struct Opened {
    /// What OpenClaw or a plugin has told the model before the prompts, with a newline between.
    pub notes: String,
    /// Whether the very first thing in the text was a dated note.
    pub began_with_note: bool,
    /// There are several if they were queued while the agent was busy.
    pub prompts: Vec<Prompt>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Prompt {
    pub text: String,
    pub attachments: Vec<Attachment>,
    /// What injected it, when no person typed it.
    pub source: Option<&'static str>,
    /// The person's name, if the envelope gives one.
    pub sender: Option<String>,
}

impl Prompt {
    /// The text, and then a line such as `[image/png]` for each attachment.
    pub fn into_text(self) -> String {
        let mut text = self.text;
        for attachment in self.attachments {
            push_line(&mut text, &attachment.to_string());
        }
        text
    }
}

/// Takes the envelope off a prompt. `recorded` is what the entry lists as attached to it.
pub fn open(stored: &str, evidence: Evidence, recorded: Vec<Attachment>) -> Opened {
    let with_plain_newlines;
    let mut text = stored.trim();
    if text.contains('\r') {
        with_plain_newlines = text.replace("\r\n", "\n");
        text = &with_plain_newlines;
    }

    let mut opened = Opened::default();
    if evidence == Evidence::NamesSender {
        opened.prompts.push(open_typed(text, &recorded));
    } else {
        Peeler::new(text, evidence, &mut opened).open();
    }

    // A queue's entry lists the attachments of all its prompts, and does not say whose they are.
    if let Some((last, earlier)) = opened.prompts.split_last_mut()
        && earlier.iter().all(|prompt| prompt.attachments.is_empty())
    {
        let from_text = std::mem::take(&mut last.attachments);
        last.attachments = Attachment::merge(recorded, from_text);
    }
    let is_blank = |prompt: &Prompt| prompt.text.is_empty() && prompt.attachments.is_empty();
    opened.prompts.retain(|prompt| !is_blank(prompt));
    opened
}

/// Only a channel can have added to such a prompt: Feishu its id and hints, and any its media notes.
fn open_typed(stored: &str, recorded: &[Attachment]) -> Prompt {
    let text = match headers::after_feishu_id(stored) {
        Some(message) => wrappers::without_feishu_hints(message).trim(),
        None => stored,
    };
    if recorded.is_empty() {
        return Prompt {
            text: text.to_owned(),
            ..Prompt::default()
        };
    }
    let mut noted = Vec::new();
    let body = media::take_notes(text, &mut noted).unwrap_or(text);
    media::open_body(body.trim(), noted)
}

fn push_line(text: &mut String, line: &str) {
    if !text.is_empty() {
        text.push('\n');
    }
    text.push_str(line);
}

/// `starts_with` for the rows of a table. Every prompt is tried against all of them, and the first
/// byte rules out most without a call to compare the rest.
fn opens_with(text: &str, opening: &str) -> bool {
    text.as_bytes().first() == opening.as_bytes().first() && text.starts_with(opening)
}

/// The first line, and what follows it.
fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn before_last<'a>(text: &'a str, ending: &str) -> &'a str {
    text.rsplit_once(ending).map_or(text, |(start, _)| start)
}

/// Where the next paragraph starts that only OpenClaw would write.
///
/// Notes, quoted threads and plugins' context may hold blank lines and have no closing mark, so
/// this is the only sign of their end.
fn next_known_paragraph(text: &str) -> Option<usize> {
    const BREAK: &str = "\n\n";
    let mut starts = text.match_indices(BREAK).map(|(at, _)| at + BREAK.len());
    starts.find(|&start| opens_known_paragraph(&text[start..]))
}

fn opens_known_paragraph(text: &str) -> bool {
    // Of three newlines in a row, the third is left over.
    let text = text.strip_prefix('\n').unwrap_or(text);
    headers::opens_with_json(text)
        || headers::after_timestamp(text).is_some()
        || headers::after_feishu_id(text).is_some()
        || queue::opens(text)
        || notes::opens_with_date(text)
        || media::opens_with_note(text)
        || wrappers::opens_with_outer(text)
        || own_prompts::opens_like_one(text)
}
