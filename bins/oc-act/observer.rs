//! What looks at the passing records, on the thread that passes them on.
//!
//! Whatever fails here, the record goes on, and an alert rings.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use oc::config::service::takes_orders;
use oc::sys::time::{HOUR, Time};
use oc::warn;
use oc::wire::{Alert, Output, Record};
use serde_json::Value;

use crate::board::Board;
use crate::context::Context;
use crate::muted_alerts::MutedAlerts;
use crate::relay::Feed;

/// While an alert is muted, this is how often its mute is looked at. Any process may end one.
const MUTE_POLL: Duration = Duration::from_secs(1);

pub struct Observer {
    muted_alerts: MutedAlerts,
    next_mute_poll: Instant,
    board: Option<Board>,
}

impl Observer {
    /// Only a lasting feed keeps a board.
    pub fn new(context: &Arc<Context>, feed: &Arc<Feed>) -> Observer {
        let name = context.feed_name.as_deref();
        let mut muted_alerts = MutedAlerts::new(context.clone(), name);
        if let Err(error) = muted_alerts.recall() {
            warn!("{error:#}");
        }
        let board = match name {
            Some(name) if takes_orders(&context.settings) => {
                Some(Board::start(context.clone(), feed.clone(), name))
            }
            _ => None,
        };
        Observer {
            muted_alerts,
            next_mute_poll: Instant::now(),
            board,
        }
    }

    /// Passes one line on.
    pub fn pass(&mut self, record: &Record, out: &mut Output) -> io::Result<()> {
        if let Some(board) = &self.board {
            board.see(record);
        }
        if record.kind() == "alert"
            && let Some(muted) = self.as_muted(&record.line)
        {
            return out.put(&muted);
        }
        out.line(&record.line)
    }

    /// The alert with its mark, and with every field that it came with, if it is to make no sound.
    fn as_muted(&mut self, line: &str) -> Option<Value> {
        let alert: Alert = serde_json::from_str(line).ok()?;
        let is_muted = self.muted_alerts.note(&alert, Time::now());
        if !is_muted.inspect_err(|error| warn!("{error:#}")).ok()? {
            return None;
        }
        let mut fields: Value = serde_json::from_str(line).ok()?;
        fields.as_object_mut()?.insert("muted".into(), true.into());
        Some(fields)
    }

    /// Prints what is due. Returns how long it may be until the next call, if no input comes.
    pub fn tick(&mut self, out: &mut Output) -> io::Result<Duration> {
        if !self.muted_alerts.keeps_any() {
            return Ok(HOUR);
        }
        if Instant::now() >= self.next_mute_poll {
            self.next_mute_poll = Instant::now() + MUTE_POLL;
            self.ring_unmuted(out)?;
        }
        Ok(MUTE_POLL)
    }

    fn ring_unmuted(&mut self, out: &mut Output) -> io::Result<()> {
        let now = Time::now();
        // The next poll tries again.
        let due = self.muted_alerts.take_due(now).unwrap_or_default();
        if due.is_empty() {
            return Ok(());
        }
        for mut alert in due {
            alert.text += "\nThis came while it was muted.";
            alert.ts = Some(now);
            out.put(&alert)?;
        }
        out.flush()?;
        if let Err(error) = self.muted_alerts.save() {
            warn!("{error:#}; a restart may repeat an alert");
        }
        Ok(())
    }
}
