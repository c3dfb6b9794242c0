//! Mending JSON changes no valid value, and makes every string that JavaScript writes readable.

use std::borrow::Cow;

use serde_json::Value;
use serde_json::value::RawValue;

use super::mend;

pub fn check(input: &[u8]) {
    check_with(input, mend);
    // Few inputs are JSON as they stand, but most are the inside of a string.
    check_with(&[b"\"", input, b"\""].concat(), mend);
}

fn check_with(json: &[u8], mend: fn(&[u8]) -> Cow<str>) {
    let read = |json: &[u8]| serde_json::from_str::<Value>(&mend(json)).ok();
    let mended = read(json);
    if let Ok(value) = serde_json::from_slice::<Value>(json) {
        assert_eq!(mended.as_ref(), Some(&value), "a valid value changed");
        let from_windows = ["\u{feff}".as_bytes(), json, b"\r\n"].concat();
        assert_eq!(
            read(&from_windows),
            Some(value),
            "a BOM or CRLF changed the value"
        );
    }
    // A raw value is checked only against the grammar, which allows half of a surrogate pair.
    let is_string =
        serde_json::from_slice::<&RawValue>(json).is_ok_and(|raw| raw.get().starts_with('"'));
    if is_string {
        assert!(mended.is_some(), "a string is still unreadable");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "a valid value changed")]
    fn mending_a_whole_pair_is_caught() {
        check_with(br#""\ud83d\ude00""#, |json| {
            mend(json).replace(r"\ud", r"\uf").into()
        });
    }

    #[test]
    #[should_panic(expected = "a BOM or CRLF")]
    fn keeping_the_bom_is_caught() {
        check_with(b"1", String::from_utf8_lossy);
    }

    #[test]
    #[should_panic(expected = "still unreadable")]
    fn leaving_half_a_pair_is_caught() {
        check_with(br#""\ud83d""#, String::from_utf8_lossy);
    }
}
