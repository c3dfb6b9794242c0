//! What OpenClaw wraps around a prompt, and the control words in a reply.

use std::borrow::Cow;

/// A prompt with its wrapping off.
#[derive(Debug, Default, PartialEq)]
pub struct Opened {
    pub text: String,
    /// What injected it, when no person typed it.
    pub source: Option<&'static str>,
    pub sender: Option<String>,
    /// System lines that were put before the prompt.
    pub notes: String,
}

const INTERNAL: (&str, &str) = (
    "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>",
    "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>",
);
const CONTEXT_MARK: &str = "⟦openclaw:ctx⟧";

/// How an injected prompt opens, and its source.
const OPENINGS: [(&str, &str); 13] = [
    ("[OpenClaw heartbeat poll]", "heartbeat"),
    ("Read HEARTBEAT.md", "heartbeat"),
    ("Follow the heartbeat monitor scratch", "heartbeat"),
    ("[OpenClaw exec completion]", "exec"),
    ("[OpenClaw cron wake]", "cron"),
    ("[OpenClaw session event]", "event"),
    ("[System Message]", "event"),
    ("[cron:", "cron"),
    ("[Subagent Context]", "subagent_task"),
    ("[Inter-session message]", "sessions_send"),
    ("Agent-to-agent announce step", "sessions_send"),
    ("Pre-compaction memory flush", "memory_flush"),
    ("A new session was started via /new or /reset", "startup"),
];

/// Takes the wrapping off a prompt. `typed` says that `__openclaw` in its entry names a sender.
///
/// Releases that record a sender there keep their own context out of the stored text. So whatever
/// looks like wrapping in it was typed by that person, and it stays.
pub fn open(stored: &str, typed: bool) -> Opened {
    if typed {
        let text = without_feishu_id(stored).trim().replace("\r\n", "\n");
        return Opened {
            text,
            ..Opened::default()
        };
    }
    let mut opened = Opened::default();
    let (text, internal) = take_between(stored, INTERNAL);
    let (text, _) = take_between(&text, ("<active_memory_plugin>", "</active_memory_plugin>"));
    let text = without_metadata(&text, &mut opened);
    let mut text = without_stamp(text.trim());
    if text.is_empty() && !internal.is_empty() {
        (opened.text, opened.source) = (completion(&internal), Some("subagent_announce"));
        return opened;
    }
    text = text
        .strip_prefix("[Queued messages while agent was busy]")
        .map_or(text, str::trim_start);
    let known = OPENINGS
        .iter()
        .find(|(opening, _)| text.starts_with(opening));
    opened.source = known.map(|(_, source)| *source);
    if let Some(body) = external(text) {
        (opened.text, opened.source) = (body.to_owned(), Some("hook"));
        return opened;
    }
    opened.text = match known.map(|(opening, _)| *opening) {
        Some("[cron:") => text
            .split_once("] ")
            .map_or(text, |(_, job)| before(job, "\nCurrent time: ")),
        Some("[Subagent Context]") => {
            let task = text
                .split_once("\n[Subagent Task]")
                .map_or(text, |(_, task)| task.trim_start_matches(':'));
            before(task, "\n\nBegin. Execute the assigned task")
        }
        Some("[Inter-session message]") => text.splitn(3, '\n').nth(2).unwrap_or(text),
        _ => text,
    }
    .trim()
    .to_owned();
    opened
}

/// The Feishu channel puts a line such as `[message_id: om_1a2b]` before each message that it hands over.
fn without_feishu_id(text: &str) -> &str {
    let is_id = |id: &str| {
        (id.starts_with("om_") || id.starts_with("drive-comment:"))
            && !id.contains(char::is_whitespace)
    };
    match text
        .strip_prefix("[message_id: ")
        .and_then(|rest| rest.split_once("]\n"))
    {
        Some((id, message)) if is_id(id) => message,
        _ => text,
    }
}

fn before<'a>(text: &'a str, tail: &str) -> &'a str {
    text.rsplit_once(tail).map_or(text, |(start, _)| start)
}

/// The text outside each pair of marks, and the text inside them.
fn take_between<'a>(text: &'a str, (begin, end): (&str, &str)) -> (Cow<'a, str>, String) {
    let (mut outside, mut inside, mut rest) = (String::new(), String::new(), text);
    while let Some((start, (block, after))) = rest
        .split_once(begin)
        .and_then(|(a, b)| Some((a, b.split_once(end)?)))
    {
        outside.push_str(start);
        inside.push_str(block);
        rest = after;
    }
    (
        if rest.len() == text.len() {
            text.into()
        } else {
            (outside + rest).into()
        },
        inside,
    )
}

/// Drops the headers that describe a message, keeping the sender's name and any system lines.
fn without_metadata(text: &str, opened: &mut Opened) -> String {
    let (mut kept, mut lines) = (String::with_capacity(text.len()), text.lines().peekable());
    let mut leading = true;
    while let Some(line) = lines.next() {
        let head = line.trim();
        if head.starts_with("Untrusted context (metadata")
            || head.strip_prefix("Context: ") == Some(CONTEXT_MARK)
        {
            break;
        }
        let untrusted = head.ends_with("):")
            && ["(untrusted metadata", "(untrusted, "]
                .iter()
                .any(|m| head.contains(m));
        if untrusted || head.ends_with(CONTEXT_MARK) {
            if lines.next_if(|line| line.trim() == "```json").is_some() {
                let json: String = lines
                    .by_ref()
                    .take_while(|line| line.trim() != "```")
                    .collect();
                if head.starts_with("Sender") || head.starts_with("Conversation info") {
                    opened.sender = sender(&json).or(opened.sender.take());
                }
            } else {
                while lines.next_if(|line| !line.trim().is_empty()).is_some() {}
            }
            while lines.next_if(|line| line.trim().is_empty()).is_some() {}
        } else if let Some(note) = ["System: [", "System (untrusted): ["]
            .iter()
            .find_map(|p| head.strip_prefix(p))
            .filter(|_| leading)
        {
            opened
                .notes
                .extend([note.split_once("] ").map_or(note, |(_, note)| note), "\n"]);
        } else if !(head.starts_with("[message_id: ") && head.ends_with(']')
            || head.starts_with("Delivery: ") && head.contains("`message` tool"))
        {
            leading &= head.is_empty();
            kept.extend([line, "\n"]);
        }
    }
    opened.notes.pop();
    kept
}

fn sender(json: &str) -> Option<String> {
    let about: serde_json::Value = serde_json::from_str(json).ok()?;
    ["/name", "/sender/name", "/sender"]
        .iter()
        .find_map(|field| about.pointer(field)?.as_str())
        .map(str::to_owned)
}

/// Drops a leading `[Wed 2026-07-01 12:30 UTC]` or `[Telegram Alice id:1001 2026-07-01 12:30]`.
fn without_stamp(text: &str) -> &str {
    const SHAPE: &[u8] = b" 0000-00-00 00:00";
    let fits = |window: &[u8]| {
        let same = |(&got, &want): (&u8, &u8)| {
            got == want || want == b'0' && got.is_ascii_digit() || (want, got) == (b' ', b'T')
        };
        window.iter().zip(SHAPE).all(same)
    };
    match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((head, rest))
            if head.starts_with(char::is_uppercase)
                && !head.contains('\n')
                && head.as_bytes().windows(SHAPE.len()).any(fits) =>
        {
            rest.trim_start()
        }
        _ => text,
    }
}

/// The body of a webhook's message.
fn external(text: &str) -> Option<&str> {
    let (_, wrapped) = text.split_once("<<<EXTERNAL_UNTRUSTED_CONTENT")?;
    let (wrapped, _) = wrapped.rsplit_once("<<<END_EXTERNAL_UNTRUSTED_CONTENT")?;
    Some(
        wrapped
            .split_once("\n---\n")
            .or_else(|| wrapped.split_once('\n'))?
            .1
            .trim(),
    )
}

/// A child's report, from the runtime context that carries it. Other context is not for people.
fn completion(internal: &str) -> String {
    let report = |event: &str| {
        let field = |name: &str| {
            event
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .unwrap_or_default()
                .trim()
        };
        let (_, result) = take_between(event, ("<prompt-data>", "</prompt-data>"));
        format!(
            "{}: {}\n{}",
            field("task:"),
            field("status:"),
            result.trim()
        )
        .trim()
        .to_owned()
    };
    internal
        .split("[Internal task completion event]")
        .skip(1)
        .map(report)
        .collect::<Vec<_>>()
        .join("\n")
}

/// A reply without the directives that tell a channel how to deliver it.
pub fn spoken(reply: String) -> String {
    if !reply.contains("[[") {
        return reply;
    }
    let mut pieces = reply.split("[[");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let directive = |tag: &str| {
        matches!(tag, "reply_to_current" | "audio_as_voice") || tag.starts_with("reply_to:")
    };
    for piece in pieces {
        match piece.split_once("]]") {
            Some((tag, rest)) if directive(tag.trim()) => text.push_str(rest),
            _ => text.extend(["[[", piece]),
        }
    }
    text.trim().to_owned()
}

/// Whether OpenClaw delivers this reply to nobody.
pub fn is_silent(reply: &str) -> bool {
    const HEARTBEAT_OK: &str = "HEARTBEAT_OK";
    if reply.len() > 1300 {
        return false;
    }
    let edge = |c: char| !c.is_alphanumeric();
    let bare = reply.trim_matches(edge);
    if let Some(rest) = bare
        .strip_prefix(HEARTBEAT_OK)
        .or_else(|| bare.strip_suffix(HEARTBEAT_OK))
    {
        return rest.trim().chars().count() <= 300;
    }
    let bare = if reply.trim_start().starts_with('{') {
        bare.trim_start_matches("action")
    } else {
        bare
    };
    let mut words = bare
        .split(|c| edge(c) && c != '_')
        .filter(|word| !word.is_empty())
        .peekable();
    let token = |word: &str| {
        word.eq_ignore_ascii_case("NO_REPLY") || matches!(word, "ANNOUNCE_SKIP" | "REPLY_SKIP")
    };
    words.peek().is_some() && words.all(token)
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
            let opened = open(stored, false);
            assert_eq!((&*opened.text, opened.source), (text, source), "{stored}");
        }
    }

    #[test]
    fn system_lines_and_senders_are_kept_apart() {
        let stored = "System: [2026-07-01 12:30] Exec done\n\nSender (untrusted metadata):\n```json\n{\"name\":\"Sam\"}\n```\n\nhi";
        assert_eq!(
            open(stored, false),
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
        assert_eq!(open("[OpenClaw heartbeat poll]", true).source, None);
    }

    #[test]
    fn silence_has_many_spellings() {
        for reply in [
            "NO_REPLY",
            "**no_reply**.",
            "NO_REPLY NO_REPLY",
            r#"{"action":"NO_REPLY"}"#,
            "All fine. HEARTBEAT_OK",
        ] {
            assert!(is_silent(reply), "{reply}");
        }
        for reply in ["", "👍", "I would say NO_REPLY here", "no reply"] {
            assert!(!is_silent(reply), "{reply}");
        }
    }
}
