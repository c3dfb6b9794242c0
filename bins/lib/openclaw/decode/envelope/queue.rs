//! The prompts that arrived during a turn, which OpenClaw hands to the model as one.

use super::{headers, notes, split_line};

const HEADINGS: [&str; 2] = [
    // Every release.
    "[Queued messages while agent was busy]",
    // 2026.2 to 2026.4.
    "[Queued announce messages while agent was busy]",
];

/// The line before a prompt that got no answer, when it is sent again with the next one.
const UNANSWERED_HEADINGS: [&str; 2] = [
    // 2026.4 to 2026.7.
    "[Queued user message that arrived while the previous turn",
    // Since 2026.8.
    "[Queued user message from a previous active turn",
];

/// OpenClaw queues 20 prompts by default. Those past this many stay in the last one.
const MOST_ITEMS: usize = 1000;

pub(super) struct Item<'a> {
    /// Given since 2026.4.
    pub sender: Option<&'a str>,
    /// The prompt in its own envelope.
    pub text: &'a str,
}

impl<'a> Item<'a> {
    fn of(text: &'a str) -> Item<'a> {
        Item { sender: None, text }
    }
}

pub(super) fn opens(text: &str) -> bool {
    let mut headings = HEADINGS.iter().chain(&UNANSWERED_HEADINGS);
    headings.any(|heading| text.starts_with(heading))
}

/// `None` if `text` is no queue.
pub(super) fn split(text: &str) -> Option<Vec<Item<'_>>> {
    if !opens(text) {
        return None;
    }
    let (heading, rest) = text.split_once('\n')?;
    if HEADINGS.contains(&heading) {
        Some(split_numbered(rest))
    } else if is_unanswered_heading(heading) {
        Some(split_unanswered(rest))
    } else {
        None
    }
}

fn is_unanswered_heading(line: &str) -> bool {
    let mut openings = UNANSWERED_HEADINGS.iter();
    line.ends_with(']') && openings.any(|opening| line.starts_with(opening))
}

/// Each prompt follows `---` and `Queued #1 (from Alice)`. Before the first there may be a list of
/// those that were dropped.
fn split_numbered(text: &str) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    let mut sender = None;
    let mut rest = text;
    for number in 1..=MOST_ITEMS {
        let divider = format!("\n---\nQueued #{number}");
        let Some((item, from_label)) = rest.split_once(&divider) else {
            break;
        };
        items.push(Item { sender, text: item });
        let (label, after_label) = split_line(from_label);
        sender = label
            .strip_prefix(" (from ")
            .and_then(|name| name.strip_suffix(')'));
        rest = after_label;
    }
    items.push(Item { sender, text: rest });
    items
}

/// Only a blank line parts the two prompts, so they can be told apart only by a second envelope.
fn split_unanswered(text: &str) -> Vec<Item<'_>> {
    let opens_envelope = |&at: &usize| {
        let paragraph = &text[at + "\n\n".len()..];
        let has_header =
            headers::opens_with_json(paragraph) && paragraph.starts_with("Conversation");
        has_header || notes::opens_with_date(paragraph)
    };
    let mut breaks = text.match_indices("\n\n").map(|(at, _)| at);
    match breaks.find(opens_envelope) {
        Some(at) => vec![Item::of(&text[..at]), Item::of(&text[at..])],
        None => vec![Item::of(text)],
    }
}
