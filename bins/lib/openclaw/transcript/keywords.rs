//! Telling from a line's stored bytes that its events cannot match a pattern.
//!
//! An event's text is not stored as it reads: JSON escapes some signs, and the decoder takes away
//! envelopes and joins parts. But a word stays as it is. So a match needs one of a few words, and a
//! line that has none of them need not be parsed.

use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind};

use crate::openclaw::decode::envelope::OWN_WORDS;

/// A shorter word is in nearly every page.
const SHORTEST_WORD: usize = 2;

/// Words of which every match of a pattern has at least one, in some letter case.
#[derive(Clone)]
pub struct Keywords(Regex);

impl Keywords {
    /// `None` if the pattern needs no word that would have to be stored.
    pub fn of_pattern(pattern: &str) -> Option<Keywords> {
        let words = needed_words(&regex_syntax::parse(pattern).ok()?)?;
        // JavaScript stores letters as they are, but an export by another tool may escape them.
        let escaped_letter = if words.iter().all(|word| word.is_ascii()) {
            r"\\u00[3-7]"
        } else {
            r"\\u"
        };
        let any_word = format!("{}|{escaped_letter}", words.join("|"));
        let regex = RegexBuilder::new(&any_word).case_insensitive(true).build();
        regex.ok().map(Keywords)
    }

    pub(super) fn may_be_in(&self, stored: &[u8]) -> bool {
        self.0.is_match(stored)
    }
}

fn needed_words(pattern: &Hir) -> Option<Vec<String>> {
    match pattern.kind() {
        HirKind::Literal(literal) => longest_stored_word(&literal.0).map(|word| vec![word]),
        HirKind::Capture(group) => needed_words(&group.sub),
        HirKind::Repetition(repeated) if repeated.min > 0 => needed_words(&repeated.sub),
        HirKind::Concat(parts) => {
            let choices = parts.iter().filter_map(needed_words);
            choices.max_by_key(|words| words.iter().map(String::len).min())
        }
        HirKind::Alternation(branches) => {
            let of_each: Option<Vec<_>> = branches.iter().map(needed_words).collect();
            Some(of_each?.concat())
        }
        HirKind::Repetition(_) | HirKind::Class(_) | HirKind::Look(_) | HirKind::Empty => None,
    }
}

fn longest_stored_word(literal: &[u8]) -> Option<String> {
    let is_stored = |word: &&str| {
        let word = word.to_lowercase();
        !OWN_WORDS.iter().any(|own| own.contains(&word))
    };
    let text = str::from_utf8(literal).ok()?;
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    let words = words.filter(|word| word.len() >= SHORTEST_WORD);
    let longest = words.filter(is_stored).max_by_key(|word| word.len())?;
    Some(longest.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(pattern: &str) -> Option<String> {
        let words = needed_words(&regex_syntax::parse(pattern).unwrap())?;
        Some(words.join(" "))
    }

    #[test]
    fn only_words_that_every_match_has_are_needed() {
        assert_eq!(words(r#"rm "old files""#).as_deref(), Some("files"));
        assert_eq!(
            words(r"id_\d+ (failed|dead)+").as_deref(),
            Some("failed dead")
        );
        assert_eq!(words("(optional)?ly").as_deref(), Some("ly"));
        for pattern in ["", r"\d+", "word|.", "(word)*", "Voice mess", "(?i)word"] {
            assert_eq!(words(pattern), None, "{pattern}");
        }
    }

    #[test]
    fn a_word_may_be_stored_in_another_case_or_escaped() {
        let may_be_in = |pattern, stored: &str| {
            let keywords = Keywords::of_pattern(pattern).unwrap();
            keywords.may_be_in(stored.as_bytes())
        };
        assert!(may_be_in("ошибка", "ОШИБКА"));
        assert!(may_be_in("部署", r"\u90e8\u7f72"));
        assert!(may_be_in("ab", r"\u0061b"));
        assert!(!may_be_in("ab", r"\u001b[0m"));
    }
}
