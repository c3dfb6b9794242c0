//! How OpenClaw's index says that a session's last run is going, or has ended.

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum RunStatus {
    Running,
    Done,
    Failed,
    Timeout,
    /// Somebody stopped it.
    Killed,
}

impl RunStatus {
    /// `None` if there is no status, or it is one that we do not know.
    pub fn of(status: Option<&str>) -> Option<RunStatus> {
        status?.parse().ok()
    }

    pub fn is_failure(self) -> bool {
        matches!(self, RunStatus::Failed | RunStatus::Timeout)
    }
}
