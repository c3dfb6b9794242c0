//! Taking OpenClaw's wrapping off a message invents nothing, and a person's words stay that person's.

use super::{
    Evidence, Opened, delivered, has_letters_of, is_silent, letters, open_prompt, sort_reasoning,
    spoken,
};

const GREETING: &str = "Good morning.";

fn open_envelope(stored: &str, evidence: Evidence) -> Opened {
    open_prompt(stored, evidence, Vec::new())
}

pub fn check(input: &[u8]) {
    let stored = String::from_utf8_lossy(input);
    check_prompt(&stored, open_envelope);

    let sorted = sort_reasoning(spoken(stored.to_string()));
    assert!(
        has_letters_of(&stored, &sorted.reasoning),
        "the reasoning in {sorted:?} has words that were not stored"
    );
    let reply = delivered(sorted.answer);
    assert!(
        has_letters_of(&stored, &reply),
        "the reply {reply:?} has words that were not stored"
    );
    assert!(
        !is_silent(&format!("{GREETING} {reply} {GREETING}")),
        "a reply with words counts as silent"
    );
}

fn check_prompt(stored: &str, open: fn(&str, Evidence) -> Opened) {
    for evidence in [Evidence::Nothing, Evidence::NamesSender] {
        let opened = open(stored, evidence);
        let in_prompts = opened
            .prompts
            .iter()
            .flat_map(|prompt| letters(&prompt.text));
        let shown = in_prompts.count() + letters(&opened.notes).count();
        assert!(
            shown <= letters(stored).count(),
            "more is shown than was stored: {opened:?}"
        );
    }
    let opened = open(&format!("{GREETING}\n{stored}"), Evidence::NamesSender);
    let first = &opened.prompts[0];
    assert!(
        first.text.starts_with(GREETING),
        "a person's first line is lost: {opened:?}"
    );
    assert!(
        first.source.is_none() && opened.notes.is_empty(),
        "a person passes for OpenClaw: {opened:?}"
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "more is shown")]
    fn showing_a_line_twice_is_caught() {
        check_prompt("hi", |stored, evidence| Opened {
            notes: stored.into(),
            ..open_envelope(stored, evidence)
        });
    }

    #[test]
    #[should_panic(expected = "first line is lost")]
    fn believing_a_typed_header_is_caught() {
        let typed = "\nSender (untrusted metadata):\n```json\n{}\n```\n\nhi";
        check_prompt(typed, |stored, _| open_envelope(stored, Evidence::Nothing));
    }
}
