//! The words in a transcript that are meant for OpenClaw, or written by it, and not for a person.
//!
//! Every release from 2026.2 to 2026.9 has the same words. What it forgives around them has
//! grown, and the rules here are those of 2026.9.

use super::code_spans::CodeSpans;

/// The answer of an agent that has nothing to say, in any letter case.
const NO_REPLY: &str = "NO_REPLY";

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
    let code = CodeSpans::of(&reply);
    let mut pieces = reply.split("[[");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let mut offset = text.len();
    for piece in pieces {
        match piece.split_once("]]") {
            Some((tag, rest)) if is_directive(tag) && !code.contains(offset) => text.push_str(rest),
            _ => text.extend(["[[", piece]),
        }
        offset += "[[".len() + piece.len();
    }
    text.trim().to_owned()
}

fn is_directive(tag: &str) -> bool {
    let tag = tag.to_ascii_lowercase();
    match tag.split_once(':') {
        Some((name, _value)) => matches!(name.trim(), "reply_to" | "tts" | "/tts"),
        None => matches!(
            tag.trim(),
            "reply_to_current" | "audio_as_voice" | "tts" | "/tts"
        ),
    }
}

/// A reply without the control words at its edges, which OpenClaw takes off before it delivers the
/// rest. A silent reply stays as it is.
pub fn delivered(reply: String) -> String {
    // Each of the words has an underscore, and most replies have none.
    if !reply.contains('_') || is_silent(&reply) {
        return reply;
    }
    let mut text = reply.trim();
    while let Some(rest) = without_first_word(text) {
        text = rest.trim_start();
    }
    while let Some(rest) = without_last_word(text) {
        text = rest.trim_end();
    }
    let is_unchanged = text.len() == reply.trim().len();
    if is_unchanged || text.is_empty() {
        return reply;
    }
    text.to_owned()
}

/// Since 2026.4 a first [`NO_REPLY`] goes too, unless it is a word of the sentence.
fn without_first_word(text: &str) -> Option<&str> {
    if let Some(rest) = text.strip_prefix(HEARTBEAT_OK) {
        return Some(rest);
    }
    let (word, rest) = text.split_at_checked(NO_REPLY.len())?;
    let is_glued = rest.starts_with(char::is_alphanumeric);
    let ends_its_line = rest.trim_start_matches([' ', '\r']).starts_with('\n');
    let is_apart = word.eq_ignore_ascii_case(NO_REPLY) && (is_glued || ends_its_line);
    is_apart.then_some(rest)
}

fn without_last_word(text: &str) -> Option<&str> {
    let undecorated = text.trim_end_matches(['.', '!', '*']);
    if let Some(rest) = undecorated.strip_suffix(HEARTBEAT_OK) {
        return Some(rest.trim_end_matches('*'));
    }
    let (rest, word) = text.split_at_checked(text.len().checked_sub(NO_REPLY.len())?)?;
    let is_apart = rest.ends_with(|c: char| c.is_whitespace() || c == '*');
    (word.eq_ignore_ascii_case(NO_REPLY) && is_apart).then_some(rest)
}

/// Whether OpenClaw delivers this reply to nobody.
///
/// Models decorate the control words, so OpenClaw accepts them repeated, inside punctuation or
/// Markdown, and as `{"action":"NO_REPLY"}`.
pub fn is_silent(reply: &str) -> bool {
    if reply.len() > SILENT_REPLY_LIMIT {
        return false;
    }
    let reply = without_html_around(reply);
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

/// The `x` of `<b>x</b>`.
fn without_html_around(reply: &str) -> &str {
    let inside = |text| {
        let (name, rest) = str::strip_prefix(text, '<')?.split_once('>')?;
        rest.strip_suffix('>')?
            .strip_suffix(name)?
            .strip_suffix("</")
    };
    inside(reply.trim()).unwrap_or(reply)
}

fn asks_for_silence(word: &str) -> bool {
    word.eq_ignore_ascii_case(NO_REPLY) || matches!(word, "ANNOUNCE_SKIP" | "REPLY_SKIP")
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
            "<b>HEARTBEAT_OK</b>",
        ] {
            assert!(is_silent(reply), "{reply}");
        }
        for reply in ["", "👍", "I would say NO_REPLY here", "no reply"] {
            assert!(!is_silent(reply), "{reply}");
        }
    }

    #[test]
    fn a_control_word_at_the_edge_of_a_reply_is_not_delivered() {
        let long = "The disk is full. ".repeat(20);
        for (reply, rest) in [
            ("Fine.\n\nNO_REPLY", "Fine."),
            ("Fine. no_reply NO_REPLY\n", "Fine."),
            ("**Fine.**NO_REPLY", "**Fine.**"),
            ("NO_REPLY\nFine.", "Fine."),
            ("NO_REPLYFine.", "Fine."),
            (&format!("{long}**HEARTBEAT_OK**"), long.trim()),
            (&format!("HEARTBEAT_OK {long}"), long.trim()),
        ] {
            assert_eq!(delivered(reply.into()), rest);
        }
        for reply in [
            "NO_REPLY",
            "All fine. HEARTBEAT_OK",
            "NO_REPLY means silence.",
            "Answer with `NO_REPLY`",
            "It is called SEND_NO_REPLY",
        ] {
            assert_eq!(delivered(reply.into()), reply);
        }
    }

    #[test]
    fn directives_go_unless_they_are_code() {
        let reply = "[[ Reply_To : 7 ]] [[tts:text]]Hi[[/tts:text]] `[[audio_as_voice]]` [[Notes]]";
        assert_eq!(spoken(reply.into()), "Hi `[[audio_as_voice]]` [[Notes]]");
    }
}
