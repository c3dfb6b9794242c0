//! The patterns with which a rule says what it is about.

use std::fmt;

use serde::{Deserialize, Deserializer};
use wildmatch::WildMatch;

use super::values;
use crate::config::subject::Subject;

/// Shell patterns, of which one must match, in any letter case.
#[derive(Clone, Default)]
pub struct Globs(Vec<WildMatch>);

impl Globs {
    pub fn new(patterns: &[String]) -> Globs {
        let compile = |pattern: &String| WildMatch::new_case_insensitive(pattern.trim());
        Globs(patterns.iter().map(compile).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn match_word(&self, word: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(word))
    }

    /// Whether a pattern matches the session's key, id or label.
    pub fn match_session(&self, session: &impl Subject) -> bool {
        session.names().any(|name| self.match_word(name))
    }

    /// Whether a pattern matches a main session by spelling out the `:main` at the end of its key.
    pub(super) fn spell_out_main(&self, session: &impl Subject) -> bool {
        self.0.iter().any(|pattern| {
            pattern.to_string().ends_with(":main") && pattern.matches(session.handle())
        })
    }
}

impl fmt::Display for Globs {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let patterns: Vec<String> = self.0.iter().map(WildMatch::to_string).collect();
        f.write_str(&patterns.join(", "))
    }
}

impl<'de> Deserialize<'de> for Globs {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Globs, D::Error> {
        let patterns: Vec<String> = values::words(from)?;
        Ok(Globs::new(&patterns))
    }
}
