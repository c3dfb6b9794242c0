//! Finding the older transcript that an entry was copied from.
//!
//! A fork or a rewind starts a new transcript with a copy of the history, under the same entry ids.
//! OpenClaw indexes those ids only within a transcript, so SQLite has to try every older transcript in
//! turn. That is cheap for one new session, and quadratic for thousands. So a [`Lineage`] is built
//! once those searches have cost as much as building it does.

use anyhow::Result;
use rusqlite::{OptionalExtension, StatementStatus, named_params};

use super::Database;
use super::lineage::{Lineage, Scope};
use crate::sys::time::{DAY, Time};

/// Adding an entry to a [`Lineage`] costs about this many steps of SQLite's virtual machine.
const STEPS_PER_ENTRY: i64 = 10;

/// The row of an older transcript that has the same entry id.
pub struct Original {
    pub session: String,
    pub seq: u64,
}

#[derive(Default)]
pub(super) struct OriginSearch {
    lineage: Lineage,
    /// What the searches that `lineage` could not answer have cost since it was built.
    steps: i64,
}

impl Database {
    /// Where a transcript older than `session` has an entry with this id. Transcripts that were last
    /// written over a day before `dated`, the entry's time, may be left out.
    pub fn find_original(
        &self,
        session: &str,
        entry_id: &str,
        dated: Time,
        scope: Scope,
    ) -> Result<Option<Original>> {
        let is_searchable = self.schema.has("transcript_event_identities", "event_id")
            && self.schema.has("session_windows", "created_at");
        if !is_searchable || entry_id.is_empty() {
            return Ok(None);
        }
        if let Some(candidates) = self
            .origin_search
            .borrow()
            .lineage
            .older(session, entry_id, scope)
        {
            for candidate in candidates {
                if let Some(original) = self.original_in(candidate, entry_id)? {
                    return Ok(Some(original));
                }
            }
            return Ok(None);
        }
        let original = self.try_each_older_transcript(session, entry_id, dated, scope)?;
        self.rebuild_lineage_if_it_pays()?;
        Ok(original)
    }

    /// Where this one transcript has an entry with this id.
    pub fn original_in(&self, session: &str, entry_id: &str) -> Result<Option<Original>> {
        let sql = "SELECT seq FROM transcript_event_identities
                   WHERE session_id = :session AND event_id = :entry";
        let seq: Option<i64> = self.value(
            sql,
            named_params! { ":session": session, ":entry": entry_id },
        )?;
        Ok(seq.map(|seq| Original {
            session: session.to_owned(),
            seq: seq as u64,
        }))
    }

    fn try_each_older_transcript(
        &self,
        session: &str,
        entry_id: &str,
        dated: Time,
        scope: Scope,
    ) -> Result<Option<Original>> {
        // A transcript that was last written before the entry cannot have it. The day is for clocks that differ.
        let since = dated.min(Time::now()) - DAY;
        let updated_at = if self.schema.has("session_windows", "transcript_updated_at") {
            "older.transcript_updated_at"
        } else {
            "NULL"
        };
        let within_scope = match scope {
            Scope::SameKey => "AND older.session_key = own.session_key",
            Scope::AnyKey => "",
        };
        // `CROSS JOIN` fixes the order of the loops, so that each entry is found through its index.
        let sql = format!(
            "SELECT older.session_id AS session_id, entry.seq AS seq
             FROM session_windows own
             CROSS JOIN session_windows older
             CROSS JOIN transcript_event_identities entry
             WHERE own.session_id = :session
               AND (older.created_at, older.rowid) < (own.created_at, own.rowid) {within_scope}
               AND coalesce({updated_at}, :since) >= :since
               AND entry.session_id = older.session_id AND entry.event_id = :entry"
        );
        self.with_statement(&sql, |statement| {
            let params =
                named_params! { ":session": session, ":entry": entry_id, ":since": since.0 };
            let original = statement.query_row(params, |row| {
                Ok(Original {
                    session: row.get("session_id")?,
                    seq: row.get::<_, i64>("seq")? as u64,
                })
            });
            let steps = statement.reset_status(StatementStatus::VmStep);
            self.origin_search.borrow_mut().steps += i64::from(steps);
            original.optional()
        })
    }

    fn rebuild_lineage_if_it_pays(&self) -> Result<()> {
        let sql = "SELECT coalesce(max(rowid), 0) FROM transcript_event_identities";
        let entries: i64 = self.value(sql, [])?.unwrap_or(0);
        let mut search = self.origin_search.borrow_mut();
        if search.steps > entries.saturating_mul(STEPS_PER_ENTRY) {
            search.steps = 0;
            search.lineage = self.read_lineage()?;
        }
        Ok(())
    }

    fn read_lineage(&self) -> Result<Lineage> {
        let mut lineage = Lineage::default();
        let sql = "SELECT session_id, session_key FROM session_windows ORDER BY created_at, rowid";
        self.all_rows(sql, [], |row| {
            lineage.add_transcript(row.get(0)?, row.get(1).unwrap_or_default());
            Ok(())
        })?;
        let sql = "SELECT session_id, event_id FROM transcript_event_identities";
        self.all_rows(sql, [], |row| {
            if let Ok(session) = row.get_ref(0)?.as_str()
                && let Ok(entry_id) = row.get_ref(1)?.as_str()
            {
                lineage.add_entry(session, entry_id);
            }
            Ok(())
        })?;
        lineage.finish();
        Ok(lineage)
    }
}
