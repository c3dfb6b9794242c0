//! When the chat has fallen behind, what waits goes out as one text file.

use std::time::Duration;

use oc::sys::time::{HOUR, Time};
use oc::text;

use super::outbox::Row;

/// About as much as a slow link can upload before the next turn is long overdue.
pub const FILE_BYTES: usize = 4 << 20;

/// The longest that messages may take, and the longest in a burst.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const LONGEST_WAIT_IN_BURST: Duration = Duration::from_secs(15);
/// Nobody reads this many lines on a phone.
const FLOOD_LINES: u32 = 1000;
/// A file with more lines than this was made while a burst was still coming in.
const BURST_LINES: u32 = 200;
/// For this long after such a file, what waits counts as the tail of its burst.
const TAIL: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_secs(30);

/// What waits and is not urgent.
#[derive(Clone, Copy)]
pub struct Backlog {
    pub messages: u32,
    /// The lines that have not gone out in any form.
    pub lines: u32,
    /// How long it would take as messages.
    pub wait: Duration,
}

/// Decides between messages and a file.
#[derive(Default)]
pub struct CatchUp {
    /// When the last file went out, if it held a burst. A file of ordinary traffic has no tail:
    /// if it had, each would bring on the next, and a busy feed would never return to messages.
    burst_filed_at: Option<Time>,
    /// Uploads in a row that got no answer.
    failed_uploads: u32,
    /// A message has to go out before the next upload, to show whether only uploads fail.
    message_first: bool,
    paused_at: Time,
    pause: Duration,
}

/// Whether `now` is in the `span` from `start`. It is not if the clock has been set back.
fn is_within(now: Time, start: Time, span: Duration) -> bool {
    start <= now && now - start < span
}

impl CatchUp {
    pub fn may_upload(&self, now: Time) -> bool {
        !self.message_first && !is_within(now, self.paused_at, self.pause)
    }

    pub fn is_due(&self, backlog: Backlog, now: Time) -> bool {
        let is_tail = self
            .burst_filed_at
            .is_some_and(|filed_at| is_within(now, filed_at, TAIL));
        let is_burst = is_tail || backlog.lines > FLOOD_LINES;
        let longest = if is_burst {
            LONGEST_WAIT_IN_BURST
        } else {
            LONGEST_WAIT
        };
        backlog.messages > 1 && backlog.wait > longest
    }

    pub fn filed(&mut self, backlog: Backlog, now: Time) {
        let was_burst = backlog.lines > BURST_LINES || backlog.wait > LONGEST_WAIT;
        self.burst_filed_at = was_burst.then_some(now);
        self.failed_uploads = 0;
    }

    pub fn upload_refused(&mut self, now: Time) {
        self.paused_at = now;
        self.pause = HOUR;
    }

    /// The first failure may be an outage of everything. Each further one doubles the pause.
    pub fn upload_failed(&mut self, now: Time) {
        self.paused_at = now;
        self.pause = match self.failed_uploads {
            0 => Duration::ZERO,
            earlier => (FIRST_PAUSE * (1 << (earlier - 1).min(10))).min(HOUR),
        };
        self.failed_uploads = self.failed_uploads.saturating_add(1);
        self.message_first = true;
    }

    pub fn message_delivered(&mut self) {
        self.message_first = false;
    }
}

/// The file's text, and its caption.
pub fn compose(rows: &[Row]) -> (String, String) {
    let mut file = String::new();
    for row in rows {
        if let Some(rest) = row.shown.rest(&row.text) {
            file += &if row.html {
                oc::markup::telegram::plain_text(&rest)
            } else {
                rest
            };
            file += "\n\n";
        }
    }
    (
        file,
        format!(
            "⏩ The feed fell behind. This file holds {}.",
            text::plural(rows.len(), "message")
        ),
    )
}
