//! `session` records: one before a session's first event, and one after each change.

use std::collections::HashMap;

use super::Options;
use crate::wire::{Context, Event, Output, Session};
use anyhow::Result;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Forgetting a session costs only a repeated record.
const REMEMBERED: usize = 20_000;

/// Holds a hash of the last record of each session.
#[derive(Default)]
pub struct Announcer(HashMap<u64, u64>);

impl Announcer {
    /// Prints the record, unless that is what was last said of the session.
    pub fn announce(&mut self, session: &Session, out: &mut Output) -> Result<()> {
        if self.0.len() >= REMEMBERED {
            self.0.clear();
        }
        let line = serde_json::to_string(session)?;
        let agent = xxh3_64(session.agent.as_deref().unwrap_or_default().as_bytes());
        let said = xxh3_64(line.as_bytes());
        if self.0.insert(
            xxh3_64_with_seed(session.session.id.as_bytes(), agent),
            said,
        ) != Some(said)
        {
            out.line(&line)?;
        }
        Ok(())
    }

    /// Says whose the event is, and announces that session. `None` if it was not asked for.
    pub fn introduce(
        &mut self,
        mut event: Event,
        of: &Session,
        announced: &mut bool,
        options: &Options,
        out: &mut Output,
    ) -> Result<Option<Event>> {
        // A flat line names its own session.
        let own = event.session.take().filter(|own| own.id != of.session.id);
        let own = own.map(|session| Session {
            session,
            context: Context::default(),
            model: None,
            updated: None,
            ..of.clone()
        });
        let session = own.as_ref().unwrap_or(of);
        if (own.is_some() || !*announced) && !options.wants(session) {
            return Ok(None);
        }
        if own.is_some() || !std::mem::replace(announced, true) {
            self.announce(session, out)?;
        }
        Ok(Some(event.of(session)))
    }
}
