//! The `[agents.NAME]` tables: what `oc-sessions` lets each agent do.

use serde::Deserialize;

use super::{Globs, values};
use crate::config::subject::SessionKind;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    pub sandboxed: bool,
    pub allow_list: Globs,
    /// The kinds of session that the agent may send to.
    #[serde(deserialize_with = "values::optional_words")]
    pub can_send: Option<Vec<SessionKind>>,
    pub can_spawn: Option<bool>,
}
