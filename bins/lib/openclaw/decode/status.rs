//! How OpenClaw's index says that a session's last run is going, or has ended.
//!
//! A `session` record carries the status as OpenClaw spells it, so that one which a later release
//! adds passes through. The programs decide by [`RunStatus`] and never by the spelling.

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum RunStatus {
    Running,
    Done,
    Failed,
    Timeout,
    /// Somebody stopped it.
    Killed,
    /// The gateway stopped or died in the middle of it. Releases after 2026.9 write this.
    Interrupted,
}

impl RunStatus {
    /// `None` if there is no status, or it is one that we do not know.
    pub fn of(status: Option<&str>) -> Option<RunStatus> {
        status?.parse().ok()
    }

    /// Whether the run went wrong by itself. One that somebody stopped did not.
    pub fn is_failure(self) -> bool {
        matches!(
            self,
            RunStatus::Failed | RunStatus::Timeout | RunStatus::Interrupted
        )
    }
}
