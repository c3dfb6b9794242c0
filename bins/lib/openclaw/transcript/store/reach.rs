//! Leaving a store's old parts unopened, for a program that asks only about the present.
//!
//! A store may hold years, and opening each file to learn whose it is would take longer than
//! reading a day.

use crate::openclaw::storage::database::{DbArchive, WindowFilter};
use crate::openclaw::storage::files::Role;
use crate::sys::time::{DAY, Time};

/// 2025-01-01. A file that is dated before OpenClaw was written has lost its time, as in an image.
const EARLIEST_TRUE_TIME: Time = Time(1_735_689_600_000);

/// Which transcripts a store must have. It may have others too.
#[derive(Clone, Copy, Default)]
pub enum Reach {
    #[default]
    All,
    /// Those with entries from this time on.
    Since(Time),
    /// The current one of each session.
    Listed,
}

impl Reach {
    /// What was last written before this is of no interest. The extra day is for clocks that differ.
    fn horizon(self) -> Option<Time> {
        match self {
            Reach::All => None,
            Reach::Since(time) => Some(time - DAY),
            Reach::Listed => Some(Time::now() - DAY),
        }
    }

    /// Whether a file's name alone shows that it is not needed.
    pub(super) fn excludes_role(self, role: Role) -> bool {
        role.ended_at().is_some_and(|at| Some(at) < self.horizon())
    }

    pub(super) fn excludes_file(self, last_written: Time) -> bool {
        let is_old = last_written >= EARLIEST_TRUE_TIME && Some(last_written) < self.horizon();
        is_old && matches!(self, Reach::Since(_))
    }

    /// A cold archive goes with its transcript's window, and one that has ended by its own time.
    pub(super) fn excludes_archive(self, archive: &DbArchive, has_window: bool) -> bool {
        match archive.role() {
            Role::Live => self.horizon().is_some() && !has_window,
            role => self.excludes_role(role),
        }
    }

    pub(super) fn windows(self) -> WindowFilter {
        match (self, self.horizon()) {
            (_, None) => WindowFilter::All,
            (Reach::Listed, Some(horizon)) => WindowFilter::CurrentOrWrittenSince(horizon),
            (_, Some(horizon)) => WindowFilter::WrittenSince(horizon),
        }
    }
}
