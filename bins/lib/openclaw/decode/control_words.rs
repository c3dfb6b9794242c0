//! The words in a transcript that are meant for OpenClaw, or written by it, and not for a person.

/// The answer to a heartbeat that found nothing to report.
const HEARTBEAT_OK: &str = "HEARTBEAT_OK";

/// OpenClaw drops a reply that has at most this many characters beside [`HEARTBEAT_OK`].
const HEARTBEAT_REMARK_LIMIT: usize = 300;

/// The longest reply that can be silent, in bytes. It leaves room for a remark of four-byte characters.
const SILENT_REPLY_LIMIT: usize = 1300;

/// A reply without the directives, such as `[[reply_to_current]]`, that say how to deliver it.
pub fn spoken(reply: String) -> String {
    if !reply.contains("[[") {
        return reply;
    }
    let mut pieces = reply.split("[[");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once("]]") {
            Some((tag, rest)) if is_directive(tag.trim()) => text.push_str(rest),
            _ => text.extend(["[[", piece]),
        }
    }
    text.trim().to_owned()
}

fn is_directive(tag: &str) -> bool {
    matches!(tag, "reply_to_current" | "audio_as_voice") || tag.starts_with("reply_to:")
}

/// Whether OpenClaw delivers this reply to nobody.
///
/// Models decorate the control words, so OpenClaw accepts them repeated, inside punctuation or
/// Markdown, and as `{"action":"NO_REPLY"}`.
pub fn is_silent(reply: &str) -> bool {
    if reply.len() > SILENT_REPLY_LIMIT {
        return false;
    }
    let mut undecorated = reply.trim_matches(|c: char| !c.is_alphanumeric());
    let beside_heartbeat_ok = undecorated
        .strip_prefix(HEARTBEAT_OK)
        .or_else(|| undecorated.strip_suffix(HEARTBEAT_OK));
    if let Some(remark) = beside_heartbeat_ok {
        return remark.trim().chars().count() <= HEARTBEAT_REMARK_LIMIT;
    }
    if reply.trim_start().starts_with('{') {
        undecorated = undecorated.trim_start_matches("action");
    }
    let mut words = undecorated
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .peekable();
    words.peek().is_some() && words.all(asks_for_silence)
}

fn asks_for_silence(word: &str) -> bool {
    word.eq_ignore_ascii_case("NO_REPLY") || matches!(word, "ANNOUNCE_SKIP" | "REPLY_SKIP")
}

/// Whether a silent reply is only a word such as `NO_REPLY`, with no remark beside it.
pub fn is_lone_control_word(silent_reply: &str) -> bool {
    let mut bytes = silent_reply.trim().bytes();
    bytes.all(|byte| byte.is_ascii_uppercase() || byte == b'_')
}

/// Whether this is what OpenClaw stores as the text of a reply that failed before it had any.
pub(super) fn is_failure_placeholder(reply: &str) -> bool {
    reply == "[assistant turn failed before producing content]"
}

/// Whether a reset's reason says more than that somebody asked for it, as `daily` or `idle` does.
pub fn explains_reset(reason: &str) -> bool {
    !matches!(reason, "" | "reset" | "new")
}

#[cfg(test)]
mod tests {
    use super::*;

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
