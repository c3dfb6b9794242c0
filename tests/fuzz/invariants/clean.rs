//! Cleaning leaves nothing that a terminal would act on, in one pass, and leaves ordinary text alone.

use std::borrow::Cow;

use super::{clean_text, is_unsafe_to_show};

pub fn check(input: &[u8]) {
    check_with(&String::from_utf8_lossy(input), clean_text);
}

fn check_with(text: &str, clean: fn(&str) -> Cow<str>) {
    let cleaned = clean(text);
    assert!(
        !cleaned.contains(is_unsafe_to_show),
        "a control character is left in {cleaned:?}"
    );
    assert_eq!(clean(&cleaned), cleaned, "a second pass changed the text");

    // A bracket may open a colour code that has lost its ESC, and the two separators become newlines.
    let ordinary = text
        .replace(is_unsafe_to_show, "")
        .replace(['[', '\u{2028}', '\u{2029}'], "");
    assert_eq!(clean(&ordinary), ordinary, "ordinary text changed");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "a control character is left")]
    fn removing_only_escapes_is_caught() {
        check_with("a\u{202e}", |text| text.replace('\x1b', "").into());
    }

    #[test]
    #[should_panic(expected = "a second pass")]
    fn making_a_code_by_removing_one_is_caught() {
        check_with("[[0m0m", |text| text.replace("[0m", "").into());
    }

    #[test]
    #[should_panic(expected = "ordinary text changed")]
    fn removing_other_scripts_is_caught() {
        check_with("长", |text| {
            text.replace(|c: char| !c.is_ascii(), "").into()
        });
    }
}
