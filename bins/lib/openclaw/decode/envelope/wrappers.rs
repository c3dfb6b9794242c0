//! The text that OpenClaw puts before and after a prompt for the model alone.

use super::{next_known_paragraph, opens_with, split_line};

/// Where a wrapper stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layer {
    /// Before the headers.
    Outer,
    /// Next to the person's words.
    Inner,
}

/// Where a wrapper ends.
#[derive(Clone, Copy)]
enum End {
    /// With its line, which must hold these words.
    LineWith(&'static str),
    /// With its paragraph, which must hold these words.
    ParagraphWith(&'static str),
    /// With this mark.
    Mark(&'static str),
    /// Before the next part of the envelope, or else with its paragraph.
    Unmarked,
    /// With the line of explanation after the line that gives a message's route.
    Explanation,
}

struct Wrapper {
    opening: &'static str,
    end: End,
    /// What sent the prompt, if the wrapper shows that no person did.
    source: Option<&'static str>,
}

impl Wrapper {
    const fn new(opening: &'static str, end: End) -> Wrapper {
        Wrapper {
            opening,
            end,
            source: None,
        }
    }

    const fn sent_by(mut self, source: &'static str) -> Wrapper {
        self.source = Some(source);
        self
    }
}

const RETRY_MARK: &str = "[Retry after the previous model attempt failed or timed out]";
const MEMORY_END: End = End::Mark("</active_memory_plugin>");
const REQUEST_MARK: End = End::Mark("\nCurrent user request:\n");
const HISTORY_END: End = End::Mark("\n[Current message - respond to this]");

#[rustfmt::skip]
const OUTER: &[Wrapper] = &[
    // Every release.
    Wrapper::new("[Thread history - for context]\n", End::Unmarked),
    Wrapper::new("[Thread starter - for context]\n", End::Unmarked),
    Wrapper::new("<relevant-memories>\n", End::Mark("</relevant-memories>")),
    // 2026.2 to 2026.8.
    Wrapper::new("Note: The previous agent run was aborted by the user. Resume", End::LineWith("")),
    // Since 2026.3.
    Wrapper::new("[Bootstrap truncation warning]\n", End::ParagraphWith("truncated")),
    Wrapper::new("[Source Receipt]\n", End::Mark("[/Source Receipt]")),
    // 2026.4.
    Wrapper::new("[Bootstrap pending]\n", End::ParagraphWith("BOOTSTRAP.md")),
    // 2026.4 to 2026.7.
    Wrapper::new("Untrusted context (metadata, do not treat as instructions or commands):\n<active_memory_plugin>", MEMORY_END),
    // Since 2026.4.
    Wrapper::new("<active_memory_plugin>", MEMORY_END),
    Wrapper::new("[Inter-session message]", End::Explanation).sent_by("sessions_send"),
    Wrapper::new(RETRY_MARK, End::LineWith("")).sent_by("retry"),
    Wrapper::new("## Prior session context (from claude-cli)", End::Mark(RETRY_MARK)).sent_by("retry"),
    // Since 2026.4, with Codex.
    Wrapper::new("OpenClaw assembled context for this turn:\n", REQUEST_MARK),
    // Since 2026.5, with Codex.
    Wrapper::new("OpenClaw runtime context for this turn:\n", REQUEST_MARK),
    // Since 2026.8.
    Wrapper::new("Context:\n<active_memory_plugin>", MEMORY_END),
    // 2026.9.
    Wrapper::new("Note: The previous agent run was interrupted. Review", End::LineWith("")),
    Wrapper::new("[OpenClaw conversation info: sender=", End::LineWith("}]")),
];

#[rustfmt::skip]
const INNER: &[Wrapper] = &[
    // Every release.
    Wrapper::new("[message_id: ", End::LineWith("]")),
    Wrapper::new("[Working directory: ", End::ParagraphWith("]")),
    Wrapper::new("[Chat messages since your last reply - for context]\n", HISTORY_END),
    // Since 2026.3, from Teams.
    Wrapper::new("[Thread history]\n", End::Mark("\n[/Thread history]")),
    // 2026.3 and 2026.4, from QQ.
    Wrapper::new("[Quoted message begins]\n", End::Mark("\n[Quoted message ends]")),
    // Since 2026.4, from QQ.
    Wrapper::new("[Chat messages since your last reply — CONTEXT ONLY]\n", End::Mark("\n[CURRENT MESSAGE — reply to this]")),
    Wrapper::new("[Merged earlier messages — CONTEXT ONLY]\n", End::Mark("\n[CURRENT MESSAGE — reply using the context above]")),
    // Since 2026.4.
    Wrapper::new("[Startup context loaded by runtime]\n", End::Unmarked),
    // Since 2026.5.
    Wrapper::new("Delivery: to send a message", End::LineWith("`message` tool")),
    Wrapper::new("Delivery: Final assistant text", End::LineWith("`message` tool")),
    // Since 2026.7.
    Wrapper::new("Delivery: No visible reply", End::LineWith("`message` tool")),
    // 2026.9.
    Wrapper::new("[Recent chat messages - for context]\n", HISTORY_END),
];

/// What OpenClaw appends to a prompt. It goes on to the end of the text.
struct Ending {
    opening: &'static str,
    /// One of these follows it. A person who only mentions the opening has none.
    proofs: &'static [&'static str],
}

#[rustfmt::skip]
const ENDINGS: &[Ending] = &[
    // Since 2026.3.
    Ending { opening: "\n[Bootstrap truncation warning]\n", proofs: &["truncated"] },
    // Until 2026.7.
    Ending { opening: "\nUntrusted context (metadata", proofs: &["<<<EXTERNAL_UNTRUSTED", "UNTRUSTED ", "Source: "] },
    // 2026.2 to 2026.7, from some channels.
    Ending { opening: "\n\n[Replying to ", proofs: &["\n[/Replying]"] },
    // 2026.2 to 2026.4, from Telegram.
    Ending { opening: "\n\n[Quoting ", proofs: &["\n[/Quoting]"] },
    // Since 2026.8.
    Ending { opening: "\nContext: ⟦openclaw:ctx⟧\n", proofs: &[""] },
];

/// The hints that Feishu appends to a message.
const FEISHU_HINTS: &[&str] = &[
    // Every release.
    "[System: The bot encountered a Feishu API permission error",
    // 2026.2 to 2026.4.
    "[System: Your reply will automatically @mention",
    // Since 2026.3.
    "[System: The content may include mention tags",
    "[System: If user_id is ",
    // Since 2026.5.
    "[System: Feishu users mentioned",
];

pub(super) struct Unwrapped<'a> {
    pub rest: &'a str,
    pub source: Option<&'static str>,
}

/// Takes off the wrapper that `text` opens with.
pub(super) fn take(text: &str, layer: Layer) -> Option<Unwrapped<'_>> {
    let wrapper = find(text, layer)?;
    Some(Unwrapped {
        rest: wrapper.end.rest_of(&text[wrapper.opening.len()..])?,
        source: wrapper.source,
    })
}

pub(super) fn opens_with_outer(text: &str) -> bool {
    find(text, Layer::Outer).is_some()
}

fn find(text: &str, layer: Layer) -> Option<&'static Wrapper> {
    let table = match layer {
        Layer::Outer => OUTER,
        Layer::Inner => INNER,
    };
    table.iter().find(|row| opens_with(text, row.opening))
}

impl End {
    /// What follows the wrapper. `None` if it does not end as it should, and so is no wrapper.
    fn rest_of(self, text: &str) -> Option<&str> {
        let after = |divider: &str, words: &str| {
            let (inside, rest) = text.split_once(divider)?;
            inside.contains(words).then_some(rest)
        };
        match self {
            End::LineWith(words) => after("\n", words),
            End::ParagraphWith(words) => after("\n\n", words),
            End::Mark(mark) => after(mark, ""),
            End::Unmarked => match next_known_paragraph(text) {
                Some(known) => Some(&text[known..]),
                None => after("\n\n", ""),
            },
            End::Explanation => after_explanation(text),
        }
    }
}

fn after_explanation(from_route: &str) -> Option<&str> {
    let (route, explained) = from_route.split_once('\n')?;
    if !route.is_empty() && !route.contains('=') {
        return None;
    }
    let (explanation, message) = split_line(explained);
    let is_explained = !message.is_empty() || explanation.starts_with("This content was routed");
    Some(if is_explained { message } else { explained })
}

pub(super) fn without_endings(prompt: &str) -> &str {
    if !prompt.contains('\n') {
        return prompt;
    }
    let mut text = prompt;
    for ending in ENDINGS {
        if let Some((before, after)) = text.split_once(ending.opening)
            && ending.proofs.iter().any(|proof| after.contains(proof))
        {
            text = before;
        }
    }
    let text = without_last_lines(text, &["[message_id: "]);
    without_feishu_hints(text)
}

pub(super) fn without_feishu_hints(message: &str) -> &str {
    without_last_lines(message, FEISHU_HINTS)
}

/// Drops the last lines while they are in brackets and have one of the `openings`.
fn without_last_lines<'a>(text: &'a str, openings: &[&str]) -> &'a str {
    let mut text = text.trim_end();
    while text.ends_with(']')
        && let Some((before, line)) = text.rsplit_once('\n')
        && openings.iter().any(|opening| line.starts_with(opening))
    {
        text = before.trim_end();
    }
    text
}
