//! No part of a secret in a known shape is shown, whatever surrounds it and wherever the text is cut.
//!
//! The input's first byte chooses the secret and its second the length of the cut. The rest is a
//! text, and the secret is planted at its first `§`, or else at its end.

use std::sync::LazyLock;

use super::{Masker, is_unsafe_to_show};

/// Each secret below is full of this letter, and it is taken out of the text around them.
const TRACER: char = 'Q';

const SECRETS: [&str; 10] = [
    "sk-proj-Q7xQ2mQ9bQ4kQ8wQ3nQ6vQ1cQ5hQ0tQ7dQ2f",
    "ghp_Q7xQ2mQ9bQ4kQ8wQ3nQ6vQ1cQ5hQ0tQ7dQ2f",
    "AKIAQ7XQ2MQ5BQ4KQ3WQ",
    "7000000001:AAQ7xQ2mQ9bQ4kQ8wQ3nQ6vQ1cQ5hQ0tQ7d",
    "eyJhbGciOiJub25lIn0.eyJQ7xQ2mQ9bQ4kQ8w.Q3nQ6vQ1cQ5hQ0tQ",
    "postgres://app:Q7xQ2mQ9bQ@db.example/app",
    "Authorization: Bearer Q7xQ2mQ9bQ4kQ8wQ3nQ",
    "DB_PASSWORD=Q7xQ2mQ9bQ",
    "login --password Q7xQ2mQ9bQ",
    "-----BEGIN PRIVATE KEY-----\nQ7xQ2mQ9bQ4kQ8wQ3nQ6vQ1cQ5hQ0tQ7dQ2f\n-----END PRIVATE KEY-----",
];

static MASKER: LazyLock<Masker> = LazyLock::new(|| Masker::new(&[], &[]).unwrap());

pub fn check(input: &[u8]) {
    let [choice, length, around @ ..] = input else {
        return;
    };
    let secret = SECRETS[usize::from(*choice) % SECRETS.len()];
    let around = String::from_utf8_lossy(around).replace(TRACER, "");
    let (before, after) = around.split_once('§').unwrap_or((&around, ""));
    let text = format!("{before} {secret} {after}");
    check_shown(&MASKER.all(&text), usize::MAX);

    let in_the_secret = before.encode_utf16().count() + usize::from(*length) % secret.len();
    for most in [usize::from(*length), in_the_secret] {
        check_shown(&MASKER.start(&text, most), most);
    }
}

fn check_shown(shown: &str, most: usize) {
    assert!(
        !shown.contains(TRACER),
        "part of the secret is in {shown:?}"
    );
    assert!(
        !shown.contains(is_unsafe_to_show),
        "a control character is in {shown:?}"
    );
    let length = shown.trim_end_matches('…').encode_utf16().count();
    assert!(length <= most, "{shown:?} is longer than {most}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "part of the secret")]
    fn cutting_before_masking_is_caught() {
        check_shown(&MASKER.all(&SECRETS[1][..6]), 6);
    }

    #[test]
    #[should_panic(expected = "is longer than")]
    fn counting_characters_for_units_is_caught() {
        check_shown("😀😀…", 2);
    }
}
