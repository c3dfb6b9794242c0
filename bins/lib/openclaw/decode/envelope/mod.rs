//! The envelope: what OpenClaw wraps around a prompt before it stores it.
//!
//! The envelope tells the model when the prompt came, from whom, and why. [`open`] takes it off, and
//! keeps what a person would want of it. `headers` removes the lines that describe the message, and
//! `injected` recognises the prompts that OpenClaw writes itself.

mod headers;
mod injected;

use std::borrow::Cow;

pub use super::control_words::{is_silent, spoken};

/// The source of a prompt that a webhook sent.
pub(super) const WEBHOOK_SOURCE: &str = "hook";

/// Context that OpenClaw's runtime gives the model.
const INTERNAL_CONTEXT: Markers = Markers {
    begin: "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>",
    end: "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>",
};

/// What a plugin has recalled for the model.
const RECALLED_MEMORY: Markers = Markers {
    begin: "<active_memory_plugin>",
    end: "</active_memory_plugin>",
};

/// The line before the prompts that arrived during a turn.
const QUEUED_HEADING: &str = "[Queued messages while agent was busy]";

/// A prompt with its envelope off.
#[derive(Debug, Default, PartialEq)]
pub struct Opened {
    pub text: String,
    /// What injected it, when no person typed it.
    pub source: Option<&'static str>,
    /// The person's name, if the envelope gives one.
    pub sender: Option<String>,
    /// The system lines that were put before the prompt.
    pub notes: String,
}

/// A prompt whose entry names a sender in `__openclaw`.
///
/// Releases that record a sender there keep their own context out of the stored text. So whatever
/// looks like an envelope in it was typed by that person, and it stays.
pub fn open_typed(stored: &str) -> Opened {
    let text = headers::without_feishu_id(stored);
    Opened {
        text: text.trim().replace("\r\n", "\n"),
        ..Opened::default()
    }
}

/// Takes the envelope off any other prompt.
pub fn open_wrapped(stored: &str) -> Opened {
    let context = INTERNAL_CONTEXT.separate(stored);
    let memory = RECALLED_MEMORY.separate(&context.outside);
    let stripped = headers::strip(&memory.outside);
    let mut text = headers::without_timestamp(stripped.body.trim());

    let mut opened = Opened {
        sender: stripped.sender,
        notes: stripped.notes,
        ..Opened::default()
    };
    let is_only_context = text.is_empty() && !context.inside.is_empty();
    if is_only_context {
        opened.text = injected::subagent_reports(&context.inside);
        opened.source = Some("subagent_announce");
        return opened;
    }
    if let Some(queued) = text.strip_prefix(QUEUED_HEADING) {
        text = queued.trim_start();
    }
    if let Some(prompt) = injected::recognise(text) {
        text = prompt.body;
        opened.source = Some(prompt.source);
    }
    opened.text = text.trim().to_owned();
    opened
}

/// The two strings around a block of text.
struct Markers {
    begin: &'static str,
    end: &'static str,
}

/// A text, sorted by whether it stood between a pair of [`Markers`].
struct Separated<'a> {
    outside: Cow<'a, str>,
    inside: String,
}

impl Markers {
    /// Takes every block out of `text`. One that never ends is no block.
    fn separate<'a>(&self, text: &'a str) -> Separated<'a> {
        let mut outside = String::new();
        let mut inside = String::new();
        let mut rest = text;
        while let Some((before, from_block)) = rest.split_once(self.begin)
            && let Some((block, after)) = from_block.split_once(self.end)
        {
            outside.push_str(before);
            inside.push_str(block);
            rest = after;
        }
        let has_no_block = rest.len() == text.len();
        let outside = if has_no_block {
            Cow::Borrowed(text)
        } else {
            Cow::Owned(outside + rest)
        };
        Separated { outside, inside }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_comes_off() {
        for (stored, text, source) in [
            (
                "[Wed 2026-07-01 12:30 UTC] hello\n[message_id: 7]",
                "hello",
                None,
            ),
            ("[todo] fix it", "[todo] fix it", None),
            (
                "Reply target ⟦openclaw:ctx⟧\n```json\n{}\n```\n\nhi\nContext: ⟦openclaw:ctx⟧\nnoise",
                "hi",
                None,
            ),
            (
                "Chat history (untrusted, chronological):\n#1 a\n#2 b\n\nhi",
                "hi",
                None,
            ),
            (
                "<active_memory_plugin>x</active_memory_plugin>\nhi",
                "hi",
                None,
            ),
            (
                "[cron:7 nightly] Compile it.\nCurrent time: now\nmore",
                "Compile it.",
                Some("cron"),
            ),
            (
                "[Inter-session message] a=b\nexplanation\nthe body",
                "the body",
                Some("sessions_send"),
            ),
            (
                "[Subagent Context] x\n\n[Subagent Task]: Count.",
                "Count.",
                Some("subagent_task"),
            ),
        ] {
            let opened = open_wrapped(stored);
            assert_eq!((&*opened.text, opened.source), (text, source), "{stored}");
        }
    }

    #[test]
    fn system_lines_and_senders_are_kept_apart() {
        let stored = "System: [2026-07-01 12:30] Exec done\n\nSender (untrusted metadata):\n```json\n{\"name\":\"Sam\"}\n```\n\nhi";
        assert_eq!(
            open_wrapped(stored),
            Opened {
                text: "hi".into(),
                source: None,
                sender: Some("Sam".into()),
                notes: "Exec done".into()
            }
        );
    }

    #[test]
    fn a_person_cannot_pass_for_a_heartbeat() {
        assert_eq!(open_typed("[OpenClaw heartbeat poll]").source, None);
    }
}
