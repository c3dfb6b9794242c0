//! Looking in the store for proof that a change worked.
//!
//! OpenClaw can answer that a call succeeded and leave the session as it was, so its word is not
//! enough.

use anyhow::{Result, bail};

use crate::config::policy::Policy;
use crate::openclaw::Store;
use crate::openclaw::decode::runtime::Runtime;
use crate::openclaw::transcript::backup;
use crate::text;
use crate::wire::{Context, Level, Session};

use super::Change;

/// A change that OpenClaw says it has made.
pub(super) struct Claim<'a> {
    pub change: Change,
    pub before: &'a Session,
    pub lines_before: u64,
    /// The tokens left, if OpenClaw said.
    pub tokens_left: Option<u64>,
}

/// A change that the store bears out.
pub struct Cleaned {
    change: Change,
    /// The rest of the sentence, after the verb and the session's name.
    effect: String,
}

impl Cleaned {
    /// Says what was done. `after_verb` is empty or starts with a space, such as ` by Mina`.
    pub fn sentence(&self, after_verb: &str) -> String {
        let verb = match self.change {
            Change::Compact => "Compacted",
            Change::Trim { .. } => "Trimmed",
            Change::Reset => "Reset",
            Change::Delete => "Deleted",
        };
        format!("{verb}{after_verb}{}", self.effect)
    }
}

/// What the store shows of a session that is still listed.
enum Finding {
    SmallerContext(Context),
    /// The transcript has lost lines, but no new size is recorded.
    FewerLines(u64),
    /// The transcript is different, but no new size is recorded.
    SizeUnknown,
    NoEffect,
}

impl Claim<'_> {
    /// Fails if the store does not bear it out.
    pub fn confirm(&self, store: &mut Store, policy: &Policy) -> Result<Cleaned> {
        let key = self.before.session.handle();
        store.scan()?;
        let sessions = store.sessions()?;
        let after = sessions
            .iter()
            .find(|session| session.session.handle() == key);
        let effect = match (self.change, after) {
            (Change::Delete, None) => ".".to_owned(),
            (Change::Delete, Some(_)) => bail!("OpenClaw said yes, but still lists it"),
            (_, None) => bail!("it is no longer listed"),
            (_, Some(after)) => self.describe(self.examine(store, after), policy)?,
        };
        Ok(Cleaned {
            change: self.change,
            effect,
        })
    }

    fn examine(&self, store: &Store, after: &Session) -> Finding {
        let lines = backup::digest(store, &after.session.id).map_or(0, |digest| digest.lines);
        // An external runtime compacts a context of its own, and may add nothing to the transcript.
        let may_leave_no_entry = self.change == Change::Compact
            && Runtime::of(after.runtime.as_deref()) == Runtime::External;
        let has_changed = may_leave_no_entry
            || after.session.id != self.before.session.id
            || lines != self.lines_before;
        let is_trim = matches!(self.change, Change::Trim { .. });

        // A trim can leave the old size on record until the next turn.
        let is_stale = is_trim && after.context.used == self.before.context.used;
        let recorded = if is_stale { None } else { after.context.used };

        let used = match recorded {
            Some(used) => used,
            None if !has_changed => return Finding::NoEffect,
            None if is_trim && lines < self.lines_before => return Finding::FewerLines(lines),
            None => match self.tokens_left {
                Some(claimed) => claimed,
                None if self.change == Change::Reset => 0,
                None => return Finding::SizeUnknown,
            },
        };
        let has_fallen = match self.before.context.used {
            None | Some(0) => true,
            Some(used_before) => used < used_before,
        };
        if !has_fallen {
            return Finding::NoEffect;
        }
        Finding::SmallerContext(Context {
            used: Some(used),
            limit: after.context.limit.or(self.before.context.limit),
        })
    }

    fn describe(&self, finding: Finding, policy: &Policy) -> Result<String> {
        let old_size = match self.before.context.used {
            Some(used) => format!(
                "{} tokens ({})",
                text::count(used),
                self.before.context.share()
            ),
            None => "an unknown size".to_owned(),
        };
        let size_to_come = format!("It was {old_size}; its next turn will tell the new size.");
        match finding {
            Finding::SmallerContext(context) => {
                let used = text::count(context.used.unwrap_or(0));
                let share = context.share();
                let warning = if self.is_high(context, policy) {
                    ", which is still high"
                } else {
                    ""
                };
                Ok(format!(" from {old_size} to {used} ({share}){warning}."))
            }
            Finding::FewerLines(lines) => {
                let lines_before = self.lines_before;
                Ok(format!(
                    " from {lines_before} lines to {lines}. {size_to_come}"
                ))
            }
            Finding::SizeUnknown => Ok(format!(". {size_to_come}")),
            Finding::NoEffect => {
                bail!("OpenClaw said yes, but the context did not fall from {old_size}")
            }
        }
    }

    /// Whether oc-health would alert about a context of this size.
    fn is_high(&self, context: Context, policy: &Policy) -> bool {
        let Some(percent) = context.percent() else {
            return false;
        };
        Level::of_context(percent, policy.thresholds(&self.before.session)) > Level::Resolved
    }
}
