//! The `[[clean]]` tables: what `oc-clean` does with a session whose context is too full.

use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use strum::{IntoStaticStr, VariantArray};

use super::{Globs, values};
use crate::config::choice;
use crate::config::subject::{SessionKind, Subject};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    #[default]
    Keep,
    Report,
    Compact,
    Trim,
    Reset,
    Delete,
}

impl FromStr for Action {
    type Err = String;

    fn from_str(text: &str) -> Result<Action, String> {
        choice::parse(text)
    }
}

/// One `[[clean]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clean {
    #[serde(default, rename = "match")]
    patterns: Globs,
    #[serde(default, rename = "kind", deserialize_with = "values::words")]
    kinds: Vec<SessionKind>,
    #[serde(default, deserialize_with = "values::percent")]
    pub threshold: Option<f64>,
    pub max_tokens: Option<u64>,
    /// The rule applies once no more than this many turns fit, at the session's pace.
    pub turns_left: Option<u64>,
    #[serde(deserialize_with = "values::word")]
    pub action: Action,
    #[serde(default, deserialize_with = "values::duration")]
    pub retain_history: Option<Duration>,
    #[serde(default, deserialize_with = "values::duration")]
    pub cool_down: Option<Duration>,
    pub notify: Option<bool>,
}

impl Clean {
    /// Whether the rule is about this session.
    pub fn covers(&self, session: &impl Subject) -> bool {
        let kind = session.kind();
        let changes_session = !matches!(self.action, Action::Keep | Action::Report);
        // The main session is the user's own conversation, so a wildcard is not enough to change it.
        if kind == SessionKind::Main && changes_session && !self.asks_for_main(session) {
            return false;
        }
        let kind_fits = self.kinds.is_empty() || self.kinds.contains(&kind);
        let name_fits = self.patterns.is_empty() || self.patterns.match_session(session);
        kind_fits && name_fits
    }

    fn asks_for_main(&self, session: &impl Subject) -> bool {
        self.kinds.contains(&SessionKind::Main) || self.patterns.spell_out_main(session)
    }

    /// Whether the rule has something to do, but does not say when.
    pub(super) fn lacks_a_limit(&self) -> bool {
        self.action != Action::Keep && !self.has_a_limit()
    }

    pub fn has_a_limit(&self) -> bool {
        self.threshold.is_some() || self.max_tokens.is_some() || self.turns_left.is_some()
    }
}
