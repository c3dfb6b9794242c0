//! Keeping a message from ringing for trouble that ended while it waited.
//!
//! A row that has yet to ring has a slot with the alerts that it reports. Later ops name the alerts
//! that are over. This is kept in the ledger because the pipeline may restart between the two.

use rusqlite::{Connection, named_params};

use super::{ChatStore, Priority};
use crate::ledger::slots::chat::UNSENT_ALERTS;

/// It ends a message whose alerts are all over, and reads the same in every markup.
const OVER: &str = "\n✅ This was over before it could be sent.";

/// A row that has yet to ring.
struct UnsentRow {
    row: i64,
    alerts: Vec<String>,
}

impl ChatStore {
    /// Sets the alerts that a row has yet to ring for.
    pub(super) fn set_unsent_alerts(
        &self,
        db: &Connection,
        row: i64,
        alerts: &[String],
    ) -> rusqlite::Result<()> {
        let owner = self.owner().to_string();
        let slot = format!("{UNSENT_ALERTS}{row}");
        if alerts.is_empty() {
            db.prepare_cached("DELETE FROM memory WHERE owner = :owner AND slot = :slot")?
                .execute(named_params! { ":owner": owner, ":slot": slot })?;
            return Ok(());
        }
        let sql = "REPLACE INTO memory (owner, slot, value, run, serial)
                   VALUES (:owner, :slot, :value, 0, 0)";
        let value = serde_json::to_string(alerts).unwrap_or_default();
        db.prepare_cached(sql)?
            .execute(named_params! { ":owner": owner, ":slot": slot, ":value": value })?;
        Ok(())
    }

    /// Notes that these alerts are over. Their buttons go, and a row that has yet to ring and is left
    /// with no alert becomes an ordinary one.
    pub(super) fn end_alerts(&self, db: &Connection, ended: &[String]) -> rusqlite::Result<()> {
        let silence = "UPDATE outbox
                       SET urgent = :ordinary, text = text || :over, revision = revision + 1
                       WHERE id = :row AND state != 'sent'";
        for id in ended {
            self.withdraw_buttons_of(db, id)?;
            for UnsentRow { row, mut alerts } in self.rows_reporting(db, id)? {
                alerts.retain(|alert| alert != id);
                self.set_unsent_alerts(db, row, &alerts)?;
                if alerts.is_empty() {
                    db.prepare_cached(silence)?.execute(named_params! {
                        ":ordinary": Priority::Ordinary.number(),
                        ":over": OVER,
                        ":row": row,
                    })?;
                }
            }
        }
        Ok(())
    }

    fn rows_reporting(&self, db: &Connection, id: &str) -> rusqlite::Result<Vec<UnsentRow>> {
        let sql = "SELECT CAST(substr(slot, length(:prefix) + 1) AS INTEGER) AS row, value
                   FROM memory
                   WHERE owner = :owner AND slot GLOB :prefix || '*'
                     AND instr(value, json_quote(:id))";
        let values = named_params! {
            ":owner": self.owner().to_string(),
            ":prefix": UNSENT_ALERTS,
            ":id": id,
        };
        let read = |stored: &rusqlite::Row| {
            let value: String = stored.get("value")?;
            Ok(UnsentRow {
                row: stored.get("row")?,
                alerts: serde_json::from_str(&value).unwrap_or_default(),
            })
        };
        db.prepare_cached(sql)?.query_map(values, read)?.collect()
    }
}
