//! When the chat has fallen behind, what waits goes out as one text file. [`CatchUp`] decides when.

use std::time::Duration;

use crate::ledger::outbox::BacklogSize;
use crate::sys::time::{HOUR, Time};

/// A backlog that would take longer than this as messages goes in a file.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const LONGEST_WAIT_IN_BURST: Duration = Duration::from_secs(15);
/// Nobody reads this many lines on a phone, so they count as a burst.
const FLOOD_LINES: u32 = 1000;
/// A file with more lines than this was made while a burst was still coming in.
const BURST_LINES: u32 = 200;
/// For this long after such a file, what waits counts as the rest of its burst.
const BURST_AFTERMATH: Duration = Duration::from_secs(30);

/// The pause after the second upload in a row that got no answer.
const FIRST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = HOUR;

/// What waits and is not urgent.
#[derive(Clone, Copy)]
pub struct Backlog {
    size: BacklogSize,
    time_as_messages: Duration,
}

impl Backlog {
    /// `gap` is the time between calls.
    pub fn new(size: BacklogSize, gap: Duration) -> Backlog {
        Backlog {
            size,
            time_as_messages: gap.saturating_mul(size.messages),
        }
    }
}

/// A stretch of time. It keeps its start, so that it is over at once if the clock is set back.
#[derive(Clone, Copy, Default)]
pub struct Period {
    pub start: Time,
    pub length: Duration,
}

impl Period {
    pub fn contains(self, now: Time) -> bool {
        self.start <= now && now - self.start < self.length
    }
}

#[derive(Default, PartialEq)]
enum NextCall {
    #[default]
    MessageOrFile,
    /// A message has to go out before the next upload, to show whether only uploads fail.
    Message,
}

/// Decides between messages and a file.
#[derive(Default)]
pub struct CatchUp {
    /// It follows the last file, if that held a burst. A file of ordinary traffic has none: if it
    /// had, each file would bring on the next, and a busy feed would never return to messages.
    burst_aftermath: Period,
    /// Uploads in a row that got no answer.
    failed_uploads: u32,
    next_call: NextCall,
    upload_pause: Period,
}

impl CatchUp {
    pub fn may_upload(&self, now: Time) -> bool {
        self.next_call == NextCall::MessageOrFile && !self.upload_pause.contains(now)
    }

    pub fn is_due(&self, backlog: Backlog, now: Time) -> bool {
        let is_burst = self.burst_aftermath.contains(now) || backlog.size.lines > FLOOD_LINES;
        let longest_wait = if is_burst {
            LONGEST_WAIT_IN_BURST
        } else {
            LONGEST_WAIT
        };
        backlog.size.messages > 1 && backlog.time_as_messages > longest_wait
    }

    pub fn uploaded(&mut self, backlog: Backlog, now: Time) {
        let was_burst = backlog.size.lines > BURST_LINES || backlog.time_as_messages > LONGEST_WAIT;
        self.burst_aftermath = if was_burst {
            Period {
                start: now,
                length: BURST_AFTERMATH,
            }
        } else {
            Period::default()
        };
        self.failed_uploads = 0;
    }

    pub fn upload_refused(&mut self, now: Time) {
        self.upload_pause = Period {
            start: now,
            length: LONGEST_PAUSE,
        };
    }

    /// The first failure may be an outage of everything. Each further one doubles the pause.
    pub fn upload_failed(&mut self, now: Time) {
        let length = match self.failed_uploads {
            0 => Duration::ZERO,
            earlier => {
                let factor = 2_u32.saturating_pow(earlier - 1);
                FIRST_PAUSE.saturating_mul(factor).min(LONGEST_PAUSE)
            }
        };
        self.upload_pause = Period { start: now, length };
        self.failed_uploads = self.failed_uploads.saturating_add(1);
        self.next_call = NextCall::Message;
    }

    pub fn message_delivered(&mut self) {
        self.next_call = NextCall::MessageOrFile;
    }
}
