//! Taking OpenClaw's wrapping off a message invents nothing, and a person's words stay that person's.

use super::{Opened, has_letters_of, is_silent, letters, open_typed, open_wrapped, spoken};

const GREETING: &str = "Good morning.";

fn open_envelope(stored: &str, typed: bool) -> Opened {
    if typed {
        open_typed(stored)
    } else {
        open_wrapped(stored)
    }
}

pub fn check(input: &[u8]) {
    let stored = String::from_utf8_lossy(input);
    check_prompt(&stored, open_envelope);

    let reply = spoken(stored.to_string());
    assert!(
        has_letters_of(&stored, &reply),
        "the reply {reply:?} has words that were not stored"
    );
    assert!(
        !is_silent(&format!("{GREETING} {reply} {GREETING}")),
        "a reply with words counts as silent"
    );
}

fn check_prompt(stored: &str, open: fn(&str, bool) -> Opened) {
    for typed in [false, true] {
        let opened = open(stored, typed);
        let shown = letters(&opened.text).count() + letters(&opened.notes).count();
        assert!(
            shown <= letters(stored).count(),
            "more is shown than was stored: {opened:?}"
        );
    }
    let opened = open(&format!("{GREETING}\n{stored}"), true);
    assert!(
        opened.text.starts_with(GREETING),
        "a person's first line is lost: {opened:?}"
    );
    assert!(
        opened.source.is_none() && opened.notes.is_empty(),
        "a person passes for OpenClaw: {opened:?}"
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "more is shown")]
    fn showing_a_line_twice_is_caught() {
        check_prompt("hi", |stored, typed| Opened {
            notes: stored.into(),
            ..open_envelope(stored, typed)
        });
    }

    #[test]
    #[should_panic(expected = "first line is lost")]
    fn believing_a_typed_webhook_is_caught() {
        let typed = "<<<EXTERNAL_UNTRUSTED_CONTENT>>>\n---\nhi<<<END_EXTERNAL_UNTRUSTED_CONTENT>>>";
        check_prompt(typed, |stored, _| open_envelope(stored, false));
    }
}
